/*-------------------------------------------------------------------------
 *
 * retry.c
 *	  Running failed and canceled jobs again.
 *
 * The jobs are recalled and held, with those that were canceled because of
 * them, and are given back their pools, dependencies and keys.  The commit
 * revives them.  A dependent that another failure still rules out is revived
 * too, only to be canceled again, so that it then names that other job.
 *
 * A dependent that is committed while its failed dependency is held is not
 * canceled, but waits for the release; see ap_graph_retried_blocker().
 *
 * The scheduler's lock is taken in short passes, and AP_LOCK_HISTORY during the
 * search for canceled dependents.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "admission/admit.h"
#include "admission/pool_config.h"
#include "base/rights.h"
#include "base/scratch.h"
#include "commit/attempt_log.h"
#include "commit/database.h"
#include "commit/locks.h"
#include "journal/state.h"
#include "journal/subscription.h"
#include "journal/write.h"
#include "lookup/lookup.h"
#include "operations/hold.h"
#include "operations/retry.h"
#include "scheduler/job.h"
#include "shared/storage.h"

/* Jobs visited in each pass */
#define BATCH 256

static bool
did_not_succeed(ApJobState state)
{
	return state == AP_JOB_FAILED || state == AP_JOB_CANCELED;
}

/*
 * Holds the job if the user may retry it, and returns whether it can be
 * retried.  If not, the caller undoes the hold.
 */
static bool
hold_if_retriable(ApJob *job, TransactionId xid)
{
	if (job->removed || job->spawn || !ap_may_control(job->role))
		return false;

	/* With an intent, its state may yet change when its holder commits. */
	return (did_not_succeed(job->state) || job->intent != 0) &&
		   ap_hold_take(job, xid) && did_not_succeed(ap_job_held_state(job)) &&
		   !(job->intent & AP_INTENT_REMOVE);
}

/* Adds the victims whose cancellation is not in the journal yet. */
static void
find_unrecorded_victims(const ApIds *roots, ApIds *victims)
{
	int64 cursor = 0;

	while (cursor != AP_NEVER)
	{
		int64 found[BATCH];
		int count = 0;
		ApJob *job;

		ap_lock();
		job =
			ap_queued_job(ap_tree_seek(&ap_db->unrecorded, ap_key(cursor, 0)));
		for (int i = 0; job && i < BATCH;
			 i++, job = ap_queued_job(ap_tree_next(&job->queued)))
		{
			if (ap_ids_find(roots, job->cause) >= 0)
				found[count++] = ap_job_id(job);
		}
		cursor = job ? ap_job_id(job) : AP_NEVER;
		ap_unlock();

		for (int i = 0; i < count; i++)
			ap_ids_add(victims, found[i]);
	}
}

/* Returns the "victims": the jobs that were canceled because of these. */
static ApIds
find_victims(const ApIds *roots)
{
	ApIds victims = {0};

	/*
	 * Wait for any cascade that is still spreading.  The lock that we then take
	 * keeps its victims from moving from memory to the journal while we search
	 * both.
	 */
	while (((volatile ApDatabase *) ap_db)->chores > 0)
	{
		CHECK_FOR_INTERRUPTS();
		pg_usleep(100);
	}
	ap_heavy_lock(AP_LOCK_HISTORY, NULL, InvalidOid, true);

	find_unrecorded_victims(roots, &victims);
	for (int i = 0; i < roots->count; i++)
	{
		ApScan scan;
		ApRow row;

		ap_scan_init(&scan, AP_TABLE_STATE, AP_INDEX_STATE_CAUSE);
		ap_scan_where(&scan, STATE_CAUSE, Int64GetDatum(roots->ids[i]));
		while (ap_scan_next(&scan, &row))
			ap_ids_add(&victims, ap_row_int64(&row, STATE_ID));
		ap_scan_end(&scan);
	}
	ap_heavy_unlock(AP_LOCK_HISTORY, NULL, InvalidOid);
	ap_ids_sort(&victims);
	return victims;
}

/* Puts a held job back in its pool, waiting for anyone who is dropping that. */
static void
readmit(ApJob *job, const ApRow *row)
{
	const char *pool_name = ap_job_row_pool(row);

	for (;;)
	{
		ApPass *pass = ap_lock_to_allocate();
		ApPool *pool = ap_pool_require_or_unlock(pool_name);

		if (ap_admit_relocking(pass, pool, &(ApAdmission){row, job},
							   AP_ADMIT_PAST_CAPACITY) == AP_ROOM_FOUND)
			break;
		ap_pool_unlock_and_await_editor(pool);
	}
	ap_unlock();
}

/*
 * Can we tell how each dependency stands?  One that is gone from the history
 * had done its part if the job has ever started.
 */
