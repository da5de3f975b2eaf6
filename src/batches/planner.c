/*-------------------------------------------------------------------------
 *
 * planner.c
 *	  Planning the batches of schedule_batches().
 *
 * The root finds the table's range of keys and plans the first batches.  With
 * them it submits a "planner", which has the rest of the range as its arguments
 * and does the same, until one finds no rows.  A job's children commit with its
 * outcome, so each range is handed on exactly once, whatever crashes.
 *
 * A planner queues just ahead of the last batch that is submitted with it.  So
 * it starts when the workers are about to run out of batches, and no sooner.
 *
 * All of this runs in a worker, without the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/clock.h"
#include "base/errors.h"
#include "batches/cursor.h"
#include "batches/halving.h"
#include "batches/review.h"
#include "batches/planner.h"
#include "batches/wal_watch.h"
#include "batches/work.h"
#include "commit/progress.h"
#include "lookup/batch.h"
#include "scheduler/sublane.h"
#include "utils/snapmgr.h"

/* The size of batches until one has been timed */
#define FIRST_SIZE 100

/* How long a planner waits for that */
#define MAX_TIMING_WAIT (3 * USECS_PER_SEC)

/* How many batches one planner plans */
#define MIN_PLANNED 2
#define MAX_PLANNED 4

static int
pool_size(const ApAttempt *attempt)
{
	int size;

	ap_lock();
	size = ap_job_pool(attempt->job)->target;
	ap_unlock();
	return size;
}

/* Returns how many jobs one attempt could submit, were the queue empty. */
static int
most_submissions(const ApAttempt *attempt)
{
	int most;

	ap_lock();
	most = ap_job_pool(attempt->job)->config.capacity;
	for (int kind = 0; kind < AP_ACCOUNT_KINDS; kind++)
	{
		ApLimits limits = ap_account_limits(ap_job_account(attempt->job, kind));

		if (limits.max_queued != AP_UNSET)
			most = Min(most, limits.max_queued);
	}
	ap_unlock();
	return most;
}

/*
 * Submits up to "wanted" batches of that size, and the planner that follows
 * them.
 */
static void
plan(ApBatchWork *work, int wanted, int64 size)
{
	int64 offset = work->part.offset;
	ApPart parts[MAX_PLANNED];
	ApKeyRange ranges[MAX_PLANNED];
	int count;

	wanted = Min(wanted, Max(most_submissions(work->attempt) - 1, 1));
	if (work->source.batch_rows != 0)
		size = work->source.batch_rows;
	for (count = 0; count < wanted; count++)
	{
		bool with_first = work->part.kind == AP_PART_ROOT && count == 0;
		int64 rows = ap_cut_range(&work->source, work->range, with_first, size,
								  ranges[count]);

		if (rows == 0)
			break;
		parts[count] = (ApPart){AP_PART_BATCH, offset, rows};
		offset += rows;
	}

	for (int i = 0; i < count; i++)
	{
		if (i == count - 1)
			ap_work_submit(work, &work->root,
						   (ApPart){AP_PART_PLANNER, offset, size},
						   work->range);
		ap_work_submit(work, &work->root, parts[i], ranges[i]);
	}
}

static void
run_root(ApBatchWork *work)
{
	MemoryContext context = CurrentMemoryContext;
	ApProgress progress = {.reported = true, .has_total = true};
	ApOutset outset;

	ap_outset_note(&outset, work->source.table);

	/* Let go of the table.  With nothing written, this leaves no mark. */
	work->attempt->phase = AP_PHASE_TAKEN;
	CommitTransactionCommand();
	StartTransactionCommand();
	MemoryContextSwitchTo(context);
	ap_work_override_settings();
	ap_outset_await(&outset);
	ap_work_begin(work, work->attempt);

	if (ap_highest_key(&work->source, &outset,
					   work->range + work->source.width) &&
		ap_lowest_key(&work->source, work->range))
	{
		progress.total = ap_estimate_rows(&work->source);
		plan(work, MIN_PLANNED, FIRST_SIZE);
	}
	ap_progress_report(&progress);
}

static void
run_planner(ApBatchWork *work)
{
	int64 batch_time = work->source.batch_time;
	int unfinished = ap_live_children(work->root_id, false).count - 1;
	int workers = pool_size(work->attempt);
	int wanted = Max(Min(workers / 2, MAX_PLANNED), MIN_PLANNED);
	ApReview review;

	if (ap_row_has(&work->root, JOB_TIMEOUT))
		batch_time =
			Min(batch_time, ap_duration(work->root.values[JOB_TIMEOUT]) / 2);
	review = ap_batches_review(work->root_id, batch_time);
	if (review.failures >= AP_FAILURES_TO_STOP)
	{
		work->attempt->may_retry = false;
		ereport(ERROR,
				errcode(ERRCODE_AP_DO_NOT_RETRY),
				errmsg("stopped planning after %d batches in a row failed",
					   AP_FAILURES_TO_STOP),
				errdetail("The first of them is job %lld.",
						  (long long) review.first_failure),
				errhint("Remove the cause, and call asyncpool.retry(%lld).",
						(long long) work->root_id));
	}

	/* Batches that await another attempt are not in the queue ahead of us. */
	if (unfinished >= workers + AP_FAILURES_TO_STOP)
		ap_work_pause(work->attempt);

	/* Time a batch before giving every idle worker one of a guessed size. */
	if (work->source.batch_rows == 0 && review.size == 0 && unfinished > 0 &&
		ap_work_age(work->attempt) < MAX_TIMING_WAIT)
		ap_work_pause(work->attempt);

	PushActiveSnapshot(GetTransactionSnapshot());
	ap_work_read_range(work);
	plan(work, wanted, review.size != 0 ? review.size : work->part.rows);
}

/*
 * Takes over the process's own attempt at a job that has the column "batches",
 * in its open transaction.  For a root or a planner, this does the work,
 * commits it with the outcome and returns true.  For a batch it returns false,
 * and the caller runs the command.  It may fail, or snooze the job.
 */
bool
ap_batches_intercept(ApAttempt *attempt)
{
	ApPart part = ap_part_of_row(&attempt->row);
	ApBatchWork work;

	if (part.kind == AP_PART_BATCH)
	{
		ap_batch_defer_to_smaller(attempt, part);
		ap_wal_watch_batch();
		return false;
	}

	ap_work_begin(&work, attempt);
	if (part.kind == AP_PART_ROOT)
		run_root(&work);
	else
		run_planner(&work);
	ap_work_finish(attempt, NULL);
	return true;
}
