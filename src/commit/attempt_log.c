/*-------------------------------------------------------------------------
 *
 * attempt_log.c
 *	  The record of each attempt at a job.
 *
 * An attempt's "log row" is a row of table job_attempt, written in the
 * transaction that writes its outcome.  A spawned job keeps its log rows behind
 * its outcome; see outcome.c.  Log rows are numbered from 1, and go on counting
 * through retry().
 *
 * The usual job needs none: if its only attempt ends it and raises no
 * messages, the state row says it all.  So a job's attempts are its log rows
 * or, if it has none, the one that its state row shows.
 *
 * A snooze is not an attempt.  It gets a log row only for the sake of its
 * messages, and only until the job's next outcome, so a job can snooze for
 * ever.
 *
 * A job's log rows are written by whoever may write its other rows.  Unless it
 * says otherwise, a function here needs a transaction, and does nothing in a
 * database that lacks the table.  The caller must not hold the scheduler's
 * lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/scratch.h"
#include "commit/attempt_log.h"
#include "common/pg_prng.h"
#include "journal/state.h"
#include "journal/write.h"
#include "utils/timestamp.h"

static char
status_of(const ApRow *outcome)
{
	if (ap_state_row_status(outcome) == AP_JOB_CANCELED)
		return AP_ATTEMPT_CANCELED;
	if (ap_row_has(outcome, STATE_ERROR_CODE))
		return AP_ATTEMPT_FAILED;
	return ap_row_has(outcome, STATE_RETRY_AT) ? AP_ATTEMPT_SNOOZED :
												 AP_ATTEMPT_OK;
}

/*
 * Returns true if a state row, which may be all nulls, describes an attempt
 * that has ended.  Needs no transaction.
 */
bool
ap_state_row_shows_attempt(const ApRow *row)
{
	return ap_row_has(row, STATE_STARTED_AT) &&
		   ap_row_int32(row, STATE_ATTEMPTS, 0) > 0 &&
		   ap_state_row_status(row) != AP_JOB_CUT_OFF;
}

/*
 * Makes the log row for the attempt that ended in this state row, as far as
 * that row tells.  The log row points into it.  Needs no transaction.
 */
void
ap_attempt_log_row_init(ApRow *log_row, const ApRow *outcome)
{
	static const int copied[][2] = {
		{ATTEMPT_JOB_ID, STATE_ID},
		{ATTEMPT_STARTED_AT, STATE_STARTED_AT},
		{ATTEMPT_FINISHED_AT, STATE_FINISHED_AT},
		{ATTEMPT_ERROR_CODE, STATE_ERROR_CODE},
		{ATTEMPT_ERROR_MESSAGE, STATE_ERROR_MESSAGE},
		{ATTEMPT_ERROR_DETAIL, STATE_ERROR_DETAIL},
	};
	char status = status_of(outcome);

	ap_row_init(log_row, AP_TABLE_ATTEMPT);
	for (int i = 0; i < (int) lengthof(copied); i++)
	{
		if (ap_row_has(outcome, copied[i][1]))
			ap_row_set(log_row, copied[i][0], outcome->values[copied[i][1]]);
	}
	ap_row_set(log_row, ATTEMPT_STATUS, CharGetDatum(status));
	ap_row_set_int64(log_row, ATTEMPT_NUMBER,
					 ap_row_int32(outcome, STATE_ATTEMPTS, 0) +
						 (status == AP_ATTEMPT_SNOOZED));
}

/*
 * Makes the log row for an attempt that is ending with this outcome, and
 * returns true, or returns false if it needs none.  "previous" is the number of
 * the job's last log row that stays, or 0.  "messages" may be NULL.  Needs no
 * transaction.
 */
bool
ap_attempt_log_row_make(ApRow *log_row, const ApRow *outcome,
						const ApMessages *messages, int64 previous)
{
	Jsonb *packed = ap_messages_pack(messages);

	if (packed == NULL && previous == 0 &&
		ap_state_row_shows_attempt(outcome) &&
		ap_row_has(outcome, STATE_FINISHED_AT))
		return false;
	if (packed == NULL && status_of(outcome) == AP_ATTEMPT_SNOOZED)
		return false;

	ap_attempt_log_row_init(log_row, outcome);
	ap_row_set_int64(log_row, ATTEMPT_NUMBER,
					 Max(ap_row_int64(log_row, ATTEMPT_NUMBER), previous + 1));
	if (!ap_row_has(log_row, ATTEMPT_FINISHED_AT))
		ap_row_set_int64(log_row, ATTEMPT_FINISHED_AT, GetCurrentTimestamp());
	if (packed)
		ap_row_set(log_row, ATTEMPT_MESSAGES, JsonbPGetDatum(packed));
	return true;
}

