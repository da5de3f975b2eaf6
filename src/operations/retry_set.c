/*-------------------------------------------------------------------------
 *
 * retry_set.c
 *	  Finding and holding the jobs that a retry revives.
 *
 * From the jobs that the user names, the set grows in four directions until it
 * is closed:
 *
 * - down, to the failed and canceled children of a parent;
 * - up, to a parent that has done its own work and then ended badly;
 * - to "victims", which were canceled because of a job in the set;
 * - to "resets", the finished run_if jobs that depend on a job in the set, but
 *   for children whose parent has ended and is not in the set.
 *
 * A dependent that is committed while its failed dependency is held is not
 * canceled, but waits for the release; see ap_graph_retried_blocker().
 *
 * The scheduler's lock is taken in short passes, and AP_LOCK_HISTORY during the
 * search for victims.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/rights.h"
#include "base/scratch.h"
#include "commit/database.h"
#include "commit/locks.h"
#include "commit/own_attempt.h"
#include "journal/read.h"
#include "journal/state.h"
#include "lookup/children.h"
#include "lookup/lookup.h"
#include "miscadmin.h"
#include "operations/hold.h"
#include "operations/retry_set.h"
#include "scheduler/job.h"
#include "scheduler/ties.h"
#include "waiting/wait.h"

/* Why a job is considered */
typedef enum Reason
{
	NAMED,
	SPREAD, /* it is a child or a victim */
	PARENT,
	RESET
} Reason;

typedef struct Search
{
	ApRetrySet set;
	TransactionId xid;
	MemoryContext scratch;
	ApIds above; /* parents of held jobs, yet to be considered */
	ApIds below; /* parents whose children are yet to be considered */
} Search;

/* Jobs visited in each pass */
#define BATCH 256

/* Holds the job, and returns whether it then has ended badly and is kept. */
static bool
hold_unsuccessful(ApJob *job, TransactionId xid)
{
	return ap_hold_take(job, xid) &&
		   ap_state_is_failure(ap_job_held_state(job)) &&
		   !(job->intent & AP_INTENT_REMOVE);
}

/*
 * Holds the job if the user may retry it, and returns whether it can be
 * retried.  If not, the caller undoes the hold.
 */
static bool
hold_if_retriable(ApJob *job, TransactionId xid)
{
	if (job->removed || job->spawn || !ap_may_control(job->role))
		return false;

	/* With an intent, its state may yet change when its holder commits. */
	return (ap_state_is_failure(job->state) || job->intent != 0) &&
		   hold_unsuccessful(job, xid);
}

/* Adds the victims whose cancellation is not in the journal yet. */
static void
find_unrecorded_victims(const ApIds *roots, ApIds *victims)
{
	int64 cursor = 0;

	while (cursor != AP_NEVER)
	{
		int64 found[BATCH];
		int count = 0;
		ApJob *job;

		ap_lock();
		job =
			ap_queued_job(ap_tree_seek(&ap_db->unrecorded, ap_key(cursor, 0)));
		for (int i = 0; job && i < BATCH;
			 i++, job = ap_queued_job(ap_tree_next(&job->queued)))
		{
			if (ap_ids_find(roots, job->cause) >= 0)
				found[count++] = ap_job_id(job);
		}
		cursor = job ? ap_job_id(job) : AP_NEVER;
		ap_unlock();

		ap_ids_add_all(victims, found, count);
	}
}

/* Waits for any cascade that is still spreading. */
static void
await_chores(void)
{
	while (((volatile ApDatabase *) ap_db)->chores > 0)
	{
		CHECK_FOR_INTERRUPTS();
		pg_usleep(100);
	}
}

/* Returns the "victims": the jobs that were canceled because of these. */
static ApIds
find_victims(const ApIds *roots)
{
	ApIds victims = {0};

	/* The lock keeps victims from moving to the journal while we search. */
	await_chores();
	ap_heavy_lock(AP_LOCK_HISTORY, NULL, InvalidOid, true);

	find_unrecorded_victims(roots, &victims);
	for (int i = 0; i < roots->count; i++)
	{
		ApScan scan;
		ApRow row;

		ap_scan_init(&scan, AP_TABLE_STATE, AP_INDEX_STATE_CAUSE);
		ap_scan_where(&scan, STATE_CAUSE, Int64GetDatum(roots->ids[i]));
		while (ap_scan_next(&scan, &row))
			ap_ids_add(&victims, ap_row_int64(&row, STATE_ID));
		ap_scan_end(&scan);
	}
	ap_heavy_unlock(AP_LOCK_HISTORY, NULL, InvalidOid);
	ap_ids_sort(&victims);
	return victims;
}

/*
 * Holds the parent of a job that is being retried, and returns whether it is to
 * be revived.  One that has not ended is held all the same, or the maintainer
 * could fail it for the very child that is being retried.
 */
