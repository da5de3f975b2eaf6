/*-------------------------------------------------------------------------
 *
 * parent.c
 *	  Giving a job its parent.
 *
 * A parent waits for a job with a higher id than its own, so unlike
 * dependencies alone, children can close a cycle.  A new child is linked first
 * and checked afterwards.  Of two transactions that would close one together,
 * at least one therefore sees it.
 *
 * Each function says whether it needs the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "admission/parent.h"
#include "base/scratch.h"
#include "base/triggers.h"
#include "commit/database.h"
#include "commit/own_attempt.h"
#include "journal/read.h"
#include "lookup/children.h"
#include "lookup/lookup.h"
#include "miscadmin.h"
#include "scheduler/graph.h"
#include "scheduler/job.h"
#include "scheduler/keys.h"
#include "scheduler/ties.h"
#include "utils/hsearch.h"

/* Jobs visited in each pass */
#define BATCH 256

/* A search from a new child, through all that it waits for, for its parent */
typedef struct Search
{
	const ApJob *child;
	const ApJob *parent;
	const ApRow *row; /* of the child */
	HTAB *seen;
	ApIds pending;
} Search;

static bool
depends_on(const ApIds *dependencies, const ApJob *job)
{
	return ap_ids_find(dependencies, ap_job_id(job)) >= 0;
}

/*
 * Sets the parent in the row of a scheduled job that this process is about to
 * submit.  That is the running job or its nearest ancestor, if one waits for
 * its children and the new job does not depend on it.  The caller must not hold
 * the lock.
 */
void
ap_parent_choose(ApRow *row)
{
	ApJob *own = ap_own_job();
	ApIds dependencies = {0};
	ApJob *parent;

	row->nulls[JOB_PARENT] = true;
	if (own == NULL || own->ties == 0 || ap_in_trigger())
		return;
	dependencies.count =
		ap_row_ids(row, JOB_DEPENDS_ON, (const int64 **) &dependencies.ids);
	parent = ap_row_bool(ap_own_job_row(), JOB_WAIT_FOR_CHILDREN) ?
				 own :
				 ap_job_parent(own);

	ap_lock();
	while (parent && depends_on(&dependencies, parent))
		parent = ap_job_parent(parent);

	/* What an alert or a clean-up submits is spared along with it. */
	if (parent && (parent == own || own->run_if == AP_RUN_IF_OK ||
				   !ap_parent_has_given_up(parent)))
		ap_row_set_int64(row, JOB_PARENT, ap_job_id(parent));
	ap_unlock();
}

/*
 * Makes a held job a child of the job with that id, unless that has left the
 * history.  The caller has taken the lock with room to allocate, and has it
 * likewise on return.
 */
void
ap_parent_link_relocking(ApPass *pass, ApJob *job, int64 id)
{
	ApSavepoint savepoint = ap_actions_savepoint();
	ApJob *parent = ap_job_find(ap_db, id);
	bool expired;

	if (parent && parent->ties)
	{
		ap_child_link(pass, parent, job);
		return;
	}

	ap_unlock();
	parent = ap_job_recall(id, false);
	if (parent)
	{
		expired = ap_missed_deadline(id);
		ap_lock_to_allocate();
		if (parent->ties == 0)
			ap_ties_open(pass, parent)->expired = expired;
		ap_child_link(pass, parent, job);
		ap_unlock();
		ap_actions_undo(savepoint);
	}
	ap_lock_to_allocate();
}

static bool
is_sibling(const Search *search, const ApJob *job)
{
	return job != search->child && !ap_state_is_final(job->state) &&
		   ap_job_parent(job) == search->parent;
}

/*
 * Could the job be waiting for the parent?  Not if a sibling is that job, or
 * depends on it, since the sibling was checked.  Looking at just the last two
 * dependents keeps the search short for a series of like children.
 */
static bool
needs_search(const Search *search, const ApJob *job)
{
	ApEdge *edge = ap_at(job->dependents);

	if (job == search->parent)
		return true;
	if (ap_job_is_over(job) || is_sibling(search, job))
		return false;
	for (int i = 0; edge && i < 2; i++)
	{
		edge = ap_at(edge->of_dependency.prev);
		if (is_sibling(search, ap_at(edge->dependent)))
			return false;
	}
	return true;
}

static void
visit_later(Search *search, const int64 *ids, int count)
{
	HASHCTL control = {.keysize = sizeof(int64),
					   .entrysize = sizeof(int64),
					   .hcxt = CurrentMemoryContext};

	if (search->seen == NULL && count > 0)
		search->seen = hash_create("asyncpool cycle search", 16, &control,
								   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	for (int i = 0; i < count; i++)
	{
		bool seen;

		(void) hash_search(search->seen, &ids[i], HASH_ENTER, &seen);
		if (!seen)
			ap_ids_add(&search->pending, ids[i]);
	}
}

/*
 * Queues the job's unfinished dependencies, and the job that has its serial
 * key.  A list that is too long for one pass is read from the job's row.
 */
static void
visit_dependencies(Search *search, int64 id)
{
	int64 found[BATCH + 1];
	int count = 0;
	ApEdge *edge = NULL;
	ApJob *blocker = NULL;
	ApJob *job;

	ap_lock();
	job = ap_job_find(ap_db, id);
	if (job && !ap_job_is_over(job) && !ap_job_work_is_done(job) &&
		job->state != AP_JOB_RUNNING)
	{
		edge = ap_graph_next_dependency(job, NULL);
		blocker = ap_serial_blocker(job);
	}
	for (int i = 0; edge && i < BATCH;
		 i++, edge = ap_graph_next_dependency(job, edge))
	{
		if (needs_search(search, ap_at(edge->dependency)))
			found[count++] = ap_job_id(ap_at(edge->dependency));
	}

	/* A job gives up its serial key once its own work is done. */
	if (blocker && blocker != search->parent &&
		blocker->state == AP_JOB_BLOCKED && needs_search(search, blocker))
		found[count++] = ap_job_id(blocker);
	ap_unlock();
	visit_later(search, found, count);

	if (edge)
	{
		ApRow row = *search->row;
		const int64 *dependencies = NULL;

		if (id != ap_job_id(search->child))
			ap_row_fetch(&row, AP_TABLE_JOB, id, 0);
		count = ap_row_ids(&row, JOB_DEPENDS_ON, &dependencies);
		visit_later(search, dependencies, count);
	}
}

static void
visit_children(Search *search, int64 id)
{
	ApIds children = {0};

	ap_children_add_unrecorded(&children, id);
	visit_later(search, children.ids, children.count);
}

/*
 * Fails if a new job, which has been linked to all that its row names, waits
 * directly or not for its own parent.  The caller must not hold the lock.
 */
void
ap_parent_refuse_cycle(const ApJob *job, const ApRow *row)
{
	Search search = {job, ap_job_parent(job), row};
	MemoryContext scratch = ap_scratch_begin();

	visit_dependencies(&search, ap_job_id(job));
	while (search.pending.count > 0)
	{
		int64 id = search.pending.ids[--search.pending.count];

		CHECK_FOR_INTERRUPTS();
		if (id == ap_job_id(search.parent))
			ereport(ERROR,
					errcode(ERRCODE_INVALID_RECURSION),
					errmsg("job would close a cycle with its parent, job %lld",
						   (long long) id),
					errdetail("The parent waits for its children, and this one would wait for a job that waits for the parent."),
					errhint("Add the parent to depends_on, so that the job runs after it and is not its child."));
		visit_dependencies(&search, id);
		visit_children(&search, id);
	}
	ap_scratch_end(scratch);
}