static bool
dependencies_are_known(const ApJob *job, const ApRow *row)
{
	const int64 *dependencies;
	int count = ap_row_ids(row, JOB_DEPENDS_ON, &dependencies);
	bool has_started = job->attempts > 0 || job->state == AP_JOB_FAILED;
	ApJobInfo info;

	for (int i = 0; i < count; i++)
	{
		if (ap_job_recall(dependencies[i], false) == NULL &&
			(!has_started || ap_job_inspect(dependencies[i], 0, &info)))
			return false;
	}
	return true;
}

/* Does a dependency that will not run again rule the job out? */
static bool
stays_canceled(const ApRow *row, const ApIds *will_not_run)
{
	const int64 *dependencies = NULL;
	int count = ap_job_row_run_if(row) == AP_RUN_IF_OK ?
					ap_row_ids(row, JOB_DEPENDS_ON, &dependencies) :
					0;
	bool doomed = false;

	ap_lock();
	for (int i = 0; i < count && !doomed; i++)
	{
		ApJob *parent = ap_job_find(ap_db, dependencies[i]);
		ApJobState state = parent ? parent->state : AP_JOB_OK;

		if (parent && parent->holder == ap_my_proc())
			state = ap_job_held_state(parent);
		doomed = (ap_state_is_final(state) && state != AP_JOB_OK) ||
				 ap_ids_find(will_not_run, dependencies[i]) >= 0;
		ap_relock_if_due(true);
	}
	ap_unlock();
	return doomed;
}

/*
 * Writes the rows for one held job.  Returns false if it will not get to run;
 * if that is because its row or a dependency is missing, sets *unknown to its
 * id.
 */
static bool
revive(int64 id, const ApIds *held, const ApIds *will_not_run, int64 *unknown)
{
	ApRow row;
	ApRow state;
	ApJob *job;
	bool doomed;

	ap_lock();
	job = ap_job_find(ap_db, id);
	ap_unlock();

	if (!ap_storage_read_row(&row, id, job->payload) ||
		(job->lane == 0 && !dependencies_are_known(job, &row)))
	{
		*unknown = id;
		return false;
	}

	if (job->lane == 0)
		readmit(job, &row);
	doomed = stays_canceled(&row, will_not_run);
	if (doomed && ap_ids_find(held, job->cause) < 0)
		return false;

	if (ap_row_is_foreign(&row))
	{
		ap_refuse_if_subscribed();
		if (id < 0)
			ap_report_not_adopted(id);
		ap_row_make_ours(&row);
		ap_row_replace(&row);
	}
	job->payload = ap_row_locator(&row);
	ap_attempt_log_preserve(id);
	ap_state_row_init(&state, id, AP_JOB_BLOCKED, 0);
	ap_row_replace(&state);
	ap_hold_intend(job, AP_INTENT_REVIVE);
	return !doomed;
}

/*
 * Holds those of the jobs that can be retried and are not in "held" yet, and
 * adds them to it.  Returns whether there were any.
 */
static bool
hold_all(const ApIds *ids, bool named, TransactionId xid, ApIds *held,
		 MemoryContext scratch)
{
	ApIds more = {0};

	for (int i = ids->count - 1; i >= 0; i--)
	{
		ApSavepoint savepoint = ap_actions_savepoint();
		MemoryContext caller;
		ApJob *job;

		if (ap_ids_find(held, ids->ids[i]) >= 0)
			continue;
		caller = MemoryContextSwitchTo(scratch);
		job = ap_job_recall(ids->ids[i], named);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		if (job && hold_if_retriable(job, xid))
			ap_ids_add(&more, ids->ids[i]);
		else
			ap_actions_undo(savepoint);
	}
	for (int i = 0; i < more.count; i++)
		ap_ids_add(held, more.ids[i]);
	ap_ids_sort(held);
	return more.count > 0;
}

/*
 * Arranges for the jobs, and those canceled because of them, to run again once
 * this transaction commits.  Returns how many will.  Waits for any other
 * transaction that holds one of them; the caller must not hold the lock.
 */
int
ap_retry(ApIds ids)
{
	MemoryContext scratch = ap_scratch_create();
	TransactionId xid = ap_hold_transaction("asyncpool.retry()");
	ApIds held = {0};
	ApIds will_not_run = {0};
	ApIds victims;
	int64 unknown = 0;

	hold_all(&ids, true, xid, &held, scratch);

	/* Until a victim is held, others can commit dependents that it cancels. */
	do
		victims = find_victims(&held);
	while (hold_all(&victims, false, xid, &held, scratch));

	for (int i = 0; i < held.count; i++)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		bool will_run = revive(held.ids[i], &held, &will_not_run, &unknown);

		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		if (!will_run)
			ap_ids_add(&will_not_run, held.ids[i]);
	}
	MemoryContextDelete(scratch);
	if (unknown != 0)
		ereport(WARNING,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("not retrying job %lld, nor any other whose dependencies cannot all be found",
					   (long long) unknown),
				errdetail("A dependency has been removed, has left the history, or awaits adopt()."));
	return held.count - will_not_run.count;
}