static bool
hold_parent(ApJob *job, TransactionId xid)
{
	return job->state != AP_JOB_OK && ap_may_control(job->role) &&
		   hold_unsuccessful(job, xid) && ap_has_waited(ap_job_id(job));
}

/*
 * Holds a run_if job, and returns whether it has ended and so needs a reset.
 * One that has not is held so that it does not start before the commit.  One
 * that is running is waited for, unless we are in a job, which may be that one.
 */
static bool
hold_for_reset(ApJob *job, TransactionId xid)
{
	if (!ap_may_control(job->role))
		return false;
	while (!ap_hold_take(job, xid))
	{
		if (job->removed || ap_own_job())
			return false;
		ap_wait_for_attempt(job, false);
	}
	return ap_state_is_final(ap_job_held_state(job)) &&
		   !(job->intent & AP_INTENT_REMOVE);
}

/*
 * Would the job's parent, if it has one, wait for it to run again?  One that
 * has not ended is held, so that it does not before the commit.
 */
static bool
parent_would_wait(const Search *search, int64 id)
{
	int64 parent_id = ap_parent_of(id);
	ApJob *parent;

	if (parent_id == 0 || ap_ids_find(&search->set.held, parent_id) >= 0)
		return true;
	parent = ap_job_recall(parent_id, false);
	if (parent == NULL)
		return true;
	if (ap_may_control(parent->role) && ap_hold_take(parent, search->xid))
		return !ap_state_is_final(ap_job_held_state(parent));
	return !ap_state_is_final(parent->state);
}

/*
 * Holds a job if it is to be revived, and returns whether it is.  Sets *parent
 * to a parent that must then be considered, and *descend to whether the job's
 * children must be.
 */
static bool
consider(const Search *search, int64 id, Reason reason, int64 *parent,
		 bool *descend)
{
	ApSavepoint savepoint = ap_actions_savepoint();
	ApJob *job = ap_job_recall(id, reason == NAMED);
	bool revives;
	ApRow row;

	if (job == NULL)
		return false;
	revives = reason == PARENT ? hold_parent(job, search->xid) :
			  reason == RESET  ? hold_for_reset(job, search->xid) :
								 hold_if_retriable(job, search->xid);
	if (revives && reason == RESET)
		revives = parent_would_wait(search, id);

	/* A parent that is still waiting may have failed children already. */
	if (!job->spawn &&
		(revives || (job->ties && !ap_state_is_final(job->state))))
	{
		ap_row_fetch(&row, AP_TABLE_JOB, id, JOB_OWNER + 1);
		if (revives && reason != RESET)
			*parent = ap_row_int64(&row, JOB_PARENT);
		*descend = ap_row_bool(&row, JOB_WAIT_FOR_CHILDREN) &&
				   ap_may_control(job->role) && (revives || reason != RESET);

		/* Retrying one child leaves the others, unless they were given up. */
		if (reason == PARENT)
			*descend &= revives && (ap_job_held_state(job) == AP_JOB_CANCELED ||
									ap_missed_deadline(id));
	}
	if (!revives &&
		(reason == NAMED || reason == SPREAD || ap_state_is_final(job->state)))
		ap_actions_undo(savepoint);
	return revives;
}

/*
 * Considers those of the jobs, which are sorted, that are not in the set yet.
 * Returns whether it added any.
 */
static bool
consider_all(Search *search, const ApIds *ids, Reason reason)
{
	ApIds more = {0};

	for (int i = ids->count - 1; i >= 0; i--)
	{
		MemoryContext caller;
		int64 parent = 0;
		bool descend = false;
		bool revives;

		if (ap_ids_find(&search->set.held, ids->ids[i]) >= 0)
			continue;
		caller = MemoryContextSwitchTo(search->scratch);
		revives = consider(search, ids->ids[i], reason, &parent, &descend);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(search->scratch);

		if (revives)
			ap_ids_add(&more, ids->ids[i]);
		if (parent != 0)
			ap_ids_add(&search->above, parent);
		if (descend)
			ap_ids_add(&search->below, ids->ids[i]);
	}
	if (more.count == 0)
		return false;

	ap_ids_add_all(&search->set.held, more.ids, more.count);
	if (reason == RESET)
		ap_ids_add_all(&search->set.resets, more.ids, more.count);
	ap_ids_sort(&search->set.held);
	ap_ids_sort(&search->set.resets);
	return true;
}

/*
 * Waits for the running children that a parent has given up, which have been
 * told to stop.  They would otherwise be canceled just after the retry.
 */
