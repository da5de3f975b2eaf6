/*-------------------------------------------------------------------------
 *
 * attempt.c
 *	  One attempt at a job, and how its outcome is written and published.
 *
 * This file works on whatever ApAttempt it is given, and keeps no state, so one
 * transaction can end several.  own_attempt.c ties one of them to the commits
 * of a worker or a maintainer.
 *
 * An ApAttempt is private to its process.  Each function says whether it needs
 * the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/errors.h"
#include "base/settings.h"
#include "commit/attempt.h"
#include "commit/attempt_log.h"
#include "commit/database.h"
#include "commit/outcome.h"
#include "commit/retry_on.h"
#include "common/pg_prng.h"
#include "journal/state.h"
#include "journal/write.h"
#include "mb/pg_wchar.h"
#include "scheduler/outside.h"
#include "scheduler/ties.h"
#include "scheduler/worker.h"
#include "shared/storage.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"

#define DEFAULT_RETRY_DELAY USECS_PER_SEC
#define MAX_RETRY_DELAY USECS_PER_HOUR
#define RETRY_JITTER 0.1

/* The log gets this much of a failed job's command, and of each error text. */
#define MAX_LOGGED_BYTES 2048

/*
 * Sets up an attempt at a job that has just been taken.  The caller holds the
 * lock or the job, and may then set "started_at" and "progress".
 */
void
ap_attempt_init(ApAttempt *attempt, ApJob *job)
{
	Assert(ap_lock_is_held() || job->holder == ap_my_proc());
	attempt->job = job;
	attempt->phase = AP_PHASE_TAKEN;
	attempt->id = ap_job_id(job);
	attempt->number = job->attempts;
	attempt->started_at = job->outside ? ap_job_outside(job)->started_at : 0;
	attempt->progress = NULL;
	attempt->messages = NULL;
	attempt->snooze_until = 0;
	attempt->may_retry = job->cutoff != AP_CUTOFF_REFUSED;
	attempt->has_state_row =
		job->has_state_row || job->cutoff != AP_CUTOFF_NONE;
	attempt->marked = attempt->has_row = false;
}

/*
 * Reads the job's row into attempt->row, in the current memory context, unless
 * that has been done.  The row is all nulls if someone has deleted it by hand.
 * The caller is in a transaction, and must not hold the lock.
 */
void
ap_attempt_read_row(ApAttempt *attempt)
{
	if (attempt->has_row)
		return;
	ap_storage_read_row(&attempt->row, attempt->id, attempt->job->payload);
	attempt->has_row = true;
}

static void
init_state_row(const ApAttempt *attempt, ApRow *row, ApJobState state)
{
	ap_state_row_init(row, attempt->id, state, attempt->number);
	if (attempt->started_at != 0)
		ap_row_set_int64(row, STATE_STARTED_AT, attempt->started_at);
	if (ap_job_deadline(attempt->job) != 0)
		ap_row_set_int64(row, STATE_DEADLINE_AT, ap_job_deadline(attempt->job));
}

/* Returns whether the job's total_timeout has passed.  Needs no lock. */
bool
ap_attempt_is_overdue(const ApAttempt *attempt)
{
	int64 deadline_at = ap_job_deadline(attempt->job);

	return deadline_at != 0 && deadline_at <= GetCurrentTimestamp();
}

/*
 * Decides that the attempt ends in the given state, and returns its outcome, to
 * which the caller may add.  Nothing is written yet.  Needs no lock.
 */
ApRow *
ap_attempt_will_end(ApAttempt *attempt, ApJobState state)
{
	attempt->phase = AP_PHASE_ENDING;
	attempt->ending = (ApEnding){.state = state};
	init_state_row(attempt, &attempt->outcome, state);
	return &attempt->outcome;
}

/* Doubles the job's retry_delay for each attempt, and adds some jitter. */
static int64
retry_delay(const ApAttempt *attempt)
{
	const ApRow *row = &attempt->row;
	double first = (double) (ap_row_has(row, JOB_RETRY_DELAY) ?
								 ap_duration(row->values[JOB_RETRY_DELAY]) :
								 DEFAULT_RETRY_DELAY);
	double doubled = first * (double) (UINT64CONST(1)
									   << Min(Max(attempt->number - 1, 0), 40));

	/* A job whose application has died has waited out its lease already. */
	if (attempt->job->cutoff == AP_CUTOFF_LAPSED &&
		!ap_row_has(row, JOB_RETRY_DELAY))
		return 0;
	doubled *= 1 + RETRY_JITTER * pg_prng_double(&pg_global_prng_state);
	return (int64) Min(doubled, Max(first, (double) MAX_RETRY_DELAY));
}

