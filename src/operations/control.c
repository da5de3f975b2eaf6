/*-------------------------------------------------------------------------
 *
 * control.c
 *	  Canceling, removing and prioritizing jobs.
 *
 * All ids are checked before any job is touched, since much of this cannot be
 * rolled back.  Jobs are then taken from the newest, so that each dependent is
 * dealt with by name before a cascade from its dependency can reach it, and
 * all are held before any row is written, so that few start meanwhile.
 *
 * Every extern function takes the scheduler's lock itself, and sets of ids are
 * sorted.  Given ids, each fails if one is unknown, inert or not the user's to
 * control.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/scratch.h"
#include "commit/durability.h"
#include "commit/own_attempt.h"
#include "lookup/lookup.h"
#include "nodes/pg_list.h"
#include "operations/control.h"
#include "operations/hold.h"
#include "scheduler/graph.h"
#include "scheduler/job.h"
#include "shared/orders.h"
#include "waiting/wait.h"

/* One call of cancel() or remove() */
typedef struct Call
{
	bool removing;
	TransactionId xid;
	MemoryContext scratch;
	List *held;
	List *running;
	int count;
} Call;

/* References those of the jobs that are in memory; returns a savepoint. */
static ApSavepoint
resolve_all(ApIds ids)
{
	MemoryContext scratch = ap_scratch_begin();
	ApSavepoint savepoint = ap_actions_savepoint();

	for (int i = 0; i < ids.count; i++)
	{
		ApJobInfo info;

		if (!ap_job_resolve(ids.ids[i], AP_ACTION_REFERENCE, &info))
			MemoryContextReset(scratch);
	}
	ap_scratch_end(scratch);
	return savepoint;
}

/*
 * Cancels or removes a spawned job at once, and counts it if that changed
 * anything.  Returns false, having done nothing, if the job is running.
 */
static bool
end_spawned(ApJob *job, bool removing, int *count)
{
	ApPass *pass = ap_lock();
	bool running = job->state == AP_JOB_RUNNING;
	bool pending = !running && !ap_state_is_final(job->state);

	if (pending)
		ap_job_conclude(pass, job, AP_JOB_CANCELED, false);
	*count += removing ? !running && !job->removed : pending;
	if (removing && !running)
		ap_job_forget(pass, job);
	ap_unlock();
	return !running;
}

/*
 * Removes a spawned job that the caller has a reference to, first waiting for
 * it if it is running.  The caller must not hold the lock.
 */
void
ap_remove_spawned(ApJob *job)
{
	int count = 0;

	while (!end_spawned(job, true, &count))
		ap_wait_for_attempt(job, false);
}

/* Is the job past canceling, whatever becomes of any other transaction? */
static bool
is_over(const ApJob *job)
{
	bool over;

	ap_lock();
	over = ap_job_is_over(job);
	ap_unlock();
	return over;
}

/* Ends a spawned job, holds a scheduled one, or notes that it is running. */
static void
end_or_hold(Call *call, int64 id)
{
	ApSavepoint savepoint = ap_actions_savepoint();
	MemoryContext caller = MemoryContextSwitchTo(call->scratch);
	ApJob *job = call->removing ?
					 ap_job_recall(id, false) :
					 ap_job_reference(id, AP_ACTION_REFERENCE, false);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(call->scratch);
	if (job == NULL || (!call->removing && is_over(job)) ||
		(job->spawn && end_spawned(job, call->removing, &call->count)))
		ap_actions_undo(savepoint);
	else if (!job->spawn && ap_hold_take(job, call->xid))
		call->held = lappend(call->held, job);
	else if (!job->removed)
		call->running = lappend(call->running, job);
}

/* Writes the rows of the jobs that the call holds, oldest first. */
static void
write_held(Call *call)
{
	MemoryContext caller = MemoryContextSwitchTo(call->scratch);

	for (int i = list_length(call->held) - 1; i >= 0; i--)
	{
		ApJob *job = list_nth(call->held, i);
		ApJobState state = ap_job_held_state(job);
		bool ended = ap_state_is_final(state);
		int intent = ended ? job->intent : AP_INTENT_CANCEL;

		if (call->removing ? job->intent & AP_INTENT_REMOVE : ended)
			continue;
		ap_hold_write_end(job, ended ? state : AP_JOB_CANCELED, call->removing);
		ap_hold_intend(job,
					   call->removing ? intent | AP_INTENT_REMOVE : intent);
		call->count++;
		MemoryContextReset(call->scratch);
	}
	MemoryContextSwitchTo(caller);
	call->held = NIL;
}

