/*-------------------------------------------------------------------------
 *
 * history.c
 *	  Finished jobs on their way into the journal, and out of it.
 *
 * Both are the maintainer's work, in small transactions under AP_LOCK_HISTORY.
 * Nothing else deletes our jobs, and no job that is in memory is deleted: that is
 * how an unfinished job keeps the rows of its dependencies.
 *
 * A "pruning" is one trip over table job_state in order of id, a batch at a
 * time.  It deletes the jobs that have been removed, are older than
 * asyncpool.history_retention, or are beyond asyncpool.history_max_jobs.  A
 * "thorough" one goes to the end of the table.  Any other is only for the sake
 * of the limit on jobs, and stops once that is met.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/settings.h"
#include "commit/actions.h"
#include "commit/attempt_log.h"
#include "commit/database.h"
#include "commit/job_ids.h"
#include "commit/locks.h"
#include "journal/marker.h"
#include "journal/state.h"
#include "journal/subscription.h"
#include "journal/write.h"
#include "operations/hold.h"
#include "scheduler/job.h"
#include "shared/segment.h"
#include "upkeep/arrival.h"
#include "upkeep/history.h"

#define BATCH 1000

/* The limit on the number of jobs spares those younger than this. */
#define MIN_AGE (60 * USECS_PER_SEC)

/* How long to wait before the next pruning */
#define SHORT_REST USECS_PER_SEC
#define FRUITLESS_REST (5 * USECS_PER_SEC)
#define LONGEST_REST (60 * USECS_PER_SEC)

/*
 * Writes the state rows, and sends the notifications, for up to a batch of the
 * jobs that a cascade has ended in memory only.  The caller must commit, which
 * releases AP_LOCK_HISTORY, and must not hold the scheduler's lock.
 */
void
ap_history_record_batch(void)
{
	TransactionId xid =
		ap_db->loaded ? GetCurrentTransactionId() : InvalidTransactionId;

	ap_heavy_lock(AP_LOCK_HISTORY, NULL, InvalidOid, true);
	for (int i = 0; i < BATCH; i++)
	{
		ApPass *pass;
		ApJob *job;

		ap_actions_reserve(1);
		pass = ap_lock();
		job = ap_queued_job(ap_tree_first(&ap_db->unrecorded));
		if (job)
			ap_action_hold_job(pass, job, xid);
		ap_unlock();
		if (job == NULL)
			break;

		ap_hold_write_end(job, job->state, false);
		ap_hold_intend(job, AP_INTENT_RECORD);
	}
}

static int64
count_failures(const ApDatabase *database)
{
	return database->history[AP_JOB_FAILED] +
		   database->history[AP_JOB_CANCELED];
}

static int64
count_all(const ApDatabase *database)
{
	return database->history[AP_JOB_OK] + database->history[AP_JOB_SKIPPED] +
		   count_failures(database);
}

static bool
needs_thorough_pruning(const ApPass *pass, const ApDatabase *database)
{
	return pass->tick >= database->expire_tick &&
		   (database->has_removed ||
			database->oldest_at <= pass->now - ap_history_retention());
}

/*
 * Returns true if the database's maintainer should call
 * ap_history_prune_batch().  The caller must hold the scheduler's lock.
 */
bool
ap_history_needs_pruning(const ApPass *pass, ApDatabase *database)
{
	Assert(ap_lock_is_held());
	if (!database->loaded)
		return false;
	if (database->oldest_at == AP_NEVER && count_all(database) > 0)
		database->oldest_at = pass->now;

	/* Allow 1% over the limit, or a trickle of jobs would keep us pruning. */
	return database->pruning.active || needs_thorough_pruning(pass, database) ||
		   (pass->tick >= database->trim_tick &&
			database->oldest_at <= pass->now - MIN_AGE &&
			count_all(database) >
				(int64) ap_history_max_jobs + ap_history_max_jobs / 100);
}

static void
begin_pruning(ApPruning *pruning)
{
	ApPass *pass = ap_lock();

	*pruning = (ApPruning){.active = true,
						   .thorough = needs_thorough_pruning(pass, ap_db),
						   .oldest_at = pass->now};
	if (pruning->thorough)
		ap_db->has_removed = false;
	ap_unlock();
}

static void
end_pruning(ApPruning *pruning)
{
	ApPass *pass = ap_lock();

	ap_db->trim_tick =
		pass->tick + (pruning->deleted > 0 ? SHORT_REST : FRUITLESS_REST);
	if (pruning->thorough)
	{
		/*
		 * Wait 30 microseconds for each job in the history, so that only about
		 * 1% of the time goes into thorough prunings.
		 */
		ap_db->expire_tick =
			pass->tick + Min(SHORT_REST + count_all(ap_db) * 30, LONGEST_REST);
		ap_db->oldest_at = count_all(ap_db) > 0 ? pruning->oldest_at : AP_NEVER;
	}
	pruning->active = false;
	ap_unlock();
	elog(DEBUG1, "asyncpool pruned %lld finished jobs",
		 (long long) pruning->deleted);
}

/* What pruning must allow for in a database that is a copy of another */
typedef struct CopyStanding
{
	bool is_copy;
	bool subscribed;
	int64 last_foreign_id;
} CopyStanding;

