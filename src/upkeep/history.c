/*-------------------------------------------------------------------------
 *
 * history.c
 *	  Deleting finished jobs from the journal.
 *
 * This is the maintainer's work, in small transactions under AP_LOCK_HISTORY.
 * Nothing else deletes our jobs, and no job that is in memory is deleted: that
 * is how an unfinished job keeps the rows of its dependencies.
 *
 * A "pruning" is one trip over table job_state in order of id, a batch at a
 * time.  It deletes the jobs that have been removed, are older than
 * asyncpool.history_retention, or are beyond asyncpool.history_max_jobs.  A
 * "thorough" one goes to the end of the table.  Any other is only for the sake
 * of the limit on jobs.  It goes on from where the last one stopped deleting,
 * and stops once the limit is met.  Both spare what resumable.c asks for, and
 * add what they delete to table run; see run_rows.c.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/settings.h"
#include "commit/attempt_log.h"
#include "commit/database.h"
#include "commit/job_ids.h"
#include "commit/locks.h"
#include "journal/foreign.h"
#include "journal/marker.h"
#include "journal/subscription.h"
#include "journal/write.h"
#include "lookup/children.h"
#include "scheduler/job.h"
#include "shared/segment.h"
#include "upkeep/arrival.h"
#include "upkeep/history.h"
#include "upkeep/resumable.h"
#include "upkeep/run_rows.h"

#define BATCH 1000

/* The limit on the number of jobs spares those younger than this. */
#define MIN_AGE (60 * USECS_PER_SEC)

/* How long to wait before the next pruning */
#define SHORT_REST USECS_PER_SEC
#define FRUITLESS_REST (5 * USECS_PER_SEC)
#define LONGEST_REST (60 * USECS_PER_SEC)

static int64
count_all(const int64 *counts)
{
	return counts[AP_JOB_OK] + counts[AP_JOB_SKIPPED] +
		   ap_history_failures(counts);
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
	if (database->oldest_at == AP_NEVER && count_all(database->history) > 0)
		database->oldest_at = pass->now;

	/* Allow 1% over the limit, or a trickle of jobs would keep us pruning. */
	return database->pruning.active || needs_thorough_pruning(pass, database) ||
		   (pass->tick >= database->trim_tick &&
			database->oldest_at <= pass->now - MIN_AGE &&
			count_all(database->history) >
				(int64) ap_history_max_jobs + ap_history_max_jobs / 100);
}

static void
begin_pruning(ApPruning *pruning)
{
	ApPass *pass = ap_lock();
	int64 trim_from = pruning->trim_from;

	*pruning = (ApPruning){.active = true,
						   .thorough = needs_thorough_pruning(pass, ap_db),
						   .oldest_at = pass->now};
	if (pruning->thorough)
		ap_db->has_removed = false;
	else if (ap_history_failures(ap_db->history) <= ap_history_max_jobs)
		pruning->cursor = pruning->trim_from = trim_from;
	ap_unlock();
	if (pruning->thorough)
		ap_resumable_forget();
}

