/*-------------------------------------------------------------------------
 *
 * task.c
 *	  Finding a task's runs, and the jobs in them.
 *
 * Spawned jobs are listed under the scheduler's lock, which is taken here.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/scratch.h"
#include "commit/database.h"
#include "journal/read.h"
#include "journal/state.h"
#include "lookup/lookup.h"
#include "lookup/task.h"
#include "miscadmin.h"
#include "shared/segment.h"
#include "utils/fmgroids.h"

/* Spawned jobs listed in each pass */
#define BATCH 256

/* It is faster to read this many rows of a run than to seek past them. */
#define MAX_REPEATS 32

/* Returns the key of a role's task in ApDatabase.tasks. Needs no lock. */
int64
ap_task_hash(const char *task, Oid role)
{
	return ap_hash_name(task, strlen(task), role);
}

/* Tables job and run each have an index on these columns, in this order. */
typedef struct RunColumns
{
	ApIndex index;
	int task;
	int owner;
	int number;
} RunColumns;

static const RunColumns run_columns[AP_TABLES] = {
	[AP_TABLE_JOB] = {AP_INDEX_JOB_TASK, JOB_TASK, JOB_OWNER, JOB_RUN},
	[AP_TABLE_RUN] = {AP_INDEX_RUN_TASK, RUN_TASK, RUN_OWNER, RUN_NUMBER},
};

/*
 * Returns the run that a row of table job or run names, with a new copy of the
 * task.  The caller must not hold the lock.
 */
ApRunName
ap_run_name_of(const ApRow *row)
{
	const RunColumns *columns = &run_columns[row->table];

	Assert(ap_row_has(row, columns->task));
	return (ApRunName){TextDatumGetCString(row->values[columns->task]),
					   ap_row_oid(row, columns->owner),
					   ap_row_int64(row, columns->number)};
}

/*
 * Returns whether a row of table job or run names this run.  The caller must
 * not hold the lock.
 */
bool
ap_run_has_row(const ApRunName *name, const ApRow *row)
{
	ApRunName other = ap_run_name_of(row);
	bool same = other.role == name->role && other.number == name->number &&
				strcmp(other.task, name->task) == 0;

	pfree((char *) other.task);
	return same;
}

/* Returns the key of a run in ApDatabase.runs.  Needs no lock. */
ApKey
ap_run_key(const ApRunName *name)
{
	return ap_key(ap_task_hash(name->task, name->role), name->number);
}

static void
init_scan(ApScan *scan, ApTable table, const char *task, Oid role)
{
	ap_scan_init(scan, table, run_columns[table].index);
	ap_scan_where(scan, run_columns[table].task, CStringGetTextDatum(task));
	ap_scan_where(scan, run_columns[table].owner, ObjectIdGetDatum(role));
}

/*
 * Prepares a scan for a run's rows in table job or run.  The caller must not
 * hold the lock.
 */
void
ap_run_scan_init(ApScan *scan, ApTable table, const ApRunName *name)
{
	init_scan(scan, table, name->task, name->role);
	ap_scan_where(scan, run_columns[table].number, Int64GetDatum(name->number));
}

/* Some of a task's spawned jobs, newest first, and where to go on from */
typedef struct SpawnedBatch
{
	ApKey cursor;
	int count;
	int64 ids[BATCH];
	int64 runs[BATCH];
} SpawnedBatch;

/* Fetches up to "limit" more jobs. Returns false if there are none. */
static bool
next_spawned(SpawnedBatch *batch, int limit)
{
	ApSpawn *spawn;

	ap_lock();
	for (batch->count = 0; batch->count < limit; batch->count++)
	{
		spawn = ap_tree_seek_before(&ap_db->tasks, batch->cursor);
		if (spawn == NULL || spawn->by_task.key.major != batch->cursor.major)
			break;
		batch->cursor = spawn->by_task.key;
		batch->ids[batch->count] = batch->cursor.minor;
		batch->runs[batch->count] = spawn->run;
	}
	ap_unlock();
	return batch->count > 0;
}

