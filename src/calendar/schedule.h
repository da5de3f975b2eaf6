/*-------------------------------------------------------------------------
 *
 * schedule.h
 *	  Reading a schedule and its time zone.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_CALENDAR_SCHEDULE_H
#define AP_CALENDAR_SCHEDULE_H

#include "calendar/cron_fields.h"
#include "datatype/timestamp.h"
#include "pgtime.h"

typedef struct ApSchedule
{
	const char *text;	   /* as given, for messages */
	const char *zone_name; /* likewise */
	pg_tz *zone;

	bool is_interval;

	/* If it is an interval: its value, and the words that it was read from */
	Interval interval;
	const char *interval_text;

	/* If not: its fields, and the parser's doubt about them */
	ApCron cron;
	ApCronError doubt;
} ApSchedule;

extern void ap_schedule_read(ApSchedule *schedule, const char *text,
							 const char *time_zone);
extern void ap_schedule_report_ambiguity(const ApSchedule *schedule,
										 int elevel);
extern void ap_schedule_notice_surprises(const ApSchedule *schedule);

#endif /* AP_CALENDAR_SCHEDULE_H */