static void
set_error_text(ApRow *outcome, int column, const char *string)
{
	int length = string ? (int) strlen(string) : 0;

	if (length > AP_MAX_ERROR_BYTES)
		length = pg_mbcliplen(string, length, AP_MAX_ERROR_BYTES);
	if (string)
		ap_row_set(outcome, column,
				   PointerGetDatum(cstring_to_text_with_len(string, length)));
}

/*
 * Decides that the attempt ends with the given error.  The job is to be retried
 * if it may be and has attempts left, and otherwise to fail.  Nothing is
 * written yet.  The job's row must have been read.  The caller must not hold
 * the lock.
 */
void
ap_attempt_will_fail(ApAttempt *attempt, const ErrorData *error)
{
	bool retry =
		attempt->may_retry && !ap_attempt_is_overdue(attempt) &&
		ap_retry_on_allows(&attempt->row, error->sqlerrcode) &&
		attempt->number < ap_row_int32(&attempt->row, JOB_MAX_ATTEMPTS, 1);
	ApRow *row =
		ap_attempt_will_end(attempt, retry ? AP_JOB_DELAYED : AP_JOB_FAILED);

	if (retry)
	{
		attempt->ending.retry_at = GetCurrentTimestamp() + retry_delay(attempt);
		ap_row_set_int64(row, STATE_RETRY_AT, attempt->ending.retry_at);
	}
	ap_row_set_text(row, STATE_ERROR_CODE, unpack_sql_state(error->sqlerrcode));
	set_error_text(row, STATE_ERROR_MESSAGE, error->message);
	set_error_text(row, STATE_ERROR_DETAIL, error->detail);
	set_error_text(row, STATE_ERROR_HINT, error->hint);
	set_error_text(row, STATE_ERROR_CONTEXT, error->context);
}

/*
 * Decides that the job runs again at snooze_until, at no cost.  Nothing is
 * written yet.  Needs no lock.
 */
void
ap_attempt_will_snooze(ApAttempt *attempt)
{
	ApRow *row = ap_attempt_will_end(attempt, AP_JOB_DELAYED);

	attempt->ending.snoozed = true;
	attempt->ending.retry_at = attempt->snooze_until;
	ap_row_set_int64(row, STATE_RETRY_AT, attempt->snooze_until);
	ap_row_set(row, STATE_ATTEMPTS, Int32GetDatum(attempt->number - 1));
}

static void
write_state_row(const ApAttempt *attempt, ApRow *row)
{
	ap_database_require_installed();
	if (attempt->has_state_row)
		ap_row_replace(row);
	else
		ap_row_insert(row);
}

/*
 * Writes the mark of an attempt at a scheduled job, in the current transaction.
 * Fails if the extension has been dropped, or the row cannot be stored.  The
 * caller must not hold the lock.
 */
void
ap_attempt_write_mark(const ApAttempt *attempt)
{
	ApRow mark;

	init_state_row(attempt, &mark, AP_JOB_RUNNING);
	write_state_row(attempt, &mark);
}

/*
 * Copies what report_progress() was told, if anything, to a state row.
 * "progress" may be NULL.  The caller must not hold the lock.
 */
void
ap_progress_to_row(const ApProgress *progress, ApRow *outcome)
{
	if (progress == NULL || !progress->reported)
		return;
	ap_row_set_int64(outcome, STATE_PROGRESS_DONE, progress->done);
	ap_row_set_int64(outcome, STATE_PROGRESS_TOTAL, progress->total);
	outcome->nulls[STATE_PROGRESS_TOTAL] = !progress->has_total;
	ap_row_set_text(outcome, STATE_PROGRESS_MESSAGE,
					progress->message[0] ? progress->message : NULL);
}

