/*-------------------------------------------------------------------------
 *
 * retry.h
 *	  Running failed and canceled jobs again.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_OPERATIONS_RETRY_H
#define AP_OPERATIONS_RETRY_H

#include "base/ids.h"

extern int ap_retry(ApIds ids);

#endif /* AP_OPERATIONS_RETRY_H */
