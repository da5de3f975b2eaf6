/*-------------------------------------------------------------------------
 *
 * recurrence.c
 *	  When a recurring job fires next: joins the cron arithmetic to the
 *	  server's time zones, intervals and error reports.
 *
 * No lock, catalog or transaction is needed, and no setting of the session
 * affects the answer, so every process computes the same one.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "pgtime.h"
#include "utils/datetime.h"
#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"

#include "base/recurrence.h"
#include "core/cron.h"

#define UNIX_TO_POSTGRES_SECS \
	((int64) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY)

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/*
 * Abbreviations such as "PST" are not looked up, because their meaning depends
 * on the session's timezone_abbreviations.
 */
static pg_tz *
lookup_zone(const char *name)
{
	pg_tz *zone = pg_tzset(name);

	if (zone == NULL)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("time zone \"%s\" not recognized", name),
			errhint(
				"Use a name from pg_timezone_names, such as \"America/New_York\"."));
	if (!pg_tz_acceptable(zone))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("time zone \"%s\" appears to use leap seconds", name),
				errdetail("PostgreSQL does not support leap seconds."));
	return zone;
}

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

static int
errdetail_field_values(const ApCronError *error)
{
	const ApCronFieldInfo *info = &ap_cron_fields[error->field];

	if (info->names != NULL)
		return errdetail(
			"Values are numbers from %d to %d, or names such as \"%.3s\".",
			info->min, info->max, info->names[1]);
	if (error->field == AP_CRON_DAY)
		return errdetail(
			"Values are numbers from %d to %d, or \"$\" or \"L\" for the last day.",
			info->min, info->max);
	return errdetail("Values are numbers from %d to %d.", info->min, info->max);
}

/* Adds the detail and hint to the report that is being built. */
static int
errdetail_cron(const ApCronError *error)
{
	switch (error->problem)
	{
		case AP_CRON_FIELD_COUNT:
			errdetail(
				"It is not an interval, and a cron schedule has 5 fields, not %d.",
				error->nfields);
			return errhint(
				"Give the minute, hour, day of month, month and day of week, "
				"or an interval such as \"30 seconds\".");
		case AP_CRON_UNKNOWN_NICKNAME:
			return errhint(
				"Use one of @hourly, @daily, @midnight, @weekly, @monthly, "
				"@yearly and @annually, by itself.");
		case AP_CRON_AT_STARTUP:
			return errdetail(
				"A schedule must name times; firing at server start is not supported.");
		case AP_CRON_NEVER_FIRES:
			return errdetail(
				"It can never fire: none of its months has that day of month.");
		case AP_CRON_BAD_SYNTAX:
			return errdetail(
				"A field is \"*\", a value, a range such as \"1-5\", a step such as "
				"\"*/2\", or several of these separated by commas.");
		case AP_CRON_BAD_VALUE:
			return errdetail_field_values(error);
		case AP_CRON_BAD_STEP:
			return errdetail("A step must be a number greater than zero.");
		case AP_CRON_STEP_WITHOUT_RANGE:
			return errdetail(
				"A step must follow \"*\" or a range, as in \"*/2\" or \"1-5/2\".");
		case AP_CRON_BACKWARD_RANGE:
			errdetail("A range cannot run backward.");
			if (error->field == AP_CRON_WEEKDAY)
				return errhint(
					"Write 7 for a Sunday that ends a range, as in \"fri-7\".");
			return errhint("Write two ranges, separated by a comma.");
	}
	return 0;
}

static void
report_cron_error(const char *schedule, const ApCronError *error)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			error->text != NULL ?
				errmsg("invalid %s \"%s\" in schedule \"%s\"",
					   ap_cron_fields[error->field].label,
					   pnstrdup(error->text, error->length), schedule) :
				errmsg("invalid schedule \"%s\"", schedule),
			errdetail_cron(error));
}

static void
report_out_of_range(const char *schedule)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("next firing of schedule \"%s\" is out of range", schedule));
}

