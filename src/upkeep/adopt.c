/*-------------------------------------------------------------------------
 *
 * adopt.c
 *	  Taking over the jobs and cron entries that a copy has inherited.
 *
 * Jobs that were displaced because their ids were taken (see arrival.c) get new
 * ids first.  So do their dependents and children, directly or not, since a
 * job's id must be higher than those of its dependencies and its parent.
 *
 * The caller must not hold the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "admission/limits.h"
#include "admission/load.h"
#include "admission/pool_config.h"
#include "base/ids.h"
#include "base/scratch.h"
#include "commands/trigger.h"
#include "commit/actions.h"
#include "commit/attempt_log.h"
#include "commit/database.h"
#include "commit/job_ids.h"
#include "commit/locks.h"
#include "cron/entries.h"
#include "journal/foreign.h"
#include "journal/marker.h"
#include "journal/subscription.h"
#include "journal/write.h"
#include "shared/segment.h"
#include "upkeep/adopt.h"
#include "utils/rel.h"
#include "values/arrays.h"

/*
 * Until it is renumbered, a job is known here by its rank: twice the id that
 * the original database gave it, plus one unless it is displaced.  Ranks sort
 * as those ids did, and tell a displaced job from the other job with its id.
 */
typedef struct Renumbering
{
	ApIds displaced; /* the ranks of the displaced jobs, sorted */
	ApIds moved;	 /* those, and their dependents' and children's */
	int64 *new_ids;	 /* one for each of "moved" */
} Renumbering;

static int64
rank_of(int64 stored_id)
{
	return stored_id < 0 ? -2 * stored_id : 2 * stored_id + 1;
}

static int64
stored_id_at(int64 rank)
{
	return rank % 2 == 0 ? -rank / 2 : rank / 2;
}

/*
 * Returns the rank of the job that a foreign row with this origin means when it
 * refers to "id": the displaced job if there is one, unless the job that is
 * stored under "id" has the same origin as the row.
 */
static int64
rank_meant(const ApIds *displaced, int64 id, int64 origin)
{
	ApRow job;

	/* Compare origins, since in a copy of a subscriber both are foreign. */
	if (ap_ids_find(displaced, rank_of(-id)) < 0 ||
		(ap_row_fetch(&job, AP_TABLE_JOB, id, JOB_ORIGIN + 1) &&
		 ap_row_int64(&job, JOB_ORIGIN) == origin))
		return rank_of(id);
	return rank_of(-id);
}

/*
 * Writes the marker that a restore with --disable-triggers could not.  Such a
 * restore is recognized by leaving our trigger no longer ENABLE ALWAYS.  We
 * then take a table to have been copied if it has any rows.
 */
static void
note_unguarded_copy(ApTable table)
{
	bool unguarded = false;
	ApScan scan;
	ApRow row;

	ap_scan_init(&scan, table, AP_INDEX_PRIMARY);
	if (ap_scan_next(&scan, &row) && scan.heap->trigdesc != NULL)
	{
		const TriggerDesc *triggers = scan.heap->trigdesc;

		for (int i = 0; i < triggers->numtriggers; i++)
			unguarded |=
				strcmp(triggers->triggers[i].tgname, "admit") == 0 &&
				triggers->triggers[i].tgenabled != TRIGGER_FIRES_ALWAYS;
	}
	ap_scan_end(&scan);
	if (unguarded)
		ap_marker_note_copy(table);
}

static void
refuse_if_incomplete(void)
{
	const char *missing;

	note_unguarded_copy(AP_TABLE_JOB);
	note_unguarded_copy(AP_TABLE_STATE);
	missing = ap_markers_find_uncopied();
	if (missing != NULL)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot adopt an incomplete copy: table asyncpool.%s was not restored",
					   missing),
				errdetail("Finished jobs could run again, or unfinished ones be lost."),
				errhint("Restore that table's data. If it was empty in the original, say so with: "
						"INSERT INTO asyncpool.%s SELECT WHERE false;",
						missing));
}

/* Returns the sorted ranks of the table's rows that have negated ids. */
static ApIds
list_displaced(ApTable table)
{
	ApIds displaced = {0};
	ApScan scan;
	ApRow row;

	ap_scan_init(&scan, table, AP_INDEX_PRIMARY);
	ap_scan_before(&scan, 0, 0);
	while (ap_scan_next(&scan, &row))
		ap_ids_add(&displaced, rank_of(ap_row_int64(&row, 0)));
	ap_scan_end(&scan);
	ap_ids_sort(&displaced);
	return displaced;
}

