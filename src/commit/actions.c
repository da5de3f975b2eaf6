/*-------------------------------------------------------------------------
 *
 * actions.c
 *	  Keeping this process's action log, and publishing or undoing it.
 *
 * The protocol itself is in scheduler/action_log.c.  This file gives the log
 * its memory, and takes the scheduler's lock around the protocol's steps.  No
 * function here may be called with that lock held, unless it says so.
 *
 * Taking the lock fails if the process cannot map shared memory.  The log then
 * says exactly what is left to do, and goes to the launcher.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "commit/actions.h"
#include "shared/handover.h"
#include "shared/orders.h"
#include "shared/segment.h"
#include "utils/memutils.h"

/* An empty log with room for more actions than this gives its memory back. */
#define KEPT_CAPACITY 1024

static ApLog own_log = {.current_subtransaction = GetCurrentSubTransactionId,
						.cancel_running_job = ap_order_cancel};
static int pool_edit_capacity = 0;

ApLog *ap_log = &own_log;

static void *
with_room(void *array, int *allocated, int needed, Size size)
{
	int wanted = Max(needed, *allocated * 2 + 16);

	if (needed <= *allocated)
		return array;
	array = array ? repalloc(array, size * wanted) :
					MemoryContextAlloc(TopMemoryContext, size * wanted);
	*allocated = wanted;
	return array;
}

/*
 * Makes room for that many more actions, of which one may edit a pool.  Fails
 * if memory runs out, which is why it is called before taking the lock.
 */
void
ap_actions_reserve(int more)
{
	own_log.scheduler = &ap_shared->scheduler;
	own_log.proc = ap_my_proc();
	own_log.actions = with_room(own_log.actions, &own_log.capacity,
								own_log.count + more, sizeof(ApAction));
	own_log.pool_edits =
		with_room(own_log.pool_edits, &pool_edit_capacity,
				  own_log.pool_edit_count + 1, sizeof(ApPoolEdit));
}

static void
shrink_if_empty(void)
{
	if (own_log.count == 0 && own_log.capacity > KEPT_CAPACITY)
	{
		pfree(own_log.actions);
		own_log.actions = NULL;
		own_log.capacity = 0;
	}
}

/*
 * Completes the publication that has begun.  Idle workers are woken only at the
 * end, so that they choose among all the jobs that it makes ready.
 */
static void
publish_and_unlock(ApPass *pass)
{
	while (ap_log_publish_step(pass))
	{
		ap_finish_chores_relocking(false);
		ap_relock_if_due(false);
	}
	ap_unlock();
	shrink_if_empty();
}

static inline void
commit_and_unlock(ApPass *pass, ApSavepoint savepoint, XLogRecPtr lsn)
{
	ap_log_begin_publishing(savepoint, own_log.count, lsn);
	publish_and_unlock(pass);
}

/*
 * Publishes the actions since the savepoint, and takes them off the log.  "lsn"
 * is that of their commit, if they have one.  Takes the lock.
 */
void
ap_actions_commit(ApSavepoint savepoint, XLogRecPtr lsn)
{
	if (own_log.count != savepoint)
	{
		ApPass *pass = ap_lock();

		commit_and_unlock(pass, savepoint, lsn);
	}
}

/*
 * Publishes this transaction's hold on a new spawned job at once, so that the
 * job can run.  The transaction's other actions stay.  Takes the lock.
 */
void
ap_action_publish_job(ApJob *job)
{
	ApPass *pass = ap_lock();

	ap_log_begin_publishing_job(job);
	publish_and_unlock(pass);
}

static void
undo_and_unlock(ApPass *pass, ApSavepoint savepoint)
{
	while (ap_log_undo_step(pass, savepoint))
	{
		ap_finish_chores_relocking(true);
		ap_relock_if_due(true);
	}
	ap_unlock();
	shrink_if_empty();
}

/* Undoes the actions since the savepoint, latest first.  Takes the lock. */
void
ap_actions_undo(ApSavepoint savepoint)
{
	if (own_log.count > savepoint)
	{
		ApPass *pass = ap_lock();

		undo_and_unlock(pass, savepoint);
	}
}

/*
 * Does what ap_actions_commit() or else ap_actions_undo() does, for a caller
 * that holds the lock, and releases that.
 */
void
ap_actions_finish_and_unlock(ApPass *pass, ApSavepoint savepoint,
							 bool committed, XLogRecPtr lsn)
{
	if (committed)
		commit_and_unlock(pass, savepoint, lsn);
	else
		undo_and_unlock(pass, savepoint);
}

/*
 * Undoes the actions of a subtransaction and of its children, which have higher
 * numbers.  Takes the lock.
 */
void
ap_actions_undo_subtransaction(SubTransactionId subtransaction)
{
	ApSavepoint savepoint = own_log.count;

	while (savepoint > 0 &&
		   own_log.actions[savepoint - 1].subtransaction >= subtransaction)
		savepoint--;
	ap_actions_undo(savepoint);
}

/*
 * In a stranded process whose transaction has ended, has the launcher publish
 * or undo the log, and waits for that.  "lsn" is that of the commit, if any.
 * The caller holds interrupts, and not the lock.
 */
void
ap_actions_hand_over(bool committed, XLogRecPtr lsn)
{
	ApSpan spans[] = {
		{&own_log, sizeof(ApLog)},
		{own_log.pool_edits, sizeof(ApPoolEdit) * own_log.pool_edit_count},
		{own_log.actions, sizeof(ApAction) * own_log.count}};

	if (committed && own_log.publication.end == 0)
		ap_log_begin_publishing(0, own_log.count, lsn);
	ap_handover_send(AP_HANDOVER_ACTIONS, spans, lengthof(spans));
	own_log.publication = (ApPublication){0};
	own_log.count = own_log.pool_edit_count = 0;
}

/*
 * In the launcher, whose own log is empty, finishes a log that a stranded
 * process has handed over: completes any publication that has begun, and undoes
 * the rest.  Fails if memory runs out.  Takes the lock.
 */
void
ap_actions_take_over(const char *message)
{
	const ApLog *sent = (const ApLog *) message;
	const ApPoolEdit *edits = (const ApPoolEdit *) (sent + 1);
	ApPass *pass;

	Assert(own_log.count == 0);
	own_log.pool_edit_count = sent->pool_edit_count;
	ap_actions_reserve(sent->count + 1);
	own_log.count = sent->count;
	own_log.publication = sent->publication;
	memcpy(own_log.pool_edits, edits,
		   sizeof(ApPoolEdit) * sent->pool_edit_count);
	memcpy(own_log.actions, edits + sent->pool_edit_count,
		   sizeof(ApAction) * sent->count);

	pass = ap_lock();
	publish_and_unlock(pass);
	ap_actions_undo(0);
}
