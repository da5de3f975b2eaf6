/*-------------------------------------------------------------------------
 *
 * halving.c
 *	  Replacing a batch that is too large by its halves.
 *
 * A batch is an ordinary job with its range as arguments.  If it runs out of
 * time or loses a lock, it submits its two halves in its place and ends "ok".
 *
 * All of this runs in a worker, without the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "batches/cursor.h"
#include "batches/halving.h"
#include "batches/review.h"
#include "batches/work.h"
#include "lookup/batch.h"
#include "utils/snapmgr.h"

/*
 * Is a batch that has been halved more often ready or running?  If such batches
 * go first, a command that can never succeed soon has its ten failures, and
 * does not first cut all the rows into ever smaller pieces.
 */
static bool
has_smaller_sibling(const ApAttempt *attempt, ApPart part)
{
	ApIds siblings =
		ap_live_children(ap_row_int64(&attempt->row, JOB_PARENT), true);

	for (int i = 0; i < siblings.count; i++)
	{
		if (ap_part_of_job(siblings.ids[i]).splits > part.splits)
			return true;
	}
	return false;
}

/*
 * Snoozes the process's own batch, which is that part, if a smaller one should
 * go first.
 */
void
ap_batch_defer_to_smaller(const ApAttempt *attempt, ApPart part)
{
	if (part.splits > 0 && has_smaller_sibling(attempt, part))
		ap_work_pause(attempt);
}

/*
 * Returns whether the attempt is at a batch, has committed nothing, and has
 * failed in a way that a smaller batch might not.  "order" is what it was told.
 */
bool
ap_batch_may_split(const ApAttempt *attempt, const ErrorData *error,
				   ApOrder order)
{
	int code = error->sqlerrcode;

	if (!attempt->has_row || attempt->marked || attempt->snooze_until != 0 ||
		order == AP_ORDER_CANCEL ||
		ap_part_of_row(&attempt->row).kind != AP_PART_BATCH)
		return false;

	/* Only its text tells statement_timeout from pg_cancel_backend(). */
	return order == AP_ORDER_TIME_OUT || code == ERRCODE_LOCK_NOT_AVAILABLE ||
		   code == ERRCODE_T_R_DEADLOCK_DETECTED ||
		   code == ERRCODE_T_R_SERIALIZATION_FAILURE ||
		   (code == ERRCODE_QUERY_CANCELED && error->message_id &&
			strstr(error->message_id, "statement timeout"));
}

/*
 * Replaces the process's own batch by its halves, and commits the open
 * transaction with the outcome.  Returns with that still open if the batch has
 * too few rows, or if too many have failed already.  It may also fail.
 */
void
ap_batch_split(ApAttempt *attempt)
{
	ApBatchWork work;
	ApKeyRange whole;
	ApKeyRange first;
	ApKeyRange second;
	ApPart half;
	int64 rows;
	bool divides;

	ap_work_begin(&work, attempt);
	if (ap_batches_review(work.root_id, work.source.batch_time).failures >=
		AP_FAILURES_TO_STOP)
		return;
	PushActiveSnapshot(GetTransactionSnapshot());
	ap_work_read_range(&work);
	memcpy(whole, work.range, sizeof(Datum) * 2 * work.source.width);

	/* Rows may have come and gone since the batch was planned. */
	rows = ap_cut_range(&work.source, whole, true, PG_INT32_MAX, first);
	divides =
		rows > 1 &&
		ap_cut_range(&work.source, work.range, true, rows / 2, first) > 0 &&
		ap_cut_range(&work.source, work.range, false, PG_INT32_MAX, second) > 0;
	if (!divides)
	{
		PopActiveSnapshot();
		return;
	}

	half = (ApPart){AP_PART_BATCH, work.part.offset, work.part.rows / 2,
					work.part.splits + 1};
	ap_work_submit(&work, &attempt->row, half, first);
	half.offset += half.rows;
	half.rows = work.part.rows - half.rows;
	ap_work_submit(&work, &attempt->row, half, second);
	ap_work_finish(attempt, AP_TAG_SPLIT);
}
