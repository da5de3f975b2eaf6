/*-------------------------------------------------------------------------
 *
 * recurrence.h
 *	  When a recurring job fires next.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_RECURRENCE_H
#define AP_RECURRENCE_H

#include "datatype/timestamp.h"

extern TimestampTz ap_recurrence_next(const char *schedule, TimestampTz after,
									  const char *time_zone);

#endif /* AP_RECURRENCE_H */
