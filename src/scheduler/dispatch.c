/*-------------------------------------------------------------------------
 *
 * dispatch.c
 *	  Deciding which of a pool's lanes and workers run next.
 *
 * A pool has "target" places.  Dispatch offers the open ones to its lanes in
 * order of their best job's priority, and among equals in rotation.  A lane
 * that has an idle worker fills the place at once; one that has none keeps
 * the place open while the launcher finds it a process.
 *
 * Every change to a pool ends in dispatching it, which also files the pool by
 * what it needs of the launcher.  So the launcher never has to search all
 * pools.
 *
 * Everything here runs under the scheduler's lock, unless it says otherwise.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include <math.h>

#include "scheduler/condition.h"
#include "scheduler/dispatch.h"
#include "scheduler/handler.h"
#include "scheduler/pool.h"
#include "scheduler/rate.h"
#include "scheduler/rest.h"
#include "scheduler/sublane.h"
#include "scheduler/worker.h"

/*
 * A slice is how long a lane keeps a place while an equal lane waits.  Changing
 * roles can cost a new process, about 3 ms.
 */
#define SLICE_LENGTH 100000

/*
 * A pool that gives way to clients saves up its pauses until they are worth a
 * wake-up, and cuts a long job's short, so that it never seems to have stopped.
 */
#define SHORTEST_PAUSE 10000
#define LONGEST_PAUSE 2000000

/* Lanes that one dispatch looks at; the others move up as these are served. */
#define MAX_LANES 256

static ApLane *
urgent_lane(ApNode *node)
{
	return ap_node_owner(ApLane, by_urgency, node);
}

static int64
lane_urgency(const ApLane *lane)
{
	return lane->by_urgency.key.major;
}

/*
 * Returns the key that a lane should have for the first job that it offers, or
 * one with no stamp if it offers none.  A lane keeps the stamp that it has, and
 * otherwise gets a new one.  The caller holds the lock.
 */
ApKey
ap_lane_urgency(ApPass *pass, ApLane *lane)
{
	ApJob *best = ap_lane_front(lane);
	int64 stamp = lane->by_urgency.key.minor;

	if (best == NULL)
		return ap_key(0, 0);
	return ap_key(-(int64) best->priority,
				  stamp != 0 ? stamp : ++pass->scheduler->counter);
}

/*
 * Gives a lane a new key in "urgent", the tree of its pool or of its handler.
 * A key with no stamp takes it out.  The caller holds the lock.
 */
void
ap_lane_requeue(ApLane *lane, ApTree *urgent, ApKey key)
{
	/* The stamp is zero exactly while the lane is out of the tree. */
	if (lane->by_urgency.key.minor != 0)
		ap_tree_remove(urgent, &lane->by_urgency);
	lane->by_urgency.key = key;
	if (key.minor != 0)
		ap_tree_insert(urgent, &lane->by_urgency, key);
}

/*
 * Updates a lane's position among its pool's lanes, after a change to the jobs
 * that it offers.  The caller holds the lock.
 */
void
ap_lane_rank(ApPass *pass, ApLane *lane)
{
	ApKey key;

	if (lane->handler)
	{
		ap_handler_rank(pass, lane);
		return;
	}
	key = ap_lane_urgency(pass, lane);
	if (!ap_key_equal(key, lane->by_urgency.key))
	{
		ap_lane_requeue(lane, &ap_lane_pool(lane)->urgent, key);
		ap_pool_touch(pass, ap_lane_pool(lane));
	}
}

/* Puts a lane behind the others of its priority.  The caller holds the lock. */
void
ap_lane_yield(ApPass *pass, ApLane *lane)
{
	if (lane->offered > 0)
		ap_lane_requeue(lane, &ap_lane_pool(lane)->urgent,
						ap_key(lane_urgency(lane), ++pass->scheduler->counter));
}

/*
 * Returns whether a worker that has ended a job may take its lane's next one
 * without asking dispatch.  If the lane's slice is over and another lane waits,
 * sends it behind its equals and returns false.  The caller holds the lock.
 */
