/*-------------------------------------------------------------------------
 *
 * test_cron.c
 *	  Tests the cron parser and the search for a firing.
 *
 * Examples come first.  Then random schedules, in random zones, are compared
 * with an oracle that ticks through every minute.  The oracle shares nothing
 * with the code under test: it takes its calendar from gmtime() and its field
 * values from the generator that wrote the schedule's text.
 *
 * An argument replaces the default seed.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include <time.h>

#include "calendar/cron_fields.h"

#include "tap.h"

#define MINUTE INT64CONST(60)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

#define MAX_CHANGES 6

typedef struct Zone
{
	int nchanges;
	int64 changes[MAX_CHANGES];
	int32 offsets[MAX_CHANGES + 1]; /* [i] holds until changes[i] */
} Zone;

/* A schedule's text beside what it is meant to say. */
typedef struct Model
{
	char text[512];
	bool values[AP_CRON_NUM_FIELDS][60];
	bool star[AP_CRON_NUM_FIELDS];
	bool last_day;
} Model;

/* How much of interest the random cases met. */
typedef struct Tally
{
	int firings;
	int made_up;   /* at the end of a gap */
	int held_back; /* on a reading's second occurrence */
} Tally;

static Zone utc;

/* In 2024: forward on 10 March at 07:00 UTC, back on 3 November at 06:00. */
static Zone new_york = {
	2, {1710054000, 1730613600}, {-5 * HOUR, -4 * HOUR, -5 * HOUR}};

static uint64 random_state;

static int
random_between(int low, int high)
{
	random_state = random_state * UINT64CONST(6364136223846793005) + 1;
	return low + (int) ((random_state >> 33) % (uint64) (high - low + 1));
}

static bool
one_in(int n)
{
	return random_between(1, n) == 1;
}

static int32
zone_offset(void *arg, int64 time, int64 *until)
{
	const Zone *zone = arg;
	int i = 0;

	while (i < zone->nchanges && zone->changes[i] <= time)
		i++;
	*until = i < zone->nchanges ? zone->changes[i] : AP_CRON_FOREVER;
	return zone->offsets[i];
}

/* Skips 02:00 to 03:00 every day, and makes up for it at noon. */
static int32
restless_zone(void *arg, int64 time, int64 *until)
{
	int64 midnight = time - time % DAY;

	(void) arg;
	if (time >= midnight + 2 * HOUR && time < midnight + 12 * HOUR)
	{
		*until = midnight + 12 * HOUR;
		return HOUR;
	}
	*until = midnight + 2 * HOUR + (time < midnight + 2 * HOUR ? 0 : DAY);
	return 0;
}

static struct tm
calendar(int64 time)
{
	time_t seconds = (time_t) time;

	return *gmtime(&seconds);
}

/* Reads "YYYY-MM-DD HH:MM" as UTC. */
static int64
time_of(const char *text)
{
	struct tm tm = {0};

	tm.tm_year = atoi(text) - 1900;
	tm.tm_mon = atoi(text + 5) - 1;
	tm.tm_mday = atoi(text + 8);
	tm.tm_hour = atoi(text + 11);
	tm.tm_min = atoi(text + 14);
	return timegm(&tm);
}

