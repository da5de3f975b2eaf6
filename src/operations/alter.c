/*-------------------------------------------------------------------------
 *
 * alter.c
 *	  Changing jobs in place.
 *
 * A job is held, its row is replaced, and an alteration is logged for what
 * memory knows of the row; see scheduler/alteration.c.  As in cancel(), jobs
 * are held from the newest, and all of them before any row is written.
 *
 * The scheduler's lock is taken in short passes.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "admission/admit.h"
#include "admission/limits.h"
#include "admission/pool_config.h"
#include "base/rights.h"
#include "base/scratch.h"
#include "journal/foreign.h"
#include "journal/state.h"
#include "journal/subscription.h"
#include "journal/write.h"
#include "lookup/lookup.h"
#include "lookup/run_count.h"
#include "miscadmin.h"
#include "operations/alter.h"
#include "operations/hold.h"
#include "scheduler/job.h"
#include "shared/storage.h"

/*
 * A state row's time of retry and raised priority override those in the job's
 * row, so they have to give way to new ones.
 */
static void
update_state_row(const ApRow *row, int parts)
{
	ApRow state;
	bool reschedules;
	bool reranks;

	if (!ap_row_fetch(&state, AP_TABLE_STATE, ap_row_int64(row, JOB_ID), 0))
		return;
	reschedules =
		(parts & AP_ALTER_RUN_AT) && ap_row_has(&state, STATE_RETRY_AT);
	reranks = (parts & AP_ALTER_PRIORITY) && ap_row_has(&state, STATE_PRIORITY);
	if (reschedules)
	{
		state.values[STATE_RETRY_AT] = row->values[JOB_RUN_AT];
		state.nulls[STATE_RETRY_AT] = row->nulls[JOB_RUN_AT];
	}
	if (reranks)
		state.nulls[STATE_PRIORITY] = true;
	if (reschedules || reranks)
		ap_row_replace(&state);
}

/*
 * Logs the change that makes memory agree with the row, waiting for anyone who
 * is dropping the pool.  It is an error for the pool not to exist only if that
 * is among the parts that were set.
 */
static void
log_change(ApJob *job, const ApRow *row, int parts)
{
	const char *pool_name = ap_job_row_pool(row);
	ApChange change = {.sets_owner = (parts & AP_ALTER_OWNER) != 0,
					   .priority = ap_row_int32(row, JOB_PRIORITY, 0),
					   .run_at = ap_row_int64(row, JOB_RUN_AT),
					   .role = ap_row_oid(row, JOB_OWNER),
					   .has_serial_key = ap_row_has(row, JOB_SERIAL_KEY)};
	ApPass *pass;

	/*
	 * A retry() may read a later version of a failed job's row, which is then
	 * rolled back.  So the change to such a job leaves nothing as it is.
	 */
	bool sets_all = job->lane == 0;

	change.sets_run_at = sets_all || (parts & AP_ALTER_RUN_AT);
	change.sets_priority = sets_all || (parts & AP_ALTER_PRIORITY);
	if (change.sets_owner && change.has_serial_key)
		change.serial_key = ap_key_digest(row, JOB_SERIAL_KEY);
	if (change.sets_owner && ap_row_has(row, JOB_DEDUPE_KEY))
		change.dedupe_key = ap_key_digest(row, JOB_DEDUPE_KEY);

	for (;;)
	{
		ap_actions_reserve(1);
		pass = ap_lock_to_allocate();
		if (sets_all)
			ap_admit_outside(pass, job, row);
		if (parts & AP_ALTER_POOL)
			change.pool = ap_pool_require_or_unlock(pool_name);
		else if (sets_all || change.sets_owner)
			change.pool = ap_pool_visible(pool_name);
		if (!change.pool || !change.pool->dropping ||
			change.pool->editor == ap_my_proc())
			break;
		ap_pool_unlock_and_await_editor(change.pool);
	}

	/* Loading puts a job whose pool is gone in another. */
	if (change.pool == NULL && change.sets_owner && job->lane)
		change.pool = ap_job_pool(job);
	change.group_key = ap_row_group_key(row);
	ap_alteration_log(pass, job, &change);
	ap_unlock();
}