static void
end_pruning(ApPruning *pruning)
{
	ApPass *pass = ap_lock();

	ap_db->trim_tick =
		pass->tick + (pruning->deleted > 0 ? SHORT_REST : FRUITLESS_REST);

	/* Jobs behind the cursor may have ended, or aged, since it passed them. */
	if (pruning->deleted == 0)
		pruning->trim_from = 0;
	if (pruning->thorough)
	{
		/*
		 * Wait 30 microseconds for each job in the history, so that only about
		 * 1% of the time goes into thorough prunings.
		 */
		ap_db->expire_tick =
			pass->tick +
			Min(SHORT_REST + count_all(ap_db->history) * 30, LONGEST_REST);
		ap_db->oldest_at = count_all(ap_db->history) + ap_db->run_rows > 0 ?
							   pruning->oldest_at :
							   AP_NEVER;
	}
	pruning->active = false;
	ap_unlock();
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
 * Reads a batch of state rows, and lists the finished jobs that neither memory
 * nor a copy needs.  Returns whether the batch was a full one.  Sets *more if
 * it had an unfinished job, which says nothing of the age of later ones.
 */
static bool
find_candidates(ApPruning *pruning, const CopyStanding *standing,
				ApFinished *jobs, int *count, bool *more)
{
	bool needed[BATCH];
	int finished = 0;
	int seen = 0;
	ApScan scan;
	ApRow row;

	ap_scan_init(&scan, AP_TABLE_STATE, AP_INDEX_PRIMARY);
	ap_scan_from(&scan, STATE_ID, pruning->cursor);
	for (; seen < BATCH && ap_scan_next(&scan, &row); seen++)
	{
		ApFinished job = ap_finished_of(&row);

		pruning->cursor = job.id + 1;
		if (!ap_state_is_final(job.state))
		{
			*more = true;
			continue;
		}
		needed[finished] = is_needed_by_copy(standing, job.id);
		jobs[finished++] = job;
	}
	ap_scan_end(&scan);

	ap_lock();
	for (int i = 0; i < finished; i++)
	{
		if (needed[i] || ap_job_find(ap_db, jobs[i].id) != NULL)
		{
			ap_db->has_removed |= jobs[i].removed;
			*more |= count_all(ap_db->history) > ap_history_max_jobs;
			pruning->oldest_at = Min(pruning->oldest_at, jobs[i].finished_at);
		}
		else
			jobs[(*count)++] = jobs[i];
	}
	ap_unlock();
	return seen == BATCH;
}

/*
 * Returns true if a candidate is to be deleted from a history with these counts
 * by state.  Sets *more if there are too many jobs, so that later ones may have
 * to go too.
 */
static bool
is_due(ApPruning *pruning, const ApFinished *job, const int64 *counts,
	   int64 now, bool *more)
{
	bool is_failure = ap_state_is_failure(job->state);
	int64 age = now - job->finished_at;
	bool surplus = age >= MIN_AGE && count_all(counts) > ap_history_max_jobs;

	*more |= surplus;
	if (is_failure)
		surplus &= ap_history_failures(counts) > ap_history_max_jobs;

	if (!job->removed && !surplus && age < ap_history_retention())
	{
		pruning->oldest_at = Min(pruning->oldest_at, job->finished_at);
		return false;
	}
	return !(is_failure && !job->removed && ap_child_is_needed(job->id)) &&
		   !ap_resumable_needs(job);
}

/*
 * Moves the candidates that are to be deleted to the front, takes them off the
 * counts in memory, and returns their number.  Sets *more as is_due() does.
 */
static int
choose_for_deletion(ApPruning *pruning, ApFinished *jobs, int count, bool *more)
{
	int64 now = GetCurrentTimestamp();
	int64 counts[AP_JOB_STATES];
	int chosen = 0;

	ap_lock();
	memcpy(counts, ap_db->history, sizeof(counts));
	ap_unlock();

	for (int i = 0; i < count; i++)
	{
		if (is_due(pruning, &jobs[i], counts, now, more))
		{
			counts[jobs[i].state]--;
			jobs[chosen++] = jobs[i];
		}
	}

	ap_lock();
	for (int i = 0; i < chosen; i++)
	{
		if (ap_db->history[jobs[i].state] > 0)
			ap_db->history[jobs[i].state]--;
	}
	ap_unlock();
	return chosen;
}

/*
 * Deletes the rows that these jobs, whose ids ascend, have in one table.  They
 * are added to "folds", unless that is NULL.
 */
static void
delete_rows(ApTable table, const ApFinished *jobs, int count, HTAB *folds)
{
	int id_column = table == AP_TABLE_JOB ? JOB_ID : STATE_ID;

	for (int next = 0; next < count;)
	{
		ApScan scan;
		ApRow row;

		/* Neighbors come from one scan; across a gap it is faster to seek. */
		ap_scan_init(&scan, table, AP_INDEX_PRIMARY);
		scan.writing = true;
		ap_scan_from(&scan, id_column, jobs[next].id);
		do
		{
			if (!ap_scan_next(&scan, &row) ||
				ap_row_int64(&row, id_column) != jobs[next++].id)
				break;
			if (folds)
				ap_folds_add(folds, &row, &jobs[next - 1]);
			ap_scan_delete(&scan);
		} while (next < count && jobs[next].id == jobs[next - 1].id + 1);
		if (scan.tuple == NULL)
			next = count;
		ap_scan_end(&scan);
	}
}

/* Deletes these jobs, of which there are some, and all that belongs to them. */
static void
delete_jobs(const ApFinished *jobs, int count)
{
	HTAB *folds = ap_folds_create();
	int64 ids[BATCH];

	for (int i = 0; i < count; i++)
		ids[i] = jobs[i].id;
	delete_rows(AP_TABLE_STATE, jobs, count, NULL);
	delete_rows(AP_TABLE_JOB, jobs, count, folds);
	ap_attempt_log_delete(ids, count);
	ap_folds_write(folds);

	/* If the newest job is gone, a restore could give out its id again. */
	if (ids[count - 1] > ap_job_ids_highest_stored())
		ap_marker_note_id(ids[count - 1]);
}

/* Prunes a batch of jobs, and returns whether the trip should go on. */
static bool
prune_jobs(ApPruning *pruning, const CopyStanding *standing)
{
	ApFinished *jobs = palloc(sizeof(ApFinished) * BATCH);
	int candidates = 0;
	int doomed;
	bool more = false;
	bool full = find_candidates(pruning, standing, jobs, &candidates, &more);

	/* A job that fails lets go of its dependencies only after it is noted. */
	ap_resumable_survey();
	doomed = choose_for_deletion(pruning, jobs, candidates, &more);
	if (doomed > 0)
	{
		delete_jobs(jobs, doomed);
		pruning->deleted += doomed;
		if (!pruning->thorough)
			pruning->trim_from = jobs[doomed - 1].id + 1;
	}
	return full && (more || pruning->thorough);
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

	if (!pruning->active)
		begin_pruning(pruning);

	/* The first survey is a long one, and is better made without the lock. */
	if (!pruning->sweeping)
		ap_resumable_survey();

	ap_heavy_lock(AP_LOCK_HISTORY, NULL, InvalidOid, true);
	if (!pruning->sweeping && prune_jobs(pruning, &standing))
		return;
	if ((pruning->sweeping || pruning->thorough ||
		 ap_run_rows_need_sweeping()) &&
		ap_run_rows_sweep(pruning))
		return;
	end_pruning(pruning);
}
