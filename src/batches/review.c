/*-------------------------------------------------------------------------
 *
 * review.c
 *	  What can be learned from the latest batches of a root.
 *
 * Only a bounded number of children is read, from the newest back.  Retention
 * may have taken those that succeeded, so failures are "in a row" if their
 * places among the table's rows adjoin.
 *
 * Nothing here may be called under the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "batches/review.h"
#include "commit/own_attempt.h"
#include "journal/read.h"
#include "journal/state.h"
#include "lookup/batch.h"
#include "scheduler/ties.h"

#define MAX_REVIEWED 256

/*
 * Rows differ, and a purge may go quickly over many that it spares.  So a batch
 * is at most this many times as large as the one that was timed, and has at
 * most so many rows.
 */
#define MAX_GROWTH 16
#define MAX_SIZE 200000

typedef struct Failure
{
	int64 id;
	ApPart part;
} Failure;

static int
compare_places(const void *a, const void *b)
{
	int64 first = ((const Failure *) a)->part.offset;
	int64 second = ((const Failure *) b)->part.offset;

	return (first > second) - (first < second);
}

static void
find_longest_streak(Failure *failures, int count, ApReview *review)
{
	int start = 0;

	qsort(failures, count, sizeof(Failure), compare_places);
	for (int i = 0; i < count; i++)
	{
		if (i > 0 && failures[i].part.offset != failures[i - 1].part.offset +
													failures[i - 1].part.rows)
			start = i;
		if (i - start + 1 > review->failures)
		{
			review->failures = i - start + 1;
			review->first_failure = failures[start].id;
		}
	}
}

/* Returns the size that a batch that has ended "ok" suggests. */
static int64
suggested_size(ApPart batch, const ApRow *outcome, int64 batch_time)
{
	const char *tag = ap_row_text(outcome, STATE_COMMAND_TAG);
	int64 elapsed = ap_row_int64(outcome, STATE_FINISHED_AT) -
					ap_row_int64(outcome, STATE_STARTED_AT);
	double factor = (double) batch_time / (double) Max(elapsed, 1);
	double size;

	if (tag && strcmp(tag, AP_TAG_SPLIT) == 0)
		factor = 0.5;
	size = (double) batch.rows * Min(factor, MAX_GROWTH) + 0.5;
	return (int64) Max(Min(size, MAX_SIZE), 1);
}

/*
 * Reviews the batches of the root whose child this process is running.  Takes
 * the lock.
 */
ApReview
ap_batches_review(int64 root, int64 batch_time)
{
	Failure failures[MAX_REVIEWED];
	ApReview review = {0};
	int count = 0;
	bool may_have_failures;
	ApJob *parent;
	ApScan scan;
	ApRow row;

	ap_lock();
	parent = ap_job_parent(ap_own_job());
	may_have_failures = parent && ap_job_ties(parent)->child_may_fail;
	ap_unlock();

	ap_scan_init(&scan, AP_TABLE_JOB, AP_INDEX_JOB_PARENT);
	scan.backward = true;
	ap_scan_where(&scan, JOB_PARENT, Int64GetDatum(root));
	for (int i = 0;
		 i < MAX_REVIEWED && (may_have_failures || review.size == 0) &&
		 ap_scan_next(&scan, &row);
		 i++)
	{
		int64 id = ap_row_int64(&row, JOB_ID);
		ApPart part = ap_part_of_row(&row);
		ApRow outcome;

		if (part.kind != AP_PART_BATCH ||
			!ap_row_fetch(&outcome, AP_TABLE_STATE, id,
						  STATE_COMMAND_TAG + 1) ||
			ap_row_bool(&outcome, STATE_REMOVED))
			continue;
		if (ap_state_row_status(&outcome) == AP_JOB_FAILED)
			failures[count++] = (Failure){id, part};
		else if (ap_state_row_status(&outcome) == AP_JOB_OK && review.size == 0)
			review.size = suggested_size(part, &outcome, batch_time);
	}
	ap_scan_end(&scan);
	find_longest_streak(failures, count, &review);
	return review;
}
