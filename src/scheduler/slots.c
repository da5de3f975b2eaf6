/*-------------------------------------------------------------------------
 *
 * slots.c
 *	  Sharing the server's worker slots between lanes.
 *
 * In each round the launcher serves the lanes that lack a worker, those with
 * the fewest first.  When no slot is free it takes one from an idle worker.
 * Failing that it posts a wish, which the first busy worker to reach the end
 * of a job grants if it has had the slot for a while; choosing a victim
 * beforehand could pick one whose job runs for an hour.
 *
 * Everything here runs under the scheduler's lock, unless it says otherwise.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "scheduler/dispatch.h"
#include "scheduler/slots.h"
#include "scheduler/worker.h"

/* How long a lane keeps a slot that a lane with fewer workers wants */
#define TENURE 20000

/* Likewise, if giving it up would leave the lane with fewer than that one */
#define SOLE_TENURE 100000

/* How long an idle worker keeps its slot from a lane that has a worker */
#define IDLE_GRACE 10000

/* Lanes that one round finds a slot for by taking it from another */
#define MAX_RECLAIMS 8

/* Pools whose needs one round brings up to date, of each kind */
#define MAX_REFILED 64

/* Between rounds, while a lane waits for a slot; and for anything else */
#define OUT_OF_SLOTS_INTERVAL 10000
#define NEEDY_INTERVAL 50000

static ApPool *
first_in_need(const ApPass *pass, ApNeed need)
{
	return ap_node_owner(ApPool, by_need,
						 ap_tree_first(&pass->scheduler->needs[need]));
}

/*
 * Begins a round, and dispatches pools whose wait is over.  The launcher must
 * hold the lock from here until ap_slots_end_round().
 */
void
ap_slots_begin_round(ApPass *pass)
{
	ApScheduler *scheduler = pass->scheduler;
	ApPool *pool;

	scheduler->out_of_slots = false;
	scheduler->slots_wanted = 0;
	scheduler->slots_promised = scheduler->crew.in[AP_WORKER_LEAVING];

	for (int i = 0; i < MAX_REFILED; i++)
	{
		pool = first_in_need(pass, AP_NEED_TIME);
		if (pool == NULL || pool->by_need.key.major > pass->tick)
			pool = ap_solo_is_on(pass) ? NULL :
										 first_in_need(pass, AP_NEED_SOLO_END);
		if (pool == NULL)
			break;
		ap_pool_dispatch(pass, pool);
	}
}

/*
 * Ends a round, and files anew the pools that it has passed over.  The caller
 * holds the lock.
 */
void
ap_slots_end_round(ApPass *pass)
{
	ApScheduler *scheduler = pass->scheduler;
	ApPool *pool;

	scheduler->round++;
	while ((pool = ap_at(scheduler->visited_pools)) != NULL)
	{
		scheduler->visited_pools = pool->next_visited;
		pool->visited = pool->passed_over = false;
		ap_pool_dispatch(pass, pool);
	}
}

/*
 * Returns the tick at which the next round is due if nothing wakes the launcher
 * before, or AP_NEVER.  The caller holds the lock.
 */
int64
ap_slots_next_round(const ApPass *pass)
{
	ApScheduler *scheduler = pass->scheduler;
	ApPool *timed = first_in_need(pass, AP_NEED_TIME);
	int64 interval = AP_NEVER - pass->tick;

	if (first_in_need(pass, AP_NEED_SOLO_END) && !ap_solo_is_on(pass))
		interval = 0;
	else if (scheduler->out_of_slots && scheduler->crew.total > 0)
		interval = OUT_OF_SLOTS_INTERVAL;
	else if (scheduler->out_of_slots || first_in_need(pass, AP_NEED_WORKER) ||
			 first_in_need(pass, AP_NEED_SOLO_END))
		interval = NEEDY_INTERVAL;
	return Min(pass->tick + interval,
			   timed ? timed->by_need.key.major : AP_NEVER);
}

/* Returns the lane most in need of a slot, and notes its pool as visited. */
static ApLane *
neediest_lane(ApPass *pass)
{
	ApScheduler *scheduler = pass->scheduler;

	for (int i = 0; i < MAX_REFILED; i++)
	{
		ApPool *pool = first_in_need(pass, AP_NEED_WORKER);
		ApLane *lane;

		if (pool == NULL)
			break;

		/* This may show that the pool was filed by a need that has changed. */
		lane = ap_pool_dispatch(pass, pool);
		if (pool != first_in_need(pass, AP_NEED_WORKER))
			continue;

		if (!pool->visited)
		{
			pool->visited = true;
			pool->next_visited = scheduler->visited_pools;
			scheduler->visited_pools = ap_ref(pool);
		}
		return lane;
	}
	return NULL;
}