static int64
latest_run_in(ApTable table, const char *task, Oid role, int64 before,
			  bool uncommitted)
{
	int64 run = 0;
	ApScan scan;
	ApRow row;

	init_scan(&scan, table, task, role);
	ap_scan_before(&scan, run_columns[table].number, before);
	scan.backward = true;
	scan.uncommitted = uncommitted;
	if (ap_scan_next(&scan, &row))
		run = ap_row_int64(&row, run_columns[table].number);
	ap_scan_end(&scan);
	return run;
}

static int64
latest_run(const char *task, Oid role, int64 before, bool uncommitted)
{
	int64 run = latest_run_in(AP_TABLE_JOB, task, role, before, uncommitted);
	SpawnedBatch batch;

	/* Jobs move from the one table to the other, so the order matters. */
	if (ap_table_exists(AP_TABLE_RUN))
	{
		int64 pruned = latest_run_in(AP_TABLE_RUN, task, role, before, true);

		run = Max(run, pruned);
	}

	batch.cursor = ap_key(ap_task_hash(task, role), AP_NEVER);
	while (next_spawned(&batch, 1))
	{
		if (batch.runs[0] < before)
			return Max(run, batch.runs[0]);
	}
	return run;
}

/*
 * Returns the task's latest run before the given one, or 0 if there is none.
 * The caller must not hold the lock.
 */
int64
ap_task_run_before(const char *task, Oid role, int64 run)
{
	return latest_run(task, role, run, false);
}

/*
 * Returns the number of the task's latest run, even if that is uncommitted, or
 * 0 if there is none.  The caller must not hold the lock.
 */
int64
ap_task_last_number(const char *task, Oid role)
{
	return latest_run(task, role, AP_NEVER, true);
}

/*
 * Returns the sorted ids of the jobs in a run, including those that have been
 * removed but not yet pruned or forgotten.  The caller must not hold the lock.
 */
ApIds
ap_run_members(const ApRunName *name)
{
	ApIds members = {0};
	SpawnedBatch batch;
	ApScan scan;
	ApRow row;

	ap_run_scan_init(&scan, AP_TABLE_JOB, name);
	scan.consistent = !IsInParallelMode(); /* alter_job() replaces rows */
	while (ap_scan_next(&scan, &row))
		ap_ids_add(&members, ap_row_int64(&row, JOB_ID));
	ap_scan_end(&scan);

	batch.cursor = ap_key(ap_task_hash(name->task, name->role), AP_NEVER);
	while (next_spawned(&batch, BATCH))
	{
		for (int i = 0; i < batch.count; i++)
		{
			if (batch.runs[i] == name->number)
				ap_ids_add(&members, batch.ids[i]);
		}
	}
	ap_ids_sort(&members);
	return members;
}

/*
 * Removes the ids of jobs that are gone and, if a status is given, of those
 * that have another.  Returns false if all the jobs are gone.  The caller must
 * not hold the lock.
 */
bool
ap_task_filter(ApIds *members, const char *status)
{
	MemoryContext scratch = ap_scratch_begin();
	bool any = false;
	int kept = 0;

	for (int i = 0; i < members->count; i++)
	{
		ApJobInfo info;

		CHECK_FOR_INTERRUPTS();
		if (ap_job_inspect(members->ids[i], 0, &info))
		{
			any = true;
			if (status == NULL ||
				pg_strcasecmp(status, ap_status_name(info.state)) == 0)
				members->ids[kept++] = info.id;
		}
		MemoryContextReset(scratch);
	}
	members->count = kept;
	ap_scratch_end(scratch);
	return any;
}

/*
 * Begins a new scan after the run "last", among the runs that agree with it in
 * the first "depth" columns of the index.
 */
static void
init_scan_after(ApScan *scan, ApTable table, const ApRunName *last, int depth)
{
	const RunColumns *columns = &run_columns[table];
	const int keys[] = {columns->task, columns->owner, columns->number};
	const RegProcedure greater[] = {F_TEXT_GT, F_OIDGT, F_INT8GT};
	Datum values[] = {CStringGetTextDatum(last->task),
					  ObjectIdGetDatum(last->role),
					  Int64GetDatum(last->number)};

	ap_scan_init(scan, table, columns->index);
	for (int i = 0; i < depth; i++)
		ap_scan_where(scan, keys[i], values[i]);
	ScanKeyInit(&scan->keys[scan->key_count++], (AttrNumber) keys[depth],
				BTGreaterStrategyNumber, greater[depth], values[depth]);
}