/* Adds the last touches to an outcome, and queues the job's notification. */
static inline void
finish_outcome(const ApAttempt *attempt, ApRow *outcome)
{
	const ApJob *job = attempt->job;

	if (job->priority != job->initial_priority)
		ap_row_set(outcome, STATE_PRIORITY, Int32GetDatum(job->priority));
	ap_progress_to_row(attempt->progress, outcome);
	if (ap_state_is_final(attempt->ending.state))
	{
		ap_row_set_int64(outcome, STATE_FINISHED_AT, GetCurrentTimestamp());
		ap_job_row_notify(&attempt->row, attempt->ending.state);
	}
}

/*
 * Writes the outcome that has been decided in the current transaction, and
 * queues the job's notification.  The attempt is left as it is, so this can be
 * done again if the transaction aborts.  Fails if the extension has been
 * dropped, or the row cannot be stored.  The job's row must have been read.
 * The caller must not hold the lock.
 */
void
ap_attempt_write_outcome(const ApAttempt *attempt)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	ApJob *job = attempt->job;
	ApRow outcome = attempt->outcome;

	finish_outcome(attempt, &outcome);
	if (ap_id_is_spawned(attempt->id))
		ap_outcome_attach(job, &outcome, attempt->ending.state,
						  attempt->messages);
	else
	{
		write_state_row(attempt, &outcome);
		ap_attempt_log_write(&outcome, attempt->messages,
							 attempt->has_state_row);
	}
	MemoryContextSwitchTo(caller);
}

/*
 * Does what ap_attempt_write_outcome() does for each of these attempts at
 * scheduled jobs, at less cost, but spoils their outcomes.  The caller must not
 * hold the lock.
 */
void
ap_attempts_write_outcomes(ApAttempt *attempts, int count)
{
	ApRow **rows = palloc(sizeof(ApRow *) * count);
	int row_count = 0;

	ap_database_require_installed();
	for (ApAttempt *attempt = attempts; attempt < attempts + count; attempt++)
	{
		Assert(!ap_id_is_spawned(attempt->id));
		if (attempt->has_state_row)
		{
			ap_attempt_write_outcome(attempt);
			continue;
		}
		finish_outcome(attempt, &attempt->outcome);
		ap_attempt_log_write(&attempt->outcome, attempt->messages, false);
		rows[row_count++] = &attempt->outcome;
	}
	if (row_count > 0)
		ap_rows_insert(rows, row_count);
	pfree(rows);
}

/*
 * Tells the scheduler how the attempt at a running job has ended, once its
 * outcome has committed.  Any process may do so, and it cannot fail.  The
 * caller holds the lock, and must not use the job afterwards.
 */
void
ap_attempt_publish(ApPass *pass, ApJob *job, ApEnding ending)
{
	ApDatabase *database = ap_at(job->database);
	uint64 *lsn = ap_id_is_spawned(ap_job_id(job)) ? &database->spawn_lsn :
													 &database->commit_lsn;

	*lsn = Max(*lsn, ending.commit_lsn);
	if (ending.snoozed)
		ap_worker_snooze(pass, ap_at(job->worker), ending.retry_at);
	else
		ap_worker_finish(pass, ap_at(job->worker), ending.state,
						 ending.retry_at);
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

static const char *
describe_meta(const ApRow *row)
{
	if (!ap_row_has(row, JOB_META))
		return "";
	return psprintf(" (meta: %s)", abridge(DatumGetCString(DirectFunctionCall1(
									   jsonb_out, row->values[JOB_META]))));
}

/*
 * Logs the failure that has been decided, if failures are to be logged.  The
 * caller must not hold the lock.
 */
void
ap_attempt_log_failure(const ApAttempt *attempt, const ErrorData *error)
{
	const char *query = debug_query_string;

	if (!ap_log_failures)
		return;
	debug_query_string = abridge(ap_row_text(&attempt->row, JOB_COMMAND));
	ereport(LOG,
			errcode(error->sqlerrcode),
			errmsg("asyncpool %s failed%s: %s%s",
				   ap_job_label(attempt->id, &attempt->row),
				   attempt->ending.state == AP_JOB_DELAYED ?
				   " and will be retried" :
				   "",
				   abridge(error->message), describe_meta(&attempt->row)),
			error->detail ?
			errdetail_internal("%s", abridge(error->detail)) :
			0,
			error->hint ? errhint("%s", abridge(error->hint)) : 0,
			error->context ? errcontext("%s", abridge(error->context)) : 0);
	debug_query_string = query;
}
