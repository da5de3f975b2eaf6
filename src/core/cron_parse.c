/*-------------------------------------------------------------------------
 *
 * cron_parse.c
 *	  Reads the text of a cron schedule.
 *
 *		schedule = nickname | field field field field field
 *		field	 = item { "," item }
 *		item	 = value | range [ "/" number ] | "$" | "L"
 *		range	 = "*" | value "-" value
 *		value	 = number | name
 *
 * "$" and "L" belong to the day of month alone.  A word that begins with "#"
 * starts a comment, which ends with the line.
 *
 * A schedule that both pg_cron and this file accept means the same to both.
 * pg_cron also accepts text that it then ignores: a sixth field, characters
 * left over at the end of a field, a range that runs backward.  Such a
 * schedule does not do what its author meant, so it is refused here.
 *
 * Characters are classified by hand because <ctype.h> follows the locale.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "core/cron.h"

#define BIT(n) (UINT64CONST(1) << (n))

/* Beyond every field's range, so larger numbers need not be told apart. */
#define NUMBER_CAP 1000

#define ABBREVIATION_LENGTH 3

/* The unread part of a word. */
typedef struct Span
{
	const char *pos;
	const char *end;
} Span;

static const char *const month_names[] = {
	"january", "february",	"march",   "april",	   "may",	   "june", "july",
	"august",  "september", "october", "november", "december", NULL};

static const char *const weekday_names[] = {"sunday",	 "monday",	 "tuesday",
											"wednesday", "thursday", "friday",
											"saturday",	 NULL};

const ApCronFieldInfo ap_cron_fields[AP_CRON_NUM_FIELDS] = {
	[AP_CRON_MINUTE] = {"minute", 0, 59, NULL},
	[AP_CRON_HOUR] = {"hour", 0, 23, NULL},
	[AP_CRON_DAY] = {"day of month", 1, 31, NULL},
	[AP_CRON_MONTH] = {"month", 1, 12, month_names},
	[AP_CRON_WEEKDAY] = {"day of week", 0, 7, weekday_names},
};

