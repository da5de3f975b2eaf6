/*-------------------------------------------------------------------------
 *
 * outcome.c
 *	  Keeping a spawned job's outcome in shared memory.
 *
 * Outcomes count against asyncpool.max_memory, and together may fill three
 * quarters of it, so that one session's results leave room for others' jobs.  A
 * worker cannot wait for room, since what fills the memory is often kept for a
 * session that is waiting for this very job.
 *
 * The blob holds the state row and then the log rows of the job's latest
 * attempts (see attempt_log.c), each as a flat value on an aligned boundary.
 *
 * The sizes and the pointer are changed under the scheduler's lock, and the
 * outcome is copied without it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/settings.h"
#include "commit/attempt_log.h"
#include "commit/database.h"
#include "commit/outcome.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "scheduler/job.h"
#include "shared/blob.h"
#include "shared/kept.h"
#include "shared/segment.h"

/* An outcome of this size is always stored, so that every job can end. */
#define SMALL_OUTCOME 512

/* What is left of an error's message when there is no room for all of it */
#define SHORT_MESSAGE 200

/* Before the latest log row, this many bytes of earlier ones are kept. */
#define MAX_EARLIER_BYTES 65536

/* Does a session or another job depend on the outcome? */
static bool
is_awaited(const ApJob *job)
{
	Assert(ap_lock_is_held());
	return job->references > 0 || job->dependents != 0 ||
		   ap_job_spawn(job)->promised_until > ap_tick();
}

/*
 * Reserves the memory for an outcome, at the expense of older jobs if need be.
 * Returns false if there is none to be had, unless "regardless" is set.
 */
static bool
reserve(ApJob *job, int64 size, bool regardless, bool *awaited)
{
	ApSpawn *spawn = ap_at(job->spawn);
	int64 growth = size - spawn->outcome_bytes;
	bool collected = false;

	for (;;)
	{
		ApPass *pass = ap_lock();
		int64 lacking = growth + Max(ap_memory_in_use() - ap_max_memory(),
									 pass->scheduler->outcome_bytes -
										 ap_max_memory() / 4 * 3);
		bool fits = lacking <= 0 || regardless || size <= SMALL_OUTCOME;

		*awaited = is_awaited(job);
		if (fits)
		{
			ap_memory_reserve(size);
			pass->scheduler->outcome_bytes += growth;
			spawn->outcome_bytes = size;
			spawn->bytes += growth;
		}
		ap_unlock();

		if (fits)
			return true;
		if (!collected)
			ap_kept_collect();
		else if (!ap_kept_evict(lacking, *awaited))
			return false;
		collected = true;
	}
}

/* Leaves out a result, and all of an error but the start of its message. */
static void
abridge(ApRow *outcome)
{
	const char *message = ap_row_text(outcome, STATE_ERROR_MESSAGE);

	outcome->nulls[STATE_RESULT_VALUES] = true;
	outcome->nulls[STATE_ERROR_DETAIL] = true;
	outcome->nulls[STATE_ERROR_CONTEXT] = true;
	if (ap_row_has(outcome, STATE_ERROR_HINT) &&
		strlen(ap_row_text(outcome, STATE_ERROR_HINT)) > SHORT_MESSAGE)
		outcome->nulls[STATE_ERROR_HINT] = true;
	if (message)
		ap_row_set_text(
			outcome, STATE_ERROR_MESSAGE,
			pnstrdup(message, pg_mbcliplen(message, (int) strlen(message),
										   SHORT_MESSAGE)));
}

/* Returns copies of the flat log rows in a blob, oldest first. */
static List *
read_log_rows(dsa_pointer blob)
{
	Size size = ap_blob_size(blob);
	List *log_rows = NIL;
	char *data;

	if (size == 0)
		return NIL;
	data = ap_blob_copy(blob);
	for (Size at = MAXALIGN(VARSIZE(data)); at < size;
		 at += MAXALIGN(VARSIZE(data + at)))
		log_rows = lappend(log_rows, data + at);
	return log_rows;
}

/*
 * Returns the flat log rows to keep with a running job's new outcome: the
 * latest of those of its earlier attempts, and its own.
 */
