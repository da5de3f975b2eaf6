/*-------------------------------------------------------------------------
 *
 * attempt.c
 *	  One attempt at a job, in the process that has taken it.
 *
 * This is where "exactly once" comes from: a scheduled job's outcome row is
 * written in the job's own last transaction, just before it commits.  The
 * commit need not wait for the disk, since a crash that loses it loses effects
 * and outcome together, and the job runs again.  A job that commits earlier
 * than that leaves a mark in its first commit, and is not run again unasked.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "base/clock.h"
#include "base/compat.h"
#include "base/errors.h"
#include "base/settings.h"
#include "commit/attempt.h"
#include "commit/database.h"
#include "commit/outcome.h"
#include "common/pg_prng.h"
#include "journal/state.h"
#include "journal/write.h"
#include "mb/pg_wchar.h"
#include "scheduler/worker.h"
#include "shared/blob.h"
#include "shared/orders.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"

#define DEFAULT_RETRY_DELAY USECS_PER_SEC
#define MAX_RETRY_DELAY USECS_PER_HOUR
#define RETRY_JITTER 0.1

/* The log gets this much of a failed job's command and each part of its error.
 */
#define MAX_LOGGED_BYTES 2048

/* What synchronous_commit was, while we have it turned off */
#define NOT_OVERRIDDEN (-1)
static int saved_synchronous_commit = NOT_OVERRIDDEN;

/* Set if the transaction for an outcome was begun while the process exits */
static bool recording_at_exit = false;

ApAttempt ap_attempt;

/* Makes the job that was just taken the current one.  The lock must be held. */
void
ap_attempt_begin(ApJob *job)
{
	ApProcess *process = ap_my_process();

	ap_attempt.job = job;
	ap_attempt.phase = AP_PHASE_TAKEN;
	ap_attempt.id = ap_job_id(job);
	ap_attempt.number = job->attempts;
	ap_attempt.has_state_row =
		job->has_state_row || job->cutoff != AP_CUTOFF_NONE;
	ap_attempt.marked = ap_attempt.has_row = false;

	/* The pass read the clock before it had the lock, so maybe before the job.
	 */
	ap_attempt.worker->job_started_at = GetCurrentTimestamp();
	process->progress.reported = false;
	process->job_name[0] = '\0';
	ap_order_begin(job->cutoff == AP_CUTOFF_NONE ? AP_ORDER_RUN :
												   AP_ORDER_NONE);
}

/* Leaves all nulls if someone has deleted it by hand. */
void
ap_attempt_read_row(void)
{
	if (ap_attempt.has_row)
		return;
	if (ap_id_is_spawned(ap_attempt.id))
		ap_row_from_datum(
			&ap_attempt.row, AP_TABLE_JOB,
			PointerGetDatum(ap_blob_copy(ap_attempt.job->payload)));
	else
		ap_row_fetch_job(&ap_attempt.row, ap_attempt.id,
						 ap_attempt.job->payload);
	ap_attempt.has_row = true;
}

static void
init_state_row(ApRow *row, ApJobState state)
{
	ap_state_row_init(row, ap_attempt.id, state, ap_attempt.number);
	if (ap_attempt.worker->lane)
		ap_row_set_int64(row, STATE_STARTED_AT,
						 ap_attempt.worker->job_started_at);
}

static ApRow *
will_end(ApJobState state)
{
	ap_attempt.state = state;
	ap_attempt.phase = AP_PHASE_ENDING;
	init_state_row(&ap_attempt.outcome, state);
	return &ap_attempt.outcome;
}

/* Makes the next commit the job's last; the caller may add to the row. */
ApRow *
ap_attempt_will_succeed(void)
{
	return will_end(AP_JOB_OK);
}

static int64
retry_delay(void)
{
	const ApRow *row = &ap_attempt.row;
	double first = (double) (ap_row_has(row, JOB_RETRY_DELAY) ?
								 ap_duration(row->values[JOB_RETRY_DELAY]) :
								 DEFAULT_RETRY_DELAY);
	double doubled =
		first *
		(double) (UINT64CONST(1) << Min(Max(ap_attempt.number - 1, 0), 40));

	doubled *= 1 + RETRY_JITTER * pg_prng_double(&pg_global_prng_state);
	return (int64) Min(doubled, Max(first, (double) MAX_RETRY_DELAY));
}

