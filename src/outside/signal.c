/*-------------------------------------------------------------------------
 *
 * signal.c
 *	  Sending a signal to the jobs that expect it.
 *
 * The sender holds each job, so a second signal waits for the first one's
 * transaction, and the maintainer cannot meanwhile fail the job for its
 * deadline.  A job that is waiting gets its outcome at once.  One that is not
 * keeps the payload in its own row, until it is free.
 *
 * The scheduler's lock is taken for one job at a time.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/rights.h"
#include "base/scratch.h"
#include "commit/database.h"
#include "journal/state.h"
#include "journal/write.h"
#include "lookup/lookup.h"
#include "miscadmin.h"
#include "operations/alter.h"
#include "operations/hold.h"
#include "outside/signal.h"
#include "scheduler/outside.h"
#include "utils/timestamp.h"

/*
 * Takes a reference to the next job after *cursor whose signal has that hash,
 * moves the cursor, and returns the job.  Returns NULL if there is none.
 */
static ApJob *
reference_next(int64 hash, int64 *cursor)
{
	ApJob *job;

	ap_actions_reserve(1);
	ap_lock();
	while ((job = ap_signal_seek(ap_db, hash, *cursor + 1)) != NULL)
	{
		*cursor = ap_job_id(job);
		if (ap_job_visible(*cursor))
		{
			ap_action_reference(job, AP_ACTION_REFERENCE);
			break;
		}
		ap_relock_if_due(true);
	}
	ap_unlock();
	return job;
}

/* Returns whether the job has taken the signal. */
static bool
deliver(ApJob *job, const char *name, Jsonb *payload, TransactionId xid)
{
	ApPass *pass;
	bool in_time;
	ApRow row;
	ApRow outcome;

	if (!ap_may_control(job->role) || !ap_hold_take(job, xid))
		return false;
	pass = ap_lock();
	in_time = ap_signal_is_in_time(pass, job);
	ap_unlock();
	if (!in_time || !ap_may_control(job->role) ||
		!ap_row_fetch_job(&row, ap_job_id(job), job->payload) ||
		!ap_row_has(&row, JOB_SIGNAL) || ap_row_has(&row, JOB_PAYLOAD) ||
		strcmp(ap_row_text(&row, JOB_SIGNAL), name) != 0)
		return false;

	if (job->state != AP_JOB_WAITING)
	{
		ap_row_set(&row, JOB_PAYLOAD, JsonbPGetDatum(payload));
		ap_alter_held(job, &row, 0);
		ap_hold_intend(job, job->intent | AP_INTENT_SIGNAL);
		return true;
	}
	ap_hold_init_state_row(job, &outcome, AP_JOB_OK);
	ap_row_set_int64(&outcome, STATE_FINISHED_AT, GetCurrentTimestamp());
	ap_state_row_set_json_result(&outcome, payload);
	ap_row_replace(&outcome);
	ap_job_row_notify(&row, AP_JOB_OK);
	ap_hold_intend(job, AP_INTENT_SUCCEED);
	return true;
}

/*
 * Fails unless a job that the user may control has expected the signal.  One
 * that is unfinished counts only if it is among those that refused it, since
 * any other has committed too late to be asked.
 */
static void
require_expected(const char *name, const ApIds *refusers)
{
	bool found = false;
	int64 inert = 0;
	ApJobInfo info;
	ApScan scan;
	ApRow row;

	ap_scan_init(&scan, AP_TABLE_JOB, AP_INDEX_JOB_SIGNAL);
	ap_scan_where(&scan, JOB_SIGNAL, CStringGetTextDatum(name));
	scan.backward = scan.consistent = true;
	while (!found && ap_scan_next(&scan, &row))
	{
		found = ap_may_control(ap_row_oid(&row, JOB_OWNER)) &&
				ap_job_inspect(ap_row_int64(&row, JOB_ID), 0, &info);
		if (found && info.inert)
			inert = info.id;
		else if (found && !ap_state_is_final(info.state) &&
				 ap_ids_find(refusers, info.id) < 0)
		{
			found = false;
			break;
		}
	}
	ap_scan_end(&scan);

	if (inert != 0)
		ap_report_not_adopted(inert);
	if (!found)
		ereport(ERROR,
				errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("no job expects signal \"%s\"", name),
				errhint("The job must have been committed, and be one that you may control."));
}

/*
 * Gives the payload, when this transaction commits, to every job that expects
 * the signal and that the user may control.  Returns false if all such jobs
 * have had a signal, have ended or have missed their deadlines, and fails if
 * there is no such job.  The caller must not hold the lock.
 */
bool
ap_signal(const char *name, Jsonb *payload)
{
	TransactionId xid = ap_hold_transaction("asyncpool.signal()");
	int64 hash = ap_name(name, Min((int) strlen(name), AP_HANDLER_SIZE)).hash;
	MemoryContext scratch = ap_scratch_create();
	bool delivered = false;
	ApIds refusers = {0};
	int64 cursor = 0;

	for (;;)
	{
		ApSavepoint savepoint = ap_actions_savepoint();
		ApJob *job = reference_next(hash, &cursor);
		MemoryContext caller;
		bool taken;

		if (job == NULL)
			break;
		caller = MemoryContextSwitchTo(scratch);
		taken = deliver(job, name, payload, xid);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		if (!taken)
		{
			ap_actions_undo(savepoint);
			ap_ids_add(&refusers, cursor);
		}
		delivered |= taken;
		CHECK_FOR_INTERRUPTS();
	}
	if (!delivered)
		require_expected(name, &refusers);
	MemoryContextDelete(scratch);
	return delivered;
}
