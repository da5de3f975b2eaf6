/*-------------------------------------------------------------------------
 *
 * adopt.c
 *	  Taking over the jobs and cron entries that a copy has inherited.
 *
 * Jobs that were parked because their ids were taken (see arrival.c) get new
 *ids first.  So do the jobs that depend on them, directly or not, since a job's
 *id must be higher than those of its dependencies.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/ids.h"
#include "journal/marker.h"
#include "journal/state.h"
#include "journal/values.h"
#include "journal/write.h"
#include "shared/segment.h"
#include "txn/actions.h"
#include "txn/adopt.h"
#include "txn/arrival.h"
#include "txn/cron.h"
#include "txn/database.h"
#include "txn/job_ids.h"
#include "txn/load.h"
#include "txn/locks.h"
#include "txn/pools.h"
#include "utils/memutils.h"

/* Every set here is sorted, and holds ids as the original gave them. */
typedef struct Renumbering
{
	ApIds parked;
	ApIds moved;	/* those, and their dependents */
	int64 *new_ids; /* one for each of "moved" */
} Renumbering;

static void
refuse_if_incomplete(void)
{
	const char *missing = ap_markers_find_uncopied();

	if (missing != NULL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"cannot adopt an incomplete copy: table asyncpool.%s was not restored",
				missing),
			errdetail(
				"Finished jobs could run again, or unfinished ones be lost."),
			errhint(
				"Restore that table's data. If it was empty in the original, say so with: "
				"INSERT INTO asyncpool.%s SELECT WHERE false;",
				missing));
}

static ApIds
list_parked(ApTable table)
{
	ApIds parked = {0};
	ApScan scan;
	ApRow row;

	ap_scan_init(&scan, table, AP_INDEX_PRIMARY);
	ap_scan_before(&scan, 0, 0);
	while (ap_scan_next(&scan, &row))
		ap_ids_add(&parked, -ap_row_int64(&row, 0));
	ap_scan_end(&scan);
	ap_ids_sort(&parked);
	return parked;
}

static ApIds
list_with_dependents(const ApIds *parked)
{
	ApIds found = {0};
	ApScan scan;
	ApRow row;

	/* In order of id, so "found" is sorted and has every dependency in time. */
	ap_scan_init(&scan, AP_TABLE_JOB, AP_INDEX_PRIMARY);
	ap_scan_from(&scan, JOB_ID, parked->ids[0]);
	while (ap_scan_next(&scan, &row))
	{
		const int64 *dependencies;
		int count = ap_row_is_foreign(&row) ?
						ap_row_ids(&row, JOB_DEPENDS_ON, &dependencies) :
						0;
		bool depends = false;

		for (int i = 0; i < count && !depends; i++)
			depends = ap_ids_find(parked, dependencies[i]) >= 0 ||
					  ap_ids_find(&found, dependencies[i]) >= 0;
		if (depends)
			ap_ids_add(&found, ap_row_int64(&row, JOB_ID));
	}
	ap_scan_end(&scan);

	for (int i = 0; i < parked->count; i++)
		ap_ids_add(&found, parked->ids[i]);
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

static int64
renumbered(const Renumbering *renumbering, int64 id)
{
	int position = ap_ids_find(&renumbering->moved, id);

	return position < 0 ? id : renumbering->new_ids[position];
}

static void
renumber_column(const Renumbering *renumbering, ApRow *row, int column)
{
	if (ap_row_has(row, column))
		ap_row_set_int64(row, column,
						 renumbered(renumbering, ap_row_int64(row, column)));
}

static void
renumber_dependencies(const Renumbering *renumbering, ApRow *job)
{
	const int64 *old;
	int count = ap_row_ids(job, JOB_DEPENDS_ON, &old);
	ApIds dependencies = {0};

	for (int i = 0; i < count; i++)
		ap_ids_add(&dependencies, renumbered(renumbering, old[i]));
	ap_ids_sort(&dependencies);
	if (count > 0)
		ap_row_set(job, JOB_DEPENDS_ON,
				   ap_ids_pack(dependencies.count, dependencies.ids));
}

static void
move_job(const Renumbering *renumbering, int64 id)
{
	int64 stored_id = ap_ids_find(&renumbering->parked, id) >= 0 ? -id : id;
	ApRow row;

	if (ap_row_fetch(&row, AP_TABLE_JOB, stored_id, 0))
	{
		ap_row_delete(&row);
		ap_row_set_int64(&row, JOB_ID, renumbered(renumbering, id));
		renumber_dependencies(renumbering, &row);
		if (ap_row_has(&row, JOB_SERIAL_KEY) && !ap_row_has(&row, JOB_TURN))
			ap_row_set_int64(&row, JOB_TURN, id);
		ap_row_insert(&row);
	}
	if (ap_row_fetch(&row, AP_TABLE_STATE, stored_id, 0))
	{
		ap_row_delete(&row);
		ap_row_set_int64(&row, STATE_ID, renumbered(renumbering, id));
		renumber_column(renumbering, &row, STATE_CAUSE);
		ap_row_insert(&row);
	}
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
		if (ap_row_is_foreign(&entry) &&
			ap_ids_find(&renumbering->moved,
						ap_row_int64(&entry, CRON_LAST_JOB_ID)) >= 0)
		{
			ap_scan_keep(&scan, &entry);
			renumber_column(renumbering, &entry, CRON_LAST_JOB_ID);
			ap_row_replace(&entry);
		}
	}
	ap_scan_end(&scan);
}

static void
renumber_parked_jobs(void)
{
	Renumbering renumbering = {list_parked(AP_TABLE_JOB)};
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext per_job;

	if (renumbering.parked.count == 0)
		return;
	renumbering.moved = list_with_dependents(&renumbering.parked);
	renumbering.new_ids = palloc(sizeof(int64) * renumbering.moved.count);
	for (int i = 0; i < renumbering.moved.count; i++)
		renumbering.new_ids[i] = fresh_id();

	per_job = AllocSetContextCreate(caller, "asyncpool adoption",
									ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(per_job);
	for (int i = 0; i < renumbering.moved.count; i++)
	{
		move_job(&renumbering, renumbering.moved.ids[i]);
		MemoryContextReset(per_job);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(per_job);
	renumber_cron_entries(&renumbering);

	ereport(
		NOTICE,
		errmsg_plural("%d adopted job has a new id",
					  "%d adopted jobs have new ids", renumbering.moved.count,
					  renumbering.moved.count),
		errdetail(
			"Their own ids, or those of their dependencies, were taken by jobs scheduled in this database. "
			"The first was job %lld, and is now job %lld.",
			(long long) renumbering.moved.ids[0],
			(long long) renumbering.new_ids[0]));
}

/* These are left over from parked jobs that the publisher has deleted. */
static void
delete_parked_states(void)
{
	ApIds parked = list_parked(AP_TABLE_STATE);

	for (int i = 0; i < parked.count; i++)
		ap_key_delete(AP_TABLE_STATE, Int64GetDatum(-parked.ids[i]));
}

/*
 * Makes the foreign jobs and cron entries ours when this transaction commits,
 * and returns how many of them are still to run.  Fails if the copy is
 * incomplete, or is still being fed by its original.
 */
int
ap_adopt(void)
{
	int count;

	ap_heavy_lock(AP_LOCK_LOAD, NULL, InvalidOid, true);
	ap_refuse_if_subscribed();
	refuse_if_incomplete();
	ap_pools_load();

	ap_heavy_lock(AP_LOCK_HISTORY, NULL, InvalidOid, true);
	renumber_parked_jobs();
	delete_parked_states();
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
