/*-------------------------------------------------------------------------
 *
 * halving.h
 *	  Replacing a batch that is too large by its halves.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_BATCHES_HALVING_H
#define AP_BATCHES_HALVING_H

#include "commit/attempt.h"
#include "lookup/batch.h"
#include "shared/orders.h"

extern void ap_batch_defer_to_smaller(const ApAttempt *attempt, ApPart part);
extern bool ap_batch_may_split(const ApAttempt *attempt, const ErrorData *error,
							   ApOrder order);
extern void ap_batch_split(ApAttempt *attempt);

#endif /* AP_BATCHES_HALVING_H */
