/*-------------------------------------------------------------------------
 *
 * rest.h
 *	  When a worker lets jobs gather instead of being woken for each.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SCHEDULER_REST_H
#define AP_SCHEDULER_REST_H

#include "scheduler/records.h"

/* How long a rest lasts, in microseconds */
#define AP_REST 1000

extern void ap_rest_note_end(const ApPass *pass, ApWorker *worker,
							 const ApJob *job);
extern bool ap_lane_is_streaming(const ApLane *lane, int64 tick);
extern bool ap_worker_rest(ApPass *pass, ApWorker *worker, bool crowded);

#endif /* AP_SCHEDULER_REST_H */