bool
ap_lane_keeps_place(ApPass *pass, ApLane *lane, ApWorker *worker)
{
	ApPool *pool = ap_lane_pool(lane);

	if (pool->urgent.count == 1)
		return true;
	if (pass->tick - worker->state_tick < SLICE_LENGTH)
		return lane_urgency(lane) ==
			   lane_urgency(urgent_lane(ap_tree_first(&pool->urgent)));

	ap_lane_yield(pass, lane);
	return false;
}

/* Sorts first the lane that is most in need of a slot. */
static ApKey
slot_need_of(const ApLane *lane)
{
	return ap_key(ap_crew_available(&lane->crew), lane->served_tick);
}

/*
 * Returns how many jobs the pool may start at this moment, whatever its size:
 * none if it is stopped, dropped, pausing or held back by its condition, and
 * otherwise what its rate limit allows.  The caller holds the lock.
 */
int
ap_pool_starts_allowed(const ApPool *pool, int64 tick)
{
	if (ap_pool_is_stopped(pool) || ap_condition_holds_back(pool, tick) ||
		tick < pool->resume_tick || ap_pool_database(pool)->dropped)
		return 0;
	return ap_rate_allows(pool->config.rate_limit, pool->next_start_tick, tick);
}

/*
 * Counts the start of a job against the pool's rate limit.  The caller holds
 * the lock.
 */
void
ap_pool_count_start(ApPool *pool, int64 tick)
{
	ap_rate_count_start(pool->config.rate_limit, &pool->next_start_tick, tick);
}

/*
 * Counts the end of an attempt that began at the given tick, and begins a pause
 * if the pool owes one.  Time for which it has been idle anyway counts as a
 * pause.  The caller holds the lock.
 */
void
ap_pool_count_end(ApPass *pass, ApPool *pool, int64 began_tick)
{
	int64 length = pass->tick - began_tick;

	pool->attempts_ended++;
	pool->stats.exec_time += length;
	if (pool->pause_ratio == 0)
		return;

	pool->paid_tick = Min(Max(pool->paid_tick, began_tick) + length +
							  (int64) ceil((double) length * pool->pause_ratio),
						  pass->tick + LONGEST_PAUSE);
	if (pool->paid_tick >= pass->tick + SHORTEST_PAUSE)
		pool->resume_tick = pool->paid_tick;
}

/*
 * Has the pool pause between jobs for "ratio" times as long as they take.  Zero
 * also ends the present pause.  The caller holds the lock.
 */
void
ap_pool_set_pauses(ApPass *pass, ApPool *pool, double ratio)
{
	pool->pause_ratio = ratio;
	if (ratio == 0 && pool->paid_tick != 0)
	{
		pool->paid_tick = pool->resume_tick = 0;
		ap_pool_touch(pass, pool);
	}
}

/*
 * Notes that the pool is to be dispatched before the pass ends, and keeps it in
 * memory until then.  If the pass has no room for another pool, dispatches the
 * earlier ones now.  The caller holds the lock.
 */
void
ap_pool_touch(ApPass *pass, ApPool *pool)
{
	Assert(ap_lock_is_held());
	for (int i = 0; i < pass->touched; i++)
	{
		if (pass->pools[i] == pool)
			return;
	}
	if (pass->touched == AP_PASS_POOLS)
		ap_dispatch(pass);
	ap_pool_retain(pool);
	pass->pools[pass->touched++] = pool;
}

/* Files a pool by its need, and tells the launcher if that is a new one. */
static void
set_need(ApPass *pass, ApPool *pool, ApNeed need, ApKey key)
{
	ApTree *needs = pass->scheduler->needs;

	if (need == pool->need &&
		(need == AP_NEED_NOTHING || ap_key_equal(key, pool->by_need.key)))
		return;

	if (pool->need != AP_NEED_NOTHING)
		ap_tree_remove(&needs[pool->need], &pool->by_need);
	if (need != AP_NEED_NOTHING)
	{
		ap_tree_insert(&needs[need], &pool->by_need, key);
		pass->wake_launcher |= need != pool->need;
	}
	pool->need = need;
}

