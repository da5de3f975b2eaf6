/*-------------------------------------------------------------------------
 *
 * demand.h
 *	  Finding the lane from which to meet a demand for jobs.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_OUTSIDE_DEMAND_H
#define AP_OUTSIDE_DEMAND_H

#include "outside/roles.h"
#include "scheduler/handler.h"

/* The jobs that a caller wants */
typedef struct ApDemand
{
	int count;
	ApName *handlers;
	const char *pool; /* NULL for any */
} ApDemand;

/* What one call keeps from one search for a lane to the next */
typedef struct ApLaneSearch
{
	const ApDemand *demand;
	ApRoles roles;
	int64 retry_tick; /* when a pool that holds jobs back may let one go */
} ApLaneSearch;

extern ApLane *ap_find_lane_relocking(ApPass *pass, ApLaneSearch *search);

#endif /* AP_OUTSIDE_DEMAND_H */
