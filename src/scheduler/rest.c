/*-------------------------------------------------------------------------
 *
 * rest.c
 *	  When a worker lets jobs gather instead of being woken for each.
 *
 * Waking a process for a brief job costs several times what the job does, and
 * part of that falls on the client that submitted it.  So a worker that runs
 * out of brief jobs may "rest" for AP_REST, during which nothing wakes it.  It
 * does so in two cases:
 *
 * - Its lane's jobs come as a "stream": thousands a second, and nobody waits
 *   for them.  The lane then wakes no other worker either, so a job may start
 *   up to AP_REST later than it could.
 * - Processors are scarce, and a colleague is keeping up with the jobs.
 *
 * Everything here runs under the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "scheduler/dispatch.h"
#include "scheduler/pool.h"
#include "scheduler/rest.h"
#include "scheduler/worker.h"

/*
 * Each brief job moves its lane's stream_tick on by STREAM_GAP.  That therefore
 * gains on the clock while jobs come more often than this, but never leads by
 * more than twice what makes a stream.
 */
#define STREAM_GAP 200
#define STREAM_LEAD (2 * AP_REST)

/* After a job that somebody waited for, more waits are likely for this long. */
#define AWAITED_INTERVAL 100000

/* Is somebody likely to be held up by a delay of this job? */
static bool
is_awaited(const ApJob *job)
{
	return job->sleepers != 0 || job->notifies || job->spawn ||
		   ap_job_pool(job)->quiet_sleepers != 0;
}

/*
 * Takes note of an attempt that the worker has just ended, before the job's
 * sleepers are woken.  The caller holds the lock.
 */
void
ap_rest_note_end(const ApPass *pass, ApWorker *worker, const ApJob *job)
{
	ApLane *lane = ap_at(worker->lane);

	worker->was_brief = pass->tick - worker->job_started_tick < AP_BRIEF_JOB;
	if (lane == NULL)
		return;
	if (is_awaited(job))
		lane->awaited_tick = pass->tick + AWAITED_INTERVAL;
	else if (worker->was_brief)
		lane->stream_tick = Min(Max(lane->stream_tick, pass->tick) + STREAM_GAP,
								pass->tick + 2 * STREAM_LEAD);
}

/* Returns whether a lane's jobs are a stream.  The caller holds the lock. */
bool
ap_lane_is_streaming(const ApLane *lane, int64 tick)
{
	return lane->stream_tick > tick + STREAM_LEAD && tick >= lane->awaited_tick;
}

static bool
has_brisk_colleague(const ApPass *pass, const ApWorker *worker)
{
	ap_tree_foreach(ApWorker, other, &pass->scheduler->workers)
	{
		if (other->lane == worker->lane && other->state == AP_WORKER_RUNNING &&
			other->was_brief && pass->tick - other->job_started_tick < AP_REST)
			return true;
	}
	return false;
}

/*
 * Does another lane have jobs, and no place?  It may need this worker's, which
 * the launcher can give it only if the worker stays idle.  Each lane that is
 * passed over has a worker, which bounds the search.
 */
static bool
has_placeless_rival(const ApLane *lane)
{
	for (ApNode *node = ap_tree_first(&ap_lane_pool(lane)->urgent); node;
		 node = ap_tree_next(node))
	{
		const ApLane *other = ap_node_owner(ApLane, by_urgency, node);

		if (other != lane && ap_crew_placed(&other->crew) == 0)
			return true;
	}
	return false;
}

/*
 * Has a worker that ran out of jobs rest if that pays, and returns whether it
 * did.  "crowded" says that other processes want its processor.  After AP_REST
 * the caller makes the worker AWAKE.  The caller holds the lock.
 */
bool
ap_worker_rest(ApPass *pass, ApWorker *worker, bool crowded)
{
	ApLane *lane = ap_at(worker->lane);
	ApPool *pool = ap_lane_pool(lane);

	if (!worker->was_brief || worker->state == AP_WORKER_LEAVING ||
		ap_crew_placed(&pool->crew) + (worker->state == AP_WORKER_IDLE) >
			pool->target ||
		has_placeless_rival(lane))
		return false;

	/* One resting worker is enough to come back for a stream. */
	if (ap_lane_is_streaming(lane, pass->tick) ?
			lane->crew.in[AP_WORKER_RESTING] > 0 :
			!crowded || !has_brisk_colleague(pass, worker))
		return false;
	worker->was_brief = worker->granted = false;
	ap_worker_set_state(pass, worker, AP_WORKER_RESTING);
	return true;
}
