/*-------------------------------------------------------------------------
 *
 * cron_parse.c
 *	  Reads the text of a cron schedule.
 *
 *		schedule = nickname | field field field field field
 *		field	 = item { "," item } | "?"
 *		item	 = range [ "/" number ] | date | weekday
 *		range	 = "*" | value [ "-" value ]
 *		date	 = ( "L" | "$" ) [ "-" number | "W" ] | number "W"
 *		weekday	 = value "#" number | value "L"
 *		value	 = number | name
 *
 * "date" belongs to the day of month, "weekday" to the day of week, and "?" to
 * both.  The caller has removed any comment.
 *
 * The base is the syntax of Vixie cron and pg_cron.  What Quartz and others
 * have added is accepted wherever they agree on its meaning.  Entries are
 * stored as text, so a schedule that was once accepted must keep its meaning:
 * one that has since proved to mislead is still read, and draws a "doubt" that
 * the caller may treat as an error.
 *
 * Characters are classified by hand because <ctype.h> follows the locale.
 *
 * Nothing here allocates, locks or reads a clock.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "calendar/cron_fields.h"

#define BIT(n) (UINT64CONST(1) << (n))

/* Beyond every field's range, so larger numbers need not be told apart. */
#define NUMBER_CAP 100000000

#define ABBREVIATION_LENGTH 3

#define NOON 12

typedef struct Span
{
	const char *pos;
	const char *end;
} Span;

typedef struct Parser
{
	ApCron *cron;
	ApCronError *error;

	ApCronField field; /* the one being read */
	Span word;		   /* all of its text */
	Span rest;		   /* what is left of that */

	bool starred[AP_CRON_NUM_FIELDS]; /* begins with "*", or the like of it */
} Parser;

static const char *const month_names[] = {
	"january", "february",	"march",   "april",	   "may",	   "june", "july",
	"august",  "september", "october", "november", "december", NULL};

static const char *const weekday_names[] = {"sunday",	 "monday",	 "tuesday",
											"wednesday", "thursday", "friday",
											"saturday",	 NULL};

const ApCronFieldInfo ap_cron_fields[AP_CRON_NUM_FIELDS] = {
	[AP_CRON_MINUTE] = {"minute", 0, 59, 60, "minutes", NULL},
	[AP_CRON_HOUR] = {"hour", 0, 23, 24, "hours", NULL},
	[AP_CRON_DAY] = {"day of month", 1, 31, 31, "days", NULL},
	[AP_CRON_MONTH] = {"month", 1, 12, 12, "months", month_names},
	[AP_CRON_WEEKDAY] = {"day of week", 0, 7, 7, "days", weekday_names},
};

/* Each may be written with or without an "@" before it. */
static const struct
{
	const char *name;
	const char *fields; /* NULL if it names an event, not a time */
} nicknames[] = {
	{"minutely", "* * * * *"},
	{"hourly", "0 * * * *"},
	{"daily", "0 0 * * *"},
	{"midnight", "0 0 * * *"},
	{"weekly", "0 0 * * 0"},
	{"monthly", "0 0 1 * *"},
	{"quarterly", "0 0 1 */3 *"},
	{"yearly", "0 0 1 1 *"},
	{"annually", "0 0 1 1 *"},
	{"reboot", NULL},
	{"restart", NULL},
};

static bool
is_space(char c)
{
	return c == ' ' || (c >= '\t' && c <= '\r');
}

static char
to_lower(char c)
{
	return (c >= 'A' && c <= 'Z') ? (char) (c - 'A' + 'a') : c;
}

static bool
is_letter(char c)
{
	return to_lower(c) >= 'a' && to_lower(c) <= 'z';
}

/* Reports a problem of the whole schedule, and returns false. */
static bool
fail(ApCronError *error, ApCronProblem problem)
{
	error->problem = problem;
	error->text = NULL;
	return false;
}

/* Reports a problem of the current field, and returns false. */
static bool
blame(Parser *parser, ApCronProblem problem)
{
	ApCronError *error = parser->error;

	error->problem = problem;
	error->field = parser->field;
	error->text = parser->word.pos;
	error->length = (int) (parser->word.end - parser->word.pos);
	return false;
}

/* Of two doubts, or AP_CRON_NO_PROBLEM, is "a" the one to report? */
static bool
is_graver(ApCronProblem a, ApCronProblem b)
{
	return a > b;
}

static const char *
skip_spaces(const char *text)
{
	while (is_space(*text))
		text++;
	return text;
}

/*
 * Returns how many words there are, and stores as many as a schedule has.  A
 * space after a comma does not end a word.
 */
static int
split_words(const char *text, Span *words)
{
	int count = 0;

	while (*(text = skip_spaces(text)) != '\0')
	{
		const char *start = text;

		while (*text != '\0' && !is_space(*text))
			text = *text == ',' ? skip_spaces(text + 1) : text + 1;
		if (count < AP_CRON_NUM_FIELDS)
			words[count] = (Span){start, text};
		count++;
	}
	return count;
}

