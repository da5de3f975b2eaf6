/*-------------------------------------------------------------------------
 *
 * claim.h
 *	  Claiming jobs.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_OUTSIDE_CLAIM_H
#define AP_OUTSIDE_CLAIM_H

#include "journal/row.h"
#include "outside/demand.h"

/* Is given each job that has been claimed.  The row lasts until it returns. */
typedef void (*ApClaimReceiver)(int64 token, int attempt, const ApRow *row,
								void *arg);

extern void ap_claim(const ApDemand *demand, int max_jobs, int64 lease,
					 ApClaimReceiver receive, void *arg);

#endif /* AP_OUTSIDE_CLAIM_H */
