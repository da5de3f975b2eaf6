/*-------------------------------------------------------------------------
 *
 * typography.c
 *	  What editors and web pages do to text that is copied from them.
 *
 * A "look-alike" is a character that a reader takes for a space, a hyphen, a
 * star or a quotation mark, or does not see at all.  No lock is needed.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/typography.h"
#include "lib/stringinfo.h"
#include "parser/scansup.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

static const struct
{
	pg_wchar first;
	pg_wchar last;
	const char *plain;
} look_alikes[] = {
	{0x00A0, 0x00A0, " "},	/* no-break space */
	{0x00AD, 0x00AD, ""},	/* soft hyphen */
	{0x2000, 0x200A, " "},	/* spaces of set widths */
	{0x200B, 0x200F, ""},	/* zero-width space, joiners, direction marks */
	{0x2010, 0x2015, "-"},	/* hyphens and dashes */
	{0x2018, 0x201B, "'"},	/* single quotation marks */
	{0x201C, 0x201F, "\""}, /* double quotation marks */
	{0x2028, 0x2029, "\n"}, /* line and paragraph separators */
	{0x202A, 0x202E, ""},	/* direction embeddings */
	{0x202F, 0x202F, " "},	/* narrow no-break space */
	{0x205F, 0x205F, " "},	/* mathematical space */
	{0x2060, 0x2060, ""},	/* word joiner */
	{0x2212, 0x2212, "-"},	/* minus sign */
	{0x2217, 0x2217, "*"},	/* asterisk operator */
	{0x3000, 0x3000, " "},	/* ideographic space */
	{0xFEFF, 0xFEFF, ""},	/* byte order mark */
	{0xFF0A, 0xFF0A, "*"},	/* full-width asterisk */
};

/* Returns what a look-alike stands for, or NULL if the character is not one. */
static const char *
plain_form(pg_wchar code)
{
	for (int i = 0; i < (int) lengthof(look_alikes); i++)
	{
		if (code >= look_alikes[i].first && code <= look_alikes[i].last)
			return look_alikes[i].plain;
	}
	return NULL;
}

/* SQL_ASCII keeps whatever clients send, and they mostly send UTF-8. */
static bool
text_is_utf8(void)
{
	return GetDatabaseEncoding() == PG_UTF8 ||
		   GetDatabaseEncoding() == PG_SQL_ASCII;
}

/*
 * Returns the code point of the character at *text, and steps past it.  A byte
 * that is not part of a character gives 0.
 */
static pg_wchar
take_character(const char **text)
{
	const char *start = *text;
	int encoding = text_is_utf8() ? PG_UTF8 : GetDatabaseEncoding();
	int length = pg_encoding_verifymbchar(
		encoding, start, (int) strnlen(start, MAX_MULTIBYTE_CHAR_LEN));

	*text += Max(length, 1);
	if (length < 0)
		return 0;
	if (encoding != PG_UTF8 && IS_HIGHBIT_SET(*start))
		start = pg_server_to_any(pnstrdup(start, length), length, PG_UTF8);
	return utf8_to_unicode((const unsigned char *) start);
}

/* Cuts off the white space and the pairs of quotation marks around a text. */
static char *
unwrap(char *start, char *end)
{
	while (start < end)
	{
		if (scanner_isspace(*start))
			start++;
		else if (scanner_isspace(end[-1]))
			end--;
		else if (end - start > 1 && *start == end[-1] && strchr("\"'`", *start))
		{
			start++;
			end--;
		}
		else
			break;
	}
	*end = '\0';
	return start;
}

/*
 * Returns a copy of a short option, such as a schedule, as it would have been
 * typed: with plain characters for look-alikes, and with no white space or
 * quotation marks around it.  Comments are left out too.  As in a crontab, one
 * runs from a word that begins with "#" to the end of the line.
 *
 * Must be called in a transaction, since it may have to look up a conversion
 * between encodings.
 */
char *
ap_plain_text(const char *text)
{
	StringInfoData plain;

	initStringInfo(&plain);
	while (*text != '\0')
	{
		const char *start = text;
		const char *form;

		if (*text == '#' &&
			(plain.len == 0 || scanner_isspace(plain.data[plain.len - 1])))
			text += strcspn(text, "\n");
		else if ((form = plain_form(take_character(&text))) != NULL)
			appendStringInfoString(&plain, form);
		else
			appendBinaryStringInfo(&plain, start, (int) (text - start));
	}
	return unwrap(plain.data, plain.data + plain.len);
}

/* Returns the length of the byte order mark that begins a text, or 0. */
int
ap_byte_order_mark_length(const char *text, int length)
{
	int mark = sizeof(BYTE_ORDER_MARK) - 1;

	if (length >= mark && memcmp(text, BYTE_ORDER_MARK, mark) == 0 &&
		text_is_utf8())
		return mark;
	return 0;
}

/*
 * Returns the code point of the first look-alike in a text, or 0.  This is safe
 * while an error is being reported, because it converts nothing; in return it
 * finds none unless the text is in UTF-8.
 */
pg_wchar
ap_first_look_alike(const char *text)
{
	while (*text != '\0' && text_is_utf8())
	{
		pg_wchar code = take_character(&text);

		if (plain_form(code) != NULL)
			return code;
	}
	return 0;
}
