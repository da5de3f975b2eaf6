/*-------------------------------------------------------------------------
 *
 * planner.h
 *	  Running the jobs of schedule_batches(): planning and halving.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_BATCHES_PLANNER_H
#define AP_BATCHES_PLANNER_H

#include "commit/attempt.h"
#include "shared/orders.h"

extern bool ap_batches_intercept(ApAttempt *attempt);
extern bool ap_batch_may_split(const ApAttempt *attempt, const ErrorData *error,
							   ApOrder order);
extern void ap_batch_split(ApAttempt *attempt);

#endif /* AP_BATCHES_PLANNER_H */
