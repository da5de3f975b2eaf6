/*-------------------------------------------------------------------------
 *
 * resumable.c
 *	  What retention must keep so that jobs can be retried.
 *
 * A run is "open" while it is unfinished, or has failed and is younger than
 * asyncpool.history_retention.  Its failed and canceled jobs then stay.  Since
 * a task that is used as a tag has one run that is open for ever, a run keeps
 * only so many, besides those that were canceled because of one that it keeps.
 *
 * The dependencies of a failed or canceled job stay for as long as it does.  No
 * index leads from a job to its dependents, so the maintainer surveys the
 * failures and lists their dependencies in its own memory.  It brings the list
 * up to date by surveying again from ApDatabase.new_failure, the lowest id that
 * has failed since.
 *
 * Only the maintainer calls these functions, without the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/scratch.h"
#include "base/settings.h"
#include "commit/database.h"
#include "journal/state.h"
#include "lookup/run_count.h"
#include "lookup/run_status.h"
#include "shared/segment.h"
#include "upkeep/resumable.h"
#include "utils/hsearch.h"
#include "utils/timestamp.h"

/* However low asyncpool.history_max_jobs is, a run may keep this many. */
#define MIN_KEPT 1000

/* The list only grows, so it is made anew after this long. */
#define SURVEY_LIFE (60 * USECS_PER_SEC)

typedef struct RunVerdict
{
	ApKey key;
	bool is_open;

	/* How many more failed, and canceled, jobs it has than it may keep */
	int64 excess_failed;
	int64 excess_canceled;
} RunVerdict;

/* In TopMemoryContext, and good until "needed_until" */
static ApIds needed;
static int64 needed_until = 0;

/* In the memory context that ap_resumable_survey() was last called in */
static HTAB *verdicts = NULL;

/* Returns what a final state row says. */
ApFinished
ap_finished_of(const ApRow *state_row)
{
	return (ApFinished){ap_row_int64(state_row, STATE_ID),
						ap_row_int64(state_row, STATE_FINISHED_AT),
						ap_row_int64(state_row, STATE_CAUSE),
						ap_state_row_status(state_row),
						ap_row_bool(state_row, STATE_REMOVED)};
}

/* Returns whether asyncpool.history_retention has passed since that time. */
bool
ap_is_past_retention(int64 finished_at)
{
	return GetCurrentTimestamp() - finished_at >= ap_history_retention();
}

static bool
can_be_retried(const ApFinished *job)
{
	return !job->removed && ap_state_is_failure(job->state);
}

static RunVerdict *
judge_run(const ApRow *row)
{
	ApRunName name = ap_run_name_of(row);
	ApKey key = ap_run_key(&name);
	int64 limit = Max(ap_history_max_jobs, MIN_KEPT);
	bool found;
	RunVerdict *verdict = hash_search(verdicts, &key, HASH_ENTER, &found);
	ApRunStatus status;
	ApRunCounts pruned;

	if (found)
		return verdict;

	(void) ap_run_status(&name, &status);
	pruned = ap_run_count_pruned(&name);
	verdict->is_open =
		status.unfinished > 0 || (status.state == AP_JOB_FAILED &&
								  !ap_is_past_retention(status.finished_at));
	verdict->excess_failed = status.record.counts.jobs[AP_TALLY_FAILED] -
							 pruned.jobs[AP_TALLY_FAILED] - limit;
	verdict->excess_canceled = status.record.counts.jobs[AP_TALLY_CANCELED] -
							   pruned.jobs[AP_TALLY_CANCELED] - limit;
	return verdict;
}

/*
 * Does a failed or canceled job stay for the sake of its run?  With "going",
 * the caller deletes the job if not.
 */
static bool
stays_for_run(const ApFinished *job, const ApRow *row, bool going)
{
	RunVerdict *verdict = ap_row_has(row, JOB_TASK) ? judge_run(row) : NULL;
	int64 *excess;

	if (verdict == NULL || !verdict->is_open)
		return false;
	excess = job->state == AP_JOB_FAILED ? &verdict->excess_failed :
										   &verdict->excess_canceled;
	if (*excess <= 0 || (job->cause != 0 && ap_job_has_final_row(job->cause)))
		return true;
	*excess -= going;
	return false;
}

/*
 * Lists the dependencies of a job, if it is going to stay.  "has_room" says
 * that the failures are within asyncpool.history_max_jobs.
 */
static void
survey_job(const ApFinished *job, bool has_room)
{
	const int64 *dependencies;
	MemoryContext caller;
	ApRow row;
	int count;

	if (!ap_row_fetch(&row, AP_TABLE_JOB, job->id, JOB_DEPENDS_ON + 1) ||
		!ap_row_has(&row, JOB_DEPENDS_ON))
		return;
	if ((!has_room || ap_is_past_retention(job->finished_at)) &&
		!stays_for_run(job, &row, false))
		return;

	count = ap_row_ids(&row, JOB_DEPENDS_ON, &dependencies);
	caller = MemoryContextSwitchTo(TopMemoryContext);
	for (int i = 0; i < count; i++)
		ap_ids_add(&needed, dependencies[i]);
	MemoryContextSwitchTo(caller);
}

/* Has the next survey start afresh, and so drop what is no longer needed. */
void
ap_resumable_forget(void)
{
	needed_until = 0;
}

/*
 * Takes note of the jobs that have failed or been canceled so far.  The current
 * memory context must last through the calls of ap_resumable_needs() that
 * follow.
 */
void
ap_resumable_survey(void)
{
	HASHCTL options = {.keysize = sizeof(ApKey),
					   .entrysize = sizeof(RunVerdict),
					   .hcxt = CurrentMemoryContext};
	bool afresh = ap_tick() >= needed_until;
	int64 until = afresh ? ap_tick() + SURVEY_LIFE : needed_until;
	int listed = afresh ? 0 : needed.count;
	MemoryContext scratch;
	int64 failures;
	int64 from;
	ApScan scan;
	ApRow row;

	verdicts = hash_create("asyncpool runs", 16, &options,
						   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	scratch = ap_scratch_create();
	needed.count = listed;
	needed_until = 0; /* in case of an error */

	ap_lock();
	from = afresh ? PG_INT64_MIN : ap_db->new_failure;
	ap_db->new_failure = AP_NEVER;
	failures = ap_history_failures(ap_db->history);
	ap_unlock();

	ap_scan_init(&scan, AP_TABLE_STATE, AP_INDEX_PRIMARY);
	ap_scan_from(&scan, STATE_ID, from);
	while (failures > 0 && from != AP_NEVER && ap_scan_next(&scan, &row))
	{
		ApFinished job = ap_finished_of(&row);
		MemoryContext caller;

		if (!can_be_retried(&job))
			continue;
		caller = MemoryContextSwitchTo(scratch);
		survey_job(&job, failures <= ap_history_max_jobs);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	ap_scan_end(&scan);
	MemoryContextDelete(scratch);
	if (needed.count > listed)
		ap_ids_sort(&needed);
	needed_until = until;
}

/*
 * Returns whether a job must stay although it is due; if not, the caller
 * deletes it.  The job must have left memory before the last survey began.
 */
bool
ap_resumable_needs(const ApFinished *job)
{
	ApRow row;

	if (job->removed)
		return false;
	return ap_ids_find(&needed, job->id) >= 0 ||
		   (can_be_retried(job) &&
			ap_row_fetch(&row, AP_TABLE_JOB, job->id, JOB_ID + 1) &&
			stays_for_run(job, &row, true));
}
