/*-------------------------------------------------------------------------
 *
 * retry.c
 *	  Running failed and canceled jobs again.
 *
 * The jobs that retry_set.c has found and held are given back their pools,
 * parents, dependencies and keys.  The commit revives them.  A dependent that
 * another failure still rules out is revived too, only to be canceled again, so
 * that it then names that other job.  A parent whose own work has committed
 * only goes back to waiting for its children.
 *
 * The scheduler's lock is taken in short passes.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "admission/admit.h"
#include "admission/pool_config.h"
#include "base/scratch.h"
#include "commit/attempt_log.h"
#include "commit/database.h"
#include "journal/foreign.h"
#include "journal/state.h"
#include "journal/subscription.h"
#include "journal/write.h"
#include "lookup/children.h"
#include "lookup/lookup.h"
#include "operations/hold.h"
#include "operations/retry.h"
#include "operations/retry_cycle.h"
#include "operations/retry_set.h"
#include "scheduler/job.h"
#include "scheduler/ties.h"
#include "shared/storage.h"

/* Puts a held job back in its pool, waiting for anyone who is dropping that. */
static void
readmit(ApJob *job, const ApRow *row, bool work_done)
{
	const char *pool_name = ap_job_row_pool(row);

	for (;;)
	{
		ApPass *pass = ap_lock_to_allocate();
		ApPool *pool = ap_pool_require_or_unlock(pool_name);

		if (ap_admit_relocking(pass, pool, &(ApAdmission){row, job, work_done},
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
		ApJob *dependency = ap_job_find(ap_db, dependencies[i]);
		ApJobState state =
			dependency ? ap_job_state_at_commit(dependency) : AP_JOB_OK;

		doomed = (ap_state_is_final(state) && state != AP_JOB_OK) ||
				 ap_ids_find(will_not_run, dependencies[i]) >= 0;
		ap_relock_if_due(true);
	}
	ap_unlock();
	return doomed;
}

/* Has a parent that will not be revived given the job up? */
static bool
stays_given_up(const ApJob *job)
{
	ApJob *parent;
	int64 cause;
	bool doomed;

	ap_lock();
	parent = ap_job_parent(job);
	doomed =
		ap_child_is_doomed(job, &cause) && !ap_job_is_retried_by_us(parent);
	ap_unlock();
	return doomed;
}

/* Is one of the job's dependencies to run again? */
static bool
follows_retried(int64 id, const ApIds *will_run)
{
	ApRow row;

	ap_row_fetch(&row, AP_TABLE_JOB, id, 0);
	return ap_depends_on_any(&row, will_run);
}

/*
 * Writes the rows for one held job; one that is "reset" starts over even if its
 * work has committed.  Returns false if it will not get to run; if that is
 * because its row or a dependency is missing, sets *unknown to its id.
 */
static bool
revive(int64 id, bool reset, const ApIds *held, const ApIds *will_not_run,
	   int64 *unknown)
{
	ApRow row;
	ApJob *job;
	bool work_done;
	bool doomed;

	ap_lock();
	job = ap_job_find(ap_db, id);
	ap_unlock();

	work_done =
		job->lane ? ap_job_work_is_done(job) : !reset && ap_has_waited(id);
	if (!ap_storage_read_row(&row, id, job->payload) ||
		(job->lane == 0 && !work_done && !dependencies_are_known(job, &row)))
	{
		*unknown = id;
		return false;
	}

	if (job->lane == 0)
		readmit(job, &row, work_done);
	doomed = stays_given_up(job) ||
			 (!work_done && stays_canceled(&row, will_not_run));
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
	ap_hold_write_start(job);

	/* A cancel has displaced the intent of any signal in this transaction. */
	if (ap_job_row_is_signaled(&row))
		ap_hold_intend(job, AP_INTENT_REVIVE | AP_INTENT_SIGNAL);
	else
		ap_hold_intend(job, AP_INTENT_REVIVE);
	return !doomed;
}

/*
 * Arranges for the jobs, and those that retry_set.c adds to them, to run again
 * once this transaction commits.  Returns how many will, not counting the
 * run_if jobs that it only resets.  Fails if they would close a cycle.  Waits
 * for any other transaction that holds one of them; the caller must not hold
 * the lock.
 */
int
ap_retry(ApIds ids)
{
	ApRetrySet set =
		ap_retry_set_hold(ids, ap_hold_transaction("asyncpool.retry()"));
	MemoryContext scratch = ap_scratch_create();
	ApIds will_run = {0};
	ApIds will_not_run = {0};
	int64 unknown = 0;
	int count = 0;

	for (int i = 0; i < set.held.count; i++)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		int64 id = set.held.ids[i];
		bool reset = ap_ids_find(&set.resets, id) >= 0;
		bool revived = (!reset || follows_retried(id, &will_run)) &&
					   revive(id, reset, &set.held, &will_not_run, &unknown);

		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		if (revived)
			ap_ids_add(&will_run, id);
		else if (!reset)
			ap_ids_add(&will_not_run, id);
		count += revived && !reset;
	}
	MemoryContextDelete(scratch);
	ap_retry_refuse_cycle(&will_run, &will_not_run);
	if (unknown != 0)
		ereport(WARNING,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("not retrying job %lld, nor any other whose dependencies cannot all be found",
					   (long long) unknown),
				errdetail("A dependency has been removed, has left the history, or awaits adopt()."));
	return count;
}
