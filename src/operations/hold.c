/*-------------------------------------------------------------------------
 *
 * hold.c
 *	  Holding jobs, and writing the rows of jobs that are held.
 *
 * Only its holder changes a held job, except for the job's priority, so the
 * holder may read it without the lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "commit/attempt_log.h"
#include "commit/prepared.h"
#include "journal/state.h"
#include "journal/write.h"
#include "lookup/lookup.h"
#include "lookup/run_count.h"
#include "miscadmin.h"
#include "operations/hold.h"
#include "scheduler/job.h"
#include "scheduler/outside.h"
#include "scheduler/ties.h"
#include "storage/lmgr.h"
#include "utils/timestamp.h"

/*
 * Fails in a parallel worker, whose part in a transaction ends before the
 * transaction does.  One gets here only through a function that is wrongly
 * marked as parallel safe.  The caller must not hold the lock.
 */
void
ap_refuse_parallel_worker(const char *function)
{
	if (IsParallelWorker())
		ereport(ERROR,
				errcode(ERRCODE_INVALID_TRANSACTION_STATE),
				errmsg("cannot execute %s in a parallel worker", function),
				errhint("Mark the function that calls it as PARALLEL UNSAFE."));
}

/*
 * Checks that the named function may write the journal, and returns the xid.
 * The caller must not hold the lock.
 */
TransactionId
ap_hold_transaction(const char *function)
{
	PreventCommandIfReadOnly(function);
	ap_refuse_parallel_worker(function);
	return GetCurrentTransactionId();
}

/*
 * Waits for a holder's transaction to end and give up its jobs or, given no
 * transaction, for a moment.  The caller must not hold the lock.
 */
void
ap_hold_await(TransactionId xid)
{
	if (TransactionIdIsValid(xid))
		XactLockTableWait(xid, NULL, NULL, XLTW_None);
	else
		pg_usleep(100);
	CHECK_FOR_INTERRUPTS();
	ap_prepared_settle_here();
}

/*
 * Releases the lock, and does ap_hold_await() for the holder of a job that
 * could not be held.  Without a reference, the job may be gone afterwards.
 */
void
ap_hold_unlock_and_await(const ApJob *job)
{
	TransactionId xid =
		job->holder == AP_NO_PROC ? InvalidTransactionId : job->holder_xid;

	ap_unlock();
	ap_hold_await(xid);
}

/*
 * Holds a job that the caller has a reference to, waiting for any other
 * holder's transaction.  Returns false if the job has a worker or has been
 * removed.  The reference stays in either case.  The caller must not hold the
 * lock.
 */
bool
ap_hold_take(ApJob *job, TransactionId xid)
{
	for (;;)
	{
		ApPass *pass;

		ap_actions_reserve(1);
		pass = ap_lock();
		if (!job->removed && ap_job_can_be_held(job))
			ap_action_hold_job(pass, job, xid);
		if (job->holder == ap_my_proc() || job->worker || job->removed)
		{
			bool held = job->holder == ap_my_proc();

			ap_unlock();
			return held;
		}
		ap_hold_unlock_and_await(job);
	}
}

/*
 * Sets the AP_INTENT flags of a job that this transaction holds, which say what
 * the commit will do to it.  The caller must not hold the lock.
 */
void
ap_hold_intend(ApJob *job, int intent)
{
	ap_actions_reserve(1);
	ap_lock();
	ap_action_intend(job, intent);
	ap_unlock();
}

/*
 * Makes "row" the state row of a held job for the given state, with no error
 * and no time of ending.  If the job's own work has committed, the row keeps
 * the result of that.  The caller must not hold the lock.
 */
void
ap_hold_init_state_row(const ApJob *job, ApRow *row, ApJobState state)
{
	static const int of_ending[] = {STATE_FINISHED_AT, STATE_CAUSE,
									STATE_ERROR_CODE, STATE_ERROR_MESSAGE,
									STATE_ERROR_DETAIL};

	if (ap_job_work_is_done(job) &&
		ap_row_fetch(row, AP_TABLE_STATE, ap_job_id(job), 0))
	{
		ap_state_row_set_status(row, state);
		for (int i = 0; i < (int) lengthof(of_ending); i++)
			row->nulls[of_ending[i]] = true;
	}
	else
		ap_state_row_init(row, ap_job_id(job), state, job->attempts);
	if (ap_job_deadline(job) != 0)
		ap_row_set_int64(row, STATE_DEADLINE_AT, ap_job_deadline(job));
	if (job->priority != job->initial_priority)
		ap_row_set(row, STATE_PRIORITY, Int32GetDatum(job->priority));
}

/*
 * Writes the state row of a held job that is to run, or wait for its children,
 * with all its attempts and its whole total_timeout before it.  The caller must
 * not hold the lock.
 */
void
ap_hold_write_start(const ApJob *job)
{
	ApRow row;

	if (ap_job_work_is_done(job))
		ap_hold_init_state_row(job, &row, AP_JOB_WAITING);
	else
		ap_state_row_init(&row, ap_job_id(job), AP_JOB_BLOCKED, 0);
	if (job->ties && ap_job_ties(job)->allowance != 0)
		ap_row_set_int64(&row, STATE_DEADLINE_AT,
						 GetCurrentTimestamp() + ap_job_ties(job)->allowance);
	ap_row_replace(&row);
}

/*
 * Writes what is owed for a held job to end in the given state: its outcome,
 * unless the journal has that already, the record of a claim that this cuts
 * short, and its notification.  A spawned job gets only the notification.  The
 * caller must not hold the lock.
 */
void
ap_hold_write_end(ApJob *job, ApJobState state, bool removed)
{
	int64 id = ap_job_id(job);
	bool was_final = ap_state_is_final(ap_job_held_state(job));
	bool is_news = !was_final || (job->unrecorded && job->intent == 0);
	ApJobInfo info;
	ApRow row;

	if (is_news && job->notifies &&
		ap_job_inspect(id, AP_INSPECT_ROW | AP_INSPECT_REMOVED, &info))
		ap_job_row_notify(&info.row, state);
	if (job->spawn)
		return;
	if (removed)
		ap_run_enroll_stand_in(job);

	if (is_news || !ap_row_fetch(&row, AP_TABLE_STATE, id, STATE_RESULT_NAMES))
	{
		ap_hold_init_state_row(job, &row, state);
		ap_row_set_int64(&row, STATE_FINISHED_AT,
						 was_final ? job->changed_at : GetCurrentTimestamp());
		if (was_final && job->cause != 0)
			ap_row_set_int64(&row, STATE_CAUSE, job->cause);
	}
	if (ap_job_is_claimed(job) && job->intent == 0)
	{
		ap_row_set_int64(&row, STATE_STARTED_AT,
						 ap_job_outside(job)->started_at);
		ap_attempt_log_write(&row, NULL, job->has_state_row);
	}
	ap_row_set(&row, STATE_REMOVED, BoolGetDatum(removed));
	ap_row_replace(&row);
}
