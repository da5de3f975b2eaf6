/*-------------------------------------------------------------------------
 *
 * retry_set.h
 *	  Finding and holding the jobs that a retry revives.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_OPERATIONS_RETRY_SET_H
#define AP_OPERATIONS_RETRY_SET_H

#include "base/ids.h"
#include "journal/row.h"

/* Both sets are sorted. */
typedef struct ApRetrySet
{
	ApIds held;
	ApIds resets; /* those that are held only for their run_if */
} ApRetrySet;

extern ApRetrySet ap_retry_set_hold(ApIds named, TransactionId xid);
extern bool ap_depends_on_any(const ApRow *row, const ApIds *ids);

#endif /* AP_OPERATIONS_RETRY_SET_H */