/*
 * Waits for the attempts of the jobs that were running, after interrupting them
 * if we are canceling.  A job that is not thereby canceled is dealt with anew.
 */
static void
await_running(Call *call)
{
	List *running = call->running;
	ListCell *cell;

	call->running = NIL;
	if (!call->removing)
	{
		ApPass *pass = ap_lock();

		foreach(cell, running)
		{
			if (((ApJob *) lfirst(cell))->worker)
				ap_order_cancel(pass, lfirst(cell));
		}
		ap_unlock();
	}

	foreach(cell, running)
	{
		ApJob *job = lfirst(cell);

		/* A job that cancels itself cannot wait for its own end. */
		if (!call->removing && job == ap_own_job())
			continue;
		ap_wait_for_attempt(job, !call->removing);
		if (!call->removing && job->state == AP_JOB_CANCELED)
			call->count++;
		else
			end_or_hold(call, ap_job_id(job));
	}
}

static int
end_jobs(ApIds ids, bool removing)
{
	Call call = {removing, InvalidTransactionId, ap_scratch_create()};
	bool scheduled = ids.count > 0 && !ap_id_is_spawned(ids.ids[0]);
	bool interrupted = false;

	if (scheduled)
		call.xid = ap_hold_transaction(removing ? "asyncpool.remove()" :
												  "asyncpool.cancel()");
	ap_actions_undo(resolve_all(ids));

	for (int i = ids.count - 1; i >= 0; i--)
		end_or_hold(&call, ids.ids[i]);
	while (call.running != NIL)
	{
		interrupted = !removing;
		await_running(&call);
	}
	write_held(&call);
	MemoryContextDelete(call.scratch);

	/* Without this, a crash could lose the cancellation and rerun the job. */
	if (interrupted && scheduled)
		ap_await_durability(true, false, AP_NEVER);
	return call.count;
}

/*
 * Cancels jobs, and returns how many had not ended.  Running jobs are
 * interrupted and waited for, and spawned ones end at once; the others are
 * held, and end at commit.  The caller must not hold the lock.
 */
int
ap_cancel(ApIds ids)
{
	return end_jobs(ids, false);
}

/*
 * Makes jobs unknown, canceling those that have not started and waiting for
 * those that are running.  Returns how many it removed.  A spawned job goes at
 * once, and a scheduled one at commit.  The caller must not hold the lock.
 */
int
ap_remove(ApIds ids)
{
	return end_jobs(ids, true);
}

/*
 * Raises jobs, and those that they depend on, to at least that priority.  This
 * takes effect at once.  Returns how many jobs were raised.  The caller must
 * not hold the lock.
 */
int
ap_prioritize(ApIds ids, int32 priority)
{
	ApSavepoint savepoint = resolve_all(ids);
	ApJob *job;
	ApPass *pass = ap_lock();
	int count;

	pass->raised = 0;
	for (ApSavepoint at = savepoint;
		 (job = ap_actions_next_job(&at, AP_ACTION_REFERENCE)) != NULL;)
	{
		ap_graph_raise(pass, job, priority);
		ap_finish_chores_relocking(true);
		ap_relock_if_due(true);
	}
	count = pass->raised;
	ap_unlock();
	ap_actions_undo(savepoint);
	return count;
}

/*
 * Lets scoped jobs outlive the transaction that spawned them.  This takes
 * effect at once.  The caller must not hold the lock.
 */
void
ap_detach(ApIds ids)
{
	ApSavepoint savepoint = resolve_all(ids);
	ApJob *job;

	ap_lock();
	for (ApSavepoint at = savepoint;
		 (job = ap_actions_next_job(&at, AP_ACTION_REFERENCE)) != NULL;)
	{
		job->scoped = false;
		ap_relock_if_due(true);
	}
	ap_unlock();
	ap_actions_undo(savepoint);
}
