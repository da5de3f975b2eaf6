/*-------------------------------------------------------------------------
 *
 * settle.h
 *	  Ending and prolonging claims.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_OUTSIDE_SETTLE_H
#define AP_OUTSIDE_SETTLE_H

#include "base/ids.h"
#include "utils/jsonb.h"

/*
 * Tokens are in the order in which the user gave them.  The stale ones are
 * added to *stale.
 */
extern void ap_complete(ApIds tokens, Jsonb *results, ApIds *stale);
extern void ap_fail(ApIds tokens, const ErrorData *error, ApIds *stale);
extern void ap_release(ApIds tokens, int64 run_at, ApIds *stale);
extern void ap_renew(ApIds tokens, int64 lease, ApIds *stale);

#endif /* AP_OUTSIDE_SETTLE_H */
