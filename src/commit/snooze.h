/*-------------------------------------------------------------------------
 *
 * snooze.h
 *	  A job's request to be rolled back and run again later.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_COMMIT_SNOOZE_H
#define AP_COMMIT_SNOOZE_H

#include "datatype/timestamp.h"

extern void ap_snooze(int64 delay);
extern TimestampTz ap_snooze_take(void);

#endif /* AP_COMMIT_SNOOZE_H */
