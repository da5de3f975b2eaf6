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
 * The sizes and the pointer are changed under the scheduler's lock, and the
 * outcome is copied without it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/settings.h"
#include "commit/outcome.h"
#include "mb/pg_wchar.h"
#include "shared/blob.h"
#include "shared/segment.h"

/* An outcome of this size is always stored, so that every job can end. */
#define SMALL_OUTCOME 512

/* What is left of an error's message when there is no room for all of it */
#define SHORT_MESSAGE 200

/* Does a session or another job depend on the outcome? */
static bool
is_awaited(const ApJob *job)
{
	Assert(ap_lock_is_held());
	return job->references > 0 || job->dependents != 0 ||
		   ((ApSpawn *) ap_at(job->spawn))->promised_until > ap_tick();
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
			ap_blobs_collect();
		else if (!ap_blobs_evict(lacking, *awaited))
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

/*
 * Stores the outcome of a running spawned job, just before the commit that ends
 * the attempt in the given state.  Nobody takes the outcome of a running job
 * for final, so that commit may still fail.
 *
 * If there is no room for a result that someone awaits, this raises an error,
 * which fails the attempt.  Any other outcome that does not fit is abridged in
 * place.  The caller must not hold the lock.
 */
void
ap_outcome_attach(ApJob *job, ApRow *outcome, ApJobState state)
{
	ApSpawn *spawn = ap_at(job->spawn);
	Pointer flat = DatumGetPointer(ap_row_to_datum(outcome));
	dsa_pointer old = spawn->outcome;
	dsa_pointer blob;
	bool awaited;

	/* Even if the system has no memory for its error, the job must end. */
	if (spawn->starved && state != AP_JOB_OK)
		return;

	if (!reserve(job, VARSIZE(flat), false, &awaited))
	{
		if (awaited && ap_row_has(outcome, STATE_RESULT_VALUES))
			ereport(ERROR,
					errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
					errmsg("no room in shared memory for the result of the job"),
					errhint("Wait for fewer results at a time, or raise asyncpool.max_memory."));
		abridge(outcome);
		flat = DatumGetPointer(ap_row_to_datum(outcome));
		reserve(job, VARSIZE(flat), true, &awaited);
	}

	spawn->starved = true;
	blob = ap_blob_store(flat, VARSIZE(flat));
	spawn->starved = false;

	ap_lock();
	spawn->outcome = blob;
	ap_unlock();
	ap_blob_free(old);
}
