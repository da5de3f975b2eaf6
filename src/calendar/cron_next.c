/*-------------------------------------------------------------------------
 *
 * cron_next.c
 *	  Finds the next firing of a cron schedule in a time zone.
 *
 * A "reading" is what the zone's clocks show, in seconds since they showed
 * 1970-01-01 00:00.  Between two clock changes readings and times differ by
 * a constant, so the search takes those periods one by one and does plain
 * calendar arithmetic within each.
 *
 * As in Vixie cron, there are two kinds of schedule:
 *
 * - One with a fixed time fires when the clocks first reach or pass a reading
 *	 that matches.  A repeated reading thus fires at its first occurrence, and
 *	 all skipped ones fire together, once, when the gap ends.
 *
 * - One whose minute or hour begins with a star fires whenever the clocks
 *	 show a reading that matches.  It keeps its rhythm through a repeated hour
 *	 and makes up for nothing after a gap.
 *
 * Nothing here allocates, locks or reads a clock.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "calendar/cron_fields.h"

#define MINUTES_IN_DAY (24 * 60)
#define SECONDS_IN_DAY (MINUTES_IN_DAY * INT64CONST(60))

#define SUNDAY 0
#define SATURDAY 6
#define WEEKDAY_OF_DAY_0 4

/* Dates and weekdays repeat after 400 years, and so do a zone's rules. */
#define DAYS_IN_400_YEARS 146097
#define HORIZON (DAYS_IN_400_YEARS * SECONDS_IN_DAY)

/*
 * How far back to begin.  A zone is never more than a week from UTC, so no
 * clock change before this can still be repeating readings.
 */
#define LOOKBACK (14 * SECONDS_IN_DAY)

typedef struct Month
{
	int64 year;
	int number;		 /* 1 to 12 */
	int64 first_day; /* in days since 1970-01-01 */
} Month;

static int64
floor_div(int64 dividend, int64 divisor)
{
	return dividend / divisor - (dividend % divisor < 0 ? 1 : 0);
}

static bool
has_bit(uint64 bits, int n)
{
	return ((bits >> n) & 1) != 0;
}

static bool
allows(const ApCron *cron, ApCronField field, int value)
{
	return has_bit(cron->allowed[field], value);
}

static int64
leap_years_before(int64 year)
{
	return floor_div(year - 1, 4) - floor_div(year - 1, 100) +
		   floor_div(year - 1, 400);
}

static int
month_length(const Month *month)
{
	static const int lengths[] = {31, 28, 31, 30, 31, 30,
								  31, 31, 30, 31, 30, 31};

	if (month->number == 2 &&
		leap_years_before(month->year + 1) > leap_years_before(month->year))
		return 29;
	return lengths[month->number - 1];
}

static void
advance_month(Month *month)
{
	month->first_day += month_length(month);
	if (++month->number > 12)
	{
		month->number = 1;
		month->year++;
	}
}

static Month
month_containing(int64 day)
{
	Month month;

	/* The mean length of a year can guess one too late, so start earlier. */
	month.year = 1970 + floor_div(day * 400, DAYS_IN_400_YEARS) - 1;
	month.number = 1;
	month.first_day = (month.year - 1970) * 365 +
					  leap_years_before(month.year) - leap_years_before(1970);

	while (month.first_day + month_length(&month) <= day)
		advance_month(&month);
	return month;
}

/*
 * Is the day the one from Monday to Friday that is nearest to "target"?  The
 * search does not leave the month, so Saturday the 1st gives Monday the 3rd.
 */
static bool
is_workday_near(int target, int day, int month_length, int weekday)
{
	switch ((weekday + target - day + 7) % 7)
	{
		case SATURDAY:
			return day == (target == 1 ? 3 : target - 1);
		case SUNDAY:
			return day == (target == month_length ? target - 2 : target + 1);
		default:
			return day == target;
	}
}

/*
 * Returns whether the two day fields allow a day, which is given by its number
 * in a month of that length and by its day of the week, with Sunday as 0.
 */
