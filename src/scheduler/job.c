/*-------------------------------------------------------------------------
 *
 * job.c
 *	  The states of a job.
 *
 *	 NEW --> waiting: BLOCKED, DELAYED, READY, PARKED, CUT_OFF
 *	 waiting --> RUNNING, CANCELED, SKIPPED
 *	 RUNNING --> OK, FAILED, CANCELED, or waiting for another attempt
 *	 RUNNING --> WAITING, for its children --> OK, FAILED, CANCELED
 *	 waiting --> WAITING, for a signal --> OK, CANCELED, or waiting again
 *
 * The table "transitions" has the details.
 *
 * The state of a job that waits is a function of its facts (holder,
 * dependencies, keys, time), and whoever changes one calls ap_job_review().
 *
 * Which tree a job is in follows from its state; see job_filing.c.  Holding a
 * job is in job_hold.c, and its timers are fired in job_timers.c.
 *
 * Everything here runs under the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "scheduler/dispatch.h"
#include "scheduler/graph.h"
#include "scheduler/job.h"
#include "scheduler/listing.h"
#include "scheduler/obstacle.h"
#include "scheduler/outside.h"
#include "scheduler/ties.h"

#define TO(state) (1 << AP_JOB_##state)

/* For each state, the states that a job may go to from it */
static const int transitions[AP_JOB_STATES] PG_USED_FOR_ASSERTS_ONLY = {
	[AP_JOB_NEW] = TO(BLOCKED) | TO(CANCELED),
	[AP_JOB_BLOCKED] = TO(DELAYED) | TO(READY) | TO(CUT_OFF) | TO(WAITING) |
					   TO(OK) | TO(FAILED) | TO(CANCELED) | TO(SKIPPED),
	[AP_JOB_DELAYED] =
		TO(BLOCKED) | TO(READY) | TO(WAITING) | TO(CANCELED) | TO(SKIPPED),
	[AP_JOB_READY] =
		TO(BLOCKED) | TO(RUNNING) | TO(CUT_OFF) | TO(CANCELED) | TO(SKIPPED),
	[AP_JOB_PARKED] = TO(BLOCKED) | TO(CANCELED) | TO(SKIPPED),
	[AP_JOB_RUNNING] = TO(BLOCKED) | TO(PARKED) | TO(WAITING) | TO(OK) |
					   TO(FAILED) | TO(CANCELED),
	[AP_JOB_CUT_OFF] = TO(BLOCKED) | TO(RUNNING) | TO(CANCELED),
	[AP_JOB_WAITING] =
		TO(BLOCKED) | TO(OK) | TO(FAILED) | TO(CANCELED) | TO(SKIPPED),

	/* Only a holder that retries a job, and may then cancel it, takes these. */
	[AP_JOB_OK] = TO(BLOCKED) | TO(CANCELED),
	[AP_JOB_FAILED] = TO(BLOCKED) | TO(CANCELED),
	[AP_JOB_CANCELED] = TO(BLOCKED),
	[AP_JOB_SKIPPED] = TO(BLOCKED) | TO(CANCELED),
};

static void
tally(ApJob *job, int change)
{
	ApPool *pool = ap_job_pool(job);

	if (ap_state_is_final(job->state))
		return;
	pool->depth += change;
	pool->jobs[job->state] += change;
	ap_group_tally(job, change);
	ap_job_database(job)->unfinished[job->spawn != 0][job->state] += change;
	if (job->state == AP_JOB_DELAYED && ap_job_has_started(job))
		pool->retrying += change;
}

/*
 * Gives a sublane, and so a lane, to a job that is new or that may be revived,
 * and counts the job in that lane's pool.  The job takes over one of the
 * caller's references to the sublane.  The caller holds the lock.
 */
void
ap_job_assign(ApJob *job, ApSublane *sublane)
{
	ApLane *lane = ap_at_nonnull(sublane->lane);

	Assert(job->lane == 0);
	job->sublane = ap_ref(sublane);
	job->lane = ap_ref(lane);
	lane->jobs++;
	ap_lane_pool(lane)->assigned++;
	tally(job, 1);
}

