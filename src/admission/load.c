/*-------------------------------------------------------------------------
 *
 * load.c
 *	  Bringing the journal into shared memory.
 *
 * After a restart, the first process to enter a database loads it, and others
 * wait for that: nobody writes a journal that has not been loaded.  Unfinished
 * jobs are submitted again under their ids, past any limit.  What follows from
 * their dependencies is derived again, so a cascade that was not yet recorded
 * happens anew.
 *
 * Rows with another origin belong to the database that this one is a copy of,
 * which may be running them.  They stay out of memory until adopted.
 *
 * Loading is done under AP_LOCK_LOAD.  The scheduler's lock is taken for one
 * job at a time.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "admission/admit.h"
#include "admission/limits.h"
#include "admission/load.h"
#include "admission/load_prepared.h"
#include "admission/pool_config.h"
#include "admission/pool_replay.h"
#include "base/scratch.h"
#include "commit/actions.h"
#include "commit/database.h"
#include "commit/job_ids.h"
#include "commit/locks.h"
#include "journal/foreign.h"
#include "journal/origin.h"
#include "journal/state.h"
#include "journal/write.h"
#include "lookup/run_count.h"
#include "scheduler/job.h"
#include "scheduler/keys.h"
#include "scheduler/listing.h"
#include "scheduler/pool.h"
#include "scheduler/ties.h"
#include "shared/launch.h"
#include "shared/segment.h"

/* What a scan of the whole journal found */
typedef struct Survey
{
	int restored;
	int64 last_id;
	int64 last_turn;
	int64 last_foreign_id;
	int64 history[AP_JOB_STATES];
	int64 oldest_at;
	ApChronology chronology;
	bool has_removed;
} Survey;

static bool
is_in_memory(int64 id)
{
	bool found;

	ap_lock();
	found = ap_job_find(ap_db, id) != NULL;
	ap_unlock();
	return found;
}

/* Brings an unfinished job into memory, held by this transaction. */
static void
restore_job(const ApRow *row, const ApRow *state, TransactionId xid)
{
	const char *pool_name = ap_job_row_pool(row);
	int64 id = ap_row_int64(row, JOB_ID);
	ApPass *pass;
	ApPool *pool;
	ApJob *job;

	ap_actions_reserve(2);
	pass = ap_lock_to_allocate();
	pool = ap_pool_visible(pool_name);
	job = ap_job_find(ap_db, id);
	if (job == NULL)
		job = ap_action_create_job(pass, ap_db, id, ap_row_oid(row, JOB_OWNER),
								   AP_JOB_NEW, xid);
	else
	{
		/*
		 * This is a stand-in that was made on a standby, for a finished job
		 * that the primary retried before the promotion.
		 */
		ap_action_hold_job(pass, job, xid);
		ap_action_intend(job, AP_INTENT_REVIVE);
	}
	job->recovered = true;
	job->changed_at = ap_row_int64(row, JOB_SUBMITTED_AT);
	job->has_state_row = ap_row_has(state, STATE_ID);
	job->attempts = ap_row_int32(state, STATE_ATTEMPTS, 0);
	job->snoozed = job->attempts == 0 && ap_row_has(state, STATE_STARTED_AT);
	if (ap_state_row_status(state) == AP_JOB_CUT_OFF)
		job->cutoff = AP_CUTOFF_LOST;
	job->payload = ap_row_locator(row);
	ap_admit_relocking(
		pass, pool ? pool : ap_pool_visible(AP_DEFAULT_POOL),
		&(ApAdmission){row, job, ap_state_row_status(state) == AP_JOB_WAITING},
		AP_ADMIT_ALWAYS);
	if (ap_row_has(state, STATE_RETRY_AT))
		job->run_at = ap_row_int64(state, STATE_RETRY_AT);

	/* Until a job has started, its row has only a bound on its deadline. */
	if (job->ties && ap_job_has_started(job))
		ap_job_ties(job)->deadline_at = ap_row_int64(state, STATE_DEADLINE_AT);
	else if (job->ties)
		ap_job_ties(job)->earliest_at = ap_row_int64(state, STATE_DEADLINE_AT);
	ap_serial_line_up(pass, job);
	ap_unlock();
}

/* Counts one job in the survey, and restores it if it is ours to run. */
static void
visit(Survey *survey, ApRow *row, const ApRow *state, bool adopting)
{
	int64 id = ap_row_int64(row, JOB_ID);
	ApJobState status = ap_state_row_status(state);

	survey->last_id = id;
	ap_chronology_note(&survey->chronology, id,
					   ap_row_int64(row, JOB_SUBMITTED_AT));
	survey->last_turn = Max(survey->last_turn, ap_row_int64(row, JOB_TURN));
	if (ap_state_is_final(status))
	{
		survey->history[status]++;
		survey->oldest_at =
			Min(survey->oldest_at, ap_row_int64(state, STATE_FINISHED_AT));
		survey->has_removed |= ap_row_bool(state, STATE_REMOVED);
	}
	else if (!adopting && ap_row_is_foreign(row))
		survey->last_foreign_id = Max(survey->last_foreign_id, Max(id, -id));
	else if (!adopting)
		restore_job(row, state, InvalidTransactionId);
	else if (!is_in_memory(id) && !ap_job_has_final_row(id))
	{
		/*
		 * The tests above must come in that order: one of our own jobs may end
		 * and leave memory during the scan.
		 */
		ap_row_make_ours(row);
		ap_row_replace(row);
		restore_job(row, state, GetCurrentTransactionId());
		survey->restored++;
	}
}