/* Does the row mean, by "id", a job that is displaced or among "found"? */
static bool
means_moved_job(const ApIds *displaced, const ApIds *found, const ApRow *row,
				int64 id)
{
	int64 rank = rank_meant(displaced, id, ap_row_int64(row, JOB_ORIGIN));

	return stored_id_at(rank) < 0 || ap_ids_find(found, rank) >= 0;
}

/*
 * Returns the sorted ranks of the displaced jobs and of all the foreign jobs
 * that depend on them or are their children, directly or not.
 */
static ApIds
list_with_dependents(const ApIds *displaced)
{
	ApIds found = {0};
	ApScan scan;
	ApRow row;

	/*
	 * The scan goes in order of id, so "found" stays sorted, and a job's
	 * dependencies have been decided before the job is reached.
	 */
	ap_scan_init(&scan, AP_TABLE_JOB, AP_INDEX_PRIMARY);
	ap_scan_from(&scan, JOB_ID, -stored_id_at(displaced->ids[0]));
	while (ap_scan_next(&scan, &row))
	{
		const int64 *dependencies;
		int count;
		bool depends;

		if (!ap_row_is_foreign(&row))
			continue;
		count = ap_row_ids(&row, JOB_DEPENDS_ON, &dependencies);
		depends = ap_row_has(&row, JOB_PARENT) &&
				  means_moved_job(displaced, &found, &row,
								  ap_row_int64(&row, JOB_PARENT));
		for (int i = 0; i < count && !depends; i++)
			depends = means_moved_job(displaced, &found, &row, dependencies[i]);
		if (depends)
			ap_ids_add(&found, rank_of(ap_row_int64(&row, JOB_ID)));
	}
	ap_scan_end(&scan);

	for (int i = 0; i < displaced->count; i++)
		ap_ids_add(&found, displaced->ids[i]);
	ap_ids_sort(&found);
	return found;
}

static int64
fresh_id(void)
{
	for (;;)
	{
		int64 id;

		ap_lock();
		id = ap_job_id_take();
		ap_unlock();
		if (id != 0)
			return id;
		ap_job_ids_raise_limit();
	}
}

/* Returns the new id of the job that a row of that origin means by "id". */
static int64
renumbered(const Renumbering *renumbering, int64 id, int64 origin)
{
	int position = ap_ids_find(&renumbering->moved,
							   rank_meant(&renumbering->displaced, id, origin));

	return position < 0 ? id : renumbering->new_ids[position];
}

/*
 * Stores one of the jobs to be moved, with its state row and attempts, under
 * its new id.  A job must be moved before its dependencies and its parent,
 * since rank_meant() reads their rows under the old ids.
 */
static void
move_job(const Renumbering *renumbering, int position)
{
	int64 stored_id = stored_id_at(renumbering->moved.ids[position]);
	ApIds dependencies = {0};
	const int64 *old;
	int64 origin;
	int count;
	ApRow row;

	if (!ap_row_fetch(&row, AP_TABLE_JOB, stored_id, 0))
		return;
	origin = ap_row_int64(&row, JOB_ORIGIN);
	count = ap_row_ids(&row, JOB_DEPENDS_ON, &old);
	for (int i = 0; i < count; i++)
		ap_ids_add(&dependencies, renumbered(renumbering, old[i], origin));
	ap_ids_sort(&dependencies);

	ap_row_delete(&row);
	ap_row_set_int64(&row, JOB_ID, renumbering->new_ids[position]);
	if (count > 0)
		ap_row_set(&row, JOB_DEPENDS_ON,
				   ap_ids_pack(dependencies.count, dependencies.ids));
	if (ap_row_has(&row, JOB_PARENT))
		ap_row_set_int64(
			&row, JOB_PARENT,
			renumbered(renumbering, ap_row_int64(&row, JOB_PARENT), origin));
	if (ap_row_has(&row, JOB_SERIAL_KEY) && !ap_row_has(&row, JOB_TURN))
		ap_row_set_int64(&row, JOB_TURN, Max(stored_id, -stored_id));
	ap_row_insert(&row);
	ap_attempt_log_move(stored_id, renumbering->new_ids[position]);

	if (!ap_row_fetch(&row, AP_TABLE_STATE, stored_id, 0))
		return;
	ap_row_delete(&row);
	ap_row_set_int64(&row, STATE_ID, renumbering->new_ids[position]);
	if (ap_row_has(&row, STATE_CAUSE))
		ap_row_set_int64(
			&row, STATE_CAUSE,
			renumbered(renumbering, ap_row_int64(&row, STATE_CAUSE), origin));
	ap_row_insert(&row);
}