static void
test_firings(void)
{
	static const struct
	{
		const char *schedule;
		Zone *zone;
		const char *after; /* both in UTC */
		const char *next;
	} cases[] = {
		{"* * * * *", &utc, "1969-12-31 23:58", "1969-12-31 23:59"},
		{"*/90 * * * *", &utc, "2024-01-10 12:00", "2024-01-10 13:00"},
		{"@hourly", &utc, "2024-01-10 12:00", "2024-01-10 13:00"},
		{" @Daily ", &utc, "2024-01-10 12:00", "2024-01-11 00:00"},
		{"@midnight", &utc, "2024-01-10 12:00", "2024-01-11 00:00"},
		{"@weekly", &utc, "2024-01-10 12:00", "2024-01-14 00:00"},
		{"@monthly", &utc, "2024-01-10 12:00", "2024-02-01 00:00"},
		{"@yearly", &utc, "2024-01-10 12:00", "2025-01-01 00:00"},
		{"@annually", &utc, "2024-01-10 12:00", "2025-01-01 00:00"},
		{"0 0 * * 7", &utc, "2024-01-10 12:00", "2024-01-14 00:00"},
		{"0 0 $ 2 *", &utc, "2000-01-01 00:00", "2000-02-29 00:00"},
		{"0 0 L 2 *", &utc, "2100-01-01 00:00", "2100-02-28 00:00"},
		{"0 0 29 2 *", &utc, "2096-03-01 00:00", "2104-02-29 00:00"},
		{"0 0 29 2 */7", &utc, "2088-03-01 00:00", "2128-02-29 00:00"},

		/* A range may run through the end of its field. */
		{"0 22-2/2 * * *", &utc, "2024-01-10 22:00", "2024-01-11 00:00"},
		{"0 0 * * sat-sun", &utc, "2024-01-13 12:00", "2024-01-14 00:00"},
		{"0 0 30-2 * *", &utc, "2024-02-02 12:00", "2024-03-01 00:00"},
		{"0 0 1 dec-feb/2 *", &utc, "2023-12-10 12:00", "2024-02-01 00:00"},

		/* A step needs no end, and Sunday is not counted twice. */
		{"5/20 * * * *", &utc, "2024-01-10 12:25", "2024-01-10 12:45"},
		{"0 0 * * 1/2", &utc, "2024-01-12 12:00", "2024-01-15 00:00"},

		/* Days that are counted within the month */
		{"0 0 ? * 5#2", &utc, "2024-01-12 12:00", "2024-02-09 00:00"},
		{"0 0 * 2 thu#5", &utc, "2024-03-01 00:00", "2052-02-29 00:00"},
		{"0 0 * * 4L", &utc, "2024-02-01 00:00", "2024-02-29 00:00"},
		{"0 0 L-28 2 *", &utc, "2024-03-01 00:00", "2028-02-01 00:00"},
		{"0 0 15W * ?", &utc, "2024-06-01 00:00", "2024-06-14 00:00"},
		{"0 0 15W * ?", &utc, "2024-09-01 00:00", "2024-09-16 00:00"},
		{"0 0 1W * ?", &utc, "2024-05-02 00:00", "2024-06-03 00:00"},
		{"0 0 31W * ?", &utc, "2024-04-01 00:00", "2024-05-31 00:00"},
		{"0 0 LW * ?", &utc, "2024-03-01 00:00", "2024-03-29 00:00"},

		/* Either day field suffices, unless one begins with a star. */
		{"0 0 30 2 mon", &utc, "2024-01-10 12:00", "2024-02-05 00:00"},
		{"0 0 1-31/2 * fri", &utc, "2024-01-10 12:00", "2024-01-11 00:00"},
		{"0 0 */2 * fri", &utc, "2024-01-10 12:00", "2024-01-19 00:00"},

		{"30 2 * * *", &new_york, "2024-03-09 07:30", "2024-03-10 07:00"},
		{"30 2 * * *", &new_york, "2024-03-10 07:00", "2024-03-11 06:30"},
		{"0,30 2,3 * * *", &new_york, "2024-03-10 07:00", "2024-03-10 07:30"},
		{"30 * * * *", &new_york, "2024-03-10 06:30", "2024-03-10 07:30"},
		{"*/30 2 * * *", &new_york, "2024-03-10 06:00", "2024-03-11 06:00"},
		{"30 1 * * *", &new_york, "2024-11-02 05:30", "2024-11-03 05:30"},
		{"30 1 * * *", &new_york, "2024-11-03 05:30", "2024-11-04 06:30"},
		{"30 1 * * *", &new_york, "2024-11-03 06:10", "2024-11-04 06:30"},
		{"30 * * * *", &new_york, "2024-11-03 05:30", "2024-11-03 06:30"},
		{"*/30 1 * * *", &new_york, "2024-11-03 05:30", "2024-11-03 06:00"},
		{"0/30 1 * * *", &new_york, "2024-11-03 05:30", "2024-11-03 06:00"},
	};
	ApCron cron;
	ApCronError error;
	int64 next;

	for (size_t i = 0; i < lengthof(cases); i++)
		ok(ap_cron_parse(cases[i].schedule, &cron, &error) &&
			   ap_cron_next(&cron, time_of(cases[i].after), zone_offset,
							cases[i].zone, &next) &&
			   next == time_of(cases[i].next),
		   "example %d fires at %s", (int) i, cases[i].next);

	ok(ap_cron_parse("* 2 * * *", &cron, &error) &&
		   !ap_cron_next(&cron, time_of("2024-01-10 12:00"), restless_zone,
						 NULL, &next),
	   "the search ends in a zone that skips every matching time");
}

