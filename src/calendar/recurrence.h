/*-------------------------------------------------------------------------
 *
 * recurrence.h
 *	  When a recurring job fires next.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_CALENDAR_RECURRENCE_H
#define AP_CALENDAR_RECURRENCE_H

#include "calendar/schedule.h"

extern TimestampTz ap_recurrence_next(const ApSchedule *schedule,
									  TimestampTz anchor, TimestampTz after);

#endif /* AP_CALENDAR_RECURRENCE_H */
