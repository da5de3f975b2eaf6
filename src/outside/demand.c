/*-------------------------------------------------------------------------
 *
 * demand.c
 *	  Finding the lane from which to meet a demand for jobs.
 *
 * This runs under the scheduler's lock, but lets go of it to check the caller's
 * rights; see roles.c.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "commit/database.h"
#include "datatype/timestamp.h"
#include "outside/demand.h"
#include "outside/roles.h"
#include "scheduler/dispatch.h"
#include "shared/segment.h"

/* How soon to search again while a pool holds jobs back */
#define HELD_BACK_INTERVAL (USECS_PER_SEC / 10)

static bool
pool_allows_start(const ApPass *pass, ApLaneSearch *search, const ApPool *pool)
{
	if (ap_pool_starts_allowed(pool, pass->tick) > 0)
		return true;
	search->retry_tick =
		Min(search->retry_tick, pass->tick + HELD_BACK_INTERVAL);
	if (pool->next_start_tick > pass->tick)
		search->retry_tick = Min(search->retry_tick, pool->next_start_tick);
	return false;
}

/*
 * Sets *best to the handler's first lane from which a job may be claimed, if
 * that comes before *best.  Returns false if the lock was let go.
 */
static bool
search_handler_relocking(ApPass *pass, ApLaneSearch *search, const ApName *name,
						 ApLane **best)
{
	ApHandler *handler = ap_handler_find(ap_db, name);
	const char *pool_name = search->demand->pool;

	for (ApNode *node = handler ? ap_tree_first(&handler->urgent) : NULL;
		 node &&
		 (!*best || ap_key_precedes(node->key, (*best)->by_urgency.key));
		 node = ap_tree_next(node))
	{
		ApLane *lane = ap_handler_lane(node);
		ApVerdict verdict;

		if (pool_name && strcmp(ap_lane_pool(lane)->name, pool_name) != 0)
			continue;
		verdict = ap_roles_ask_relocking(&search->roles, ap_lane_role(lane));
		if (verdict == AP_ASK_AGAIN)
			return false;
		if (verdict == AP_GRANTED &&
			pool_allows_start(pass, search, ap_lane_pool(lane)))
			*best = lane;
	}
	return true;
}

/*
 * Returns the lane to claim from, or NULL: the one with the highest priority,
 * and among equals each in turn.  The caller holds the lock.
 */
ApLane *
ap_find_lane_relocking(ApPass *pass, ApLaneSearch *search)
{
	ApLane *best = NULL;
	int next = 0;

	search->retry_tick = AP_NEVER;
	while (next < search->demand->count)
	{
		if (!search_handler_relocking(pass, search,
									  &search->demand->handlers[next++], &best))
		{
			best = NULL;
			next = 0;
		}
	}
	return best;
}
