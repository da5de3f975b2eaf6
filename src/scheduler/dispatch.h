/*-------------------------------------------------------------------------
 *
 * dispatch.h
 *	  Deciding which of a pool's lanes and workers run next.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SCHEDULER_DISPATCH_H
#define AP_SCHEDULER_DISPATCH_H

#include "scheduler/records.h"

/*
 * Returns a key that sorts the highest priority first, and among equals the
 * highest initial priority.
 */
static inline int64
ap_urgency(int32 priority, int32 initial_priority)
{
	return ~((int64) priority * (INT64CONST(1) << 32) +
			 ((int64) initial_priority - PG_INT32_MIN));
}

/*
 * Returns how many of a crew's workers can run a job now or soon.  The caller
 * holds the lock.
 */
static inline int
ap_crew_available(const ApCrew *crew)
{
	return crew->total - crew->in[AP_WORKER_WAITING] -
		   crew->in[AP_WORKER_LEAVING];
}

/*
 * Returns how many of a crew's workers take up one of the pool's places.  The
 * caller holds the lock.
 */
static inline int
ap_crew_placed(const ApCrew *crew)
{
	return ap_crew_available(crew) - crew->in[AP_WORKER_IDLE];
}

/*
 * Returns whether a job is running alone, so that no other may start.  That is
 * suspended while the job waits for others.  The caller holds the lock.
 */
static inline bool
ap_solo_is_on(const ApPass *pass)
{
	const ApWorker *soloist = ap_at(pass->scheduler->soloist);

	return soloist && soloist->state != AP_WORKER_WAITING &&
		   pass->tick < pass->scheduler->solo_until;
}

extern ApKey ap_lane_urgency(ApPass *pass, ApLane *lane);
extern void ap_lane_requeue(ApLane *lane, ApTree *urgent, ApKey key);
extern void ap_lane_rank(ApPass *pass, ApLane *lane);
extern void ap_lane_yield(ApPass *pass, ApLane *lane);
extern bool ap_lane_keeps_place(ApPass *pass, ApLane *lane, ApWorker *worker);

extern int ap_pool_starts_allowed(const ApPool *pool, int64 tick);
extern void ap_pool_count_start(ApPool *pool, int64 tick);
extern void ap_pool_count_end(ApPass *pass, ApPool *pool, int64 began_tick);
extern void ap_pool_set_pauses(ApPass *pass, ApPool *pool, double ratio);
extern void ap_pool_touch(ApPass *pass, ApPool *pool);
extern ApLane *ap_pool_dispatch(ApPass *pass, ApPool *pool);
extern void ap_dispatch(ApPass *pass);

#endif /* AP_SCHEDULER_DISPATCH_H */
