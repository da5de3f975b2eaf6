/*-------------------------------------------------------------------------
 *
 * recurrence.h
 *	  When a recurring job fires next.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_RECURRENCE_H
#define AP_RECURRENCE_H

#include "base/schedule.h"

extern TimestampTz ap_recurrence_next(const ApSchedule *schedule,
									  TimestampTz anchor, TimestampTz after);

#endif /* AP_RECURRENCE_H */