static TimestampTz
next_by_cron(const char *schedule, const ApCron *cron, TimestampTz after,
			 pg_tz *zone)
{
	int64 seconds = after / USECS_PER_SEC - (after % USECS_PER_SEC < 0 ? 1 : 0);
	int64 next;

	if (!ap_cron_next(cron, seconds + UNIX_TO_POSTGRES_SECS, zone_offset, zone,
					  &next))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid schedule \"%s\"", schedule),
			errdetail(
				"It can never fire: the clocks of time zone \"%s\" skip all its times.",
				pg_get_timezone_name(zone)));

	next -= UNIX_TO_POSTGRES_SECS;
	if (next >= END_TIMESTAMP / USECS_PER_SEC)
		report_out_of_range(schedule);
	return next * USECS_PER_SEC;
}

/*
 * Interval input skips punctuation and takes a bare number for seconds, so it
 * would read the mistyped cron schedule "5 * * *" as five seconds.
 */
static bool
could_be_interval(const char *schedule)
{
	return strpbrk(schedule, LETTERS ":") != NULL &&
		   strpbrk(schedule, "*/$?#") == NULL;
}

/*
 * Reads an interval with the decoders behind interval_in(), which itself
 * cannot fail softly before PostgreSQL 16.  Returns false if the schedule is
 * not an interval, and raises an error if it is one that cannot serve.
 */
static bool
parse_interval(const char *schedule, Interval *interval)
{
	char buffer[256];
	char *fields[MAXDATEFIELDS];
	int types[MAXDATEFIELDS];
	int nfields;
	int kind;
	int status;
	struct pg_itm_in parts = {0};

	if (!could_be_interval(schedule))
		return false;

	status = ParseDateTime(schedule, buffer, sizeof(buffer), fields, types,
						   MAXDATEFIELDS, &nfields);
	if (status == 0)
		status = DecodeInterval(fields, types, nfields, INTERVAL_FULL_RANGE,
								&kind, &parts);
	if (status == DTERR_BAD_FORMAT)
		status =
			DecodeISO8601Interval(unconstify(char *, schedule), &kind, &parts);
	if (status != 0 || kind != DTK_DELTA ||
		itmin2interval(&parts, interval) != 0)
		return false;

	/*
	 * "1 month -30 days" goes backward in February.  A leading minus is
	 * refused whatever follows, since IntervalStyle decides how far it reaches.
	 */
	if (interval->month < 0 || interval->day < 0 || interval->time < 0 ||
		(interval->month == 0 && interval->day == 0 && interval->time == 0) ||
		schedule[strspn(schedule, "@ \t\n\v\f\r")] == '-')
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid schedule \"%s\"", schedule),
			errdetail(
				"An interval must be greater than zero and have no negative part."));
	return true;
}

static TimestampTz
next_by_interval(const char *schedule, Interval *interval, TimestampTz after,
				 pg_tz *zone)
{
	pg_tz *saved_zone = session_timezone;
	double most_days = interval->month * 31.0 + interval->day + 1;
	volatile TimestampTz next = after;

	/* Not every supported server notices overflow in the addition itself. */
	if ((double) after + most_days * USECS_PER_DAY + interval->time >=
		(double) END_TIMESTAMP)
		report_out_of_range(schedule);

	/* Before PostgreSQL 16 the addition works only in the session's zone. */
	session_timezone = zone;
	PG_TRY();
	{
		next = DatumGetTimestampTz(DirectFunctionCall2(
			timestamptz_pl_interval, TimestampTzGetDatum(after),
			IntervalPGetDatum(interval)));
	}
	PG_FINALLY();
	{
		session_timezone = saved_zone;
	}
	PG_END_TRY();

	/* A POSIX zone specification can move the clocks by more than a day. */
	if (next <= after)
		report_out_of_range(schedule);
	return next;
}

/*
 * Returns the schedule's first firing strictly after "after".  An interval is
 * counted from "after", its days and months on the calendar of the time zone.
 */
TimestampTz
ap_recurrence_next(const char *schedule, TimestampTz after,
				   const char *time_zone)
{
	pg_tz *zone = lookup_zone(time_zone);
	ApCron cron;
	ApCronError error;
	Interval interval;

	if (TIMESTAMP_NOT_FINITE(after))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("cannot find the next firing after an infinite timestamp"));

	if (ap_cron_parse(schedule, &cron, &error))
		return next_by_cron(schedule, &cron, after, zone);

	if (!parse_interval(schedule, &interval))
		report_cron_error(schedule, &error);
	return next_by_interval(schedule, &interval, after, zone);
}
