/*-------------------------------------------------------------------------
 *
 * wait.c
 *	  Waiting for jobs and pools.
 *
 * Every extern function takes the scheduler's lock itself.  One that sleeps can
 * fail as sleep.c describes.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "admission/pool_config.h"
#include "base/scratch.h"
#include "commit/database.h"
#include "commit/durability.h"
#include "commit/own_attempt.h"
#include "lookup/failure.h"
#include "lookup/headway.h"
#include "lookup/lookup.h"
#include "miscadmin.h"
#include "scheduler/graph.h"
#include "scheduler/job.h"
#include "scheduler/keys.h"
#include "scheduler/pool.h"
#include "shared/orders.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "waiting/deadlock.h"
#include "waiting/wait.h"

/* How long a session has to fetch the results of the jobs that it awaited */
#define PROMISE_DURATION (60 * USECS_PER_SEC)

/* A job that we have retried is unfinished, as far as we are concerned. */
static bool
has_ended(const ApJob *job)
{
	return ap_state_is_final(job->state) && !ap_job_is_retried_by_us(job);
}

static void
note_ended(ApWaitSet *set, int64 id, ApJobState state, int64 finished_at)
{
	if (set->first_id[state] == 0 || finished_at < set->first_at[state])
	{
		set->first_id[state] = id;
		set->first_at[state] = finished_at;
	}
}

static void
init_set(ApWaitSet *set, ApIds ids)
{
	*set = (ApWaitSet){
		.ids = ids, .savepoint = ap_actions_savepoint(), .lent = PG_INT64_MIN};
	set->jobs = MemoryContextAllocHuge(CurrentMemoryContext,
									   sizeof(ApJob *) * ids.count);
	set->sleep.check_now = ap_actions_hold_back_jobs();
}

/*
 * Sets up a wait for the jobs, whose ids are sorted, and takes a reference to
 * each one that is in memory.  Fails if one is unknown, inert or not the user's
 * to control.  The caller must not hold the lock.
 */