bool
ap_cron_allows_day(const ApCron *cron, int day, int month_length, int weekday)
{
	bool by_date = allows(cron, AP_CRON_DAY, day) ||
				   has_bit(cron->before_last, month_length - day);
	bool by_weekday =
		allows(cron, AP_CRON_WEEKDAY, weekday) ||
		has_bit(cron->in_week[(day - 1) / 7], weekday) ||
		(day + 7 > month_length && has_bit(cron->in_last_week, weekday));

	for (int target = Max(day - 2, 1); target <= Min(day + 2, month_length);
		 target++)
	{
		if (has_bit(cron->workday_near, target) ||
			(cron->last_workday && target == month_length))
			by_date |= is_workday_near(target, day, month_length, weekday);
	}

	return cron->either_day ? (by_date || by_weekday) : (by_date && by_weekday);
}

static bool
day_matches(const ApCron *cron, const Month *month, int64 day)
{
	return ap_cron_allows_day(cron, (int) (day - month->first_day) + 1,
							  month_length(month),
							  (int) ((day % 7 + 7 + WEEKDAY_OF_DAY_0) % 7));
}

/* Returns the first matching minute of a day from "from" on, or -1. */
static int
first_minute(const ApCron *cron, int from)
{
	int minute = from;

	while (minute < MINUTES_IN_DAY)
	{
		if (!allows(cron, AP_CRON_HOUR, minute / 60))
			minute += 60 - minute % 60;
		else if (!allows(cron, AP_CRON_MINUTE, minute % 60))
			minute++;
		else
			return minute;
	}
	return -1;
}

/* Finds the first matching reading that is at least "from" and below "to". */
static bool
first_reading(const ApCron *cron, int64 from, int64 to, int64 *reading)
{
	int64 from_minute = floor_div(from + 59, 60);
	int64 from_day = floor_div(from_minute, MINUTES_IN_DAY);

	for (Month month = month_containing(from_day);
		 month.first_day * SECONDS_IN_DAY < to; advance_month(&month))
	{
		int64 end_day = month.first_day + month_length(&month);

		if (!allows(cron, AP_CRON_MONTH, month.number))
			continue;

		for (int64 day = Max(from_day, month.first_day); day < end_day; day++)
		{
			int minute;

			if (!day_matches(cron, &month, day))
				continue;
			minute = first_minute(
				cron, (int) Max(from_minute - day * MINUTES_IN_DAY, 0));
			if (minute >= 0)
			{
				*reading = (day * MINUTES_IN_DAY + minute) * 60;
				return *reading < to;
			}
		}
	}
	return false;
}

/*
 * Sets *next to the first firing strictly after "after", which must be within
 * 2^60 seconds of 1970.
 *
 * Returns false if there is none.  For a schedule that ap_cron_parse()
 * accepted, that takes a zone whose clocks skip every reading that matches.
 */
bool
ap_cron_next(const ApCron *cron, int64 after, ApCronZone zone, void *zone_arg,
			 int64 *next)
{
	int64 horizon = after + HORIZON;
	int64 reached = PG_INT64_MIN; /* earlier periods got up to here */
	int64 end;

	for (int64 start = after - LOOKBACK; start < horizon; start = end)
	{
		int32 offset = zone(zone_arg, start, &end);
		int64 from = Max(start, after + 1) + offset;
		int64 reading;

		end = Min(end, horizon);

		/*
		 * For a fixed time, start from the highest reading that the clocks have
		 * reached.  That leaves out repeated readings, and takes in those of a
		 * gap, provided that the gap ends later than "after".
		 */
		if (cron->fixed_time)
			from = start > after ? reached : Max(from, reached);

		if (end > after + 1 &&
			first_reading(cron, from, end + offset, &reading))
		{
			*next = Max(reading - offset, start);
			return true;
		}
		reached = Max(reached, end + offset);
	}
	return false;
}
