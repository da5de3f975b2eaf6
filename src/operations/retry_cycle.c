/*-------------------------------------------------------------------------
 *
 * retry_cycle.c
 *	  Refusing a retry that would make jobs wait for each other.
 *
 * A child may depend on a job that depends on its parent, if that job has
 * ended.  Reviving it would close a cycle.  The cycle can pass through any
 * revived job, whether or not that has a parent, so we search depth first from
 * each one, through all that it will wait for once the retry has committed.
 *
 * The scheduler's lock is taken in short passes.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/scratch.h"
#include "commit/database.h"
#include "journal/read.h"
#include "lookup/children.h"
#include "lookup/lookup.h"
#include "miscadmin.h"
#include "operations/retry_cycle.h"
#include "scheduler/graph.h"
#include "scheduler/job.h"
#include "scheduler/ties.h"
#include "shared/segment.h"
#include "utils/hsearch.h"

/* Dependencies visited in each pass */
#define BATCH 256

typedef struct Visit
{
	int64 id;
	bool on_path; /* the search has yet to come back from it */
} Visit;

typedef struct Search
{
	const ApIds *will_not_run;
	MemoryContext scratch;
	HTAB *visits;
	ApIds stack; /* ids to enter, and the negated ids of the path */
} Search;

/* Returns the job if it will be unfinished.  The caller holds the lock. */
static ApJob *
find_unfinished(const Search *search, int64 id)
{
	ApJob *job = ap_job_find(ap_db, id);

	if (job == NULL || ap_ids_find(search->will_not_run, id) >= 0 ||
		ap_state_is_final(ap_job_state_at_commit(job)))
		return NULL;
	return job;
}

/* On the stack a negative id closes a path, so displaced jobs are left out. */
static void
push(Search *search, const int64 *ids, int count)
{
	for (int i = 0; i < count; i++)
	{
		if (ids[i] > 0)
			ap_ids_add(&search->stack, ids[i]);
	}
}

static void
push_dependencies_of_row(Search *search, int64 id)
{
	MemoryContext caller = MemoryContextSwitchTo(search->scratch);
	const int64 *dependencies = NULL;
	ApRow row;
	int count;

	ap_row_fetch(&row, AP_TABLE_JOB, id, JOB_DEPENDS_ON + 1);
	count = ap_row_ids(&row, JOB_DEPENDS_ON, &dependencies);
	MemoryContextSwitchTo(caller);
	push(search, dependencies, count);
	MemoryContextReset(search->scratch);
}

/*
 * Memory also knows the dependencies of a child that another transaction has
 * yet to commit.  A list that is too long for one pass is read from the row.
 */
static void
push_dependencies(Search *search, int64 id)
{
	int64 found[BATCH];
	int count = 0;
	ApEdge *edge;
	ApJob *job;

	ap_lock();
	job = ap_job_find(ap_db, id);
	edge = job ? ap_graph_next_dependency(job, NULL) : NULL;
	for (; edge && count < BATCH; edge = ap_graph_next_dependency(job, edge))
		found[count++] = ap_job_id(ap_at(edge->dependency));
	ap_unlock();

	push(search, found, count);
	if (edge)
		push_dependencies_of_row(search, id);
}

/* Puts a job on the path, unless it waits for none or has been searched. */
static void
enter(Search *search, int64 id)
{
	bool has_dependencies;
	bool has_children;
	bool seen;
	Visit *visit;
	ApJob *job;

	ap_lock();
	job = find_unfinished(search, id);
	has_dependencies = job && job->state != AP_JOB_RUNNING &&
					   !ap_job_work_is_done(job) &&
					   ap_graph_next_dependency(job, NULL) != NULL;
	has_children = job && ap_child_seek(job, 0) != NULL;
	ap_unlock();
	if (!has_dependencies && !has_children)
		return;

	visit = hash_search(search->visits, &id, HASH_ENTER, &seen);
	if (seen && visit->on_path)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_RECURSION),
				errmsg("retry would close a cycle through job %lld",
					   (long long) id),
				errdetail("A parent waits for its children, and one of them would wait for a job that waits for the parent."),
				errhint("Remove that child, or let it end first."));
	if (seen)
		return;

	visit->on_path = true;
	ap_ids_add(&search->stack, -id);
	if (has_dependencies)
		push_dependencies(search, id);
	if (has_children)
		ap_children_add_unrecorded(&search->stack, id);
}

static void
leave(Search *search, int64 id)
{
	Visit *visit = hash_search(search->visits, &id, HASH_FIND, NULL);

	visit->on_path = false;
}

/*
 * Fails if one of the jobs that this transaction has revived would wait for
 * itself.  Those in "will_not_run", which is sorted, count as ended.  The
 * caller must not hold the lock.
 */
void
ap_retry_refuse_cycle(const ApIds *will_run, const ApIds *will_not_run)
{
	MemoryContext outer = ap_scratch_begin();
	HASHCTL control = {.keysize = sizeof(int64),
					   .entrysize = sizeof(Visit),
					   .hcxt = CurrentMemoryContext};
	Search search = {will_not_run, ap_scratch_create(),
					 hash_create("asyncpool retry cycle search", 16, &control,
								 HASH_ELEM | HASH_BLOBS | HASH_CONTEXT)};

	for (int i = 0; i < will_run->count; i++)
	{
		ap_ids_add(&search.stack, will_run->ids[i]);
		while (search.stack.count > 0)
		{
			int64 id = search.stack.ids[--search.stack.count];

			CHECK_FOR_INTERRUPTS();
			if (id > 0)
				enter(&search, id);
			else
				leave(&search, -id);
		}
	}
	ap_scratch_end(outer);
}