void
ap_wait_begin(ApWaitSet *set, ApIds ids)
{
	MemoryContext scratch = ap_scratch_create();
	MemoryContext caller;

	init_set(set, ids);
	caller = MemoryContextSwitchTo(scratch);
	for (int i = 0; i < ids.count; i++)
	{
		ApJobInfo info;
		ApJob *job = ap_job_resolve(ids.ids[i], AP_ACTION_WAIT, &info);

		if (job)
			set->jobs[set->count++] = job;
		else
		{
			set->ended[info.state]++;
			note_ended(set, info.id, info.state, info.finished_at);
			MemoryContextReset(scratch);
		}
	}
	set->next = set->count;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

/*
 * Like ap_wait_begin(), but ignores the jobs that are not in memory, and checks
 * no rights.
 */
void
ap_wait_begin_in_memory(ApWaitSet *set, ApIds ids)
{
	init_set(set, ids);
	for (int i = 0; i < ids.count; i++)
	{
		ApJob *job = ap_job_reference(ids.ids[i], AP_ACTION_WAIT, false);

		if (job)
			set->jobs[set->count++] = job;
		CHECK_FOR_INTERRUPTS();
	}
	set->next = set->count;
}

/* In a job, raises the jobs that it awaits to its own priority. */
static void
lend_priority_relocking(ApPass *pass, ApWaitSet *set)
{
	if (ap_own_job() == NULL || ap_own_job()->priority <= set->lent)
		return;
	set->lent = ap_own_job()->priority;
	for (int i = 0; i < set->next; i++)
	{
		ap_graph_raise(pass, set->jobs[i], (int32) set->lent);
		ap_finish_chores_relocking(true);
		ap_relock_if_due(true);
	}
}

/* Fails if this transaction holds or pins one of the unfinished jobs. */
static void
refuse_own_holds(const ApWaitSet *set)
{
	int64 held = 0;

	ap_lock();
	for (int i = 0; i < set->count && held == 0; i++)
	{
		ApJob *job = set->jobs[i];

		if (!has_ended(job) && (job->holder == ap_my_proc() ||
								ap_dedupe_pinned_by(job, ap_my_proc())))
			held = ap_job_id(job);
		ap_relock_if_due(true);
	}
	ap_unlock();
	if (held != 0)
		ap_report_held_back(held);
}

/*
 * Waits until every job has ended.  Returns false at the deadline, and may then
 * be called again.  It sleeps for the newest job first, since that tends to end
 * last.  The caller must not hold the lock.
 */
bool
ap_wait_for_ends(ApWaitSet *set, int64 deadline_tick)
{
	if (set->sleep.check_now)
		refuse_own_holds(set);

	while (set->next > 0)
	{
		ApPass *pass = ap_lock();

		lend_priority_relocking(pass, set);
		for (; set->next > 0 && has_ended(set->jobs[set->next - 1]);
			 set->next--)
			ap_relock_if_due(true);
		if (set->next == 0 || pass->tick >= deadline_tick)
		{
			ap_unlock();
			break;
		}
		ap_unlock_and_sleep_for_job(pass, &set->sleep, set->jobs[set->next - 1],
									deadline_tick);
	}
	if (set->next > 0)
		return false;
	ap_sleep_end(&set->sleep);
	return true;
}

/* Like ap_wait_for_ends(), but also waits until the ends are durable. */
bool
ap_wait_for_all(ApWaitSet *set, int64 deadline_tick)
{
	const ApIds *ids = &set->ids;

	if (!ap_wait_for_ends(set, deadline_tick))
		return false;
	return ids->count == 0 ||
		   ap_await_durability(!ap_id_is_spawned(ids->ids[0]),
							   ap_id_is_spawned(ids->ids[ids->count - 1]),
							   deadline_tick);
}

/*
 * Returns the id of the job that ended first, or 0, and asks those that have
 * not ended to wake us.  The caller holds the lock.
 */
static int64
first_to_end_relocking(ApWaitSet *set)
{
	int64 id = 0;
	int64 at = AP_NEVER;

	for (int i = 0; i < set->count; i++)
	{
		ApJob *job = set->jobs[i];

		if (has_ended(job))
			note_ended(set, ap_job_id(job), job->state, job->changed_at);
		else
			job->sleepers |= ap_channel(ap_my_proc());
		ap_relock_if_due(true);
	}
	ap_final_state_foreach(state)
	{
		if (set->first_id[state] != 0 && set->first_at[state] < at)
		{
			id = set->first_id[state];
			at = set->first_at[state];
		}
	}
	return id;
}

/*
 * Waits until some job has ended and that is durable.  Returns its id, or 0 at
 * the deadline.  The caller must not hold the lock.
 */
int64
ap_wait_for_any(ApWaitSet *set, int64 deadline_tick)
{
	for (;;)
	{
		ApPass *pass = ap_lock();
		int64 id;

		lend_priority_relocking(pass, set);
		id = first_to_end_relocking(set);
		if (id == 0 && pass->tick < deadline_tick)
		{
			ap_unlock_and_sleep_for_any(pass, &set->sleep, &set->ids,
										deadline_tick);
			continue;
		}
		ap_unlock();
		ap_sleep_end(&set->sleep);
		if (id != 0 &&
			!ap_await_durability(!ap_id_is_spawned(id), ap_id_is_spawned(id),
								 deadline_tick))
			return 0;
		return id;
	}
}

/* Counts the set's jobs in each state. The caller must not hold the lock. */
void
ap_wait_census(const ApWaitSet *set, int counts[AP_JOB_STATES])
{
	memcpy(counts, set->ended, sizeof(set->ended));
	ap_lock();
	for (int i = 0; i < set->count; i++)
	{
		counts[set->jobs[i]->state]++;
		ap_relock_if_due(true);
	}
	ap_unlock();
}

/*
 * Returns the sum of the shares of their work that the set's running and
 * waiting jobs have reported as done.  The caller must not hold the lock.
 */
double
ap_wait_reported_shares(const ApWaitSet *set)
{
	double sum = 0;

	ap_lock();
	for (int i = 0; i < set->next; i++)
	{
		ApJob *job = set->jobs[i];
		double share;

		ap_relock_if_due(true);
		if (job->state != AP_JOB_RUNNING && job->state != AP_JOB_WAITING)
			continue;
		ap_unlock();
		share = ap_job_share_done(ap_job_id(job), NULL);
		sum += Max(share, 0);
		ap_lock();
	}
	ap_unlock();
	return sum;
}

/*
 * Once all the jobs have ended, raises the error of the first that failed, or
 * else of the first that was canceled.  Returns if there is neither.  The
 * caller must not hold the lock.
 */
void
ap_wait_raise_failure(ApWaitSet *set)
{
	ap_lock();
	first_to_end_relocking(set);
	ap_unlock();

	if (set->first_id[AP_JOB_FAILED] != 0)
		ap_failure_raise(set->first_id[AP_JOB_FAILED]);
	if (set->first_id[AP_JOB_CANCELED] != 0)
		ap_failure_raise(set->first_id[AP_JOB_CANCELED]);
}

/*
 * Has the set's spawned jobs stay in memory for a while after ap_wait_end(),
 * even beyond the share of finished jobs, so that the caller can fetch their
 * results.  This replaces the session's previous such promise.  The caller must
 * not hold the lock.
 */
void
ap_wait_promise_results(const ApWaitSet *set)
{
	static ApIds promised;
	ApIds previous = promised;
	MemoryContext caller;
	ApPass *pass;
	int64 until;

	if (set->count == 0 || !set->jobs[set->count - 1]->spawn)
		return;

	caller = MemoryContextSwitchTo(TopMemoryContext);
	promised = (ApIds){0};
	for (int i = 0; i < set->count; i++)
	{
		if (set->jobs[i]->spawn)
			ap_ids_add(&promised, ap_job_id(set->jobs[i]));
	}
	MemoryContextSwitchTo(caller);

	pass = ap_lock();
	until = pass->tick + PROMISE_DURATION;
	for (int i = 0; i < previous.count; i++)
	{
		ApJob *job = ap_job_find(ap_db, previous.ids[i]);

		if (job)
			ap_job_promise(pass, job, 0);
		ap_relock_if_due(true);
	}
	for (int i = set->count - promised.count; i < set->count; i++)
	{
		ap_job_promise(pass, set->jobs[i], until);
		ap_relock_if_due(true);
	}
	ap_unlock();
	if (previous.ids)
		pfree(previous.ids);
}

/*
 * Ends the wait, and gives back the references.  The caller must not hold the
 * lock.
 */
void
ap_wait_end(ApWaitSet *set)
{
	ap_sleep_end(&set->sleep);
	ap_actions_undo(set->savepoint);
	pfree(set->jobs);
}

/*
 * Waits until the current attempt of a job has ended, and has been written off
 * if it was cut off.  With "interrupt", orders the job to stop.  The caller has
 * a reference to the job, and must not hold the lock.
 */
void
ap_wait_for_attempt(ApJob *job, bool interrupt)
{
	ApSleep sleep = {0};
	ApPass *pass = ap_lock();
	int attempts = job->attempts;

	sleep.check_now = job == ap_own_job();
	while ((job->worker || job->state == AP_JOB_CUT_OFF) &&
		   job->attempts == attempts)
	{
		/* Repeat the order, since the job may have passed to another worker. */
		if (interrupt && job->worker)
			ap_order_cancel(pass, job);
		ap_unlock_and_sleep_for_job(pass, &sleep, job, AP_NEVER);
		ap_lock();
	}
	ap_unlock();
	ap_sleep_end(&sleep);
}

/*
 * Fails if this process is running a job of the named pool, which could never
 * see that pool quiet.  The caller must not hold the lock.
 */
void
ap_refuse_own_pool(const char *name)
{
	/* A running job's lane and pool stay as they are. */
	if (ap_own_job() && strcmp(ap_job_pool(ap_own_job())->name, name) == 0)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("a job cannot wait for its own pool \"%s\"", name));
}

