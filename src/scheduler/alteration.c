/*-------------------------------------------------------------------------
 *
 * alteration.c
 *	  Changing a held job when its holder commits.
 *
 * The holder rewrites the job's row at once, and logs an "alteration" for what
 * memory knows of that row: its time, priority, pool and owner.  The alteration
 * reserves the lane and the key that the job will need, so that publishing
 * cannot fail.  A commit applies its alterations before it releases any job.
 *
 * Everything here runs under the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "scheduler/action_log.h"
#include "scheduler/alteration.h"
#include "scheduler/graph.h"
#include "scheduler/job.h"
#include "scheduler/keys.h"
#include "scheduler/pool.h"
#include "scheduler/run.h"
#include "scheduler/ties.h"

/* How many of the latest actions are searched for an alteration to reuse */
#define LOOK_BACK 64

struct ApAlteration
{
	ApRef self;
	ApRef job;
	ApRef sublane; /* reserved, or 0 */
	ApRef owner;   /* an OwnerChange, or 0 */
	int64 run_at;
	int32 priority;
	bool sets_run_at;
	bool sets_priority;
	bool has_lowered; /* applying it lowered the job's priority, ... */
	bool has_raised;  /* ... or raised it */
};

typedef struct OwnerChange
{
	ApRef self;
	uint32 role;
	ApRef serial_key; /* reserved, or 0 */
	ApKey dedupe_key;
} OwnerChange;

/*
 * Returns the job's latest alteration if this subtransaction has made it
 * lately, and otherwise NULL.  A debouncing trigger alters one job for each row
 * of a statement, and should not fill shared memory by that.
 */
static ApAlteration *
recent_alteration(const ApJob *job)
{
	SubTransactionId subtransaction = ap_log->current_subtransaction();

	for (int i = ap_log->count - 1; i >= Max(ap_log->count - LOOK_BACK, 0); i--)
	{
		const ApAction *action = &ap_log->actions[i];
		ApAlteration *alteration = ap_at(action->target);

		if (action->subtransaction != subtransaction)
			break;
		if (action->kind == AP_ACTION_ALTER && alteration->job == ap_ref(job))
			return alteration;
	}
	return NULL;
}

/* Keeps a lane from being freed, and its pool from being dropped (+1). */
static void
reserve_lane(ApLane *lane, int change)
{
	lane->reserved += change;
	ap_lane_pool(lane)->assigned += change;
}

static void
unreserve_sublane(ApPass *pass, ApSublane *sublane)
{
	if (sublane == NULL)
		return;
	reserve_lane(ap_at(sublane->lane), -1);
	ap_sublane_unreference(pass, sublane);
}

static void
free_owner_change(ApPass *pass, const ApAlteration *alteration)
{
	OwnerChange *owner = ap_at(alteration->owner);
	ApJob *job = ap_at(alteration->job);

	if (owner == NULL)
		return;

	/* A run is its owner's, so the counts of runs may now be wrong. */
	ap_job_database(job)->run_epoch++;
	if (owner->serial_key)
		ap_serial_unreserve(pass, job, owner->serial_key);
	ap_delete(pass, owner);
}

/*
 * Arranges for a job that this transaction holds to change when it commits.
 * Only the abort of the current subtransaction is sure to undo that; undoing to
 * an ApSavepoint may not.  The caller has reserved an action, and has taken the
 * lock in a way that allows allocating.
 */
void
ap_alteration_log(ApPass *pass, ApJob *job, const ApChange *change)
{
	ApAlteration *alteration = recent_alteration(job);

	Assert(job->holder == ap_log->proc);
	if (alteration == NULL)
	{
		alteration = ap_new(pass, ApAlteration);
		alteration->job = ap_ref(job);
		ap_job_retain(pass->scheduler, job);
		ap_action_alter(alteration);
	}

	if (change->sets_run_at)
	{
		alteration->sets_run_at = true;
		alteration->run_at = change->run_at;
	}
	if (change->sets_priority)
	{
		alteration->sets_priority = true;
		alteration->priority = change->priority;
	}
	if (change->pool)
	{
		ApLane *lane = ap_lane_for_job(pass, change->pool, change->role, job);

		unreserve_sublane(pass, ap_at(alteration->sublane));
		reserve_lane(lane, 1);
		alteration->sublane =
			ap_ref(ap_sublane_open(pass, lane, change->group_key));
	}
	if (change->sets_owner)
	{
		OwnerChange *owner = ap_new(pass, OwnerChange);

		free_owner_change(pass, alteration);
		owner->role = change->role;
		owner->dedupe_key = change->dedupe_key;
		if (change->has_serial_key)
			owner->serial_key =
				ap_serial_reserve(pass, job, change->serial_key);
		alteration->owner = ap_ref(owner);
	}
}

/*
 * Returns whether an alteration gives its job another pool or owner.  The
 * transaction that has logged it needs no lock.
 */
bool
ap_alteration_moves_job(const ApAlteration *alteration)
{
	return alteration->sublane != 0 || alteration->owner != 0;
}

/*
 * Changes the job, which is still held and so in no tree that depends on what
 * changes.  Its release then works out its state.  The caller holds the lock.
 */
void
ap_alteration_apply(ApPass *pass, ApAlteration *alteration)
{
	ApJob *job = ap_at(alteration->job);
	OwnerChange *owner = ap_at(alteration->owner);

	Assert(job->holder != AP_NO_PROC);
	if (alteration->sets_run_at)
		job->run_at = alteration->run_at;
	if (alteration->sets_priority)
	{
		alteration->has_lowered = alteration->priority < job->priority;
		alteration->has_raised = alteration->priority > job->priority;
		job->priority = job->initial_priority = alteration->priority;
	}
	if (owner)
	{
		job->role = owner->role;

		/* Or a retry would be counted in the old owner's run. */
		if (job->run)
			ap_run_leave(pass, job);
		if (owner->serial_key)
			ap_serial_move(pass, job, owner->serial_key);
		ap_dedupe_move(job, owner->dedupe_key);
	}

	/* A job that has ended, and is not being retried, has no lane. */
	if (alteration->sublane && job->lane)
		ap_job_move(pass, job, ap_at(alteration->sublane));
}

/*
 * Frees an alteration, applied or not.  A job that it has demoted takes the
 * priorities of its dependents and its parent again, and one that it has
 * promoted passes that on to its children.  This waits until now, when the
 * commit's other alterations have been applied too.  The caller holds the lock.
 */
void
ap_alteration_end(ApPass *pass, ApAlteration *alteration)
{
	ApJob *job = ap_at(alteration->job);
	ApJob *parent = ap_job_parent(job);

	if (alteration->has_lowered && job->dependents)
		ap_graph_add_chores(pass, job, AP_CHORE_NOTIFY);
	if (alteration->has_lowered && parent && !ap_state_is_final(parent->state))
		ap_graph_raise(pass, job, parent->priority);
	if (alteration->has_raised && job->ties)
		ap_graph_add_chores(pass, job, AP_CHORE_DESCEND);
	unreserve_sublane(pass, ap_at(alteration->sublane));
	free_owner_change(pass, alteration);
	ap_delete(pass, alteration);
	ap_job_unreference(pass, job);
}