static void
await_given_up_children(int64 id)
{
	for (int64 cursor = 0; cursor != AP_NEVER;)
	{
		ApSavepoint savepoint = ap_actions_savepoint();
		ApJob *parent;
		ApJob *child = NULL;
		bool stopping;

		CHECK_FOR_INTERRUPTS();
		ap_actions_reserve(1);
		ap_lock();
		parent = ap_job_find(ap_db, id);
		if (parent && ap_parent_has_given_up(parent))
			child = ap_child_seek(parent, cursor);
		cursor = child ? ap_job_id(child) + 1 : AP_NEVER;
		stopping =
			child && child != ap_own_job() && child->run_if == AP_RUN_IF_OK &&
			(child->state == AP_JOB_RUNNING || child->state == AP_JOB_CUT_OFF);
		if (stopping)
			ap_action_reference(child, AP_ACTION_REFERENCE);
		ap_unlock();

		if (stopping)
			ap_wait_for_attempt(child, false);
		ap_actions_undo(savepoint);
	}
}

/* Returns the sorted ids of those children of these jobs that are not "ok". */
static ApIds
find_children(const Search *search, const ApIds *parents)
{
	ApIds found = {0};

	for (int i = 0; i < parents->count; i++)
	{
		ApIds children;

		await_chores();
		await_given_up_children(parents->ids[i]);
		children = ap_children_of(parents->ids[i]);
		for (int j = 0; j < children.count; j++)
		{
			MemoryContext caller = MemoryContextSwitchTo(search->scratch);
			ApRow state;

			ap_row_fetch(&state, AP_TABLE_STATE, children.ids[j],
						 STATE_REMOVED + 1);
			MemoryContextSwitchTo(caller);
			if (ap_state_row_status(&state) != AP_JOB_OK)
				ap_ids_add(&found, children.ids[j]);
			MemoryContextReset(search->scratch);
		}
	}
	ap_ids_sort(&found);
	return found;
}

/* Returns the contents of a set, sorted, and leaves it empty. */
static ApIds
take(ApIds *set)
{
	ApIds taken = *set;

	*set = (ApIds){0};
	ap_ids_sort(&taken);
	return taken;
}

/* Adds the ancestors and descendants that the set's latest jobs bring in. */
static void
consider_relatives(Search *search)
{
	while (search->above.count + search->below.count > 0)
	{
		ApIds ids = take(&search->above);

		consider_all(search, &ids, PARENT);
		ids = take(&search->below);
		ids = find_children(search, &ids);
		consider_all(search, &ids, SPREAD);
	}
}

/*
 * Returns whether a job's row names one of these jobs, which are sorted, as a
 * dependency.  The caller must not hold the lock.
 */
bool
ap_depends_on_any(const ApRow *row, const ApIds *ids)
{
	const int64 *dependencies;
	int count = ap_row_ids(row, JOB_DEPENDS_ON, &dependencies);

	for (int i = 0; i < count; i++)
	{
		if (ap_ids_find(ids, dependencies[i]) >= 0)
			return true;
	}
	return false;
}

/*
 * Returns the sorted ids of the jobs with that run_if that depend on a job in
 * the set.  A database that has not been updated cannot find them.
 */
static ApIds
find_resets(const Search *search, ApRunIf run_if)
{
	const ApIds *held = &search->set.held;
	ApIds found = {0};
	ApScan scan;
	ApRow row;

	if (held->count == 0 || ap_journal_is_at_1_0())
		return found;
	ap_scan_init(&scan, AP_TABLE_JOB, AP_INDEX_JOB_RUN_IF);
	scan.consistent = true;
	ap_scan_where(&scan, JOB_RUN_IF, CharGetDatum(ap_run_if_name(run_if)[0]));
	ap_scan_from(&scan, JOB_ID, held->ids[0] + 1);
	while (ap_scan_next(&scan, &row))
	{
		MemoryContext caller = MemoryContextSwitchTo(search->scratch);
		bool depends = ap_depends_on_any(&row, held);

		MemoryContextSwitchTo(caller);
		MemoryContextReset(search->scratch);
		if (depends)
			ap_ids_add(&found, ap_row_int64(&row, JOB_ID));
	}
	ap_scan_end(&scan);
	return found;
}

/*
 * Holds, in the name of "xid", all that a retry of the named jobs may revive.
 * Fails if one of those is unknown, inert or not the user's to control; other
 * such jobs are left out.  Waits for any other transaction that holds one.  The
 * caller must not hold the lock.
 */
ApRetrySet
ap_retry_set_hold(ApIds named, TransactionId xid)
{
	Search search = {.xid = xid, .scratch = ap_scratch_create()};
	bool grew;

	consider_all(&search, &named, NAMED);

	/* Until a victim is held, others can commit dependents that it cancels. */
	do
	{
		ApIds ids;

		consider_relatives(&search);
		ids = find_victims(&search.set.held);
		grew = consider_all(&search, &ids, SPREAD);
		if (grew)
			continue;
		ids = find_resets(&search, AP_RUN_IF_FAILED);
		grew = consider_all(&search, &ids, RESET);
		ids = find_resets(&search, AP_RUN_ALWAYS);
		grew |= consider_all(&search, &ids, RESET);
	} while (grew);

	MemoryContextDelete(search.scratch);
	return search.set;
}
