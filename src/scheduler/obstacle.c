/*-------------------------------------------------------------------------
 *
 * obstacle.c
 *	  Why a job waits.
 *
 * A waiting job's state, the wait_reason that users see and the search for
 * deadlocks all start from the answer given here.  The caller holds the
 * scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "scheduler/graph.h"
#include "scheduler/keys.h"
#include "scheduler/obstacle.h"
#include "scheduler/outside.h"
#include "scheduler/ties.h"

/*
 * Returns what keeps the job from starting or, if its work is done, from
 * ending; of several things, the first that is tested here.  This changes
 * nothing and reads no clock: ap_job_review() clears run_at once it has passed.
 * The caller holds the lock.
 */
ApObstacle
ap_job_obstacle(const ApJob *job)
{
	if (job->state == AP_JOB_RUNNING || ap_state_is_final(job->state))
		return AP_OBSTACLE_NONE;
	if (job->holder != AP_NO_PROC)
		return AP_OBSTACLE_HOLD;
	if (job->cutoff != AP_CUTOFF_NONE)
		return AP_OBSTACLE_CUT_OFF;
	if (job->ties && ap_job_ties(job)->expired)
		return AP_OBSTACLE_ENDING;
	if (ap_job_work_is_done(job))
		return ap_job_ties(job)->children.count > 0 ? AP_OBSTACLE_CHILDREN :
													  AP_OBSTACLE_ENDING;
	if (job->awaited)
		return AP_OBSTACLE_DEPENDENCY;
	if (job->turn && ap_serial_blocker(job))
		return AP_OBSTACLE_SERIAL_KEY;
	if (job->spoiled && ap_graph_retried_blocker(job))
		return AP_OBSTACLE_RETRY;
	if (job->dedupe && ap_dedupe_holds_back(job))
		return AP_OBSTACLE_PIN;
	if (job->run_at != 0)
		return AP_OBSTACLE_TIME;
	if (job->outside)
		return ap_job_handler(job) ? AP_OBSTACLE_CLAIM : AP_OBSTACLE_SIGNAL;
	return job->state == AP_JOB_PARKED ? AP_OBSTACLE_READ_ONLY :
										 AP_OBSTACLE_POOL;
}
