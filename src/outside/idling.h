/*-------------------------------------------------------------------------
 *
 * idling.h
 *	  Sleeping until there may be a job to claim.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_OUTSIDE_IDLING_H
#define AP_OUTSIDE_IDLING_H

#include "outside/demand.h"

extern void ap_await_jobs(const ApDemand *demand, int64 deadline_tick);

#endif /* AP_OUTSIDE_IDLING_H */