static CopyStanding
copy_standing(void)
{
	CopyStanding standing = {.subscribed = ap_journal_is_subscribed()};

	ap_arrivals_survey();
	ap_lock();
	standing.last_foreign_id = ap_db->last_foreign_id;
	ap_unlock();
	standing.is_copy = standing.subscribed || standing.last_foreign_id != 0 ||
					   ap_markers_show_copy();
	return standing;
}

/* Must this finished job stay, for the sake of the original's rows? */
static bool
is_needed_by_copy(const CopyStanding *standing, int64 id)
{
	ApRow job;

	if (!standing->is_copy)
		return false;

	/* The job's row may be yet to arrive, and would then seem unfinished. */
	if (!ap_row_fetch(&job, AP_TABLE_JOB, id, JOB_ORIGIN + 1))
		return true;

	/*
	 * A publisher prunes its own jobs, and may retry them until then.  And a
	 * job that awaits adoption may depend on any foreign one before it.
	 */
	if (ap_row_is_foreign(&job))
		return standing->subscribed || id <= standing->last_foreign_id;

	/* A job of ours stays while a displaced one has its id; see arrival.c. */
	return standing->subscribed &&
		   ap_row_fetch(&job, AP_TABLE_JOB, -id, JOB_ID + 1);
}

/*
 * Returns true if the finished job with this state row is to be deleted, and
 * then takes it off the counts in memory.  Sets *more if there are still too
 * many jobs, so that later ones may have to go too.
 */
static bool
claim_for_deletion(const ApRow *row, const CopyStanding *standing, bool *more)
{
	int64 id = ap_row_int64(row, STATE_ID);
	ApJobState state = ap_state_row_status(row);
	bool removed = ap_row_bool(row, STATE_REMOVED);
	bool needed = is_needed_by_copy(standing, id);
	ApPass *pass;
	int64 age;
	bool surplus;
	bool due;

	pass = ap_lock();
	age = pass->now - ap_row_int64(row, STATE_FINISHED_AT);
	surplus = age >= MIN_AGE && count_all(ap_db) > ap_history_max_jobs;
	*more |= surplus;
	if (state == AP_JOB_FAILED || state == AP_JOB_CANCELED)
		surplus &= count_failures(ap_db) > ap_history_max_jobs;

	due = (removed || surplus || age >= ap_history_retention()) && !needed &&
		  ap_job_find(ap_db, id) == NULL;
	if (due)
		ap_db->history[state] = Max(ap_db->history[state] - 1, 0);
	else if (removed)
		ap_db->has_removed = true;
	ap_unlock();
	return due;
}

/* Deletes the jobs with these ids, which ascend. */
static void
delete_jobs(const int64 *ids, int count)
{
	for (int next = 0; next < count;)
	{
		ApScan scan;
		ApRow row;

		/* Neighbors come from one scan; across a gap it is faster to seek. */
		ap_scan_init(&scan, AP_TABLE_JOB, AP_INDEX_PRIMARY);
		scan.writing = true;
		ap_scan_from(&scan, JOB_ID, ids[next]);
		do
		{
			if (!ap_scan_next(&scan, &row) ||
				ap_row_int64(&row, JOB_ID) != ids[next++])
				break;
			ap_scan_delete(&scan);
		} while (next < count && ids[next] == ids[next - 1] + 1);
		if (scan.tuple == NULL)
			next = count;
		ap_scan_end(&scan);
	}
}

/*
 * Takes the pruning one batch further, beginning one if none is under way.
 * Only the maintainer may call this.  It must then commit, which releases
 * AP_LOCK_HISTORY, and must not hold the scheduler's lock.
 */
void
ap_history_prune_batch(void)
{
	ApPruning *pruning = &ap_db->pruning;
	CopyStanding standing = copy_standing();
	int64 doomed[BATCH];
	int count = 0;
	int seen = 0;
	bool more = false;
	ApScan scan;
	ApRow row;

	if (!pruning->active)
		begin_pruning(pruning);

	ap_heavy_lock(AP_LOCK_HISTORY, NULL, InvalidOid, true);
	ap_scan_init(&scan, AP_TABLE_STATE, AP_INDEX_PRIMARY);
	scan.writing = true;
	ap_scan_from(&scan, STATE_ID, pruning->cursor);
	for (; seen < BATCH && ap_scan_next(&scan, &row); seen++)
	{
		pruning->cursor = ap_row_int64(&row, STATE_ID) + 1;
		if (!ap_state_is_final(ap_state_row_status(&row)))
			more = true;
		else if (claim_for_deletion(&row, &standing, &more))
		{
			doomed[count++] = ap_row_int64(&row, STATE_ID);
			ap_scan_delete(&scan);
		}
		else
			pruning->oldest_at =
				Min(pruning->oldest_at, ap_row_int64(&row, STATE_FINISHED_AT));
	}
	ap_scan_end(&scan);
	delete_jobs(doomed, count);
	ap_attempt_log_delete(doomed, count);

	/* If the newest job is gone, a restore could give out its id again. */
	if (count > 0 && doomed[count - 1] > ap_job_ids_highest_stored())
		ap_marker_note_id(doomed[count - 1]);

	pruning->deleted += count;
	if (seen < BATCH || !(more || pruning->thorough))
		end_pruning(pruning);
}
