/*-------------------------------------------------------------------------
 *
 * cancel_reason.h
 *	  Saying who canceled a job, and why.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_OPERATIONS_CANCEL_REASON_H
#define AP_OPERATIONS_CANCEL_REASON_H

#include "base/ids.h"

extern int ap_cancel_with_reason(ApIds ids, const char *reason);

#endif /* AP_OPERATIONS_CANCEL_REASON_H */
