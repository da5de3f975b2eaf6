/*-------------------------------------------------------------------------
 *
 * cron_fields.h
 *	  Five-field cron schedules: reading them and finding their next firing.
 *
 * Nothing here allocates, keeps state or reads a clock.  Times are seconds
 * since 1970-01-01 00:00 UTC on the proleptic Gregorian calendar.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_CALENDAR_CRON_FIELDS_H
#define AP_CALENDAR_CRON_FIELDS_H

typedef enum ApCronField
{
	AP_CRON_MINUTE,
	AP_CRON_HOUR,
	AP_CRON_DAY,
	AP_CRON_MONTH,
	AP_CRON_WEEKDAY
} ApCronField;

#define AP_CRON_NUM_FIELDS (AP_CRON_WEEKDAY + 1)

/* A day of the week comes at most this often in a month. */
#define AP_CRON_MAX_WEEKS 5

typedef struct ApCron
{
	/* Bit n is set if the field allows n.  Sunday is 0, never 7. */
	uint64 allowed[AP_CRON_NUM_FIELDS];

	/* What else the day of month allows, as sets of bits */
	uint64 before_last;	 /* "L-n", where "L" and "$" have n = 0 */
	uint64 workday_near; /* "nW" */
	bool last_workday;	 /* "LW" */

	/* What else the day of week allows, with a bit for each such day */
	uint64 in_week[AP_CRON_MAX_WEEKS]; /* "d#n" is in element n - 1 */
	uint64 in_last_week;			   /* "dL" */

	/* Either day field suffices, since neither begins with a star. */
	bool either_day;

	/* Neither the minute nor the hour begins with a star. */
	bool fixed_time;
} ApCron;

typedef enum ApCronProblem
{
	AP_CRON_NO_PROBLEM,

	/* faults of the whole schedule */
	AP_CRON_FIELD_COUNT,
	AP_CRON_UNKNOWN_NICKNAME,
	AP_CRON_AT_STARTUP,
	AP_CRON_NEVER_FIRES,

	/* faults of one field */
	AP_CRON_BAD_SYNTAX,
	AP_CRON_BAD_VALUE,
	AP_CRON_BAD_STEP,
	AP_CRON_BAD_WEEK,
	AP_CRON_TWELVE_HOUR_RANGE,

	/* doubts about one field, which leave the schedule usable; gravest last */
	AP_CRON_UNEVEN_STEP,
	AP_CRON_STEP_TOO_LARGE
} ApCronProblem;

typedef struct ApCronError
{
	ApCronProblem problem;
	int nfields; /* how many the schedule has */

	/* For a problem of one field: which, and its text within the schedule. */
	ApCronField field;
	const char *text; /* NULL for other faults */
	int length;
	int step; /* for a doubt, the step that it is about */
} ApCronError;

typedef struct ApCronFieldInfo
{
	const char *label;
	int min;
	int max;
	int period; /* how many different values there are */
	const char *unit;
	const char *const *names; /* of min and up, ending in NULL; or NULL */
} ApCronFieldInfo;

extern const ApCronFieldInfo ap_cron_fields[AP_CRON_NUM_FIELDS];

/*
 * A time zone.  Returns the seconds by which its clocks are ahead of UTC at
 * "time", at most a week either way, and sets *until to the first later time
 * at which that may change, or to AP_CRON_FOREVER.
 */
typedef int32 (*ApCronZone)(void *arg, int64 time, int64 *until);

#define AP_CRON_FOREVER PG_INT64_MAX

extern bool ap_cron_parse(const char *schedule, ApCron *cron,
						  ApCronError *error);
extern bool ap_cron_allows_day(const ApCron *cron, int day, int month_length,
							   int weekday);
extern bool ap_cron_next(const ApCron *cron, int64 after, ApCronZone zone,
						 void *zone_arg, int64 *next);

#endif /* AP_CALENDAR_CRON_FIELDS_H */