static void
set_error_text(ApRow *outcome, int column, const char *string)
{
	if (string)
		ap_row_set(outcome, column,
				   PointerGetDatum(cstring_to_text_with_len(
					   string, pg_mbcliplen(string, (int) strlen(string),
											AP_MAX_ERROR_BYTES))));
}

static const char *
abridge(const char *string)
{
	if (string == NULL ||
		strnlen(string, MAX_LOGGED_BYTES + 1) <= MAX_LOGGED_BYTES)
		return string;
	return psprintf("%s...",
					pnstrdup(string, pg_mbcliplen(string, MAX_LOGGED_BYTES + 1,
												  MAX_LOGGED_BYTES)));
}

static void
log_failure(const ErrorData *error)
{
	debug_query_string = abridge(ap_row_text(&ap_attempt.row, JOB_COMMAND));
	ereport(LOG,
			errcode(error->sqlerrcode),
			errmsg("asyncpool %s failed%s: %s",
				   ap_job_label(ap_attempt.id, &ap_attempt.row),
				   ap_attempt.state == AP_JOB_DELAYED ?
				   " and will be retried" :
				   "",
				   abridge(error->message)),
			error->detail ?
			errdetail_internal("%s", abridge(error->detail)) :
			0,
			error->hint ? errhint("%s", abridge(error->hint)) : 0,
			error->context ? errcontext("%s", abridge(error->context)) : 0);
	debug_query_string = NULL;
}

/* Starts the transaction for an outcome; false if the extension is gone. */
static bool
begin_record(void)
{
	MemoryContext caller = CurrentMemoryContext;

	ap_attempt.phase = AP_PHASE_FAILING;
	recording_at_exit = proc_exit_inprogress;
	ap_start_own_transaction();
	MemoryContextSwitchTo(caller);
	if (!ap_database_verify())
	{
		AbortCurrentTransaction();
		will_end(AP_JOB_CANCELED);
		ap_attempt.phase = AP_PHASE_RECORDED;
		return false;
	}
	ap_attempt_read_row();
	return true;
}

/* In a transaction of its own */
void
ap_attempt_record_failure(const ErrorData *error, bool may_retry)
{
	MemoryContext caller = CurrentMemoryContext;
	ApRow *outcome;

	if (!begin_record())
		return;

	may_retry &=
		ap_attempt.number < ap_row_int32(&ap_attempt.row, JOB_MAX_ATTEMPTS, 1);
	outcome = will_end(may_retry ? AP_JOB_DELAYED : AP_JOB_FAILED);
	if (may_retry)
		ap_row_set_int64(outcome, STATE_RETRY_AT,
						 GetCurrentTimestamp() + retry_delay());
	ap_row_set_text(outcome, STATE_ERROR_CODE,
					unpack_sql_state(error->sqlerrcode));
	set_error_text(outcome, STATE_ERROR_MESSAGE, error->message);
	set_error_text(outcome, STATE_ERROR_DETAIL, error->detail);
	set_error_text(outcome, STATE_ERROR_HINT, error->hint);
	set_error_text(outcome, STATE_ERROR_CONTEXT, error->context);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);

	if (ap_log_failures)
		log_failure(error);
}

void
ap_attempt_record_cancellation(void)
{
	if (!begin_record())
		return;
	will_end(AP_JOB_CANCELED);
	CommitTransactionCommand();
}

ErrorData
ap_attempt_timeout_error(void)
{
	return (ErrorData){.sqlerrcode = ERRCODE_AP_TIMED_OUT,
					   .message = "job timed out"};
}

static void
write_state_row(ApRow *row)
{
	ap_database_require_installed();
	if (ap_attempt.has_state_row)
		ap_row_replace(row);
	else
		ap_row_insert(row);
}

static void
complete_outcome(ApRow *outcome)
{
	if (ap_state_is_final(ap_attempt.state))
		ap_row_set_int64(outcome, STATE_FINISHED_AT, GetCurrentTimestamp());
	if (ap_attempt.job->priority != ap_attempt.job->initial_priority)
		ap_row_set(outcome, STATE_PRIORITY,
				   Int32GetDatum(ap_attempt.job->priority));
	ap_progress_to_row(&ap_my_process()->progress, outcome);
}

