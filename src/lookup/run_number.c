/*-------------------------------------------------------------------------
 *
 * run_number.c
 *	  Choosing the number of the run that a new job goes into.
 *
 * What a transaction has begun is local to its process, and needs no lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "lookup/run_number.h"
#include "lookup/task.h"
#include "scheduler/records.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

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
	TransactionId xid; /* of the subtransaction that began it */
} BegunRun;

/* In TopTransactionContext, and good only within the transaction "begun_in" */
static HTAB *begun_runs = NULL;
static FullTransactionId begun_in;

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

	/* A rollback to a savepoint leaves the number free for others to take. */
	return begun && TransactionIdIsCurrentTransactionId(begun->xid) ?
			   begun->run :
			   0;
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
		run = ap_task_run_before(task, role, AP_NEVER);
	return Max(run, 1);
}

/*
 * Returns the number for a new run of the task, and remembers it until this
 * transaction ends or the subtransaction rolls back.  The caller holds
 * AP_LOCK_TASK, and not the scheduler's lock.
 */
int64
ap_task_begin_run(const char *task, Oid role)
{
	int64 run = ap_task_last_number(task, role) + 1;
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
	begun->xid = GetCurrentTransactionId();
	return run;
}
