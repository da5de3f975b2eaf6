/*-------------------------------------------------------------------------
 *
 * claim.h
 *	  Claiming jobs, and waiting for jobs to claim.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_OUTSIDE_CLAIM_H
#define AP_OUTSIDE_CLAIM_H

#include "journal/row.h"
#include "scheduler/handler.h"

/* The jobs that a caller wants */
typedef struct ApDemand
{
	int count;
	ApName *handlers;
	const char *pool; /* NULL for any */
} ApDemand;

/* Is given each job that has been claimed.  The row lasts until it returns. */
typedef void (*ApClaimReceiver)(int64 token, int attempt, const ApRow *row,
								void *arg);

extern void ap_claim(const ApDemand *demand, int max_jobs, int64 lease,
					 ApClaimReceiver receive, void *arg);
extern void ap_await_jobs(const ApDemand *demand, int64 deadline_tick);

#endif /* AP_OUTSIDE_CLAIM_H */