static const struct
{
	const char *name;
	const char *fields; /* NULL if it names an event, not a time */
} nicknames[] = {
	{"@hourly", "0 * * * *"},	{"@daily", "0 0 * * *"},
	{"@midnight", "0 0 * * *"}, {"@weekly", "0 0 * * 0"},
	{"@monthly", "0 0 1 * *"},	{"@yearly", "0 0 1 1 *"},
	{"@annually", "0 0 1 1 *"}, {"@reboot", NULL},
	{"@restart", NULL},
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

static bool
fail(ApCronError *error, ApCronProblem problem)
{
	error->problem = problem;
	return false;
}

/* Returns how many words there are, and stores as many as a schedule has. */
static int
split_words(const char *text, Span *words)
{
	int count = 0;

	while (*text != '\0')
	{
		const char *start = text;

		if (is_space(*text))
			text++;
		else if (*text == '#')
			text += strcspn(text, "\n");
		else
		{
			while (*text != '\0' && !is_space(*text))
				text++;
			if (count < AP_CRON_NUM_FIELDS)
				words[count] = (Span){start, text};
			count++;
		}
	}
	return count;
}

/* Is the word, in any case, the first "length" characters of the name? */
static bool
spells(Span word, const char *name, size_t length)
{
	if ((size_t) (word.end - word.pos) != length)
		return false;
	for (size_t i = 0; i < length; i++)
	{
		if (to_lower(word.pos[i]) != name[i])
			return false;
	}
	return true;
}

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
parse_value(Span *span, const ApCronFieldInfo *info, int *value,
			ApCronError *error)
{
	Span word = *span;

	if (take_number(span, value))
	{
		if (*value < info->min || *value > info->max)
			return fail(error, AP_CRON_BAD_VALUE);
		return true;
	}

	while (span->pos < span->end && is_letter(*span->pos))
		span->pos++;
	word.end = span->pos;
	if (word.pos == word.end)
		return fail(error, AP_CRON_BAD_SYNTAX);

	for (int i = 0; info->names != NULL && info->names[i] != NULL; i++)
	{
		const char *name = info->names[i];

		if (spells(word, name, ABBREVIATION_LENGTH) ||
			spells(word, name, strlen(name)))
		{
			*value = info->min + i;
			return true;
		}
	}
	return fail(error, AP_CRON_BAD_VALUE);
}

static bool
parse_item(Span *span, ApCronField field, uint64 *allowed, ApCronError *error)
{
	const ApCronFieldInfo *info = &ap_cron_fields[field];
	int first = info->min;
	int last = info->max;
	int step = 1;

	if (field == AP_CRON_DAY && (take(span, '$') || take(span, 'l')))
	{
		*allowed |= BIT(AP_CRON_LAST_DAY);
		return true;
	}

	if (!take(span, '*'))
	{
		if (!parse_value(span, info, &first, error))
			return false;
		if (take(span, '/'))
			return fail(error, AP_CRON_STEP_WITHOUT_RANGE);

		last = first;
		if (take(span, '-') && !parse_value(span, info, &last, error))
			return false;
		if (last < first)
			return fail(error, AP_CRON_BACKWARD_RANGE);
	}

	if (take(span, '/') && (!take_number(span, &step) || step == 0))
		return fail(error, AP_CRON_BAD_STEP);

	for (int value = first; value <= last; value += step)
		*allowed |= BIT(field == AP_CRON_WEEKDAY ? value % 7 : value);
	return true;
}

static bool
parse_field(Span span, ApCronField field, uint64 *allowed, ApCronError *error)
{
	do
	{
		if (!parse_item(&span, field, allowed, error))
			return false;
	} while (take(&span, ','));

	if (span.pos != span.end)
		return fail(error, AP_CRON_BAD_SYNTAX);
	return true;
}

/* Replaces the nickname in words[0] with the five fields it stands for. */
static bool
expand_nickname(Span *words, ApCronError *error)
{
	for (size_t i = 0; i < lengthof(nicknames); i++)
	{
		if (!spells(words[0], nicknames[i].name, strlen(nicknames[i].name)))
			continue;
		if (nicknames[i].fields == NULL)
			return fail(error, AP_CRON_AT_STARTUP);
		split_words(nicknames[i].fields, words);
		return true;
	}
	return fail(error, AP_CRON_UNKNOWN_NICKNAME);
}

/*
 * Every date, February 29 too, falls on each day of the week sooner or later,
 * so only a day that none of the months has can keep a schedule from firing.
 */
static bool
can_fire(const ApCron *cron)
{
	static const int longest[] = {31, 29, 31, 30, 31, 30,
								  31, 31, 30, 31, 30, 31};

	if (cron->either_day)
		return true;
	for (int month = 1; month <= 12; month++)
	{
		if ((cron->allowed[AP_CRON_MONTH] & BIT(month)) != 0 &&
			(cron->allowed[AP_CRON_DAY] & (BIT(longest[month - 1] + 1) - 1)) !=
				0)
			return true;
	}
	return false;
}

/*
 * Fills *cron and returns true, or fills *error and returns false.
 */
bool
ap_cron_parse(const char *schedule, ApCron *cron, ApCronError *error)
{
	Span words[AP_CRON_NUM_FIELDS];

	memset(cron, 0, sizeof(*cron));
	memset(error, 0, sizeof(*error));

	error->nfields = split_words(schedule, words);
	if (error->nfields > 0 && *words[0].pos == '@')
	{
		if (error->nfields > 1)
			return fail(error, AP_CRON_UNKNOWN_NICKNAME);
		if (!expand_nickname(words, error))
			return false;
	}
	else if (error->nfields != AP_CRON_NUM_FIELDS)
		return fail(error, AP_CRON_FIELD_COUNT);

	for (ApCronField field = 0; field < AP_CRON_NUM_FIELDS; field++)
	{
		if (!parse_field(words[field], field, &cron->allowed[field], error))
		{
			error->field = field;
			error->text = words[field].pos;
			error->length = (int) (words[field].end - words[field].pos);
			return false;
		}
	}

	/*
	 * Vixie cron looks only at a field's first character.  So a star with a
	 * step counts as a star, and "1-31" does not.
	 */
	cron->either_day =
		*words[AP_CRON_DAY].pos != '*' && *words[AP_CRON_WEEKDAY].pos != '*';
	cron->fixed_time =
		*words[AP_CRON_MINUTE].pos != '*' && *words[AP_CRON_HOUR].pos != '*';

	if (!can_fire(cron))
		return fail(error, AP_CRON_NEVER_FIRES);
	return true;
}
