/*-------------------------------------------------------------------------
 *
 * retry_on.h
 *	  Which errors allow another attempt.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_COMMIT_RETRY_ON_H
#define AP_COMMIT_RETRY_ON_H

#include "journal/row.h"

extern void ap_retry_on_check(Datum array);
extern bool ap_retry_on_allows(const ApRow *job, int sqlerrcode);

#endif /* AP_COMMIT_RETRY_ON_H */