static void
test_problems(void)
{
	static const struct
	{
		const char *schedule;
		ApCronProblem problem;
		const char *label; /* of the field to blame, if any */
		const char *text;
	} cases[] = {
		{"", AP_CRON_FIELD_COUNT, NULL, NULL},
		{"* * * *", AP_CRON_FIELD_COUNT, NULL, NULL},
		{"* * * * * *", AP_CRON_FIELD_COUNT, NULL, NULL},
		{"@", AP_CRON_UNKNOWN_NICKNAME, NULL, NULL},
		{"@daily 5", AP_CRON_UNKNOWN_NICKNAME, NULL, NULL},
		{"@reboot", AP_CRON_AT_STARTUP, NULL, NULL},
		{"@restart", AP_CRON_AT_STARTUP, NULL, NULL},
		{"0 0 30 2 *", AP_CRON_NEVER_FIRES, NULL, NULL},
		{"0 0 31 2,4,6,9,11 */2", AP_CRON_NEVER_FIRES, NULL, NULL},
		{"60 * * * *", AP_CRON_BAD_VALUE, "minute", "60"},
		{"4294967296 * * * *", AP_CRON_BAD_VALUE, "minute", "4294967296"},
		{"* 1-24 * * *", AP_CRON_BAD_VALUE, "hour", "1-24"},
		{"* L * * *", AP_CRON_BAD_VALUE, "hour", "L"},
		{"* * 0 * *", AP_CRON_BAD_VALUE, "day of month", "0"},
		{"* * 32 * *", AP_CRON_BAD_VALUE, "day of month", "32"},
		{"* * * 0 *", AP_CRON_BAD_VALUE, "month", "0"},
		{"* * * mon *", AP_CRON_BAD_VALUE, "month", "mon"},
		{"* * * * 8", AP_CRON_BAD_VALUE, "day of week", "8"},
		{"* * * * mondays", AP_CRON_BAD_VALUE, "day of week", "mondays"},
		{"* * * * 1,", AP_CRON_BAD_SYNTAX, "day of week", "1,"},
		{"-1 * * * *", AP_CRON_BAD_SYNTAX, "minute", "-1"},
		{"* 1- * * *", AP_CRON_BAD_SYNTAX, "hour", "1-"},
		{"* * L- * *", AP_CRON_BAD_SYNTAX, "day of month", "L-"},
		{"* * * * 5#0", AP_CRON_BAD_WEEK, "day of week", "5#0"},
		{"*/0 * * * *", AP_CRON_BAD_STEP, "minute", "*/0"},
		{"* */ * * *", AP_CRON_BAD_STEP, "hour", "*/"},
		{"* 9-5 * * *", AP_CRON_TWELVE_HOUR_RANGE, "hour", "9-5"},
		{"*/7 * * * *", AP_CRON_UNEVEN_STEP, "minute", "*/7"},
		{"0 0 */2 * *", AP_CRON_UNEVEN_STEP, "day of month", "*/2"},
		{"*/7 */25 */2 * *", AP_CRON_STEP_TOO_LARGE, "hour", "*/25"},
		{"50/15 * * * *", AP_CRON_STEP_TOO_LARGE, "minute", "50/15"},
		{"*/60 */24 * */12 */7", AP_CRON_NO_PROBLEM, NULL, NULL},
	};

	for (size_t i = 0; i < lengthof(cases); i++)
	{
		ApCron cron;
		ApCronError error;
		bool usable = cases[i].problem == AP_CRON_NO_PROBLEM ||
					  cases[i].problem >= AP_CRON_UNEVEN_STEP;
		bool right =
			ap_cron_parse(cases[i].schedule, &cron, &error) == usable &&
			error.problem == cases[i].problem;

		if (cases[i].label == NULL)
			right = right && error.text == NULL;
		else
			right = right &&
					strcmp(ap_cron_fields[error.field].label, cases[i].label) ==
						0 &&
					error.length == (int) strlen(cases[i].text) &&
					strncmp(error.text, cases[i].text, error.length) == 0;
		if (!ok(right, "the problem of \"%s\" is named", cases[i].schedule))
			diag("expected problem %d, found %d in \"%.*s\"", cases[i].problem,
				 error.problem, error.length, error.text ? error.text : "");
	}
}

