/*-------------------------------------------------------------------------
 *
 * spawned.c
 *	  The spawned jobs that the views of version 1.0 add to the journal's.
 *
 * Hundreds of thousands may be kept, so a query for some jobs must not list
 * them all.  narrowing.c turns its conditions on id and task into our
 * arguments.  The lock is taken for one job, or one batch, at a time.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "base/scratch.h"
#include "lookup/lookup.h"
#include "miscadmin.h"
#include "scheduler/job.h"
#include "utils/array.h"
#include "views/narrowing.h"
#include "views/output.h"

/* Jobs listed in one pass */
#define BATCH 256

typedef struct Spawned
{
	int64 id;
	Oid role;
	int64 run;
} Spawned;

static Spawned
summarize(const ApJob *job)
{
	return (Spawned){ap_job_id(job), job->role, ap_job_spawn(job)->run};
}

static void
put_spawned(ApOutput *out, const Spawned *job, MemoryContext scratch)
{
	MemoryContext caller;
	const char *task = NULL;
	ApJobInfo info;

	if (!ap_may_see(job->role))
		return;
	caller = MemoryContextSwitchTo(scratch);
	if (job->run != 0 && ap_job_inspect(job->id, AP_INSPECT_ROW, &info))
		task = ap_row_text(&info.row, JOB_TASK);
	ap_put_int64(out, job->id);
	ap_put_text(out, task);
	ap_put_nonzero(out, job->run);
	ap_output_row(out);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(scratch);
}

/*
 * Copies up to BATCH jobs from the cursor on, moves the cursor past them, and
 * returns how many it copied.  Takes the lock.
 */
static int
list_batch(int64 *cursor, bool in_tasks, Spawned *batch)
{
	int count = 0;
	ApJob *job;

	ap_lock();
	job = ap_tree_seek(&ap_db->spawned, ap_key(*cursor, 0));
	for (int i = 0; job && i < BATCH; i++, job = ap_tree_next(&job->by_id))
	{
		batch[count] = summarize(job);
		count += batch[count].run != 0 || !in_tasks;
	}
	*cursor = job ? ap_job_id(job) : AP_NEVER;
	ap_unlock();
	return count;
}

static void
put_all(ApOutput *out, bool in_tasks, MemoryContext scratch)
{
	int64 last = ap_shared->next_spawned_id;

	if (in_tasks && ap_db->tasks.count == 0)
		return;
	for (int64 cursor = 0; cursor < last;)
	{
		Spawned batch[BATCH];
		int count = list_batch(&cursor, in_tasks, batch);

		for (int i = 0; i < count; i++)
			put_spawned(out, &batch[i], scratch);
		CHECK_FOR_INTERRUPTS();
	}
}

/* Puts the spawned jobs whose ids are in the array, each once. */
static void
put_some(ApOutput *out, bool in_tasks, ArrayType *array, MemoryContext scratch)
{
	ArrayIterator iterator = array_create_iterator(array, 0, NULL);
	ApIds ids = {0};
	Datum id;
	bool isnull;

	while (array_iterate(iterator, &id, &isnull))
	{
		if (!isnull && ap_id_is_spawned(DatumGetInt64(id)))
			ap_ids_add(&ids, DatumGetInt64(id));
	}
	ap_ids_sort(&ids);

	for (int i = 0; i < ids.count; i++)
	{
		Spawned found = {0};
		ApJob *job;

		ap_lock();
		if ((job = ap_job_find(ap_db, ids.ids[i])) != NULL)
			found = summarize(job);
		ap_unlock();
		if (job && (found.run != 0 || !in_tasks))
			put_spawned(out, &found, scratch);
		CHECK_FOR_INTERRUPTS();
	}
}

/*
 * _spawned() returns the id, task and run of the spawned jobs that the caller
 * may see: only those in a task if in_tasks is set, and only those among the
 * ids if any are given.
 */
AP_SQL_FUNCTION(asyncpool_spawned)
{
	MemoryContext scratch = ap_scratch_create();
	bool in_tasks = ap_arg_bool(fcinfo, AP_SPAWNED_ARG_IN_TASKS, false);
	ApOutput out;

	ap_output_begin(&out, fcinfo);
	if (PG_ARGISNULL(AP_SPAWNED_ARG_IDS))
		put_all(&out, in_tasks, scratch);
	else
		put_some(&out, in_tasks, PG_GETARG_ARRAYTYPE_P(AP_SPAWNED_ARG_IDS),
				 scratch);
	MemoryContextDelete(scratch);
	return (Datum) 0;
}