/* Is the word, in any case, the first "least" or more letters of the name? */
static bool
spells(Span word, const char *name, size_t least)
{
	size_t length = (size_t) (word.end - word.pos);

	if (length < least || length > strlen(name))
		return false;
	for (size_t i = 0; i < length; i++)
	{
		if (to_lower(word.pos[i]) != name[i])
			return false;
	}
	return true;
}

/* Steps past "c", in either case, and returns true if it comes next. */
static bool
take(Span *span, char c)
{
	if (span->pos == span->end || to_lower(*span->pos) != c)
		return false;
	span->pos++;
	return true;
}

static bool
take_number(Span *span, int *number)
{
	const char *start = span->pos;

	*number = 0;
	for (; span->pos < span->end && *span->pos >= '0' && *span->pos <= '9';
		 span->pos++)
		*number = Min(*number * 10 + (*span->pos - '0'), NUMBER_CAP);
	return span->pos > start;
}

static bool
parse_value(Parser *parser, int *value)
{
	const ApCronFieldInfo *info = &ap_cron_fields[parser->field];
	Span *rest = &parser->rest;
	Span name = *rest;

	if (take_number(rest, value))
	{
		if (*value < info->min || *value > info->max)
			return blame(parser, AP_CRON_BAD_VALUE);
		return true;
	}

	while (rest->pos < rest->end && is_letter(*rest->pos))
		rest->pos++;
	if (name.pos == rest->pos)
		return blame(parser, AP_CRON_BAD_SYNTAX);

	/* No day's name has an "L", so one at the end is the suffix. */
	if (parser->field == AP_CRON_WEEKDAY && to_lower(rest->pos[-1]) == 'l')
		rest->pos--;
	name.end = rest->pos;

	for (int i = 0; info->names != NULL && info->names[i] != NULL; i++)
	{
		if (spells(name, info->names[i], ABBREVIATION_LENGTH))
		{
			*value = info->min + i;
			return true;
		}
	}
	return blame(parser, AP_CRON_BAD_VALUE);
}

/* Reads what follows an "L" in the day of month. */
static bool
parse_last_day(Parser *parser)
{
	int days = 0;

	if (take(&parser->rest, 'w'))
	{
		parser->cron->last_workday = true;
		return true;
	}
	if (take(&parser->rest, '-') && !take_number(&parser->rest, &days))
		return blame(parser, AP_CRON_BAD_SYNTAX);
	if (days >= ap_cron_fields[AP_CRON_DAY].max)
		return blame(parser, AP_CRON_BAD_VALUE);
	parser->cron->before_last |= BIT(days);
	return true;
}

/* Reads what follows a value that stands by itself, and allows the value. */
static bool
parse_suffix(Parser *parser, int value)
{
	ApCron *cron = parser->cron;
	Span *rest = &parser->rest;
	uint64 *set = &cron->allowed[parser->field];
	int week;

	if (parser->field == AP_CRON_DAY && take(rest, 'w'))
		set = &cron->workday_near;
	else if (parser->field == AP_CRON_WEEKDAY)
	{
		value %= 7;
		if (take(rest, 'l'))
			set = &cron->in_last_week;
		else if (take(rest, '#'))
		{
			if (!take_number(rest, &week) || week < 1 ||
				week > AP_CRON_MAX_WEEKS)
				return blame(parser, AP_CRON_BAD_WEEK);
			set = &cron->in_week[week - 1];
		}
	}
	*set |= BIT(value);
	return true;
}

/*
 * Reads the step, if any, that follows a range, and allows the range's values.
 * One that ends before it begins runs through the end of the field.  "open"
 * says that no end was written, so that its writer expects a steady rhythm.
 */
static bool
parse_step(Parser *parser, int first, int last, bool open)
{
	const ApCronFieldInfo *info = &ap_cron_fields[parser->field];
	ApCronProblem doubt = AP_CRON_NO_PROBLEM;
	int step = 1;

	if (take(&parser->rest, '/') &&
		(!take_number(&parser->rest, &step) || step == 0))
		return blame(parser, AP_CRON_BAD_STEP);

	if (last < first)
	{
		/* "9-5" is more likely to be office hours than all the others. */
		if (parser->field == AP_CRON_HOUR && first <= NOON && last > 0)
			return blame(parser, AP_CRON_TWELVE_HOUR_RANGE);
		last += info->period;
	}

	for (int value = first; value <= last; value += step)
		parser->cron->allowed[parser->field] |=
			BIT(info->min + (value - info->min) % info->period);

	/* A step of exactly one hour, day, week or year does what it says. */
	if (step > 1 && step > last - first && step != info->period)
		doubt = AP_CRON_STEP_TOO_LARGE;
	else if (step > 1 && open &&
			 (info->period % step != 0 || parser->field == AP_CRON_DAY))
		doubt = AP_CRON_UNEVEN_STEP;
	if (is_graver(doubt, parser->error->problem))
	{
		(void) blame(parser, doubt);
		parser->error->step = step;
	}
	return true;
}

