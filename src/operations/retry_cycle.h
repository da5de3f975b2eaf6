/*-------------------------------------------------------------------------
 *
 * retry_cycle.h
 *	  Refusing a retry that would make jobs wait for each other.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_OPERATIONS_RETRY_CYCLE_H
#define AP_OPERATIONS_RETRY_CYCLE_H

#include "base/ids.h"

extern void ap_retry_refuse_cycle(const ApIds *will_run,
								  const ApIds *will_not_run);

#endif /* AP_OPERATIONS_RETRY_CYCLE_H */
