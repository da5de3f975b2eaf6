/*-------------------------------------------------------------------------
 *
 * task.c
 *	  Tasks and their runs.
 *
 * Spawned jobs are listed under the scheduler's lock, which is taken here.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "commit/database.h"
#include "common/hashfn.h"
#include "journal/read.h"
#include "lookup/task.h"
#include "shared/segment.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

/* Spawned jobs listed in each pass */
#define BATCH 256

typedef struct TaskKey
{
	const char *task;
	Oid role;
} TaskKey;

/* A run that this transaction began */
typedef struct BegunRun
{
	TaskKey key;
	int64 run;
} BegunRun;

/* In TopTransactionContext, and good only within the transaction "begun_in" */
static HTAB *begun_runs = NULL;
static FullTransactionId begun_in;

/* Returns the key of a role's task in ApDatabase.tasks. Needs no lock. */
int64
ap_task_hash(const char *task, Oid role)
{
	return (int64) hash_bytes_extended((const unsigned char *) task,
									   (int) strlen(task), role);
}

static void
init_scan(ApScan *scan, const char *task, Oid role)
{
	ap_scan_init(scan, AP_TABLE_JOB, AP_INDEX_JOB_TASK);
	ap_scan_where(scan, JOB_TASK, CStringGetTextDatum(task));
	ap_scan_where(scan, JOB_OWNER, ObjectIdGetDatum(role));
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
latest_run(const char *task, Oid role, int64 before, bool uncommitted)
{
	SpawnedBatch batch;
	int64 run = 0;
	ApScan scan;
	ApRow row;

	init_scan(&scan, task, role);
	ap_scan_before(&scan, JOB_RUN, before);
	scan.backward = true;
	scan.uncommitted = uncommitted;
	if (ap_scan_next(&scan, &row))
		run = ap_row_int64(&row, JOB_RUN);
	ap_scan_end(&scan);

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

static uint32
hash_task_key(const void *key, Size size)
{
	const TaskKey *task = key;

	return (uint32) ap_task_hash(task->task, task->role);
}

static int
match_task_keys(const void *key1, const void *key2, Size size)
{
	const TaskKey *a = key1;
	const TaskKey *b = key2;

	return a->role == b->role ? strcmp(a->task, b->task) : 1;
}

static bool
has_begun_runs(void)
{
	return begun_runs &&
		   FullTransactionIdEquals(begun_in, GetTopFullTransactionIdIfAny());
}

/*
 * Returns the run of the task that this transaction has begun, or 0 if there is
 * none.  Needs no lock.
 */
int64
ap_task_begun_run(const char *task, Oid role)
{
	TaskKey key = {task, role};
	BegunRun *begun;

	if (!has_begun_runs())
		return 0;
	begun = hash_search(begun_runs, &key, HASH_FIND, NULL);
	return begun ? begun->run : 0;
}

/*
 * Returns the run that a single submission joins: the one that this transaction
 * has begun, or else the latest, or else 1.  The caller must not hold the lock.
 */
int64
ap_task_current_run(const char *task, Oid role)
{
	int64 run = ap_task_begun_run(task, role);

	if (run == 0)
		run = latest_run(task, role, AP_NEVER, false);
	return Max(run, 1);
}

/*
 * Returns the number for a new run of the task, and remembers it for the rest
 * of this transaction.  The caller holds AP_LOCK_TASK, and not the scheduler's
 * lock.
 */
int64
ap_task_begin_run(const char *task, Oid role)
{
	int64 run = latest_run(task, role, AP_NEVER, true) + 1;
	TaskKey key = {MemoryContextStrdup(TopTransactionContext, task), role};
	BegunRun *begun;

	if (!has_begun_runs())
	{
		HASHCTL options = {.keysize = sizeof(TaskKey),
						   .entrysize = sizeof(BegunRun),
						   .hash = hash_task_key,
						   .match = match_task_keys,
						   .hcxt = TopTransactionContext};

		begun_runs = hash_create("asyncpool begun runs", 16, &options,
								 HASH_ELEM | HASH_FUNCTION | HASH_COMPARE |
									 HASH_CONTEXT);
		begun_in = GetTopFullTransactionId();
	}
	begun = hash_search(begun_runs, &key, HASH_ENTER, NULL);
	begun->run = run;
	return run;
}

/*
 * Returns the sorted ids of the jobs in a run, including those that have been
 * removed but not yet pruned or forgotten.  The caller must not hold the lock.
 */
ApIds
ap_task_members(const char *task, Oid role, int64 run)
{
	ApIds members = {0};
	SpawnedBatch batch;
	ApScan scan;
	ApRow row;

	init_scan(&scan, task, role);
	ap_scan_where(&scan, JOB_RUN, Int64GetDatum(run));
	while (ap_scan_next(&scan, &row))
		ap_ids_add(&members, ap_row_int64(&row, JOB_ID));
	ap_scan_end(&scan);

	batch.cursor = ap_key(ap_task_hash(task, role), AP_NEVER);
	while (next_spawned(&batch, BATCH))
	{
		for (int i = 0; i < batch.count; i++)
		{
			if (batch.runs[i] == run)
				ap_ids_add(&members, batch.ids[i]);
		}
	}
	ap_ids_sort(&members);
	return members;
}
