/*-------------------------------------------------------------------------
 *
 * job_filing.c
 *	  Making a job's record, filing it in trees, and freeing it.
 *
 * Every job is in one of its database's two trees of ids.  It may also be in
 * one tree where it waits for something, its "home".  The home follows from the
 * job's state, and so does the moment at which the job is freed.  Whoever
 * changes a job calls ap_job_settle(), which sees to both.
 *
 * Everything here runs under the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "scheduler/dispatch.h"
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
 * Returns the database's first job in memory with at least that id, even a
 * removed one, or NULL.  The caller holds the lock.
 */
ApJob *
ap_job_seek(ApDatabase *database, int64 id)
{
	ApJob *job = ap_tree_seek(&database->scheduled, ap_key(id, 0));

	return job ? job : ap_tree_seek(&database->spawned, ap_key(id, 0));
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

/*
 * Files a spawned job under its task, as a member of that run.  The caller
 * holds the lock.
 */
void
ap_job_join_task(ApJob *job, int64 task_hash, int64 run)
{
	ApDatabase *database = ap_job_database(job);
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
	return ap_job_spawn(job)->promised_until != 0 ? HOME_PROMISED : HOME_KEPT;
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
			return ap_key(ap_job_spawn(job)->promised_until, job->sequence);
		default:
			return ap_key(ap_job_id(job), 0);
	}
}

static ApTree *
home_tree(ApPass *pass, const ApJob *job)
{
	ApDatabase *database = ap_job_database(job);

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
	return (int64) (sizeof(ApJob) + sizeof(ApSpawn)) + ap_job_spawn(job)->bytes;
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
		ap_database_call_maintainer(pass, ap_job_database(job));
}

static void
destroy(ApPass *pass, ApJob *job)
{
	ApDatabase *database = ap_job_database(job);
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
	ap_job_spawn(job)->promised_until = until_tick;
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