/*
 * Wakes idle workers for that many places.  Returns the lane most in need of a
 * new worker, leaving aside those that slots.c has passed over, and those that
 * are pausing.  Brings *retry_tick forward to when the first such pause ends.
 */
static ApLane *
offer_places(ApPass *pass, ApPool *pool, int places, int64 *retry_tick)
{
	ApLane *lane = urgent_lane(ap_tree_first(&pool->urgent));
	ApLane *neediest = NULL;
	ApLane *next;

	for (int seen = 0; lane && places > 0 && seen < MAX_LANES;
		 seen++, lane = next)
	{
		int demand = lane->offered - lane->crew.in[AP_WORKER_AWAKE];

		next = urgent_lane(ap_tree_next(&lane->by_urgency));
		if (lane->crew.in[AP_WORKER_RESTING] > 0 &&
			ap_lane_is_streaming(lane, pass->tick))
			continue;
		for (; demand > 0 && places > 0 && lane->idle; demand--, places--)
			ap_worker_wake(pass, ap_at(lane->idle));

		demand -= lane->crew.in[AP_WORKER_STARTING];
		if (demand <= 0 || places == 0)
			continue;
		if (lane->retry_tick > pass->tick)
		{
			*retry_tick = Min(*retry_tick, lane->retry_tick);
			continue;
		}

		if (lane->passed_over != pass->scheduler->round + 1 &&
			(neediest == NULL ||
			 ap_key_precedes(slot_need_of(lane), slot_need_of(neediest))))
			neediest = lane;
		if (next && lane_urgency(next) != lane_urgency(lane))
			places -= Min(demand, places);
		else if (ap_crew_available(&lane->crew) == 0)
			places--;
	}
	return neediest;
}

/*
 * Wakes idle workers for the pool's open places, and files it by what it still
 * needs.  If that is a new worker, returns the lane to give it to, and
 * otherwise NULL.  The caller holds the lock.
 */
ApLane *
ap_pool_dispatch(ApPass *pass, ApPool *pool)
{
	int starting =
		pool->crew.in[AP_WORKER_AWAKE] + pool->crew.in[AP_WORKER_STARTING];
	int starts = ap_pool_starts_allowed(pool, pass->tick);
	int places =
		Min(pool->target - ap_crew_placed(&pool->crew), starts - starting);
	int64 retry_tick = AP_NEVER;
	ApNeed need = AP_NEED_NOTHING;
	ApLane *neediest = NULL;

	if (starts == 0)
	{
		int64 start_tick = Max(pool->next_start_tick, pool->resume_tick);

		if (pool->urgent.count > 0 && !ap_pool_is_stopped(pool) &&
			start_tick > pass->tick)
			retry_tick = start_tick;
	}
	else if (pool->urgent.count > 0 && ap_solo_is_on(pass))
		need = AP_NEED_SOLO_END;
	else if (places > 0)
		neediest = offer_places(pass, pool, places, &retry_tick);

	if (pool->passed_over)
		neediest = NULL;
	if (neediest)
		set_need(pass, pool, AP_NEED_WORKER, slot_need_of(neediest));
	else
		set_need(pass, pool, retry_tick != AP_NEVER ? AP_NEED_TIME : need,
				 ap_key(retry_tick, 0));

	/* A backlog is a reason to start measuring the pool's workers. */
	if (!pool->watched && starts > 0 && pool->crew.total > 0 &&
		pool->offered > pool->crew.in[AP_WORKER_AWAKE])
		pass->wake_launcher = true;

	if (pool->quiet_sleepers &&
		(ap_pool_is_drained(pool) ||
		 (pool->jobs[AP_JOB_RUNNING] == 0 && ap_pool_is_stopped(pool))))
		ap_pass_wake(pass, &pool->quiet_sleepers);
	return neediest;
}

/*
 * Dispatches every pool that the pass has touched.  The caller holds the lock.
 */
void
ap_dispatch(ApPass *pass)
{
	while (pass->touched > 0)
	{
		ApPool *pool = pass->pools[--pass->touched];

		ap_pool_unreference(pool);
		ap_pool_dispatch(pass, pool);
	}
}