/*
 * Stores a new row for a scheduled job that this transaction holds, and has the
 * commit change the job accordingly.  "parts" has an AP_ALTER flag for each
 * such part of the row that the caller has set.  A job may move to a pool that
 * is full.  Checks no rights.  The caller must not hold the lock.
 */
void
ap_alter_held(ApJob *job, ApRow *row, int parts)
{
	if (ap_row_is_foreign(row))
		ap_refuse_if_subscribed();

	/*
	 * A count of the job's run could miss a row that is being replaced.  A
	 * change of owner puts all counts out of date anyway.
	 */
	if (job->lane == 0 && !(parts & AP_ALTER_OWNER))
		ap_run_enroll_stand_in(job);
	if (parts != 0 || job->lane == 0)
		log_change(job, row, parts);
	if ((parts & (AP_ALTER_RUN_AT | AP_ALTER_PRIORITY)) &&
		(job->has_state_row || job->intent != 0))
		update_state_row(row, parts);
	ap_row_replace(row);

	/* This is only a hint, so a rollback need not restore it. */
	job->payload = ap_row_locator(row);
}

/* Is a job that is in this state waiting to start, or to be retried? */
static bool
can_be_altered(const ApJob *job, ApJobState state)
{
	if (state == AP_JOB_FAILED)
		return true;
	return !ap_state_is_final(state) && job->state != AP_JOB_WAITING &&
		   job->state != AP_JOB_RUNNING && job->cutoff == AP_CUTOFF_NONE;
}

/*
 * Holds the job, and returns whether it can be altered.  If not, the caller
 * undoes the hold.
 */
static bool
hold_if_alterable(ApJob *job, TransactionId xid)
{
	/* With an intent, its state may yet change when its holder commits. */
	return !job->spawn &&
		   (can_be_altered(job, job->state) || job->intent != 0) &&
		   ap_hold_take(job, xid) &&
		   can_be_altered(job, ap_job_held_state(job)) &&
		   !(job->intent & AP_INTENT_REMOVE);
}

/*
 * Has "edit" change the rows of those of the jobs that are scheduled, and are
 * waiting to start or have failed.  Returns how many those are.  Fails if an id
 * is unknown, inert or not the user's to control.  Waits for any other
 * transaction that holds one of the jobs; the caller must not hold the lock.
 */
int
ap_alter(ApIds ids, ApRowEditor edit, const void *arg)
{
	TransactionId xid = ap_hold_transaction("asyncpool.alter_job()");
	ApJob **held =
		palloc_extended(sizeof(ApJob *) * ids.count, MCXT_ALLOC_HUGE);
	MemoryContext scratch = ap_scratch_begin();
	int held_count = 0;
	int count = 0;

	for (int i = ids.count - 1; i >= 0; i--)
	{
		ApSavepoint savepoint = ap_actions_savepoint();
		ApJob *job = ap_job_recall(ids.ids[i], true);

		if (hold_if_alterable(job, xid))
			held[held_count++] = job;
		else
			ap_actions_undo(savepoint);
		MemoryContextReset(scratch);
	}

	while (held_count > 0)
	{
		ApJob *job = held[--held_count];
		ApRow row;

		CHECK_FOR_INTERRUPTS();
		if (ap_storage_read_row(&row, ap_job_id(job), job->payload))
		{
			/* The job may have changed hands while we waited for it. */
			ap_check_control(ap_row_oid(&row, JOB_OWNER), ap_job_id(job));
			ap_alter_held(job, &row, edit(&row, arg));
			count++;
		}
		MemoryContextReset(scratch);
	}
	ap_scratch_end(scratch);
	pfree(held);
	return count;
}
