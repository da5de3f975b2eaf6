/*-------------------------------------------------------------------------
 *
 * items.c
 *	  Taking apart the text of a row, an array or a range.
 *
 * The texts come from the server's output functions; we need not parse all that
 * its input functions accept.  This allocates, so the caller must not hold the
 * scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "values/items.h"

/*
 * Reads one item of a row, range or array, and leaves the cursor at the first
 * of "ends" that is not quoted.  Returns NULL if there is nothing before that.
 */
static char *
read_item(const char **cursor, const char *ends)
{
	const char *at = *cursor;
	bool quoted = false;
	StringInfoData item;

	if (strchr(ends, *at))
		return NULL;

	/* initStringInfo() would take a kilobyte for each of many items. */
	item = (StringInfoData){.data = palloc0(32), .maxlen = 32};
	for (; *at && (quoted || !strchr(ends, *at)); at++)
	{
		if ((at[0] == '\\' && at[1]) ||
			(quoted && at[0] == '"' && at[1] == '"'))
			appendStringInfoChar(&item, *++at);
		else if (*at == '"')
			quoted = !quoted;
		else
			appendStringInfoChar(&item, *at);
	}
	*cursor = at;
	return item.data;
}

/* Appends an item as the server would in a value of this kind. */
void
ap_write_item(StringInfo out, const char *item, ApShapeKind kind)
{
	const char *brackets = kind == AP_SHAPE_ARRAY ? "{}" :
						   kind == AP_SHAPE_ROW	  ? "()" :
													"()[]";
	bool quoted = item[0] == '\0' || strpbrk(item, brackets) ||
				  strpbrk(item, "\"\\, \t\n\r\v\f") ||
				  (kind == AP_SHAPE_ARRAY && pg_strcasecmp(item, "NULL") == 0);

	if (quoted)
		appendStringInfoChar(out, '"');
	for (; *item; item++)
	{
		if (*item == '"' || *item == '\\')
			appendStringInfoChar(out, kind == AP_SHAPE_ARRAY ? '\\' : *item);
		appendStringInfoChar(out, *item);
	}
	if (quoted)
		appendStringInfoChar(out, '"');
}

/*
 * Returns the texts of a row's fields, with NULL for a null.  A row of no
 * fields looks like a row of one null.
 */
List *
ap_split_row(const char *string)
{
	List *fields = NIL;

	while (*string == '(' || *string == ',')
	{
		string++;
		fields = lappend(fields, read_item(&string, ",)"));
	}
	return fields;
}

/*
 * Starts reading the elements of an array, or the bounds of one or several
 * ranges.  This skips the dimensions with which an array may begin.
 */
ApItems
ap_items_of(ApShapeKind kind, const char *string)
{
	if (kind == AP_SHAPE_ARRAY)
		return (ApItems){string + strcspn(string, "{"), "{},", "NULL"};
	return (ApItems){string, "{},[]()", "empty"};
}

/*
 * Returns the next item that has a value, or NULL at the end.  What it passes
 * on the way is appended to "passed", unless that is NULL.
 */
char *
ap_next_item(ApItems *items, StringInfo passed)
{
	while (*items->at)
	{
		const char *start = items->at;
		char *item = read_item(&items->at, items->punctuation);

		if (item == NULL)
			items->at++;
		else if (*start == '"' || strcmp(item, items->keyword) != 0)
			return item;
		if (passed)
			appendBinaryStringInfo(passed, start, (int) (items->at - start));
	}
	return NULL;
}