static List *
log_rows_to_keep(const ApJob *job, const ApRow *outcome,
				 const ApMessages *messages)
{
	List *earlier = read_log_rows(ap_job_spawn(job)->outcome);
	List *kept = NIL;
	Size bytes = 0;
	ApRow log_row;

	for (int i = list_length(earlier) - 1; i >= 0; i--)
	{
		Pointer flat = list_nth(earlier, i);

		/* A snooze or a failed commit leaves a log row of this number. */
		ap_row_from_datum(&log_row, AP_TABLE_ATTEMPT, PointerGetDatum(flat));
		if (ap_row_int64(&log_row, ATTEMPT_NUMBER) >= job->attempts)
			continue;
		if (bytes >= MAX_EARLIER_BYTES)
			break;
		bytes += VARSIZE(flat);
		kept = lcons(flat, kept);
	}
	if (ap_attempt_log_row_make(&log_row, outcome, messages, job->attempts - 1))
		kept = lappend(kept, DatumGetPointer(ap_row_to_datum(&log_row)));
	return kept;
}

/* Returns what the blob is to hold, and sets *size. */
static Pointer
flatten(const ApRow *outcome, const List *log_rows, int *size)
{
	Pointer flat = DatumGetPointer(ap_row_to_datum(outcome));
	StringInfoData data;
	ListCell *cell;

	*size = VARSIZE(flat);
	if (log_rows == NIL)
		return flat;

	initStringInfo(&data);
	appendBinaryStringInfo(&data, flat, *size);
	foreach(cell, log_rows)
	{
		appendStringInfoSpaces(&data, (int) MAXALIGN(data.len) - data.len);
		appendBinaryStringInfo(&data, lfirst(cell), VARSIZE(lfirst(cell)));
	}
	*size = data.len;
	return data.data;
}

/*
 * Stores the outcome of a running spawned job, just before the commit that ends
 * the attempt in the given state.  Nobody takes the outcome of a running job
 * for final, so that commit may still fail.
 *
 * If memory is short, the log rows of its attempts are left out first.  If
 * there is still no room for a result that someone awaits, this raises an
 * error, which fails the attempt.  Any other outcome that does not fit is
 * abridged in place.  "messages" may be NULL.  The caller must not hold the
 * lock.
 */
void
ap_outcome_attach(ApJob *job, ApRow *outcome, ApJobState state,
				  const ApMessages *messages)
{
	ApSpawn *spawn = ap_at(job->spawn);
	dsa_pointer old = spawn->outcome;
	dsa_pointer blob;
	List *log_rows;
	Pointer flat;
	int size;
	bool awaited;
	bool fits;

	/* Even if the system has no memory for its error, the job must end. */
	if (spawn->starved && state != AP_JOB_OK)
		return;

	log_rows = log_rows_to_keep(job, outcome, messages);
	flat = flatten(outcome, log_rows, &size);
	fits = reserve(job, size, false, &awaited);
	if (!fits && log_rows != NIL)
	{
		flat = flatten(outcome, NIL, &size);
		fits = reserve(job, size, false, &awaited);
	}
	if (!fits)
	{
		if (awaited && ap_row_has(outcome, STATE_RESULT_VALUES))
			ereport(ERROR,
					errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
					errmsg("no room in shared memory for the result of the job"),
					errhint("Wait for fewer results at a time, or raise asyncpool.max_memory."));
		abridge(outcome);
		flat = flatten(outcome, NIL, &size);
		reserve(job, size, true, &awaited);
	}

	spawn->starved = true;
	blob = ap_blob_store(flat, size);
	spawn->starved = false;

	ap_lock();
	spawn->outcome = blob;
	ap_unlock();
	ap_blob_free(old);
}

/*
 * Returns the log rows of a spawned job's attempts, oldest first, as values for
 * ap_row_from_datum().  If the job is running, the last may be of a commit that
 * is yet to happen.  Checks no rights.  Takes blob_lock and the lock.
 */
List *
ap_outcome_log_rows(int64 id)
{
	dsa_pointer blob = InvalidDsaPointer;
	List *log_rows;
	ApJob *job;

	ap_blobs_lock();
	ap_lock();
	if ((job = ap_job_find(ap_db, id)) != NULL)
		blob = ap_job_spawn(job)->outcome;
	ap_unlock();
	log_rows = read_log_rows(blob);
	ap_blobs_unlock();
	return log_rows;
}
