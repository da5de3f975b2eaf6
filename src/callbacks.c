/*-------------------------------------------------------------------------
 *
 * callbacks.c
 *	  Tying shared memory to the end of transactions.
 *
 * XACT_EVENT_COMMIT is too early to publish jobs: catalog invalidations have
 * not been sent, so a warm worker could run the old body of a function that
 * this transaction replaced.  After the locks are gone is too late: whoever
 * waited for us would find our jobs still held.  The release of a child of the
 * transaction's resource owner falls between the two.
 *
 * The server calls these functions without the scheduler's lock, and they take
 * it as they need.
 *
 * An error while a transaction ends would restart the server.  A process that
 * cannot reach the scheduler then hands its log to the launcher instead.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "callbacks.h"
#include "commit/actions.h"
#include "commit/own_attempt.h"
#include "commit/tally.h"
#include "commit/prepare.h"
#include "journal/write.h"
#include "operations/control.h"
#include "operations/hold.h"
#include "scheduler/keys.h"
#include "scheduler/outside.h"
#include "scheduler/ties.h"
#include "shared/blob.h"
#include "shared/handover.h"
#include "shared/orders.h"
#include "shared/segment.h"
#include "shared/strikes.h"
#include "utils/resowner.h"
#include "utils/timestamp.h"
#include "waiting/sleep.h"

/* See note_late_commit(). */
#define LATE_COMMIT_MS 1000

static ResourceOwner publisher = NULL;

/* Fixes a new job's turn in the line of its serial key, and stores it. */
static void
line_up(ApJob *job)
{
	ApPass *pass = ap_lock();
	int64 turn = ap_serial_commit(pass, job);
	ApRow row;

	ap_unlock();
	if (turn != 0 && ap_row_fetch_job(&row, ap_job_id(job), job->payload))
	{
		ap_row_set_int64(&row, JOB_TURN, turn);
		ap_row_replace(&row);
		job->payload = ap_row_locator(&row);
	}
}

/*
 * After a restart, a total_timeout is counted from the job's submission at the
 * earliest.  If its commit comes much later, a state row must say so.
 */
static void
note_late_commit(ApJob *job)
{
	if (ap_job_ties(job)->allowance != 0 && !job->recovered &&
		job->intent == 0 &&
		TimestampDifferenceExceeds(GetCurrentTransactionStartTimestamp(),
								   GetCurrentTimestamp(), LATE_COMMIT_MS))
	{
		ap_hold_write_start(job);
		ap_lock();
		job->has_state_row = true;
		ap_unlock();
	}
}

static void
refuse_if_stranded(void)
{
	/* The log may still have actions of aborted subtransactions. */
	if (ap_stranded && ap_actions_savepoint() > 0)
		ereport(ERROR,
				errcode(ERRCODE_OUT_OF_MEMORY),
				errmsg("cannot commit after failing to map the shared memory of asyncpool"));
}

/* Writes what can be known of new jobs only as their transaction ends. */
static void
finish_new_jobs(void)
{
	ApJob *job;

	for (ApSavepoint cursor = 0;
		 (job = ap_actions_next_job(&cursor, AP_ACTION_HOLD)) != NULL;)
	{
		if (job->turn && job->state == AP_JOB_NEW)
			line_up(job);
		if (job->ties && job->state == AP_JOB_NEW)
			note_late_commit(job);
	}
}

static void
before_commit(void)
{
	ApSavepoint cursor = ap_actions_savepoint();
	ApJob *job;

	refuse_if_stranded();
	while ((job = ap_actions_previous_job(&cursor, AP_ACTION_SCOPE)) != NULL)
	{
		if (job->scoped)
			ap_remove_spawned(job);
	}

	/* A trigger on the journal may submit jobs, so this precedes lining up. */
	ap_attempt_before_commit();
	finish_new_jobs();
	if (ap_actions_savepoint() > 0)
		publisher =
			ResourceOwnerCreate(TopTransactionResourceOwner, "asyncpool");
}

static void
before_prepare(void)
{
	refuse_if_stranded();
	ap_prepare_check();
	finish_new_jobs();
	ap_prepare();
}

static void
undo_subtransaction(void *subtransaction)
{
	ap_memory_unreserve();
	ap_sleep_abandon();

	/* Each attempt to catch an error is interrupted anew; see sleep.c. */
	if (*(SubTransactionId *) subtransaction != InvalidSubTransactionId &&
		ap_own_job() && ap_own_worker()->lane &&
		ap_own_job()->place == AP_PLACE_NONE)
		ap_order_evict();
	ap_actions_undo_subtransaction(*(SubTransactionId *) subtransaction);
}

static void
publish(void *arg)
{
	ap_actions_commit(0, XactLastCommitEnd);
}

static void
on_abort(void)
{
	SubTransactionId all = InvalidSubTransactionId;

	publisher = NULL;
	if (!ap_try_or_strand(undo_subtransaction, &all))
		ap_actions_hand_over(false, InvalidXLogRecPtr);
	ap_attempt_after_transaction(false);
}

static void
on_transaction(XactEvent event, void *arg)
{
	if (ap_shared == NULL)
		return;

	switch (event)
	{
		case XACT_EVENT_PRE_COMMIT:
		case XACT_EVENT_PARALLEL_PRE_COMMIT:
			before_commit();
			break;
		case XACT_EVENT_PRE_PREPARE:
			before_prepare();
			break;
		case XACT_EVENT_COMMIT:
			ap_attempt_after_transaction(true);
			break;
		case XACT_EVENT_ABORT:
		case XACT_EVENT_PARALLEL_ABORT:
			on_abort();
			break;
		default:
			break;
	}
}

static void
on_subtransaction(SubXactEvent event, SubTransactionId subtransaction,
				  SubTransactionId parent, void *arg)
{
	/* If this fails, the abort of the whole transaction soon follows. */
	if (ap_shared != NULL && event == SUBXACT_EVENT_ABORT_SUB)
		(void) ap_try_or_strand(undo_subtransaction, &subtransaction);
}

static void
on_release(ResourceReleasePhase phase, bool is_commit, bool is_top_level,
		   void *arg)
{
	if (publisher != NULL && publisher == CurrentResourceOwner &&
		phase == RESOURCE_RELEASE_LOCKS)
	{
		publisher = NULL;
		if (!ap_try_or_strand(publish, NULL))
			ap_actions_hand_over(true, XactLastCommitEnd);
	}
}

/*
 * Registers the callbacks of this file, once, when the library is loaded.
 * Needs no lock.
 */
void
ap_commit_register_callbacks(void)
{
	ap_count_suspects_hook = ap_strikes_count;
	ap_claim_ended_hook = ap_tally_claim;
	RegisterXactCallback(on_transaction, NULL);
	RegisterSubXactCallback(on_subtransaction, NULL);
	RegisterResourceReleaseCallback(on_release, NULL);
}
