/*-------------------------------------------------------------------------
 *
 * run_control.c
 *	  Canceling and retrying a whole run.
 *
 * This file takes no lock itself; the functions that it calls do.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "commit/database.h"
#include "lookup/run_status.h"
#include "operations/cancel_reason.h"
#include "operations/retry.h"
#include "operations/run_control.h"

/* Returns the run's unfinished jobs that have no run_if and are not "seen". */
static ApIds
jobs_to_cancel(const ApRunName *name, const ApIds *seen)
{
	ApIds ids = {0};
	int64 cursor = 0;
	int kept = 0;

	ap_run_add_unfinished(&ids, name, &ap_db->scheduled, &cursor, false);
	cursor = 0;
	ap_run_add_unfinished(&ids, name, &ap_db->spawned, &cursor, false);
	for (int i = 0; i < ids.count; i++)
	{
		if (ap_ids_find(seen, ids.ids[i]) < 0)
			ids.ids[kept++] = ids.ids[i];
	}
	ids.count = kept;
	return ids;
}

/*
 * Cancels the run's unfinished jobs, but for those with a run_if, and returns
 * how many.  A running job may commit more before it can be stopped, so this
 * goes on until it finds no others.  "reason" may be NULL.  Fails if one of the
 * jobs is inert.  The caller must not hold the lock.
 */
int
ap_run_cancel(const ApRunName *name, const char *reason)
{
	ApRunStatus status;
	ApIds seen = {0};
	ApIds ids = {0};
	int count = 0;

	(void) ap_run_status(name, &status);
	if (status.inert_id != 0)
		ap_ids_add(&ids, status.inert_id);
	else
		ids = jobs_to_cancel(name, &seen);

	for (; ids.count > 0; ids = jobs_to_cancel(name, &seen))
	{
		count += ap_cancel_with_reason(ids, reason);
		ap_ids_add_all(&seen, ids.ids, ids.count);
		ap_ids_sort(&seen);
	}
	return count;
}

/*
 * Retries the run's failed and canceled jobs, as ap_retry() does.  The caller
 * must not hold the lock.
 */
int
ap_run_retry(const ApRunName *name)
{
	int64 first_id;
	ApIds ids = ap_run_members_in_state(name, AP_JOB_FAILED, &first_id);
	ApIds canceled = ap_run_members_in_state(name, AP_JOB_CANCELED, &first_id);

	ap_ids_add_all(&ids, canceled.ids, canceled.count);
	ap_ids_sort(&ids);
	return ap_retry(ids);
}