/*
 * Moves a held job from its sublane to another, whatever the capacity and the
 * limits there.  The caller holds the lock.
 */
void
ap_job_move(ApPass *pass, ApJob *job, ApSublane *sublane)
{
	ApLane *old = ap_at_nonnull(job->lane);
	ApPool *pool = ap_lane_pool(old);

	Assert(job->holder != AP_NO_PROC);
	tally(job, -1);
	if (job->ties && ap_job_ties(job)->is_ending)
	{
		pool->ending--;
		ap_lane_pool(ap_at(sublane->lane))->ending++;
	}
	old->jobs--;
	pool->assigned--;
	job->lane = 0;
	sublane->references++;
	ap_sublane_unreference(pass, ap_job_sublane(job));
	ap_job_assign(job, sublane);
	ap_pass_wake(pass, &pool->room_sleepers);
	ap_pool_touch(pass, pool);
}

/*
 * Changes the state of a job that has a lane, and with it the pool's counts and
 * the job's tree.  Every change of state goes through here, and must be in the
 * table "transitions".  Only the scheduler calls this, under the lock.
 */
void
ap_job_set_state(ApPass *pass, ApJob *job, ApJobState state)
{
	if (job->state == state)
		return;
	Assert(ap_lock_is_held() && (transitions[job->state] & (1 << state)));
	Assert(!ap_state_is_final(job->state) || job->holder != AP_NO_PROC);

	if (job->state == AP_JOB_RUNNING || ap_state_is_final(state))
		ap_pass_wake(pass, &job->sleepers);
	if (job->place != AP_PLACE_NONE && state != AP_JOB_RUNNING)
		ap_job_set_place(pass, job, AP_PLACE_NONE);
	tally(job, -1);
	job->state = state;
	tally(job, 1);
	ap_pool_touch(pass, ap_job_pool(job));
	if (job->outside && state != AP_JOB_RUNNING)
		ap_claim_end(pass, job);
	ap_job_settle(pass, job);
}

/*
 * Adds "change" to the database's count of scheduled jobs that have ended in
 * that state, and notes a failure that other jobs may have led to.  Only the
 * scheduler calls this, under the lock.
 */
void
ap_job_count_history(ApJob *job, int state, int change)
{
	ApDatabase *database = ap_job_database(job);

	if (job->spawn)
		return;
	database->history[state] += change;
	if (ap_state_is_failure(state) &&
		(job->awaited || job->satisfied || job->spoiled))
		database->new_failure = Min(database->new_failure, ap_job_id(job));
}

/*
 * Ends an unfinished job in a final state, and leaves chores to tell its
 * dependents.  "recorded" says that no row remains to be written and no
 * notification to be sent.  The caller holds the lock.
 */
void
ap_job_conclude(ApPass *pass, ApJob *job, ApJobState state, bool recorded)
{
	ApPool *pool = ap_job_pool(job);

	Assert(ap_state_is_final(state) && !ap_state_is_final(job->state));
	if (job->state != AP_JOB_NEW)
	{
		pool->stats.ended[state]++;
		ap_job_count_history(job, state, 1);
	}
	ap_pass_wake(pass, &pool->room_sleepers);
	if (job->spawn && state != AP_JOB_OK)
		ap_listing_add_unsuccessful(job);

	job->unrecorded = !recorded && (!job->spawn || job->notifies);
	job->changed_at = pass->now;
	job->sequence = ++pass->scheduler->counter;
	if (job->ties)
		ap_ties_conclude(pass, job, state);
	ap_graph_add_chores(pass, job, AP_CHORE_NOTIFY | AP_CHORE_DETACH);
	ap_job_set_state(pass, job, state);
}

/*
 * A job read from the journal may have been ruled out before the restart, with
 * no row to say so yet.  Its "changed_at" is the later of its submission and
 * its dependencies' ends, and stands as the time of its own end.
 */
