/*-------------------------------------------------------------------------
 *
 * sublane.c
 *	  The turns that groups take within a lane.
 *
 * A lane keeps its ready jobs in one sublane for each group.  A sublane
 * "offers" as many as its group's limits allow, and the lane as many of those
 * as its role's do.  Dispatch sees only what is offered, so a limited job wakes
 * no worker and is in nobody's way, however many wait behind it.
 *
 * The sublanes that offer a job are ordered by its urgency, and then by their
 * turns.  Each start sends its group to the back with the next even number.  A
 * group that joins takes the odd number before the latest: it does not wait for
 * a second job of the group that has just had one.
 *
 * Everything here runs under the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "scheduler/dispatch.h"
#include "scheduler/rate.h"
#include "scheduler/sublane.h"
#include "scheduler/worker.h"

static ApSublane *
first_turn(const ApLane *lane)
{
	return ap_node_owner(ApSublane, by_turn, ap_tree_first(&lane->turns));
}

/*
 * Gives a new lane its role's account, and the sublane for jobs with no key.
 * The caller has taken the lock in a way that allows allocating.
 */
void
ap_lane_equip(ApPass *pass, ApLane *lane)
{
	ApAccount *account =
		ap_role_open(pass, ap_lane_pool(lane), ap_lane_role(lane));

	lane->account = ap_ref(account);
	ap_node_init(lane, in_account);
	ap_tree_insert(&account->members, &lane->in_account,
				   ap_key(ap_ref(lane), 0));
	lane->keyless =
		ap_ref(ap_sublane_open(pass, lane, ap_group_key(AP_NO_GROUP)));
}

/*
 * Undoes ap_lane_equip() for a lane that is about to be freed.  The caller
 * holds the lock.
 */
void
ap_lane_strip(ApPass *pass, ApLane *lane)
{
	ApAccount *account = ap_at(lane->account);

	ap_sublane_unreference(pass, ap_at(lane->keyless));
	Assert(lane->sublanes == 0);
	ap_tree_remove(&account->members, &lane->in_account);
	ap_account_unreference(pass, account);
}

static ApSublane *
find_or_make(ApPass *pass, ApLane *lane, ApGroupKey key)
{
	ApAccount *group = ap_group_open(pass, ap_lane_pool(lane), key);
	ApKey place = ap_key(ap_ref(lane), 0);
	ApSublane *sublane = ap_tree_find(&group->members, place);

	if (sublane)
	{
		ap_account_unreference(pass, group);
		return sublane;
	}
	sublane = ap_new(pass, ApSublane);
	ap_node_init(sublane, by_turn);
	ap_tree_insert(&group->members, &sublane->node, place);
	ap_list_append(&lane->sublanes, sublane, in_lane);
	sublane->lane = ap_ref(lane);
	sublane->accounts[AP_BY_GROUP] = ap_ref(group);
	sublane->accounts[AP_BY_ROLE] = lane->account;
	return sublane;
}

/*
 * Finds or makes the lane's sublane for a group, and returns it with a new
 * reference.  The caller has taken the lock in a way that allows allocating.
 */
ApSublane *
ap_sublane_open(ApPass *pass, ApLane *lane, ApGroupKey key)
{
	ApSublane *sublane = key.length == 0 && lane->keyless ?
							 ap_at_nonnull(lane->keyless) :
							 find_or_make(pass, lane, key);

	sublane->references++;
	return sublane;
}

/*
 * Gives back a reference, which may free the sublane and its group's account.
 * The caller holds the lock.
 */
void
ap_sublane_unreference(ApPass *pass, ApSublane *sublane)
{
	ApAccount *group;

	Assert(sublane->references > 0);
	if (--sublane->references > 0)
		return;
	group = ap_at(sublane->accounts[AP_BY_GROUP]);
	ap_list_remove(&((ApLane *) ap_at(sublane->lane))->sublanes, sublane,
				   in_lane);
	ap_tree_remove(&group->members, &sublane->node);
	ap_delete(pass, sublane);
	ap_account_unreference(pass, group);
}

/* Returns how many of that many ready jobs an account of the lane allows. */
static inline int
within_limits(const ApPass *pass, const ApLane *lane, ApRef account, int ready)
{
	int allowed;

	if (ready == 0 || ap_lane_pool(lane)->limited == 0)
		return ready;
	allowed = ap_account_allows(ap_at_nonnull(account), pass->tick);
	return Min(ready, allowed);
}

/*
 * Works out anew how many jobs a lane offers, after a change to its sublanes or
 * to what its role's limits allow.  The caller holds the lock.
 */
void
ap_lane_offer(ApPass *pass, ApLane *lane)
{
	int offered =
		within_limits(pass, lane, lane->account, lane->offered_by_groups);
	ApPool *pool = ap_lane_pool(lane);

	if (!lane->handler)
		pool->offered += offered - lane->offered;
	lane->offered = offered;
	ap_lane_rank(pass, lane);
}

/*
 * Updates a sublane's place in its lane's turns, after a change to its ready
 * jobs, its turn or what its group's limits allow.  The caller holds the lock.
 */