/* Appends text, in random letter case. */
static void
write_text(Model *model, const char *text)
{
	char *out = model->text + strlen(model->text);

	for (; *text != '\0'; text++)
		*out++ = (*text >= 'a' && *text <= 'z' && one_in(2)) ?
					 (char) (*text - 'a' + 'A') :
					 *text;
	*out = '\0';
}

static void
write_number(Model *model, int number)
{
	char digits[] = {(char) ('0' + number / 10), (char) ('0' + number % 10),
					 '\0'};

	write_text(model, number < 10 && !one_in(4) ? digits + 1 : digits);
}

static void
write_value(Model *model, ApCronField field, int value)
{
	static const char *const months[] = {"jan", "feb", "mar", "apr",
										 "may", "jun", "jul", "aug",
										 "sep", "oct", "nov", "dec"};
	static const char *const weekdays[] = {"sun", "mon", "tue", "wed",
										   "thu", "fri", "sat"};

	if (field == AP_CRON_MONTH && one_in(2))
		write_text(model, months[value - 1]);
	else if (field == AP_CRON_WEEKDAY && value < 7 && one_in(2))
		write_text(model, weekdays[value]);
	else
		write_number(model, value);
}

static void
write_item(Model *model, ApCronField field)
{
	static const int lows[] = {0, 0, 1, 1, 0};
	static const int highs[] = {59, 23, 31, 12, 7};
	int first = lows[field];
	int last = highs[field];
	int step = 1;
	bool ranged = true;

	if (field == AP_CRON_DAY && one_in(6))
	{
		write_text(model, one_in(2) ? "$" : "l");
		model->last_day = true;
		return;
	}

	if (one_in(5))
		write_text(model, "*");
	else
	{
		first = random_between(first, last);
		ranged = one_in(2);
		last = ranged ? random_between(first, last) : first;
		write_value(model, field, first);
		if (ranged)
		{
			write_text(model, "-");
			write_value(model, field, last);
		}
	}

	if (ranged && one_in(2))
	{
		step = random_between(1, one_in(4) ? 99 : 5);
		write_text(model, "/");
		write_number(model, step);
	}

	for (int value = first; value <= last; value += step)
		model->values[field][value] = true;
}

/* If "daily", the schedule is sure to fire near any clock change. */
static void
random_model(Model *model, bool daily)
{
	static const char *const blanks[] = {" ", " ", "\t", "  \t "};

	memset(model, 0, sizeof(*model));
	for (ApCronField field = 0; field < AP_CRON_NUM_FIELDS; field++)
	{
		size_t start;

		if (field > 0 || one_in(4))
			write_text(model, blanks[random_between(0, 3)]);
		start = strlen(model->text);

		if (field >= AP_CRON_DAY && (daily || one_in(3)))
		{
			write_text(model, "*");
			memset(model->values[field], true, sizeof(model->values[field]));
		}
		else
		{
			for (int left = random_between(1, 3); left > 0; left--)
			{
				write_item(model, field);
				write_text(model, left > 1 ? "," : "");
			}
		}
		model->star[field] = model->text[start] == '*';
	}
	write_text(model, one_in(4) ? " \r\n" : "");
}

/* Changes fall within four days of "start", some only minutes apart. */
static void
random_zone(Zone *zone, int64 start)
{
	static const int shifts[] = {1, 30, 60, 60, 60, 120, 180, 24 * 60};
	int64 time = start - DAY;

	zone->nchanges = random_between(0, MAX_CHANGES);
	zone->offsets[0] = random_between(-48, 56) * 15 * MINUTE;
	for (int i = 0; i < zone->nchanges; i++)
	{
		int32 shift = shifts[random_between(0, lengthof(shifts) - 1)] * MINUTE;

		time += random_between(1, one_in(4) ? 90 : 20 * 60) * MINUTE;
		zone->changes[i] = time;
		zone->offsets[i + 1] = zone->offsets[i] + (one_in(2) ? shift : -shift);
	}
}

