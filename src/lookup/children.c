/*-------------------------------------------------------------------------
 *
 * children.c
 *	  Finding a job's children and its parent.
 *
 * Nothing here checks rights, or may be called under the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/scratch.h"
#include "commit/database.h"
#include "journal/read.h"
#include "journal/state.h"
#include "lookup/children.h"
#include "lookup/lookup.h"
#include "miscadmin.h"
#include "scheduler/job.h"
#include "scheduler/ties.h"

/* Children listed in each pass */
#define BATCH 256

/* Returns the sorted ids of the job's children that are still kept. */
ApIds
ap_children_of(int64 parent)
{
	ApIds children = {0};
	ApScan scan;
	ApRow row;

	ap_scan_init(&scan, AP_TABLE_JOB, AP_INDEX_JOB_PARENT);
	scan.consistent = true;
	ap_scan_where(&scan, JOB_PARENT, Int64GetDatum(parent));
	while (ap_scan_next(&scan, &row))
	{
		/* A displaced job means another by that id; see upkeep/arrival.c. */
		if (ap_row_int64(&row, JOB_ID) > parent)
			ap_ids_add(&children, ap_row_int64(&row, JOB_ID));
	}
	ap_scan_end(&scan);
	ap_ids_sort(&children);
	return children;
}

/*
 * Appends the ids of the children that a job may still wait for: those whose
 * ends are not in the journal, unless the job is over.  Takes the lock.
 */
void
ap_children_add_unrecorded(ApIds *ids, int64 parent)
{
	int64 cursor = 0;
	int count;

	do
	{
		int64 found[BATCH];
		ApJob *job;
		ApJob *child;

		count = 0;
		ap_lock();
		job = ap_job_find(ap_db, parent);
		while (job && !ap_job_is_over(job) && count < BATCH &&
			   (child = ap_child_seek(job, cursor)) != NULL)
		{
			found[count++] = ap_job_id(child);
			cursor = ap_job_id(child) + 1;
		}
		ap_unlock();
		ap_ids_add_all(ids, found, count);
	} while (count == BATCH);
}

/*
 * Returns the child that the journal shows to have failed or been canceled
 * first, or 0.  A child that has been removed does not count.
 */
int64
ap_first_failed_child(int64 parent)
{
	ApIds children = ap_children_of(parent);
	MemoryContext scratch = ap_scratch_begin();
	int64 first = 0;
	int64 first_at = AP_NEVER;

	for (int i = 0; i < children.count; i++)
	{
		ApJobState state;
		ApRow row;

		CHECK_FOR_INTERRUPTS();
		ap_row_fetch(&row, AP_TABLE_STATE, children.ids[i], STATE_REMOVED + 1);
		state = ap_state_row_status(&row);
		if (ap_state_is_failure(state) && !ap_row_bool(&row, STATE_REMOVED) &&
			ap_row_int64(&row, STATE_FINISHED_AT) < first_at)
		{
			first = children.ids[i];
			first_at = ap_row_int64(&row, STATE_FINISHED_AT);
		}
		MemoryContextReset(scratch);
	}
	ap_scratch_end(scratch);
	return first;
}

/* Returns the id of a scheduled job's parent, or 0 if it has none. */
int64
ap_parent_of(int64 id)
{
	ApRow row;

	ap_row_fetch(&row, AP_TABLE_JOB, id, JOB_OWNER + 1);
	return ap_row_int64(&row, JOB_PARENT);
}

/* Returns whether the journal shows the job as failed by its deadline. */
bool
ap_missed_deadline(int64 id)
{
	ApRow row;

	ap_row_fetch(&row, AP_TABLE_STATE, id, STATE_REMOVED + 1);
	return ap_state_row_status(&row) == AP_JOB_FAILED &&
		   ap_row_has(&row, STATE_DEADLINE_AT) &&
		   ap_row_int64(&row, STATE_DEADLINE_AT) <=
			   ap_row_int64(&row, STATE_FINISHED_AT);
}

/* Returns whether the journal shows that the job has been WAITING. */
bool
ap_has_waited(int64 id)
{
	ApRow row;

	ap_row_fetch(&row, AP_TABLE_STATE, id, STATE_REMOVED + 1);
	return ap_row_has(&row, STATE_WAITING_SINCE);
}

/*
 * Returns whether retention must spare a job that failed or was canceled,
 * because its parent has yet to fail for it, or could be retried.  Without the
 * child's rows, the parent would then succeed.
 */
bool
ap_child_is_needed(int64 id)
{
	int64 parent = ap_parent_of(id);
	ApRow row;

	if (parent == 0 || !ap_row_fetch(&row, AP_TABLE_JOB, parent, JOB_OWNER + 1))
		return false;
	ap_row_fetch(&row, AP_TABLE_STATE, parent, STATE_REMOVED + 1);
	return ap_state_row_status(&row) != AP_JOB_OK &&
		   !ap_row_bool(&row, STATE_REMOVED);
}