/*
 * The worker that has been idle longest, and at least for "grace", among those
 * of the given pool, or those that could serve the given lane, or all.
 */
static ApWorker *
idlest_worker(ApPass *pass, int64 grace, const ApPool *pool, const ApLane *twin)
{
	ApWorker *idlest = NULL;

	ap_tree_foreach(ApWorker, worker, &pass->scheduler->workers)
	{
		ApLane *lane = ap_at(worker->lane);

		if (lane == NULL || worker->state != AP_WORKER_IDLE ||
			pass->tick - worker->state_tick < grace)
			continue;
		if (pool && ap_lane_pool(lane) != pool)
			continue;
		if (twin && (ap_lane_role(lane) != ap_lane_role(twin) ||
					 worker->database != ap_lane_pool(twin)->database))
			continue;
		if (idlest == NULL || worker->state_tick < idlest->state_tick)
			idlest = worker;
	}
	return idlest;
}

/*
 * Arranges for a slot to come free for a lane that has "held" workers: by
 * counting on a worker that is leaving, by dismissing an idle one, or by asking
 * the busy ones.  The caller holds the lock, and is in a round.
 */
void
ap_slots_reclaim(ApPass *pass, int held)
{
	ApScheduler *scheduler = pass->scheduler;
	ApWorker *idle;

	scheduler->out_of_slots = true;
	if (scheduler->slots_promised > 0)
		scheduler->slots_promised--;
	else if ((idle = idlest_worker(pass, held > 0 ? IDLE_GRACE : 0, NULL,
								   NULL)) != NULL)
		ap_worker_dismiss(pass, idle);
	else if (scheduler->slots_wanted == 0 || held == scheduler->poorest)
	{
		scheduler->slots_wanted++;
		scheduler->poorest = held;
	}
}

/*
 * Makes and returns the next worker for the launcher to start.  Returns NULL
 * when there is none, having by then moved or reclaimed workers for the lanes
 * that found no slot.  The caller is in a round, and has taken the lock in a
 * way that allows allocating.
 */
ApWorker *
ap_slots_assign(ApPass *pass, int free_slots)
{
	int reclaims = 0;
	ApLane *lane;

	while (reclaims < MAX_RECLAIMS && (lane = neediest_lane(pass)) != NULL)
	{
		ApPool *pool = ap_lane_pool(lane);
		int held = ap_crew_available(&lane->crew);
		ApWorker *idle;

		if (pool->crew.total - pool->crew.in[AP_WORKER_WAITING] >=
			pool->config.max_workers)
		{
			/* Another role's idle worker is in the way. */
			if (pool->crew.in[AP_WORKER_LEAVING] == 0 &&
				(idle = idlest_worker(pass, 0, pool, NULL)) != NULL)
				ap_worker_dismiss(pass, idle);
			pool->passed_over = true;
		}
		else if (free_slots > 0)
			return ap_worker_create(pass, ap_pool_database(pool), lane);
		else if ((idle = idlest_worker(pass, held > 0 ? IDLE_GRACE : 0, NULL,
									   lane)) != NULL)
			ap_worker_move(pass, idle, lane);
		else
		{
			ap_slots_reclaim(pass, held);
			reclaims++;
		}
		lane->passed_over = pass->scheduler->round + 1;
	}
	return NULL;
}

/*
 * Returns whether this worker, which is between jobs, must give up its slot to
 * a lane that has fewer.  If so, counts the request as granted.  The caller
 * holds the lock.
 */
bool
ap_slots_give_up(ApPass *pass, ApWorker *worker)
{
	ApScheduler *scheduler = pass->scheduler;
	int64 tenure = pass->tick - worker->tenure_tick;
	int held;

	if (scheduler->slots_wanted == 0 || worker->jobs_run == 0)
		return false;

	held = ap_crew_available(&((ApLane *) ap_at(worker->lane))->crew);
	if (held > scheduler->poorest + 1 ?
			tenure < TENURE :
			scheduler->poorest > 0 || tenure < SOLE_TENURE)
		return false;
	scheduler->slots_wanted--;
	return true;
}
