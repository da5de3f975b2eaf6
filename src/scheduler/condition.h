/*-------------------------------------------------------------------------
 *
 * condition.h
 *	  When the conditions of pools are checked, and what came of it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SCHEDULER_CONDITION_H
#define AP_SCHEDULER_CONDITION_H

#include "scheduler/records.h"

#define AP_PROMPT_LINE 0
#define AP_SLOW_LINE 1

/* Microseconds after which an answer is too late to count */
#define AP_CONDITION_TIME_LIMIT 1000000

/* What came of a check */
typedef struct ApVerdict
{
	bool given; /* false until the first check has ended */
	bool is_true;
	ApCause error; /* its code is 0 if the query gave an answer */
} ApVerdict;

extern void ap_condition_reserve(ApPass *pass, ApPool *pool);
extern void ap_condition_restart(ApPass *pass, ApPool *pool);
extern void ap_condition_free(ApPass *pass, ApPool *pool);

extern ApPool *ap_condition_next(ApPass *pass, int line, int64 *due_tick);
extern ApPool *ap_condition_find(ApPass *pass, int64 pool_number, int64 due_by);
extern void ap_condition_report(ApPass *pass, ApPool *pool,
								const ApVerdict *verdict, int64 duration);
extern void ap_condition_report_loss(ApPass *pass, ApPool *pool,
									 const ApCause *cause);
extern ApVerdict ap_condition_verdict(const ApPool *pool, int64 tick);

/*
 * Returns whether the pool has a condition that is not known to be true.  The
 * caller holds the lock.
 */
static inline bool
ap_condition_holds_back(const ApPool *pool, int64 tick)
{
	return pool->config.condition != 0 && tick >= pool->true_until;
}

#endif /* AP_SCHEDULER_CONDITION_H */
