/*-------------------------------------------------------------------------
 *
 * recurrence.c
 *	  When a recurring job fires next: joins the cron arithmetic to the
 *	  server's time zones and intervals.
 *
 * No lock, catalog or transaction is needed, and no setting of the session
 * affects the answer, so every process computes the same one.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "pgtime.h"
#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"

#include "calendar/recurrence.h"

#define UNIX_TO_POSTGRES_SECS \
	((int64) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY)

/* Of the Gregorian calendar, whose 400 years have 146,097 days */
#define MEAN_DAYS_PER_MONTH (146097.0 / (400 * MONTHS_PER_YEAR))

/* An ApCronZone whose argument is a pg_tz. */
static int32
zone_offset(void *arg, int64 time, int64 *until)
{
	pg_tz *zone = arg;
	long int offset;
	long int next_offset;
	int isdst;
	int next_isdst;
	pg_time_t boundary;
	pg_time_t probe = time;
	int found;

	/*
	 * At the very second of the last change in a zone's table, the server
	 * reports that none follows, though it extrapolates from the next second.
	 */
	do
	{
		found = pg_next_dst_boundary(&probe, &offset, &isdst, &boundary,
									 &next_offset, &next_isdst, zone);
	} while (found == 0 && probe++ == time);

	if (found < 0)
		elog(ERROR, "could not find the next change of time zone \"%s\"",
			 pg_get_timezone_name(zone));

	*until = found > 0 ? boundary : AP_CRON_FOREVER;
	return (int32) offset;
}

static void
report_out_of_range(const ApSchedule *schedule)
{
	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("next firing of schedule \"%s\" is out of range",
				   schedule->text));
}

static TimestampTz
next_by_cron(const ApSchedule *schedule, TimestampTz after)
{
	int64 seconds = after / USECS_PER_SEC - (after % USECS_PER_SEC < 0 ? 1 : 0);
	int64 next;

	if (!ap_cron_next(&schedule->cron, seconds + UNIX_TO_POSTGRES_SECS,
					  zone_offset, schedule->zone, &next))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid schedule \"%s\"", schedule->text),
				errdetail("It can never fire: the clocks of time zone \"%s\" skip all its times.",
						  pg_get_timezone_name(schedule->zone)));

	next -= UNIX_TO_POSTGRES_SECS;
	if (next >= END_TIMESTAMP / USECS_PER_SEC)
		report_out_of_range(schedule);
	return next * USECS_PER_SEC;
}

/*
 * Returns the time that is "count" intervals after the anchor.  They are added
 * all at once, so a short month or a skipped hour on the way leaves no trace.
 */
static TimestampTz
add_intervals(const ApSchedule *schedule, TimestampTz anchor, int64 count)
{
	const Interval *interval = &schedule->interval;
	pg_tz *saved_zone = session_timezone;
	double most = (interval->month * 31.0 + interval->day) * USECS_PER_DAY +
				  (double) interval->time;
	volatile TimestampTz sum = anchor;
	Interval total;

	/* Not every supported server notices overflow in the addition itself. */
	if ((double) anchor + most * (double) count + USECS_PER_DAY >=
		(double) END_TIMESTAMP)
		report_out_of_range(schedule);
	total.month = (int32) (interval->month * count);
	total.day = (int32) (interval->day * count);
	total.time = interval->time * count;

	/* Before PostgreSQL 16 the addition works only in the session's zone. */
	session_timezone = schedule->zone;
	PG_TRY();
	{
		sum = DatumGetTimestampTz(DirectFunctionCall2(
			timestamptz_pl_interval, TimestampTzGetDatum(anchor),
			IntervalPGetDatum(&total)));
	}
	PG_FINALLY();
	{
		session_timezone = saved_zone;
	}
	PG_END_TRY();
	return sum;
}

static TimestampTz
next_by_interval(const ApSchedule *schedule, TimestampTz anchor,
				 TimestampTz after)
{
	const Interval *interval = &schedule->interval;
	double mean = (interval->month * MEAN_DAYS_PER_MONTH + interval->day) *
					  USECS_PER_DAY +
				  (double) interval->time;
	int64 count = (int64) Max(((double) after - (double) anchor) / mean, 1);
	TimestampTz next;

	/* Days and months vary in length, so the estimate can be off either way. */
	while (count > 1 && add_intervals(schedule, anchor, count - 1) > after)
		count--;
	while ((next = add_intervals(schedule, anchor, count)) <= after)
		count++;
	return next;
}

/*
 * Returns the schedule's first firing strictly after "after".  An interval
 * fires at each of its multiples from "anchor", with days and months taken from
 * the calendar of the time zone; other schedules ignore the anchor.  Fails if
 * either time is infinite, or if there is no such firing within the range of
 * timestamps.
 */
TimestampTz
ap_recurrence_next(const ApSchedule *schedule, TimestampTz anchor,
				   TimestampTz after)
{
	if (TIMESTAMP_NOT_FINITE(anchor) || TIMESTAMP_NOT_FINITE(after))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot find the next firing after an infinite timestamp"));

	if (schedule->is_interval)
		return next_by_interval(schedule, anchor, after);
	return next_by_cron(schedule, after);
}