static void
rule_out(ApPass *pass, ApJob *job, ApJobState fate)
{
	int64 ended_at = job->recovered ? job->changed_at : pass->now;

	ap_job_conclude(pass, job, fate, false);
	job->changed_at = ended_at;
}

/*
 * Does the part of ap_job_review() that comes before dependencies and keys, for
 * a job with ties.  Returns whether that has decided the job's state.
 */
static bool
review_ties(ApPass *pass, ApJob *job)
{
	bool work_done = ap_job_work_is_done(job);
	ApObstacle obstacle;

	if (work_done)
		ap_deadline_start(pass, job);
	ap_deadline_check(pass, job);
	obstacle = ap_job_obstacle(job);
	if (obstacle == AP_OBSTACLE_CUT_OFF)
		return false;

	if (obstacle != AP_OBSTACLE_HOLD && ap_child_is_doomed(job, &job->cause))
		ap_job_conclude(pass, job, AP_JOB_CANCELED, false);
	else if (work_done ||
			 (obstacle == AP_OBSTACLE_HOLD && job->state == AP_JOB_WAITING))
		ap_job_set_state(pass, job, AP_JOB_WAITING);
	else if (obstacle == AP_OBSTACLE_ENDING)
		ap_job_set_state(pass, job, AP_JOB_BLOCKED);
	else
		return false;
	ap_job_settle(pass, job);
	return true;
}

/*
 * Works out anew the state of a waiting job from its holder, dependencies, keys
 * and time, which may end it.  Does nothing to a job that is new, final or
 * with a worker.  The caller holds the lock.
 */
void
ap_job_review(ApPass *pass, ApJob *job)
{
	ApObstacle obstacle = ap_job_obstacle(job);
	ApJobState fate;

	if (job->outside && ap_job_is_claimed(job))
		ap_claim_review(pass, job);
	if (job->state == AP_JOB_NEW || obstacle == AP_OBSTACLE_NONE ||
		(job->ties && review_ties(pass, job)))
		return;

	if (obstacle == AP_OBSTACLE_HOLD)
		ap_job_set_state(pass, job, AP_JOB_BLOCKED);
	else if (obstacle == AP_OBSTACLE_CUT_OFF)
		ap_job_set_state(pass, job, AP_JOB_CUT_OFF);
	else if (!ap_graph_retried_blocker(job) &&
			 ap_graph_dooms(job, &fate, &job->cause))
		rule_out(pass, job, fate);
	else if (obstacle == AP_OBSTACLE_DEPENDENCY ||
			 obstacle == AP_OBSTACLE_SERIAL_KEY ||
			 obstacle == AP_OBSTACLE_RETRY || obstacle == AP_OBSTACLE_PIN)
		ap_job_set_state(pass, job, AP_JOB_BLOCKED);
	else if (job->run_at > pass->now)
	{
		job->sequence = 0;
		ap_job_set_state(pass, job, AP_JOB_DELAYED);
	}
	else if (ap_job_expects_signal(job))
		ap_signal_await(pass, job);
	else if (job->state != AP_JOB_PARKED)
	{
		if (job->ties)
			ap_deadline_start(pass, job);

		/* A job that was ready before has its old place back. */
		if (job->sequence == 0)
		{
			job->sequence = ++pass->scheduler->counter;
			job->changed_at = pass->now;
		}
		job->run_at = 0;
		ap_job_set_state(pass, job, AP_JOB_READY);
	}
}

/*
 * Has a job that has stopped running, or was parked, wait again in whichever
 * state now fits it.  The caller holds the lock.
 */
void
ap_job_resume_waiting(ApPass *pass, ApJob *job)
{
	ap_job_set_state(pass, job, AP_JOB_BLOCKED);
	ap_job_review(pass, job);
}

/*
 * Lets the database's first parked job try again.  Returns false if there is
 * none.  The caller holds the lock.
 */
bool
ap_job_unpark(ApPass *pass, ApDatabase *database)
{
	ApJob *job = ap_queued_job(ap_tree_first(&database->parked));

	if (job == NULL)
		return false;
	ap_job_resume_waiting(pass, job);
	return true;
}
