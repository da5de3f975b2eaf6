/*-------------------------------------------------------------------------
 *
 * job.c
 *	  The life of a job.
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
 * Which tree it is in follows from its state: see ap_job_settle().
 *
 * Holding a job is in job_hold.c, and its timers are fired in job_timers.c.
 *
 * Everything here runs under the scheduler's lock, unless it says otherwise.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "scheduler/dispatch.h"
#include "scheduler/graph.h"
#include "scheduler/job.h"
#include "scheduler/keys.h"
#include "scheduler/listing.h"
#include "scheduler/obstacle.h"
#include "scheduler/outside.h"
#include "scheduler/pool.h"
#include "scheduler/run.h"
#include "scheduler/ties.h"

typedef enum Home
{
	HOME_NONE,
	HOME_TIMERS,
	HOME_READY,
	HOME_PARKED,
	HOME_CUT_OFF,
	HOME_ENDING,
	HOME_UNRECORDED,
	HOME_SET_ASIDE,
	HOME_KEPT,
	HOME_PROMISED
} Home;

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

static ApTree *
id_tree(ApDatabase *database, int64 id)
{
	return ap_id_is_spawned(id) ? &database->spawned : &database->scheduled;
}

/*
 * Returns the job with that id if it is in memory, even a removed one, and
 * otherwise NULL.  The caller holds the lock.
 */
ApJob *
ap_job_find(ApDatabase *database, int64 id)
{
	ApTree *tree = id_tree(database, id);
	ApJob *newest = ap_at(tree->last);

	Assert(ap_lock_is_held());
	if (newest && ap_job_id(newest) == id)
		return newest;
	return ap_tree_find(tree, ap_key(id, 0));
}

/*
 * Makes and returns a job that is NEW, or a stand-in for one that has ended and
 * left memory.  It comes with one reference.  The caller has taken the lock in
 * a way that allows allocating.
 */
ApJob *
ap_job_create(ApPass *pass, ApDatabase *database, int64 id, uint32 role,
			  ApJobState state)
{
	ApJob *job = ap_new(pass, ApJob);

	Assert(state == AP_JOB_NEW || ap_state_is_final(state));
	ap_node_init(job, queued);
	ap_tree_insert(id_tree(database, id), &job->by_id, ap_key(id, 0));
	job->database = ap_ref(database);
	job->role = role;
	job->state = state;
	job->holder = AP_NO_PROC;
	job->references = 1;
	if (ap_id_is_spawned(id))
		job->spawn = ap_ref(ap_new(pass, ApSpawn));
	return job;
}