/*
 * Visits every job with its state row.  The two tables are merged in order of
 * id, in which dependencies come first.
 */
static Survey
restore_jobs(bool adopting)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext per_job = ap_scratch_create();
	Survey survey = {.oldest_at = AP_NEVER};
	ApScan jobs;
	ApScan states;
	ApRow row;
	ApRow state;
	ApRow no_state;
	bool more_states;

	ap_row_init(&no_state, AP_TABLE_STATE);
	ap_scan_init(&jobs, AP_TABLE_JOB, AP_INDEX_PRIMARY);
	ap_scan_init(&states, AP_TABLE_STATE, AP_INDEX_PRIMARY);
	jobs.writing = adopting;
	more_states = ap_scan_next(&states, &state);
	while (ap_scan_next(&jobs, &row))
	{
		int64 id = ap_row_int64(&row, JOB_ID);

		while (more_states && ap_row_int64(&state, STATE_ID) < id)
			more_states = ap_scan_next(&states, &state);

		MemoryContextSwitchTo(per_job);
		visit(&survey, &row,
			  more_states && ap_row_int64(&state, STATE_ID) == id ? &state :
																	&no_state,
			  adopting);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(per_job);
	}
	ap_scan_end(&states);
	ap_scan_end(&jobs);
	MemoryContextDelete(per_job);

	ap_lock();
	ap_db->next_id =
		Max(ap_db->next_id, Max(survey.last_id, survey.last_turn) + 1);
	ap_db->last_foreign_id =
		Max(ap_db->last_foreign_id, survey.last_foreign_id);
	memcpy(ap_db->history, survey.history, sizeof(survey.history));
	ap_chronology_merge(&ap_db->chronology[0], &survey.chronology);
	ap_db->oldest_at = survey.oldest_at;
	ap_db->has_removed = survey.has_removed;
	ap_unlock();
	return survey;
}

/*
 * Restores the committed jobs, and what prepared transactions have done.
 * Returns the list of those; see load_prepared.c.
 */
static List *
restore_all(void)
{
	ApSavepoint savepoint = ap_actions_savepoint();
	List *prepared = ap_load_list_prepared();

	for (;;)
	{
		restore_jobs(false);
		if (ap_load_prepared(&prepared, restore_job))
			return prepared;

		ap_actions_undo(savepoint);
		ap_lock();
		ap_db->run_epoch++;
		ap_unlock();
	}
}

/*
 * Asks for a maintainer, which loads the journal if we do not get to the end.
 * A statement_timeout shorter than the load would otherwise undo it each time.
 */
static void
ask_maintainer_to_load(void)
{
	ApPass *pass;

	if (MyBackendType != B_BACKEND || ap_job_ids_highest_stored() == 0)
		return;

	pass = ap_lock();
	ap_db->suspect = true;
	ap_database_call_maintainer(pass, ap_db);
	ap_unlock();
	ap_launch_launcher_if_missing();
}

/*
 * Loads the journal, unless another process gets there first; that one is then
 * waited for.  A server that must not run jobs, such as a standby, loads only
 * the pools, and ap_db->loaded stays false.  The jobs are published at once,
 * whatever becomes of the caller's transaction.  Takes AP_LOCK_LOAD.  The
 * caller must not hold the lock.
 */
void
ap_load(void)
{
	ApSavepoint savepoint = ap_actions_savepoint();
	XLogRecPtr flushed;
	List *prepared;
	ApPass *pass;
	bool has_own_entries;
	bool has_foreign_entries;

	if (RecoveryInProgress() || ap_server_is_becoming_a_subscriber())
	{
		ap_pools_follow_primary();
		return;
	}

	ask_maintainer_to_load();
	ap_heavy_lock(AP_LOCK_LOAD, NULL, InvalidOid, true);
	if (!ap_db->loaded)
	{
		ap_origin_note_cluster(ap_journal()->origin_seed);
		ap_pools_load();
		(void) ap_limits_load();
		prepared = restore_all();
		ap_runs_load();
		has_own_entries = ap_table_has_rows(AP_TABLE_CRON, false);
		has_foreign_entries = ap_table_has_rows(AP_TABLE_CRON, true);
		flushed = GetFlushRecPtr(NULL);
		ap_load_store_prepared(prepared);

		/*
		 * "loaded" is set by an action, so that it is published with the jobs.
		 */
		ap_actions_reserve(1);
		HOLD_INTERRUPTS();
		pass = ap_lock();
		ap_load_hand_over_relocking(pass, prepared);
		ap_action_note(ap_db, AP_ACTION_LOAD);
		ap_db->commit_lsn = Max(ap_db->commit_lsn, flushed);
		ap_db->cron_at = has_own_entries ? 0 : AP_NEVER;
		ap_db->awaits_adoption =
			ap_db->last_foreign_id != 0 || has_foreign_entries;
		ap_unlock();
		ap_actions_commit(savepoint, InvalidXLogRecPtr);
		RESUME_INTERRUPTS();
	}
	ap_heavy_unlock(AP_LOCK_LOAD, NULL, InvalidOid);
}

/*
 * Stamps the unfinished foreign jobs as ours, and brings them into memory as
 * held by this transaction.  Returns their number.  The caller holds
 * AP_LOCK_LOAD and AP_LOCK_HISTORY, and not the scheduler's lock.
 */
int
ap_load_foreign_jobs(void)
{
	return restore_jobs(true).restored;
}
