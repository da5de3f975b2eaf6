/*-------------------------------------------------------------------------
 *
 * schedule.c
 *	  Reading a schedule and its time zone, and saying what is wrong with them.
 *
 * Reading and judging are separate steps.  An entry is stored as text and read
 * again at each firing, so whatever any release has accepted must stay readable
 * and keep its meaning.  Only a new definition is held to being unambiguous.
 *
 * No lock is needed, and no setting of the session affects the outcome, so
 * every process reads a schedule alike.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/duration.h"
#include "base/typography.h"
#include "calendar/schedule.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define SPACES " \t\n\v\f\r"

/* Is the word, in any case, in a list that ends with NULL? */
static bool
is_one_of(const char *word, const char *const *list)
{
	while (*list != NULL && pg_strcasecmp(word, *list) != 0)
		list++;
	return *list != NULL;
}

static int
errhint_zone_name(void)
{
	return errhint(
		"Use a name from pg_timezone_names, such as \"America/New_York\".");
}

/*
 * Abbreviations such as "PST" are not looked up, because their meaning depends
 * on the session's timezone_abbreviations.
 */
static pg_tz *
lookup_zone(const char *name)
{
	pg_tz *zone = pg_tzset(name);

	if (zone == NULL)
		zone = pg_tzset(ap_plain_text(name));
	if (zone == NULL)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("time zone \"%s\" not recognized", name),
				errhint_zone_name());
	if (!pg_tz_acceptable(zone))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("time zone \"%s\" appears to use leap seconds", name),
				errdetail("PostgreSQL does not support leap seconds."));
	return zone;
}