void
ap_sublane_rank(ApPass *pass, ApSublane *sublane)
{
	ApLane *lane = ap_at_nonnull(sublane->lane);
	int offered = within_limits(pass, lane, sublane->accounts[AP_BY_GROUP],
								sublane->ready.count);
	bool was_in = sublane->offered > 0;

	if (offered > 0)
	{
		ApKey key;

		if (!was_in)
			sublane->turn = Max(sublane->turn, lane->last_turn - 1);
		key =
			ap_key(((ApNode *) ap_at_nonnull(sublane->ready.first))->key.major,
				   sublane->turn);
		if (!was_in)
			ap_tree_insert(&lane->turns, &sublane->by_turn, key);
		else if (lane->turns.count == 1)
			sublane->by_turn.key = key;
		else if (!ap_key_equal(key, sublane->by_turn.key))
		{
			ap_tree_remove(&lane->turns, &sublane->by_turn);
			ap_tree_insert(&lane->turns, &sublane->by_turn, key);
		}
	}
	else if (was_in)
		ap_tree_remove(&lane->turns, &sublane->by_turn);

	lane->offered_by_groups += offered - sublane->offered;
	sublane->offered = offered;
	ap_lane_offer(pass, lane);
}

/*
 * Returns the job that the lane offers first, or NULL.  The caller holds the
 * lock.
 */
ApJob *
ap_lane_front(const ApLane *lane)
{
	return lane->offered > 0 ?
			   ap_queued_job(ap_tree_first(&first_turn(lane)->ready)) :
			   NULL;
}

/*
 * Returns the job that is to start next in the lane.  Returns NULL if none is
 * offered, or if its offer turns out to be stale.  That one is then withdrawn,
 * so the caller may ask again.  The caller holds the lock.
 */
ApJob *
ap_lane_next(ApPass *pass, ApLane *lane)
{
	ApJob *job = ap_lane_front(lane);

	if (job == NULL || ap_lane_pool(lane)->limited == 0 ||
		ap_job_limiter(job, pass->tick) == NULL)
		return job;
	ap_sublane_rank(pass, ap_job_sublane(job));
	ap_pool_touch(pass, ap_lane_pool(lane));
	return NULL;
}

/*
 * Changes how a job that has a lane counts against max_running, whatever the
 * limits allow.  The caller holds the lock.
 */
void
ap_job_set_place(ApPass *pass, ApJob *job, ApPlace place)
{
	ApPool *pool = ap_job_pool(job);

	for (int kind = 0; kind < AP_ACCOUNT_KINDS; kind++)
	{
		ApAccount *account = ap_job_account(job, kind);

		account->running +=
			(place == AP_PLACE_TAKEN) - (job->place == AP_PLACE_TAKEN);
		account->returning +=
			(place == AP_PLACE_WANTED) - (job->place == AP_PLACE_WANTED);
	}
	job->place = place;
	if (pool->limited == 0)
		return;

	/* A start makes room under max_queued, and a stop under max_running. */
	ap_pass_wake(pass, &pool->room_sleepers);
	for (int kind = 0; kind < AP_ACCOUNT_KINDS; kind++)
		ap_account_review(pass, ap_job_account(job, kind));
}

/*
 * Counts the start of a job that ap_lane_next() has just returned, and sends
 * its group to the back.  The caller holds the lock, and goes on to make the
 * job RUNNING.  It has a place until it leaves that state.
 */
void
ap_group_start(ApPass *pass, ApJob *job)
{
	ApLane *lane = ap_at_nonnull(job->lane);

	ap_job_sublane(job)->turn = lane->last_turn += 2;
	for (int kind = 0;
		 ap_lane_pool(lane)->limited > 0 && kind < AP_ACCOUNT_KINDS; kind++)
	{
		ApAccount *account = ap_job_account(job, kind);

		ap_rate_count_start(ap_account_limits(account).rate_limit,
							&account->next_start_tick, pass->tick);
	}
	ap_job_set_place(pass, job, AP_PLACE_TAKEN);
}

/*
 * Returns the account whose limits keep a ready job from starting, or NULL.  Of
 * two, it is the group's.  The caller holds the lock.
 */
ApAccount *
ap_job_limiter(const ApJob *job, int64 tick)
{
	for (int kind = 0; kind < AP_ACCOUNT_KINDS; kind++)
	{
		if (ap_account_allows(ap_job_account(job, kind), tick) == 0)
			return ap_job_account(job, kind);
	}
	return NULL;
}

/*
 * Returns an account in which a job that gave up its place to wait cannot have
 * one back yet, or NULL.  A pause lets the jobs that have started go on, one at
 * a time.  The caller holds the lock.
 */
ApAccount *
ap_job_lacks_place(const ApJob *job)
{
	if (job->place == AP_PLACE_TAKEN)
		return NULL;
	for (int kind = 0; kind < AP_ACCOUNT_KINDS; kind++)
	{
		ApAccount *account = ap_job_account(job, kind);
		int32 places = ap_account_limits(account).max_running;

		if (places != AP_UNSET && account->running >= Max(places, 1))
			return account;
	}
	return NULL;
}

/*
 * Makes a WAITING worker RUNNING and returns true, if max_running allows its
 * job a place.  Otherwise keeps the next place from jobs that have not started,
 * and the caller is to try again later.  The caller holds the lock.
 */
bool
ap_worker_resume(ApPass *pass, ApWorker *worker)
{
	ApJob *job = ap_at(worker->job);

	if (worker->lane && ap_job_lacks_place(job))
	{
		if (job->place != AP_PLACE_WANTED)
			ap_job_set_place(pass, job, AP_PLACE_WANTED);
		return false;
	}
	ap_worker_set_state(pass, worker, AP_WORKER_RUNNING);
	return true;
}

/*
 * Returns what a priority counts as for an unfinished job, under its role's
 * max_priority.  The caller holds the lock.
 */
int32
ap_job_capped(const ApJob *job, int32 priority)
{
	int32 cap;

	if (ap_job_pool(job)->limited == 0)
		return priority;
	cap = ap_account_limits(ap_job_account(job, AP_BY_ROLE)).max_priority;
	return cap == AP_UNSET ? priority : Min(priority, cap);
}
