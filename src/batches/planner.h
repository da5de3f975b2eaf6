/*-------------------------------------------------------------------------
 *
 * planner.h
 *	  Planning the batches of schedule_batches().
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_BATCHES_PLANNER_H
#define AP_BATCHES_PLANNER_H

#include "commit/attempt.h"

extern bool ap_batches_intercept(ApAttempt *attempt);

#endif /* AP_BATCHES_PLANNER_H */
