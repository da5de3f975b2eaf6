/*-------------------------------------------------------------------------
 *
 * ties.c
 *	  Parents, children and deadlines.
 *
 * A job's parent is its nearest ancestor that waits for its children, so a
 * chain of descendants has only its unfinished links in memory.  A child stays
 * in its parent's tree, and keeps the parent in memory, until its own end is in
 * the journal.  Once that tree is empty, the journal can say how the parent is
 * to end.
 *
 * Neither that nor a deadline ends a job here.  The job is filed in its
 * database's tree "ending", and a maintainer holds it and writes its outcome
 * first; see upkeep/ending.c.  A running job is stopped by its own time limit.
 *
 * A parent that is canceled or misses its deadline "gives up" its children.
 * They are canceled in memory, as in a cascade along dependencies, and loading
 * derives that again.
 *
 * Everything here runs under the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "scheduler/action_log.h"
#include "scheduler/graph.h"
#include "scheduler/job.h"
#include "scheduler/keys.h"
#include "scheduler/pool.h"
#include "scheduler/ties.h"

/*
 * Returns the job's ties, making them if it has none.  The caller has taken the
 * lock in a way that allows allocating.
 */
ApTies *
ap_ties_open(ApPass *pass, ApJob *job)
{
	ApTies *ties = ap_job_ties(job);

	if (ties == NULL)
	{
		ties = ap_new(pass, ApTies);
		ap_node_init(ties, by_deadline);
		ties->job = ap_ref(job);
		job->ties = ap_ref(ties);
	}
	return ties;
}

/* Sets a flag, and returns the change in a count of such flags. */
static int
change_flag(bool *flag, bool value)
{
	int change = (int) value - (int) *flag;

	*flag = value;
	return change;
}

/* Does the job wait only for rows to be written, its own or its children's? */
static bool
only_awaits_recording(const ApTies *ties)
{
	return ties->expired || (ties->work_done && ties->unfinished == 0);
}

/* Keeps the count for which drain() waits. */
static void
count_ending(ApJob *job)
{
	ApTies *ties = ap_job_ties(job);
	int change = change_flag(&ties->is_ending, !ap_state_is_final(job->state) &&
												   only_awaits_recording(ties));

	if (change != 0)
		ap_job_pool(job)->ending += change;
}

/*
 * Brings the counts and the tree of deadlines in line with a job that has ties.
 * This is part of ap_job_settle().  The caller holds the lock.
 */
void
ap_ties_settle(ApPass *pass, ApJob *job)
{
	ApTies *ties = ap_job_ties(job);
	ApJob *parent = ap_at(ties->parent);
	bool unfinished = !ap_state_is_final(job->state);
	int change;

	if (parent)
	{
		ap_job_ties(parent)->unfinished +=
			change_flag(&ties->is_unfinished_child, unfinished);
		count_ending(parent);
	}
	count_ending(job);

	change =
		change_flag(&ties->is_timed, unfinished && job->state != AP_JOB_NEW &&
										 ties->deadline_at != 0 &&
										 !only_awaits_recording(ties));
	if (change < 0)
		ap_tree_remove(&pass->scheduler->deadlines, &ties->by_deadline);
	else if (change > 0)
	{
		ap_tree_insert(&pass->scheduler->deadlines, &ties->by_deadline,
					   ap_key(ties->deadline_at, 0));
		ap_launcher_call_by(pass, ties->deadline_at);
	}
}

/*
 * Notes that a job with ties is about to end in that state, and leaves a chore
 * to tell its children.  The caller holds the lock.
 */
void
ap_ties_conclude(ApPass *pass, ApJob *job, ApJobState state)
{
	ApTies *ties = ap_job_ties(job);

	/* A running job can time out before the launcher has noticed. */
	ties->expired = state == AP_JOB_FAILED && ties->deadline_at != 0 &&
					ties->deadline_at <= pass->now;
	if (ties->children.count > 0)
		ap_graph_add_chores(pass, job, AP_CHORE_DESCEND);
}

/*
 * Gives a job with ties that is being revived its whole total_timeout again,
 * and has priorities pass down to it and from it.  The caller holds the lock.
 */
void
ap_ties_revive(ApPass *pass, ApJob *job)
{
	ApTies *ties = ap_job_ties(job);
	ApJob *parent = ap_at(ties->parent);

	ties->expired = false;
	ties->deadline_at = ties->earliest_at = 0;
	if (parent && !ap_state_is_final(parent->state))
		job->priority = Max(job->priority, parent->priority);
	ap_graph_add_chores(pass, job, AP_CHORE_DESCEND);
	ap_ties_settle(pass, job);
}

/*
 * Makes "child", which the caller holds, a child of "parent", unless it is
 * already.  The caller has taken the lock in a way that allows allocating.
 */
void
ap_child_link(ApPass *pass, ApJob *parent, ApJob *child)
{
	ApTies *ties = ap_ties_open(pass, child);

	if (!ap_state_is_final(parent->state))
		child->priority = Max(child->priority, parent->priority);
	if (ties->parent)
		return;
	ties->parent = ap_ref(parent);
	ap_tree_insert(&ap_ties_open(pass, parent)->children, &ties->sibling,
				   ap_key(ap_job_id(child), 0));
	ap_ties_settle(pass, child);
	ap_job_settle(pass, parent);
}

