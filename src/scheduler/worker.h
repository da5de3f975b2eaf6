/*-------------------------------------------------------------------------
 *
 * worker.h
 *	  Workers, as the scheduler sees them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SCHEDULER_WORKER_H
#define AP_SCHEDULER_WORKER_H

#include "scheduler/records.h"

/* Returns a worker's number, which is never reused.  Needs no lock. */
static inline int64
ap_worker_number(const ApWorker *worker)
{
	return worker->node.key.major;
}

extern ApWorker *ap_worker_create(ApPass *pass, ApDatabase *database,
								  ApLane *lane);
extern void ap_worker_destroy(ApPass *pass, ApWorker *worker, ApCutoff cutoff);
extern void ap_worker_note_failure(ApPass *pass, const ApWorker *worker,
								   const ApCause *cause);
extern void ap_worker_set_state(ApPass *pass, ApWorker *worker,
								ApWorkerState state);
extern void ap_worker_move(ApPass *pass, ApWorker *worker, ApLane *lane);
extern void ap_worker_wake(ApPass *pass, ApWorker *worker);
extern void ap_worker_dismiss(ApPass *pass, ApWorker *worker);

extern ApJob *ap_lane_take(ApPass *pass, ApLane *lane);
extern ApJob *ap_worker_take(ApPass *pass, ApWorker *worker);
extern ApJob *ap_worker_take_cut_off(ApPass *pass, ApWorker *maintainer);
extern void ap_worker_finish(ApPass *pass, ApWorker *worker, ApJobState state,
							 int64 retry_at);
extern void ap_worker_snooze(ApPass *pass, ApWorker *worker, int64 until);
extern void ap_worker_put_back(ApPass *pass, ApWorker *worker, bool park);

#endif /* AP_SCHEDULER_WORKER_H */