static void
renumber_cron_entries(const Renumbering *renumbering)
{
	ApScan scan;
	ApRow entry;

	ap_scan_init(&scan, AP_TABLE_CRON, AP_INDEX_PRIMARY);
	scan.writing = scan.consistent = true;
	while (ap_scan_next(&scan, &entry))
	{
		int64 last = ap_row_int64(&entry, CRON_LAST_JOB_ID);
		int64 new_id =
			renumbered(renumbering, last, ap_row_int64(&entry, CRON_ORIGIN));

		if (new_id != last && ap_row_is_foreign(&entry))
		{
			ap_scan_keep(&scan, &entry);
			ap_row_set_int64(&entry, CRON_LAST_JOB_ID, new_id);
			ap_row_replace(&entry);
		}
	}
	ap_scan_end(&scan);
}

static void
renumber_displaced_jobs(void)
{
	Renumbering renumbering = {list_displaced(AP_TABLE_JOB)};
	MemoryContext scratch;

	if (renumbering.displaced.count == 0)
		return;
	renumbering.moved = list_with_dependents(&renumbering.displaced);
	renumbering.new_ids = palloc(sizeof(int64) * renumbering.moved.count);
	for (int i = 0; i < renumbering.moved.count; i++)
		renumbering.new_ids[i] = fresh_id();

	renumber_cron_entries(&renumbering);

	scratch = ap_scratch_begin();
	for (int i = renumbering.moved.count - 1; i >= 0; i--)
	{
		move_job(&renumbering, i);
		MemoryContextReset(scratch);
	}
	ap_scratch_end(scratch);

	ereport(NOTICE,
			errmsg_plural("%d adopted job has a new id",
						  "%d adopted jobs have new ids",
						  renumbering.moved.count, renumbering.moved.count),
			errdetail("Their own ids, or those of their dependencies, were taken by jobs scheduled in this database. "
					  "The first was job %lld, and is now job %lld.",
					  (long long) -stored_id_at(renumbering.moved.ids[0]),
					  (long long) renumbering.new_ids[0]));
}

/*
 * Deletes the state rows that still have negated ids after renumbering.  They
 * are left over from displaced jobs that the publisher has deleted.
 */
static void
delete_displaced_states(void)
{
	ApIds displaced = list_displaced(AP_TABLE_STATE);

	for (int i = 0; i < displaced.count; i++)
		ap_key_delete(AP_TABLE_STATE,
					  Int64GetDatum(stored_id_at(displaced.ids[i])));
}

/* Likewise deletes the rows of the attempt log that name a negated id. */
static void
delete_displaced_attempts(void)
{
	ApScan scan;
	ApRow row;

	if (!ap_table_exists(AP_TABLE_ATTEMPT))
		return;
	ap_scan_init(&scan, AP_TABLE_ATTEMPT, AP_INDEX_ATTEMPT_JOB);
	scan.writing = true;
	ap_scan_before(&scan, ATTEMPT_JOB_ID, 0);
	while (ap_scan_next(&scan, &row))
		ap_scan_delete(&scan);
	ap_scan_end(&scan);
}

/*
 * Makes the foreign jobs and cron entries ours when this transaction commits,
 * and returns how many of them are still to run.  Fails if the copy is
 * incomplete, or is still being fed by its original.  Takes AP_LOCK_LOAD until
 * the transaction ends, and AP_LOCK_HISTORY while it moves jobs.
 */
int
ap_adopt(void)
{
	int count;

	ap_heavy_lock(AP_LOCK_LOAD, NULL, InvalidOid, true);
	ap_refuse_if_subscribed();
	refuse_if_incomplete();
	ap_pools_load();
	(void) ap_limits_load();

	ap_heavy_lock(AP_LOCK_HISTORY, NULL, InvalidOid, true);
	renumber_displaced_jobs();
	delete_displaced_states();
	delete_displaced_attempts();
	count = ap_load_foreign_jobs();
	ap_markers_forget_copies();
	ap_heavy_unlock(AP_LOCK_HISTORY, NULL, InvalidOid);
	count += ap_cron_adopt();

	ap_actions_reserve(1);
	ap_lock();
	ap_action_note(ap_db, AP_ACTION_ADOPT);
	ap_unlock();
	return count;
}