/*
 * Parts a job whose end has been recorded from its parent, if it has one.  That
 * may leave the parent due to end, or free it.  The caller holds the lock.
 */
void
ap_child_unlink(ApPass *pass, ApJob *child)
{
	ApJob *parent = ap_job_parent(child);
	ApTies *ties = ap_job_ties(child);

	if (parent == NULL)
		return;
	Assert(!ties->is_unfinished_child);
	if (!child->removed && ap_state_is_failure(child->state))
		ap_job_ties(parent)->child_may_fail = true;
	ap_tree_remove(&ap_job_ties(parent)->children, &ties->sibling);
	ties->parent = 0;
	ap_job_settle(pass, parent);
}

/*
 * Returns the first child with at least that id whose end is not recorded, or
 * NULL.  The caller holds the lock.
 */
ApJob *
ap_child_seek(const ApJob *parent, int64 id)
{
	ApTies *child = parent->ties ? ap_tree_seek(&ap_job_ties(parent)->children,
												ap_key(id, 0)) :
								   NULL;

	return child ? ap_at(child->job) : NULL;
}

/*
 * Returns whether the job has been canceled or has missed its deadline.  The
 * caller holds the lock.
 */
bool
ap_parent_has_given_up(const ApJob *parent)
{
	return parent->state == AP_JOB_CANCELED ||
		   (parent->ties && ap_job_ties(parent)->expired);
}

/*
 * Returns whether the job is to be canceled because its parent has given up.
 * If so, sets *cause to the job whose end began the cascade.  The caller holds
 * the lock.
 */
bool
ap_child_is_doomed(const ApJob *child, int64 *cause)
{
	ApJob *parent = ap_job_parent(child);

	if (parent == NULL || child->run_if != AP_RUN_IF_OK ||
		!ap_parent_has_given_up(parent))
		return false;
	*cause = ap_job_first_cause(parent);
	return true;
}

/*
 * Does one step of AP_CHORE_DESCEND, which passes a parent's priority or its
 * giving up to one child.  Returns false if no child is left.  The caller holds
 * the lock.
 */
bool
ap_parent_descend_step(ApPass *pass, ApJob *parent)
{
	ApTies *ties = ap_job_ties(parent);
	ApJob *child = ap_child_seek(parent, ties->cursor);
	int64 cause;

	if (child == NULL)
		return false;
	ties->cursor = ap_job_id(child) + 1;
	if (!ap_state_is_final(parent->state))
		ap_graph_raise(pass, child, parent->priority);
	if (child->worker && ap_child_is_doomed(child, &cause))
		ap_log->cancel_running_job(pass, child);
	else
		ap_job_review(pass, child);
	return true;
}

/*
 * Starts the clock of a job with ties that is free to start, unless it has no
 * total_timeout or its clock is running.  Call it before run_at is cleared, and
 * settle the job afterwards.  The caller holds the lock.
 *
 * A job read from the journal may have been free before the restart.  Its
 * "changed_at" is the later of its submission and its dependencies' ends.  The
 * journal does not say when its turn came, if it has a serial key.
 */
void
ap_deadline_start(ApPass *pass, ApJob *job)
{
	ApTies *ties = ap_job_ties(job);
	int64 free_at = pass->now;

	if (ties->allowance == 0 || ties->deadline_at != 0)
		return;
	if (job->recovered && !job->turn)
		free_at = Min(Max(job->changed_at, job->run_at), free_at);
	ties->deadline_at = Max(free_at + ties->allowance, ties->earliest_at);
}

/*
 * Returns whether an unfinished job with ties has missed its deadline.  On
 * first seeing that, it leaves a chore to tell the job's children, and the
 * caller must review the job.  The caller holds the lock.
 */
bool
ap_deadline_check(ApPass *pass, ApJob *job)
{
	ApTies *ties = ap_job_ties(job);

	if (ties->deadline_at != 0 && ties->deadline_at <= pass->now &&
		!only_awaits_recording(ties))
	{
		ties->expired = true;
		ap_dedupe_give_up(job);
		ap_graph_add_chores(pass, job, AP_CHORE_DESCEND);
	}
	return ties->expired;
}

static ApTies *
first_timed(const ApScheduler *scheduler)
{
	return ap_node_owner(ApTies, by_deadline,
						 ap_tree_first(&scheduler->deadlines));
}

/* Returns the earliest deadline, or AP_NEVER.  The caller holds the lock. */
int64
ap_deadline_next(const ApScheduler *scheduler)
{
	ApTies *ties = first_timed(scheduler);

	return ties ? ties->deadline_at : AP_NEVER;
}

/*
 * Acts on the earliest deadline if it has passed, and otherwise returns false.
 * The caller holds the lock.
 */
bool
ap_deadline_fire(ApPass *pass)
{
	ApJob *job;

	if (ap_deadline_next(pass->scheduler) > pass->now)
		return false;
	job = ap_at(first_timed(pass->scheduler)->job);
	ap_deadline_check(pass, job);
	ap_job_review(pass, job);
	ap_job_settle(pass, job);
	return true;
}