/*
 * Waits until a pool is drained or runs no job, as "kind" says, and what its
 * jobs have done is durable.  Returns false at the deadline.  Fails if the pool
 * does not exist, or cannot drain because it is stopped.  The caller must not
 * hold the lock.
 */
bool
ap_wait_for_pool(const char *name, ApWaitKind kind, int64 deadline_tick)
{
	ApSleep sleep = {0};
	bool quiet;

	for (;;)
	{
		ApPass *pass = ap_lock();
		ApPool *pool = ap_pool_require_or_unlock(name);

		if (kind == AP_WAIT_DRAIN && ap_pool_is_stopped(pool) &&
			pool->jobs[AP_JOB_READY] > 0)
		{
			ap_unlock();
			ereport(ERROR,
					errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("cannot drain pool \"%s\", which is stopped and has ready jobs",
						   name),
					errhint("Call asyncpool.start() and commit first."));
		}
		quiet = kind == AP_WAIT_DRAIN ?
					ap_pool_is_drained(pool) && ap_db->chores == 0 :
					pool->jobs[AP_JOB_RUNNING] == 0;
		if (quiet || pass->tick >= deadline_tick)
			break;
		pool->quiet_sleepers |= ap_channel(ap_my_proc());
		ap_unlock_and_sleep_for_pool(pass, &sleep, kind, pool, deadline_tick);
	}
	ap_unlock();
	ap_sleep_end(&sleep);
	return quiet && ap_await_durability(true, true, deadline_tick);
}