static bool
parse_item(Parser *parser)
{
	const ApCronFieldInfo *info = &ap_cron_fields[parser->field];
	Span *rest = &parser->rest;
	bool leading = rest->pos == parser->word.pos;
	int first = info->min;
	int last;

	if (parser->field == AP_CRON_DAY && (take(rest, '$') || take(rest, 'l')))
		return parse_last_day(parser);

	if (!take(rest, '*'))
	{
		if (!parse_value(parser, &first))
			return false;
		if (take(rest, '-'))
			return parse_value(parser, &last) &&
				   parse_step(parser, first, last, false);
		if (rest->pos == rest->end || *rest->pos != '/')
			return parse_suffix(parser, first);
	}

	/*
	 * Vixie cron looks only at a field's first character.  So a star with a
	 * step counts as a star, and "1-31" does not.  The lowest value with a step
	 * is how Quartz writes a star with a step.
	 */
	if (leading && first == info->min)
		parser->starred[parser->field] = true;
	return parse_step(parser, first, Max(first, info->min + info->period - 1),
					  true);
}

static bool
parse_field(Parser *parser, ApCronField field, Span word)
{
	static const char star[] = "*";

	if ((field == AP_CRON_DAY || field == AP_CRON_WEEKDAY) &&
		spells(word, "?", 1))
		word = (Span){star, star + 1};
	parser->field = field;
	parser->word = parser->rest = word;

	do
	{
		while (parser->rest.pos < word.end && is_space(*parser->rest.pos))
			parser->rest.pos++;
		if (!parse_item(parser))
			return false;
	} while (take(&parser->rest, ','));

	if (parser->rest.pos != word.end)
		return blame(parser, AP_CRON_BAD_SYNTAX);
	return true;
}

/* Replaces the nickname in words[0] with the five fields it stands for. */
static bool
expand_nickname(Span *words, ApCronError *error)
{
	Span word = words[0];
	bool marked = take(&word, '@');

	for (size_t i = 0; error->nfields == 1 && i < lengthof(nicknames); i++)
	{
		if (!spells(word, nicknames[i].name, strlen(nicknames[i].name)))
			continue;
		if (nicknames[i].fields == NULL)
			return fail(error, AP_CRON_AT_STARTUP);
		split_words(nicknames[i].fields, words);
		return true;
	}
	return fail(error, marked ? AP_CRON_UNKNOWN_NICKNAME : AP_CRON_FIELD_COUNT);
}

static bool
fires_in_month_of(const ApCron *cron, int length)
{
	for (int day = 1; day <= length; day++)
	{
		for (int weekday = 0; weekday < 7; weekday++)
		{
			if (ap_cron_allows_day(cron, day, length, weekday))
				return true;
		}
	}
	return false;
}

/* Every date, February 29 too, falls on each day of the week in some year. */
static bool
can_fire(const ApCron *cron)
{
	static const int longest[] = {31, 29, 31, 30, 31, 30,
								  31, 31, 30, 31, 30, 31};

	for (int month = 1; month <= 12; month++)
	{
		if ((cron->allowed[AP_CRON_MONTH] & BIT(month)) != 0 &&
			(fires_in_month_of(cron, longest[month - 1]) ||
			 (month == 2 && fires_in_month_of(cron, 28))))
			return true;
	}
	return false;
}

/*
 * Reads a schedule into *cron and returns true, or describes its fault in
 * *error and returns false.  After a success, *error holds the gravest doubt
 * about the schedule, or AP_CRON_NO_PROBLEM.  It points into "schedule".
 */
bool
ap_cron_parse(const char *schedule, ApCron *cron, ApCronError *error)
{
	Parser parser = {.cron = cron, .error = error};
	const bool *starred = parser.starred;
	Span words[AP_CRON_NUM_FIELDS] = {0};

	memset(cron, 0, sizeof(*cron));
	memset(error, 0, sizeof(*error));

	error->nfields = split_words(schedule, words);
	if (error->nfields == 0)
		return fail(error, AP_CRON_FIELD_COUNT);
	if ((error->nfields != AP_CRON_NUM_FIELDS || *words[0].pos == '@') &&
		!expand_nickname(words, error))
		return false;

	for (ApCronField field = 0; field < AP_CRON_NUM_FIELDS; field++)
	{
		if (!parse_field(&parser, field, words[field]))
			return false;
	}
	cron->either_day = !starred[AP_CRON_DAY] && !starred[AP_CRON_WEEKDAY];
	cron->fixed_time = !starred[AP_CRON_MINUTE] && !starred[AP_CRON_HOUR];

	if (!can_fire(cron))
		return fail(error, AP_CRON_NEVER_FIRES);
	return true;
}