static bool
model_allows_day(const Model *model, int64 reading)
{
	struct tm tm = calendar(reading);
	bool by_date = model->values[AP_CRON_DAY][tm.tm_mday] ||
				   (model->last_day && calendar(reading + DAY).tm_mday == 1);
	bool by_weekday = model->values[AP_CRON_WEEKDAY][tm.tm_wday] ||
					  (tm.tm_wday == 0 && model->values[AP_CRON_WEEKDAY][7]);

	if (!model->values[AP_CRON_MONTH][tm.tm_mon + 1])
		return false;
	if (model->star[AP_CRON_DAY] || model->star[AP_CRON_WEEKDAY])
		return by_date && by_weekday;
	return by_date || by_weekday;
}

static bool
model_allows(const Model *model, int64 reading)
{
	int64 time_of_day = (reading % DAY + DAY) % DAY;

	return model->values[AP_CRON_MINUTE][time_of_day % HOUR / MINUTE] &&
		   model->values[AP_CRON_HOUR][time_of_day / HOUR] &&
		   model_allows_day(model, reading);
}

/* One tick of a cron daemon; *latest is the furthest reading it has seen. */
static bool
oracle_tick(const Model *model, int64 reading, int64 *latest, Tally *tally)
{
	bool fires = false;

	if (model->star[AP_CRON_MINUTE] || model->star[AP_CRON_HOUR])
		return model_allows(model, reading);

	if (reading <= *latest && model_allows(model, reading))
		tally->held_back++;
	while (*latest < reading)
	{
		*latest += MINUTE;
		fires |= model_allows(model, *latest);
	}
	if (fires && !model_allows(model, reading))
		tally->made_up++;
	return fires;
}

/* Is "expected" the answer from both ends of [since, expected), and within? */
static bool
predicts(const ApCron *cron, Zone *zone, int64 since, int64 expected)
{
	int64 probes[] = {since,
					  since + random_between(0, (int) (expected - since - 1)),
					  expected - 1};

	for (size_t i = 0; i < lengthof(probes); i++)
	{
		int64 next = 0;

		if (!ap_cron_next(cron, probes[i], zone_offset, zone, &next) ||
			next != expected)
		{
			diag("after %lld: expected %lld, got %lld", (long long) probes[i],
				 (long long) expected, (long long) next);
			return false;
		}
	}
	return true;
}

static bool
agrees_with_oracle(const Model *model, Zone *zone, int64 start, int days,
				   Tally *tally)
{
	int64 end = start + days * DAY;
	int64 since = start - DAY;
	int64 latest = since + zone->offsets[0];
	int64 next;
	ApCron cron;
	ApCronError error;

	if (!ap_cron_parse(model->text, &cron, &error))
	{
		/* Forty years hold every date on every day of the week. */
		for (int64 day = 0; day < 40 * 366; day++)
		{
			if (model_allows_day(model, day * DAY))
				return false;
		}
		return error.problem == AP_CRON_NEVER_FIRES;
	}

	for (int64 time = since + MINUTE; time <= end; time += MINUTE)
	{
		int64 until;

		if (!oracle_tick(model, time + zone_offset(zone, time, &until), &latest,
						 tally))
			continue;
		if (!predicts(&cron, zone, since, time))
			return false;
		since = time;
		tally->firings++;
	}
	return ap_cron_next(&cron, since, zone_offset, zone, &next) && next > end;
}

static Tally
test_random(const char *name, int rounds, int days, bool daily)
{
	Tally tally = {0};
	bool agreed = true;

	for (int round = 0; agreed && round < rounds; round++)
	{
		/* From 1860 to 2408, which has centuries both with and without a leap
		 * day. */
		int64 start = random_between(-40000, 160000) * DAY;
		Model model;
		Zone zone;

		random_model(&model, daily);
		random_zone(&zone, start);
		agreed = agrees_with_oracle(&model, &zone, start, days, &tally);
		if (!agreed)
			diag("round %d, schedule \"%s\"", round, model.text);
	}
	ok(agreed && tally.firings > 0, "%s: %d firings agree with the oracle",
	   name, tally.firings);
	return tally;
}

int
main(int argc, char **argv)
{
	Tally tally;

	random_state = argc > 1 ? strtoull(argv[1], NULL, 10) : 1;
	diag("seed %llu", (unsigned long long) random_state);

	test_firings();
	test_problems();

	tally = test_random("daily schedules", 300, 5, true);
	ok(tally.made_up > 0 && tally.held_back > 0,
	   "they met %d gaps and %d repeated times", tally.made_up,
	   tally.held_back);
	test_random("any schedule for six weeks", 150, 42, false);
	test_random("any schedule for a year", 15, 370, false);

	return done_testing();
}