static void
tally(ApJob *job, int change)
{
	ApPool *pool = ap_job_pool(job);

	if (ap_state_is_final(job->state))
		return;
	pool->depth += change;
	pool->jobs[job->state] += change;
	ap_group_tally(job, change);
	((ApDatabase *) ap_at_nonnull(job->database))
		->unfinished[job->spawn != 0][job->state] += change;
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
 * Files a spawned job under its task, as a member of that run.  The caller
 * holds the lock.
 */
void
ap_job_join_task(ApJob *job, int64 task_hash, int64 run)
{
	ApDatabase *database = ap_at(job->database);
	ApSpawn *spawn = ap_at(job->spawn);

	spawn->run = run;
	ap_tree_insert(&database->tasks, &spawn->by_task,
				   ap_key(task_hash, ap_job_id(job)));
}

static bool
is_in_use(const ApJob *job)
{
	return job->references > 0 || job->dependents || job->on_agenda ||
		   job->holder != AP_NO_PROC ||
		   (job->ties && ap_job_ties(job)->children.count > 0);
}

static int64
promised_until(const ApJob *job)
{
	return ((ApSpawn *) ap_at_nonnull(job->spawn))->promised_until;
}

static Home
home_of(const ApJob *job)
{
	switch ((ApJobState) job->state)
	{
		case AP_JOB_NEW:
			return HOME_NONE;
		case AP_JOB_RUNNING:
			return job->worker || job->holder != AP_NO_PROC ? HOME_NONE :
															  HOME_TIMERS;
		case AP_JOB_BLOCKED:
		case AP_JOB_WAITING:
			if (job->ties && ap_job_obstacle(job) == AP_OBSTACLE_ENDING)
				return HOME_ENDING;

			/* Every new job is BLOCKED and held for a moment. */
			return job->holder == AP_NO_PROC ? HOME_SET_ASIDE : HOME_NONE;
		case AP_JOB_DELAYED:
			return HOME_TIMERS;
		case AP_JOB_READY:
			return HOME_READY;
		case AP_JOB_PARKED:
			return HOME_PARKED;
		case AP_JOB_CUT_OFF:
			return HOME_CUT_OFF;
		default:
			break;
	}
	if (job->unrecorded)
		return job->holder == AP_NO_PROC ? HOME_UNRECORDED : HOME_SET_ASIDE;
	if (!job->spawn || job->removed || is_in_use(job))
		return HOME_NONE;
	return promised_until(job) != 0 ? HOME_PROMISED : HOME_KEPT;
}

static ApKey
key_at_home(const ApJob *job)
{
	switch ((Home) job->home)
	{
		case HOME_TIMERS:
			return ap_key(
				ap_job_is_claimed(job) ? ap_claim_expiry(job) : job->run_at, 0);
		case HOME_READY:
			return ap_key(ap_urgency(job->priority,
									 Min(job->initial_priority, job->priority)),
						  job->sequence);
		case HOME_PARKED:
		case HOME_KEPT:
			return ap_key(job->sequence, 0);
		case HOME_SET_ASIDE:
			return ap_key(job->state, ap_job_id(job));
		case HOME_PROMISED:
			return ap_key(promised_until(job), job->sequence);
		default:
			return ap_key(ap_job_id(job), 0);
	}
}

static ApTree *
home_tree(ApPass *pass, const ApJob *job)
{
	ApDatabase *database = ap_at(job->database);

	switch ((Home) job->home)
	{
		case HOME_NONE:
			break;
		case HOME_TIMERS:
			return &pass->scheduler->timers;
		case HOME_READY:
			return &ap_job_sublane(job)->ready;
		case HOME_PARKED:
			return &database->parked;
		case HOME_CUT_OFF:
			return &database->cut_off;
		case HOME_ENDING:
			return &database->ending;
		case HOME_UNRECORDED:
			return &database->unrecorded;
		case HOME_SET_ASIDE:
			return &database->set_aside;
		case HOME_KEPT:
			return &pass->scheduler->kept;
		case HOME_PROMISED:
			return &pass->scheduler->promised;
	}
	return NULL;
}

/* The memory that forgetting a spawned job would free */
static int64
spawned_size(const ApJob *job)
{
	return (int64) (sizeof(ApJob) + sizeof(ApSpawn)) +
		   ((ApSpawn *) ap_at(job->spawn))->bytes;
}

/* Tells whoever cares that a job has entered (+1) or left (-1) its home. */
static void
announce(ApPass *pass, ApJob *job, const ApTree *tree, int change)
{
	if (job->home == HOME_READY)
		ap_sublane_rank(pass, ap_job_sublane(job));
	else if (job->home == HOME_KEPT)
		pass->scheduler->kept_bytes += change * spawned_size(job);
	else if (job->home == HOME_PROMISED)
		pass->scheduler->promised_bytes += change * spawned_size(job);
	else if (change < 0 || job->home == HOME_SET_ASIDE)
		return;
	else if (job->home == HOME_TIMERS)
		ap_launcher_call_by(pass, job->queued.key.major);
	else if (tree->count == 1)
		ap_database_call_maintainer(pass, ap_at(job->database));
}

static void
destroy(ApPass *pass, ApJob *job)
{
	ApDatabase *database = ap_at(job->database);
	ApSpawn *spawn = ap_at(job->spawn);

	Assert(!job->lane && !job->turn && !job->awaited && !job->satisfied &&
		   !job->spoiled);
	Assert(ap_job_parent(job) == NULL);
	ap_dedupe_destroy(pass, job);
	if (job->ties)
		ap_delete(pass, ap_job_ties(job));
	if (job->outside)
		ap_outside_destroy(pass, job);
	if (job->run)
		ap_run_leave(pass, job);
	if (spawn)
	{
		if (spawn->run > 0)
			ap_tree_remove(&database->tasks, &spawn->by_task);
		ap_listing_remove(pass, job);
		spawn->payload = job->payload;
		ap_list_append(&pass->scheduler->trash, spawn, link);
	}
	ap_tree_remove(id_tree(database, ap_job_id(job)), &job->by_id);
	ap_delete(pass, job);
}

/*
 * Puts a job in the tree where it now belongs, or frees it if it is of no
 * further use.  Must be called after any change to a job.  The caller holds the
 * lock.
 */
void
ap_job_settle(ApPass *pass, ApJob *job)
{
	Home home = home_of(job);

	Assert(ap_lock_is_held());
	if (job->run)
		ap_run_track(pass, job);
	if (job->ties)
		ap_ties_settle(pass, job);
	if (home != job->home ||
		(home != HOME_NONE && !ap_key_equal(job->queued.key, key_at_home(job))))
	{
		ApTree *tree = home_tree(pass, job);

		if (tree)
		{
			ap_tree_remove(tree, &job->queued);
			announce(pass, job, tree, -1);
		}
		job->home = home;
		tree = home_tree(pass, job);
		if (tree)
		{
			ap_tree_insert(tree, &job->queued, key_at_home(job));
			announce(pass, job, tree, 1);
		}
	}

	if (home == HOME_NONE && ap_state_is_final(job->state) && !is_in_use(job))
		destroy(pass, job);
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
	ApDatabase *database = ap_at(job->database);

	if (job->spawn)
		return;
	database->history[state] += change;
	if ((state == AP_JOB_FAILED || state == AP_JOB_CANCELED) &&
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
 * Makes a job unknown to users, and frees it if it has ended and nothing uses
 * it.  Its rows are left alone.  The caller holds the lock.
 */
void
ap_job_forget(ApPass *pass, ApJob *job)
{
	job->removed = true;
	ap_job_settle(pass, job);
}

/*
 * Notes that a waiter may come for a spawned job's outcome until the given
 * tick, or with 0 that none will.  Once it has ended and nothing refers to it,
 * such a job is kept apart from the others.  The caller holds the lock.
 */
void
ap_job_promise(ApPass *pass, ApJob *job, int64 until_tick)
{
	((ApSpawn *) ap_at_nonnull(job->spawn))->promised_until = until_tick;
	ap_job_settle(pass, job);
}

/*
 * Takes a reference, which keeps the job in memory until ap_job_unreference().
 * A finished spawned job thereby leaves the tree from which such jobs are
 * collected.  That gives no other process anything to do, so the caller, who
 * holds the lock, need not pass on its ApPass.
 */
void
ap_job_retain(ApScheduler *scheduler, ApJob *job)
{
	Assert(ap_lock_is_held());
	job->references++;
	if (ap_state_is_final(job->state) && job->spawn && !job->unrecorded)
	{
		ApPass pass = {.scheduler = scheduler};

		ap_job_settle(&pass, job);
		Assert(job->home == HOME_NONE);
	}
}

/*
 * Gives back a reference, which may free the job.  The caller holds the lock.
 */
void
ap_job_unreference(ApPass *pass, ApJob *job)
{
	Assert(job->references > 0);
	job->references--;
	ap_job_settle(pass, job);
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
	ap_job_set_state(pass, job, AP_JOB_BLOCKED);
	ap_job_review(pass, job);
	return true;
}