/*
 * Adds the runs that a scan finds.  Returns true if it gave up in the last of
 * them, which has so many rows that it is better to seek past it.
 */
static bool
add_runs(List **runs, ApScan *scan)
{
	int repeats = 0;
	ApRow row;

	while (repeats < MAX_REPEATS && ap_scan_next(scan, &row))
	{
		if (*runs != NIL && ap_run_has_row(llast(*runs), &row))
			repeats++;
		else
		{
			*runs = lappend(*runs, palloc(sizeof(ApRunName)));
			*(ApRunName *) llast(*runs) = ap_run_name_of(&row);
			repeats = 0;
		}
	}
	ap_scan_end(scan);
	return repeats == MAX_REPEATS;
}

/* Returns the runs in a table, without reading all the rows of large ones. */
static List *
stored_runs(ApTable table, const char *task)
{
	List *runs = NIL;
	ApScan scan;
	int depth;

	ap_scan_init(&scan, table, run_columns[table].index);
	if (task)
		ap_scan_where(&scan, run_columns[table].task,
					  CStringGetTextDatum(task));
	depth = add_runs(&runs, &scan) ? 2 : -1;
	while (depth >= (task ? 1 : 0))
	{
		init_scan_after(&scan, table, llast(runs), depth);
		depth = add_runs(&runs, &scan) ? 2 : depth - 1;
	}
	return runs;
}

/* Returns the runs of spawned jobs, some of them more than once. */
static List *
spawned_runs(const char *task)
{
	ApKey cursor = ap_key(PG_INT64_MIN, 0);
	ApKey listed = ap_key(0, 0);
	List *runs = NIL;
	ApSpawn *spawn;

	ap_lock();
	while ((spawn = ap_tree_seek(&ap_db->tasks, cursor)) != NULL)
	{
		ApKey key = ap_key(spawn->by_task.key.major, spawn->run);
		int64 id = spawn->by_task.key.minor;
		ApJobInfo info;

		cursor = ap_key(key.major, id + 1);
		ap_relock_if_due(true);
		if (ap_key_equal(key, listed))
			continue;

		ap_unlock();
		CHECK_FOR_INTERRUPTS();
		if (ap_job_inspect(id, AP_INSPECT_ROW | AP_INSPECT_REMOVED, &info))
		{
			ApRunName *name = palloc(sizeof(ApRunName));

			*name = ap_run_name_of(&info.row);
			listed = key;
			if (task == NULL || strcmp(name->task, task) == 0)
				runs = lappend(runs, name);
			else
				cursor.minor = AP_NEVER;
		}
		ap_lock();
	}
	ap_unlock();
	return runs;
}

static int
compare_runs(const ListCell *left, const ListCell *right)
{
	const ApRunName *a = lfirst(left);
	const ApRunName *b = lfirst(right);
	int order = strcmp(a->task, b->task);

	if (order != 0)
		return order;
	if (a->number != b->number)
		return a->number < b->number ? -1 : 1;
	return (a->role > b->role) - (a->role < b->role);
}

/*
 * Returns an ApRunName for each run of the tasks of that name, or of all tasks
 * if it is NULL, in order and whatever their owners.  It includes runs whose
 * jobs have all been removed.  The caller must not hold the lock.
 */
List *
ap_task_runs(const char *task)
{
	List *all = stored_runs(AP_TABLE_JOB, task);
	List *runs = NIL;
	ListCell *cell;

	if (ap_table_exists(AP_TABLE_RUN))
		all = list_concat(all, stored_runs(AP_TABLE_RUN, task));
	all = list_concat(all, spawned_runs(task));
	list_sort(all, compare_runs);
	foreach(cell, all)
	{
		if (runs == NIL || compare_runs(list_last_cell(runs), cell) != 0)
			runs = lappend(runs, lfirst(cell));
	}
	return runs;
}
