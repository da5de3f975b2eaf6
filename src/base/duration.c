/*-------------------------------------------------------------------------
 *
 * duration.c
 *	  Reading a length of time from text.
 *
 * The input function of "interval" makes something of nearly any text.  It
 * takes "1 hour 30" for an hour and thirty seconds, and "1,5 hours" for a day
 * and five hours.  This file tells such guesses from what can be read only one
 * way.  No lock or transaction is needed.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/duration.h"
#include "utils/datetime.h"
#include "utils/timestamp.h"

/* A text as the server splits it: in lower case, and without punctuation */
typedef struct Tokens
{
	int count;
	char *fields[MAXDATEFIELDS];
	int types[MAXDATEFIELDS];
	char buffer[256];
} Tokens;

static int
tokenize(const char *text, Tokens *tokens)
{
	return ParseDateTime(text, tokens->buffer, sizeof(tokens->buffer),
						 tokens->fields, tokens->types, MAXDATEFIELDS,
						 &tokens->count);
}

/*
 * Reads a finite interval and returns true, or returns false.  This uses the
 * decoders behind interval_in(), which itself cannot fail softly before
 * PostgreSQL 16.
 */
bool
ap_duration_parse(const char *text, Interval *interval)
{
	struct pg_itm_in parts = {0};
	Tokens tokens;
	int kind;
	int status = tokenize(text, &tokens);

	if (status == 0)
		status = DecodeInterval(tokens.fields, tokens.types, tokens.count,
								INTERVAL_FULL_RANGE, &kind, &parts);
	if (status == DTERR_BAD_FORMAT)
		status = DecodeISO8601Interval(unconstify(char *, text), &kind, &parts);
	return status == 0 && kind == DTK_DELTA &&
		   itmin2interval(&parts, interval) == 0;
}

static bool
is_word(const char *token)
{
	return isalpha((unsigned char) token[0]);
}

static bool
is_clock(const char *token)
{
	return strchr(token, ':') != NULL;
}

/* Could the unit "m", which is the token at "position", stand for months? */
static bool
could_be_months(const char *text, const Tokens *tokens, int position)
{
	bool could = false;

	for (const char *c = strchr(text, 'M'); c; c = strchr(c + 1, 'M'))
		could |= !is_word(c + 1);

	for (int i = 0; i < tokens->count; i++)
	{
		char initial = tokens->fields[i][0];

		/* After hours, or just before seconds, it can only be minutes. */
		if ((initial == 'h' && i < position) ||
			(initial == 's' && i == position + 2))
			return false;
		could |= initial == 'y' ||
				 (i > position && (initial == 'w' || initial == 'd'));
	}
	return could;
}

/*
 * Given a text that is valid as an interval, returns a sentence that says why
 * its writer may have meant another, or NULL if there is no reason to think so.
 * Whatever the server prints for an interval is accepted, in any IntervalStyle.
 */
const char *
ap_duration_doubt(const char *text)
{
	Tokens tokens;

	/* In ISO 8601, a letter or its place gives each number its unit. */
	if (text[0] == 'P' || tokenize(text, &tokens) != 0)
		return NULL;

	for (int i = 0; i < tokens.count; i++)
	{
		const char *token = tokens.fields[i];
		const char *next = i + 1 < tokens.count ? tokens.fields[i + 1] : "";

		if (is_clock(token))
		{
			if (strchr(token, ':') == strrchr(token, ':'))
				return psprintf(
					"\"%s\" could be hours and minutes, or minutes and seconds.",
					token);
		}
		else if (is_word(token))
		{
			if (strcmp(token, "ago") != 0 && strcmp(token, "infinity") != 0)
				return psprintf("The unit \"%s\" has no number.", token);
		}
		else if (is_word(next) && strchr(token + 1, '-') != NULL)
			return psprintf("\"%s\" is not a single number.", token);
		else if (strcmp(next, "m") == 0 &&
				 could_be_months(text, &tokens, i + 1))
			return "\"M\" could be minutes or months.";
		else if (is_word(next))
			i++;

		/* The SQL standard has "years-months" and "days hours:min:sec". */
		else if (strchr(token + 1, '-') == NULL && !is_clock(next) &&
				 (tokens.count > 1 || strpbrk(token, "123456789") != NULL))
			return psprintf("The number %s has no unit.", token);
	}
	return NULL;
}