/* Returns why a zone may not be the one that its writer meant, or NULL. */
static const char *
zone_doubt(pg_tz *zone)
{
	static const char *const abbreviations[] = {"CET", "EET", "EST", "MET",
												"MST", "WET", NULL};
	static const char *const names_with_digits[] = {"CST6CDT", "EST5EDT",
													"MST7MDT", "PST8PDT", NULL};
	const char *name = pg_get_timezone_name(zone);
	long int offset;

	if (is_one_of(name, abbreviations))
		return "An abbreviation does not say whether daylight saving time applies.";

	/*
	 * The server takes any other name with a digit for a POSIX specification,
	 * and gives it back in upper case.  Whoever writes out the rules of one,
	 * after a comma, knows that syntax.
	 */
	if (strpbrk(name, DIGITS) == NULL || is_one_of(name, names_with_digits) ||
		strstr(name, "Etc/GMT") != NULL || strchr(name, ',') != NULL ||
		(pg_get_timezone_offset(zone, &offset) && offset == 0))
		return NULL;
	return "A positive offset is east of Greenwich in ISO 8601, but west of it in POSIX.";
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

/* Says what the writer of a text with too few or too many words was after. */
static int
errdetail_field_count(const char *text, int nfields)
{
	if (strstr(text, "TZ=") != NULL)
	{
		errdetail("A schedule cannot name its time zone.");
		return errhint("Pass the zone as time_zone.");
	}
	if (nfields > AP_CRON_NUM_FIELDS && strpbrk(text, "*?") != NULL)
	{
		errdetail(
			"It has %d fields, not 5. Other schedulers use a sixth for the second, the year or the command.",
			nfields);
		return errhint(
			"Give only the minute, hour, day of month, month and day of week, or an interval such as \"30 seconds\". "
			"Write days of the week as names, since those schedulers may number them differently.");
	}
	errdetail(
		"It is not an interval, and a cron schedule has 5 fields, not %d.",
		nfields);
	return errhint(
		"Give the minute, hour, day of month, month and day of week, as in \"30 2 * * *\" for 02:30 each day, "
		"or an interval such as \"30 seconds\".");
}

/* Adds the detail and hint to the report that is being built. */
static int
errdetail_cron(const char *text, const ApCronError *error)
{
	const ApCronFieldInfo *info = &ap_cron_fields[error->field];

	switch (error->problem)
	{
		case AP_CRON_NO_PROBLEM:
			break;
		case AP_CRON_FIELD_COUNT:
			return errdetail_field_count(text, error->nfields);
		case AP_CRON_UNKNOWN_NICKNAME:
			return errhint(
				"Use one of @minutely, @hourly, @daily, @weekly, @monthly, @quarterly "
				"and @yearly by itself, or @every before an interval.");
		case AP_CRON_AT_STARTUP:
			return errdetail(
				"A schedule must name times; firing at server start is not supported.");
		case AP_CRON_NEVER_FIRES:
			return errdetail(
				"It can never fire: none of its months has such a day.");
		case AP_CRON_BAD_SYNTAX:
			return errdetail(
				"A field is \"*\", a value, a range such as \"1-5\", a step such as "
				"\"*/2\", or several of these separated by commas.");
		case AP_CRON_BAD_VALUE:
			return errdetail_field_values(error);
		case AP_CRON_BAD_STEP:
			return errdetail("A step must be a number greater than zero.");
		case AP_CRON_BAD_WEEK:
			return errdetail("The number after \"#\" must be from 1 to %d.",
							 AP_CRON_MAX_WEEKS);
		case AP_CRON_TWELVE_HOUR_RANGE:
			errdetail(
				"The range could end in the afternoon or on the next morning.");
			return errhint(
				"Use the 24-hour clock, as in \"9-17\", or write two ranges, as in \"9-23,0-5\".");
		case AP_CRON_UNEVEN_STEP:
			errdetail(
				"A step starts again each time that its field does, so one gap is shorter than the others.");
			return errhint(
				"For an even pace, write an interval such as \"every %d %s\".",
				error->step, info->unit);
		case AP_CRON_STEP_TOO_LARGE:
			errdetail(
				"The step exceeds the range of the field, so only the first value would match.");
			return errhint(
				"Write an interval such as \"every %d %s\", or that one value.",
				error->step, info->unit);
	}
	return 0;
}

static char *
field_text(const ApCronError *error)
{
	return pnstrdup(error->text, error->length);
}

/* Returns the interval that "every ..." or "@every ..." names, or NULL. */
static const char *
after_every(const char *text)
{
	static const char *const units[] = {"second", "minute", "hour", "day",
										"week",	  "month",	"year", NULL};
	static const char every[] = "every";

	if (*text == '@')
		text++;
	if (pg_strncasecmp(text, every, strlen(every)) != 0)
		return NULL;
	text += strlen(every);
	text += strspn(text, SPACES);
	return is_one_of(text, units) ? psprintf("1 %s", text) : text;
}

/* Rewrites "pt15m" and "1 hour and 30 minutes" for the server to read. */
static const char *
standard_interval(const char *text)
{
	static const char conjunction[] = " and ";
	char *copy = pstrdup(text);
	bool is_iso = pg_ascii_toupper(text[0]) == 'P';

	for (char *c = copy; *c != '\0'; c++)
	{
		if (is_iso)
			*c = (char) pg_ascii_toupper(*c);
		else if (pg_strncasecmp(c, conjunction, strlen(conjunction)) == 0)
			memset(c, ' ', strlen(conjunction));
	}
	return copy;
}

/*
 * Returns false if the text is not an interval, and raises an error if it is
 * one that cannot serve.
 */
static bool
read_interval(ApSchedule *schedule, const char *text)
{
	const Interval *interval = &schedule->interval;

	text = standard_interval(text);

	/*
	 * Interval input skips punctuation and takes a bare number for seconds, so
	 * it would read the mistyped cron schedule "5 * * *" as five seconds.
	 */
	if (strpbrk(text, LETTERS ":") == NULL || strpbrk(text, "*/$?#") != NULL ||
		!ap_duration_parse(text, &schedule->interval))
		return false;

	/*
	 * "1 month -30 days" goes backward in February.  A leading minus is
	 * refused whatever follows, since IntervalStyle decides how far it reaches.
	 */
	if (interval->month < 0 || interval->day < 0 || interval->time < 0 ||
		(interval->month == 0 && interval->day == 0 && interval->time == 0) ||
		text[strspn(text, "@" SPACES)] == '-')
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid schedule \"%s\"", schedule->text),
				errdetail("An interval must be greater than zero and have no negative part."));

	schedule->is_interval = true;
	schedule->interval_text = text;
	return true;
}

/*
 * Fills in *schedule, or raises an error if the text or the zone has no meaning
 * at all.  The result points to both strings.  Must be called in a transaction.
 */
void
ap_schedule_read(ApSchedule *schedule, const char *text, const char *time_zone)
{
	const char *plain = ap_plain_text(text);
	const char *pace = after_every(plain);
	const ApCronError *error = &schedule->doubt;

	*schedule = (ApSchedule){
		.text = text, .zone_name = time_zone, .zone = lookup_zone(time_zone)};

	if (pace != NULL)
	{
		if (!read_interval(schedule, pace))
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("invalid schedule \"%s\"", text),
					errdetail("Only an interval, such as \"5 minutes\", can follow \"every\"."),
					errhint("Write days and times as cron fields, as in \"30 2 * * mon\" for 02:30 each Monday."));
	}
	else if (!ap_cron_parse(plain, &schedule->cron, &schedule->doubt) &&
			 !read_interval(schedule, plain))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				error->text != NULL ?
				errmsg("invalid %s \"%s\" in schedule \"%s\"",
					   ap_cron_fields[error->field].label, field_text(error),
					   text) :
				errmsg("invalid schedule \"%s\"", text),
				errdetail_cron(plain, error));
}