/* A random key does not collide with those that other databases make. */
static void
insert_log_row(ApRow *log_row)
{
	ap_row_set_int64(
		log_row, ATTEMPT_ID,
		(int64) pg_prng_uint64_range(&pg_global_prng_state, 1, PG_INT64_MAX));
	ap_row_insert(log_row);
}

static void
begin_writing(ApScan *scan, int64 id)
{
	ap_scan_init(scan, AP_TABLE_ATTEMPT, AP_INDEX_ATTEMPT_JOB);
	ap_scan_where(scan, ATTEMPT_JOB_ID, Int64GetDatum(id));
	scan->writing = true;
}

/*
 * Deletes the log row of a snooze, if the job has one, and returns the number
 * of its last other log row, or 0.
 */
static int64
trim_to_last_attempt(int64 id)
{
	int64 number = 0;
	ApScan scan;
	ApRow log_row;

	begin_writing(&scan, id);
	scan.backward = true;
	while (number == 0 && ap_scan_next(&scan, &log_row))
	{
		if (ap_attempt_log_row_status(&log_row) == AP_ATTEMPT_SNOOZED)
			ap_scan_delete(&scan);
		else
			number = ap_row_int64(&log_row, ATTEMPT_NUMBER);
	}
	ap_scan_end(&scan);
	return number;
}

/*
 * Writes the log row, if one is needed, for the attempt at a scheduled job that
 * is ending with this outcome.  "has_past" says that the job has had a state
 * row, without which it can have no log rows.  "messages" may be NULL.
 */
void
ap_attempt_log_write(const ApRow *outcome, const ApMessages *messages,
					 bool has_past)
{
	int64 previous = 0;
	ApRow log_row;

	if (has_past && ap_table_exists(AP_TABLE_ATTEMPT))
		previous = trim_to_last_attempt(ap_row_int64(outcome, STATE_ID));
	if (ap_attempt_log_row_make(&log_row, outcome, messages, previous) &&
		ap_table_exists(AP_TABLE_ATTEMPT))
		insert_log_row(&log_row);
}

/*
 * Gives a log row to an attempt that only the job's state row shows.  The
 * holder of a finished job calls this before it resets that row.
 */
void
ap_attempt_log_preserve(int64 id)
{
	ApRow outcome;
	ApRow log_row;

	if (!ap_table_exists(AP_TABLE_ATTEMPT) || trim_to_last_attempt(id) != 0 ||
		!ap_row_fetch(&outcome, AP_TABLE_STATE, id, STATE_RESULT_NAMES) ||
		!ap_state_row_shows_attempt(&outcome))
		return;
	ap_attempt_log_row_init(&log_row, &outcome);
	insert_log_row(&log_row);
}

/*
 * Deletes the log rows of the jobs with these ids, which ascend.  That takes
 * one search of the index if none of them has any.
 */
void
ap_attempt_log_delete(const int64 *ids, int count)
{
	if (!ap_table_exists(AP_TABLE_ATTEMPT))
		return;

	for (int next = 0; next < count;)
	{
		ApScan scan;
		ApRow log_row;

		/* On meeting the log rows of a job that stays, seek past them. */
		ap_scan_init(&scan, AP_TABLE_ATTEMPT, AP_INDEX_ATTEMPT_JOB);
		scan.writing = true;
		ap_scan_from(&scan, ATTEMPT_JOB_ID, ids[next]);
		while (ap_scan_next(&scan, &log_row))
		{
			int64 id = ap_row_int64(&log_row, ATTEMPT_JOB_ID);

			while (next < count && ids[next] < id)
				next++;
			if (next == count || ids[next] != id)
				break;
			ap_scan_delete(&scan);
		}
		if (scan.tuple == NULL)
			next = count;
		ap_scan_end(&scan);
	}
}

/* Hands a job's log rows over to the new id that adoption has given it. */
void
ap_attempt_log_move(int64 old_id, int64 new_id)
{
	MemoryContext scratch;
	ApScan scan;
	ApRow log_row;

	if (!ap_table_exists(AP_TABLE_ATTEMPT))
		return;

	scratch = ap_scratch_create();
	begin_writing(&scan, old_id);
	while (ap_scan_next(&scan, &log_row))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		ap_scan_keep(&scan, &log_row);
		ap_row_set_int64(&log_row, ATTEMPT_JOB_ID, new_id);
		ap_row_replace(&log_row);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	ap_scan_end(&scan);
	MemoryContextDelete(scratch);
}
