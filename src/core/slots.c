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
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "core/dispatch.h"
#include "core/slots.h"
#include "core/worker.h"

/* How long a lane keeps a slot that a poorer one wants; its only one; ... */
#define TENURE 20000
#define SOLE_TENURE 100000

/* ... and an idle worker's, if the other lane is already making progress. */
#define IDLE_GRACE 10000

/* Lanes that one round finds a slot for by taking it from another */
#define MAX_RECLAIMS 8

void
ap_slots_begin_round(ApPass *pass)
{
	ApScheduler *scheduler = pass->scheduler;

	scheduler->out_of_slots = false;
	scheduler->slots_wanted = 0;
	scheduler->slots_promised = scheduler->crew.in[AP_WORKER_LEAVING];
}

void
ap_slots_end_round(ApPass *pass)
{
	pass->scheduler->round++;
}

static ApLane *
neediest_lane(ApPass *pass)
{
	ApLane *neediest = NULL;

	ap_tree_foreach(ApDatabase, database, &pass->scheduler->databases)
	{
		ap_tree_foreach(ApPool, pool, &database->pools)
		{
			ApLane *lane = ap_pool_dispatch(pass, pool);

			if (lane && ap_lane_is_poorer(lane, neediest))
				neediest = lane;
		}
	}
	return neediest;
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

/* Frees a slot, in time, for someone who holds that many. */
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
 * Returns the next worker for the launcher to start.  Once there is none, the
 * lanes that had to go without have been seen to as well.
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
		}
		else if (free_slots > 0)
			return ap_worker_create(pass, ap_at(pool->database), lane);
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

/* Must this worker, being between jobs, give up its slot? */
bool
ap_slots_claim(ApPass *pass, ApWorker *worker)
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
