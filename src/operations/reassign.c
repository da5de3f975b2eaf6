/*-------------------------------------------------------------------------
 *
 * reassign.c
 *	  Handing one role's jobs to another.
 *
 * Finished jobs go too, so that runs stay whole and a job can still read the
 * results of its dependencies.  Each is held and altered as by alter_job().
 *
 * The scheduler's lock is taken in short passes, and AP_LOCK_HISTORY last.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/rights.h"
#include "base/scratch.h"
#include "commit/locks.h"
#include "journal/foreign.h"
#include "journal/subscription.h"
#include "journal/write.h"
#include "lookup/lookup.h"
#include "operations/alter.h"
#include "operations/hold.h"
#include "operations/reassign.h"
#include "shared/storage.h"

/* Returns the keys of a role's rows in a table, but for a publisher's rows. */
static ApIds
list_rows(ApTable table, int owner_column, Oid owner)
{
	bool subscribed = ap_journal_is_subscribed();
	ApIds ids = {0};
	ApScan scan;
	ApRow row;

	ap_scan_init(&scan, table, AP_INDEX_PRIMARY);
	scan.consistent = true;
	while (ap_scan_next(&scan, &row))
	{
		if (ap_row_oid(&row, owner_column) == owner &&
			!(subscribed && ap_row_is_foreign(&row)))
			ap_ids_add(&ids, ap_row_int64(&row, 0));
	}
	ap_scan_end(&scan);
	return ids;
}

/*
 * Hands over one job, and returns whether it did.  Adds to *running if that is
 * why it did not.
 */
static bool
reassign_job(int64 id, Oid owner, Oid heir, TransactionId xid, int *running)
{
	ApSavepoint savepoint = ap_actions_savepoint();
	ApJob *job = ap_job_recall(id, false);
	bool held = job && ap_hold_take(job, xid);
	ApRow row;

	/* The job may have changed hands while we waited for it. */
	if (held && ap_storage_read_row(&row, id, job->payload) &&
		ap_row_oid(&row, JOB_OWNER) == owner)
	{
		ap_row_set(&row, JOB_OWNER, ObjectIdGetDatum(heir));
		ap_row_set(&row, JOB_NEEDS_LOGIN,
				   BoolGetDatum(ap_role_can_login(heir)));
		ap_alter_held(job, &row, AP_ALTER_OWNER);
		return true;
	}
	*running += job && !held && !job->removed;
	ap_actions_undo(savepoint);
	return false;
}

/* Hands over the counts of the jobs that have left the history. */
static void
reassign_runs(Oid owner, Oid heir)
{
	ApIds ids;

	ap_heavy_lock(AP_LOCK_HISTORY, NULL, InvalidOid, true);
	ids = list_rows(AP_TABLE_RUN, RUN_OWNER, owner);
	for (int i = 0; i < ids.count; i++)
	{
		ApRow row;

		if (!ap_row_fetch(&row, AP_TABLE_RUN, ids.ids[i], 0))
			continue;
		ap_row_set(&row, RUN_OWNER, ObjectIdGetDatum(heir));
		ap_row_replace(&row);
	}

	/* Pruning must not write these rows until we have committed. */
	if (ids.count == 0)
		ap_heavy_unlock(AP_LOCK_HISTORY, NULL, InvalidOid);
}

/*
 * Gives a role's scheduled jobs to another when this transaction commits, and
 * returns how many.  It leaves those that are inert, and warns that it leaves
 * those that are running.  Checks no rights.  Waits for any other transaction
 * that holds one of the jobs; the caller must not hold the lock.
 */
int
ap_reassign_jobs(Oid owner, Oid heir)
{
	TransactionId xid = ap_hold_transaction("asyncpool.reassign()");
	ApIds ids = list_rows(AP_TABLE_JOB, JOB_OWNER, owner);
	MemoryContext scratch = ap_scratch_begin();
	int running = 0;
	int count = 0;

	/* As in cancel(), jobs are held from the newest. */
	for (int i = ids.count - 1; i >= 0; i--)
	{
		count += reassign_job(ids.ids[i], owner, heir, xid, &running);
		MemoryContextReset(scratch);
	}
	ap_scratch_end(scratch);
	reassign_runs(owner, heir);

	if (running > 0)
		ereport(WARNING,
				errcode(ERRCODE_OBJECT_IN_USE),
				errmsg_plural("%d running job keeps its owner",
							  "%d running jobs keep their owner", running,
							  running),
				errhint("Call asyncpool.reassign() again once nothing of the role's is running."));
	return count;
}