static void
record_outcome(void)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	ApRow outcome = ap_attempt.outcome;

	complete_outcome(&outcome);
	if (ap_state_is_final(ap_attempt.state))
		ap_job_row_notify(&ap_attempt.row, ap_attempt.state);

	/* A spawned job is never run again, so its commit must be a real one. */
	if (ap_id_is_spawned(ap_attempt.id))
		ap_outcome_attach(ap_attempt.job, &outcome, ap_attempt.state);
	else
	{
		write_state_row(&outcome);
		saved_synchronous_commit = synchronous_commit;
		synchronous_commit = SYNCHRONOUS_COMMIT_OFF;
	}
	MemoryContextSwitchTo(caller);
}

void
ap_attempt_before_commit(void)
{
	bool ending = ap_attempt.phase == AP_PHASE_ENDING;
	ApRow mark;

	/* A process that is exiting aborts the job, then may commit clean-up. */
	if (ap_attempt.job == NULL ||
		(proc_exit_inprogress && !recording_at_exit) ||
		(!ending && ap_attempt.phase != AP_PHASE_RUNNING))
		return;

	/* The job may have caught the error that was meant to stop it. */
	if (ending ? !ap_order_close() : ap_order_current() != AP_ORDER_RUN)
		ereport(ERROR,
				errcode(ERRCODE_QUERY_CANCELED),
				errmsg("canceling job"));

	if (ending)
		record_outcome();
	else if (!ap_attempt.marked && !ap_id_is_spawned(ap_attempt.id))
	{
		init_state_row(&mark, AP_JOB_RUNNING);
		write_state_row(&mark);
	}
	ap_attempt.recording = true;
}

void
ap_attempt_after_transaction(bool committed)
{
	if (saved_synchronous_commit != NOT_OVERRIDDEN)
		synchronous_commit = saved_synchronous_commit;
	saved_synchronous_commit = NOT_OVERRIDDEN;

	if (committed && ap_attempt.recording &&
		ap_attempt.phase == AP_PHASE_ENDING)
		ap_attempt.phase = AP_PHASE_RECORDED;
	else if (committed && ap_attempt.recording)
		ap_attempt.marked = ap_attempt.has_state_row = true;
	ap_attempt.recording = false;
}

/* Tells the scheduler of an outcome that has been recorded. */
void
ap_attempt_publish(ApPass *pass)
{
	uint64 *lsn = ap_id_is_spawned(ap_attempt.id) ? &ap_db->spawn_lsn :
													&ap_db->commit_lsn;

	Assert(ap_attempt.phase == AP_PHASE_RECORDED);
	*lsn = Max(*lsn, XactLastCommitEnd);
	ap_worker_finish(pass, ap_attempt.worker, ap_attempt.state,
					 ap_row_int64(&ap_attempt.outcome, STATE_RETRY_AT));
	ap_attempt.job = NULL;
}

/* Copies what report_progress() was told, if anything, to a state row. */
void
ap_progress_to_row(const ApProgress *progress, ApRow *outcome)
{
	if (!progress->reported)
		return;
	ap_row_set_int64(outcome, STATE_PROGRESS_DONE, progress->done);
	ap_row_set_int64(outcome, STATE_PROGRESS_TOTAL, progress->total);
	outcome->nulls[STATE_PROGRESS_TOTAL] = !progress->has_total;
	ap_row_set_text(outcome, STATE_PROGRESS_MESSAGE,
					progress->message[0] ? progress->message : NULL);
}

/* Returns the job that this process is running, or NULL.  Needs no lock. */
ApJob *
ap_own_job(void)
{
	return ap_attempt.job;
}

/* Returns the row of that job, or NULL if there is no job or it is not read yet. */
const ApRow *
ap_own_job_row(void)
{
	return ap_attempt.job && ap_attempt.has_row ? &ap_attempt.row : NULL;
}

/* Returns this process's record if it is a worker or a maintainer, or NULL. */
ApWorker *
ap_own_worker(void)
{
	return ap_attempt.worker;
}