/*
 * "02:00" and "14:30:00" look like times of day.  "00:05:00" is how the server
 * prints five minutes, and is rarely meant as five past midnight.
 */
static bool
could_be_time_of_day(const ApSchedule *schedule)
{
	const char *text = schedule->interval_text;
	int64 time = schedule->interval.time;

	return text[strspn(text, DIGITS ":")] == '\0' && time < USECS_PER_DAY &&
		   (time >= USECS_PER_HOUR || strchr(text, ':') == strrchr(text, ':'));
}

static void
report_ambiguous_interval(const ApSchedule *schedule, int elevel)
{
	const char *doubt = ap_duration_doubt(schedule->interval_text);
	int minutes =
		(int) (schedule->interval.time % USECS_PER_DAY / USECS_PER_MINUTE);

	if (could_be_time_of_day(schedule))
		ereport(elevel,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("schedule \"%s\" is ambiguous", schedule->text),
				errdetail("It could be a time of day or an interval."),
				errhint("Write \"%d %d * * *\" for that time each day, or \"%d hours %d minutes\" for the interval.",
						minutes % MINS_PER_HOUR, minutes / MINS_PER_HOUR,
						minutes / MINS_PER_HOUR, minutes % MINS_PER_HOUR));
	else if (doubt != NULL)
		ereport(elevel,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("schedule \"%s\" is ambiguous", schedule->text),
				errdetail_internal("%s", doubt),
				errhint("Write a unit after each number, as in \"1 hour 30 minutes\", or cron fields, as in \"30 2 * * *\" for 02:30 each day."));
}

/*
 * Reports, at "elevel", each way in which the schedule or its zone could mean
 * something else to its writer than it does to us.
 */
void
ap_schedule_report_ambiguity(const ApSchedule *schedule, int elevel)
{
	const ApCronError *doubt = &schedule->doubt;
	const char *about_zone = zone_doubt(schedule->zone);

	if (about_zone != NULL)
		ereport(elevel,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("time zone \"%s\" is ambiguous", schedule->zone_name),
				errdetail_internal("%s", about_zone),
				errhint_zone_name());

	if (schedule->is_interval)
		report_ambiguous_interval(schedule, elevel);
	else if (doubt->problem == AP_CRON_STEP_TOO_LARGE)
		ereport(elevel,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s \"%s\" in schedule \"%s\" is ambiguous",
					   ap_cron_fields[doubt->field].label, field_text(doubt),
					   schedule->text),
				errdetail_cron(schedule->text, doubt));
}

/*
 * Sends a notice for each part of the schedule that has a settled meaning, but
 * one that often surprises.
 */
void
ap_schedule_notice_surprises(const ApSchedule *schedule)
{
	const ApCronError *doubt = &schedule->doubt;
	const Interval *interval = &schedule->interval;
	long int offset;

	if (strstr(pg_get_timezone_name(schedule->zone), "Etc/GMT") != NULL &&
		pg_get_timezone_offset(schedule->zone, &offset) && offset != 0)
		ereport(NOTICE,
				offset < 0 ?
				errmsg("time zone \"%s\" is west of Greenwich", schedule->zone_name) :
				errmsg("time zone \"%s\" is east of Greenwich", schedule->zone_name),
				errdetail("The sign in its name is the opposite of that in ISO 8601."),
				errhint_zone_name());

	if (schedule->is_interval)
	{
		if (strchr(schedule->interval_text, ':') != NULL &&
			interval->time != 0 && (interval->day != 0 || interval->month != 0))
			ereport(NOTICE,
					errmsg("schedule \"%s\" is one interval, and names no time of day",
						   schedule->text),
					errdetail("Its hours and minutes are added to the gap between firings."),
					errhint("For a time of day, write cron fields, as in \"0 2 * * *\" for 02:00 each day."));
		return;
	}

	if (doubt->problem == AP_CRON_UNEVEN_STEP)
		ereport(NOTICE,
				errmsg("%s \"%s\" in schedule \"%s\" does not fire at an even pace",
					   ap_cron_fields[doubt->field].label, field_text(doubt),
					   schedule->text),
				errdetail_cron(schedule->text, doubt));
	if (schedule->cron.either_day)
		ereport(NOTICE,
				errmsg("schedule \"%s\" fires on each day that matches either day field",
					   schedule->text),
				errhint("For the first Monday of each month, write \"*\" and \"mon#1\"."));
}
