/*-------------------------------------------------------------------------
 *
 * ending.c
 *	  Writing the ends of jobs that no worker has.
 *
 * The maintainer holds each such job, writes its state row, and commits.
 *
 * A job whose children have ended, or whose deadline has passed, is ended by
 * that commit.  The commit follows those of the children in the WAL, so no
 * crash or failover can keep a parent's end and lose a child's.
 *
 * A job that a cascade has ruled out has ended already, in memory only.
 *
 * The scheduler's lock is taken for one job at a time.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/errors.h"
#include "base/scratch.h"
#include "base/settings.h"
#include "commit/database.h"
#include "commit/locks.h"
#include "journal/state.h"
#include "journal/write.h"
#include "lookup/batch.h"
#include "lookup/children.h"
#include "lookup/failure.h"
#include "operations/hold.h"
#include "scheduler/ties.h"
#include "upkeep/ending.h"
#include "utils/timestamp.h"

#define BATCH 1000

static ApFailure
timeout_failure(const ApJobInfo *info, const ApTies *ties)
{
	const char *detail = "Its total_timeout passed before it could start.";

	if (ties->work_done)
		detail = "Its total_timeout passed while it waited for its children.";
	else if (ap_row_has(&info->row, JOB_SIGNAL))
		detail = "Its total_timeout passed while it waited for its signal.";
	else if (ap_row_has(&info->outcome, STATE_ERROR_MESSAGE))
		detail = psprintf(
			"Its total_timeout passed before it could be tried again. The last error was: %s",
			ap_row_text(&info->outcome, STATE_ERROR_MESSAGE));
	else if (ap_row_has(&info->outcome, STATE_STARTED_AT))
		detail = "Its total_timeout passed before it could run again.";
	return (ApFailure){pstrdup(unpack_sql_state(ERRCODE_AP_TIMED_OUT)),
					   "job timed out", detail};
}

/* Returns the error with which a job is to end, with a NULL code for none. */
static ApFailure
judge(const ApJobInfo *info, const ApTies *ties)
{
	ApFailure failure;
	ApJobInfo child;
	int64 id;

	if (ties->expired)
		return timeout_failure(info, ties);
	id = ties->child_may_fail ? ap_first_failed_child(info->id) : 0;
	if (id == 0 ||
		!ap_job_inspect(id, AP_INSPECT_ROW | AP_INSPECT_OUTCOME, &child))
		return (ApFailure){0};

	/* The deadline may have canceled the children just before a restart. */
	if (ties->deadline_at != 0 && child.finished_at >= ties->deadline_at)
		return timeout_failure(info, ties);

	/* If the child failed for a child of its own, its detail is the cause. */
	failure = ap_failure_of(&child);
	if (ap_row_bool(&child.row, JOB_WAIT_FOR_CHILDREN) && failure.detail &&
		failure.message &&
		strncmp(failure.message, "child job ", strlen("child job ")) == 0)
		failure.message = failure.detail;

	/* The parent's owner may have no right to see another role's job. */
	if (child.role != info->role)
	{
		child.row.nulls[JOB_NAME] = true;
		failure.message = NULL;
	}
	return (ApFailure){
		failure.code ? failure.code :
					   pstrdup(unpack_sql_state(ERRCODE_AP_CANCELED)),
		psprintf("child %s %s", ap_job_label(id, &child.row),
				 child.state == AP_JOB_FAILED ? "failed" : "was canceled"),
		failure.message};
}

/* Writes the outcome of a held job, whose ties were as given. */
static void
write_end(ApJob *job, const ApTies *ties)
{
	ApJobInfo info;
	ApFailure failure;
	ApJobState state;
	ApRow row;

	/* If its row has been deleted by hand, it must end all the same. */
	(void) ap_job_inspect(ap_job_id(job), AP_INSPECT_ROW | AP_INSPECT_OUTCOME,
						  &info);
	failure = judge(&info, ties);
	state = failure.code ? AP_JOB_FAILED : AP_JOB_OK;

	ap_hold_init_state_row(job, &row, state);
	ap_row_set_int64(&row, STATE_FINISHED_AT, GetCurrentTimestamp());
	ap_row_set_text(&row, STATE_ERROR_CODE, failure.code);
	ap_row_set_text(&row, STATE_ERROR_MESSAGE, failure.message);
	ap_row_set_text(&row, STATE_ERROR_DETAIL, failure.detail);
	ap_batches_progress(&info, &row);
	if (ap_job_row_is_signaled(&info.row))
		ap_state_row_set_json_result(
			&row, DatumGetJsonbP(info.row.values[JOB_PAYLOAD]));
	ap_row_replace(&row);
	ap_job_row_notify(&info.row, state);
	ap_hold_intend(job, failure.code ? AP_INTENT_FAIL : AP_INTENT_SUCCEED);

	if (failure.code && ap_log_failures)
		ereport(LOG,
				errmsg("asyncpool %s failed: %s",
					   ap_job_label(info.id, &info.row), failure.message));
}

/* Writes the state row, and sends the notification, that a held job is owed. */
static void
record_end(ApJob *job, const ApTies *ties)
{
	ap_hold_write_end(job, job->state, false);
	ap_hold_intend(job, AP_INTENT_RECORD);

	/* A survey that was made since the job ended could not see its row. */
	ap_lock();
	ap_db->new_failure = Min(ap_db->new_failure, ap_job_id(job));
	ap_unlock();
}

/*
 * Holds up to a batch of the jobs in a queue, which they thereby leave.  Each
 * goes to "writer" with a copy of its ties, which is zeroes if it has none.
 */
static void
write_batch(const ApTree *queue, TransactionId xid,
			void (*writer)(ApJob *job, const ApTies *ties))
{
	MemoryContext scratch = ap_scratch_begin();

	for (int i = 0; i < BATCH; i++)
	{
		ApTies ties = {0};
		ApPass *pass;
		ApJob *job;

		ap_actions_reserve(1);
		pass = ap_lock();
		job = ap_queued_job(ap_tree_first(queue));
		if (job && job->ties)
			ties = *ap_job_ties(job);
		if (job)
			ap_action_hold_job(pass, job, xid);
		ap_unlock();
		if (job == NULL)
			break;

		writer(job, &ties);
		MemoryContextReset(scratch);
	}
	ap_scratch_end(scratch);
}

/*
 * Writes the outcomes of up to a batch of the jobs that are due to end.  Only
 * the maintainer calls this.  It must then commit, and must not hold the
 * scheduler's lock.
 */
void
ap_ending_write_batch(void)
{
	write_batch(&ap_db->ending, GetCurrentTransactionId(), write_end);
}

/*
 * Like ap_ending_write_batch(), for the jobs that a cascade has ended in memory
 * only.  Takes AP_LOCK_HISTORY until the commit.
 */
void
ap_ending_record_batch(void)
{
	/* A standby has spawned jobs that owe notifications, but gives no xid. */
	TransactionId xid =
		ap_db->loaded ? GetCurrentTransactionId() : InvalidTransactionId;

	ap_heavy_lock(AP_LOCK_HISTORY, NULL, InvalidOid, true);
	write_batch(&ap_db->unrecorded, xid, record_end);
}
