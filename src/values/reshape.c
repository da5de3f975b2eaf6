/*-------------------------------------------------------------------------
 *
 * reshape.c
 *	  Fitting the text of a stored value to the shape that its type has now.
 *
 * Fields go by name, at any depth.  One that has been dropped is left out, and
 * a new one is null.  One that has been renamed is followed by its attribute
 * number.  A value is refused if it fills a field whose meaning is in doubt.
 *
 * The work is done on text, so that the type's own input function then applies
 * every check, and so that no user's code runs here.  The texts come from the
 * server's output functions; we need not parse all that its input functions
 * accept.  This reads the catalogs, so the caller must not hold the
 * scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "values/reshape.h"

#define NO_FIELD (-1)

/* What to do with a value that is not null.  NULL stands for "leave it". */
struct ApReshaping
{
	const char *problem; /* if set, refuse it for this reason */
	const ApShape *stored;
	const ApShape *wanted;
	ApReshaping *inner;

	/* For a row */
	int *sources;		  /* for each wanted field, the stored one */
	ApReshaping **fields; /* for each stored field */
};

static ApReshaping *
refusal(const char *problem)
{
	ApReshaping *plan = palloc0(sizeof(ApReshaping));

	plan->problem = problem;
	return plan;
}

/*
 * Does the text of a value mean the same when it is read as another type?  It
 * may still turn out not to be valid for that type.
 */
static bool
is_convertible(const ApShape *from, const ApShape *to)
{
	TYPCATEGORY category;

	if (from->kind != AP_SHAPE_SCALAR)
		return from->kind == to->kind &&
			   (from->inner == NULL || is_convertible(from->inner, to->inner));

	/* A type that is gone is most likely an enum that has been replaced. */
	if (from->type == to->type || !OidIsValid(from->type))
		return true;
	category = TypeCategory(from->type);
	if (category == TYPCATEGORY_STRING || category == TYPCATEGORY_ENUM)
		return true;
	if ((from->holds | to->holds) & (AP_HOLDS_MONEY | AP_HOLDS_NAMES))
		return false;

	/* The stored text of these is not what a cast to text would give. */
	if (category == TYPCATEGORY_BOOLEAN || category == TYPCATEGORY_TIMESPAN)
		return false;
	return can_coerce_type(1, &from->type, &to->type, COERCION_ASSIGNMENT);
}

/*
 * Returns the position of a row's field of that name, or NO_FIELD.  The search
 * begins at "start", which is usually the right one.
 */
static int
field_named(const ApShape *row, const char *name, int start)
{
	for (int i = 0; i < row->count; i++)
	{
		int position = (start + i) % row->count;

		if (strcmp(row->fields[position].name, name) == 0)
			return position;
	}
	return NO_FIELD;
}

/* Returns the wanted field that is new by name but has this number. */
static int
new_field_numbered(const ApReshaping *plan, int number)
{
	for (int i = 0; i < plan->wanted->count; i++)
	{
		if (plan->sources[i] == NO_FIELD &&
			plan->wanted->fields[i].number == number)
			return i;
	}
	return NO_FIELD;
}

/*
 * Without attribute numbers, a field that was renamed looks like one that was
 * dropped and another that was added.  Returns the new field that stands in the
 * place of a stored one, unless a dropped attribute accounts for that place.
 */
static int
possible_successor(const ApReshaping *plan, const int *targets, int field)
{
	const ApField *wanted = plan->wanted->fields;
	int before = field;
	int first;

	while (before >= 0 && targets[before] == NO_FIELD)
		before--;
	first = before >= 0 ? targets[before] + 1 : 0;

	for (int i = first; i < plan->wanted->count && plan->sources[i] == NO_FIELD;
		 i++)
	{
		if (wanted[i].number != (i > 0 ? wanted[i - 1].number : 0) + 1)
			break;
		if (is_convertible(plan->stored->fields[field].shape, wanted[i].shape))
			return i;
	}
	return NO_FIELD;
}

static ApReshaping *
plan_field(const ApField *stored, const ApField *wanted, bool is_cast)
{
	if (is_cast || is_convertible(stored->shape, wanted->shape))
		return ap_reshaping(stored->shape, wanted->shape, is_cast);
	return refusal(psprintf(
		"Field \"%s\" has changed to type %s, as which its value cannot be read.",
		wanted->name, format_type_be(wanted->shape->type)));
}

/*
 * Does ap_reshaping() for a row: matches its fields by name, and the rest by
 * number where the numbers still hold.
 */
static ApReshaping *
plan_row(ApReshaping *plan, bool is_cast)
{
	const ApShape *stored = plan->stored;
	const ApShape *wanted = plan->wanted;
	bool by_number = !stored->renumbered && stored->type == wanted->type;
	int *targets = palloc(sizeof(int) * stored->count);
	bool changed = stored->guessed || stored->count != wanted->count;
	int matched = 0;

	if (stored->doubtful)
		return refusal(psprintf(
			"It was stored without its field names, and type %s may have lost and gained fields since.",
			format_type_be(wanted->type)));

	plan->sources = palloc(sizeof(int) * wanted->count);
	plan->fields = palloc0(sizeof(ApReshaping *) * stored->count);
	for (int i = 0; i < wanted->count; i++)
		plan->sources[i] = NO_FIELD;
	for (int i = 0; i < stored->count; i++)
	{
		targets[i] = field_named(wanted, stored->fields[i].name, i);
		if (targets[i] == NO_FIELD)
			continue;
		plan->sources[targets[i]] = i;
		matched++;
	}
	if (is_cast && stored->type != wanted->type && matched < stored->count)
		return NULL;
	if (!by_number && matched == 0 && stored->count > 0)
		return refusal(psprintf("Type %s has none of the fields that it had.",
								format_type_be(wanted->type)));

	for (int i = 0; i < stored->count; i++)
	{
		const ApField *field = &stored->fields[i];
		int successor = NO_FIELD;

		if (targets[i] == NO_FIELD && by_number)
			targets[i] = new_field_numbered(plan, field->number);
		else if (targets[i] == NO_FIELD)
			successor = possible_successor(plan, targets, i);

		if (successor != NO_FIELD)
			plan->fields[i] = refusal(psprintf(
				"Field \"%s\" is gone, and may or may not have become \"%s\".",
				field->name, wanted->fields[successor].name));
		else if (targets[i] != NO_FIELD)
		{
			plan->sources[targets[i]] = i;
			plan->fields[i] =
				plan_field(field, &wanted->fields[targets[i]], is_cast);
		}
		changed |= targets[i] != i || plan->fields[i] != NULL;
	}
	return changed ? plan : NULL;
}

/*
 * Plans how to turn the text of a value of shape "stored" into one of shape
 * "wanted".  Returns NULL if the text can be used as it is.
 *
 * "is_cast" says that the reader has asked for another type than the stored
 * one.  A row then goes by position, as in a cast, unless the type asked for
 * has all of its fields by name.
 */
ApReshaping *
ap_reshaping(const ApShape *stored, const ApShape *wanted, bool is_cast)
{
	ApReshaping *plan;

	check_stack_depth();
	if (stored->kind != wanted->kind || stored->kind == AP_SHAPE_SCALAR ||
		stored->kind == AP_SHAPE_RECORD)
		return NULL;

	plan = palloc0(sizeof(ApReshaping));
	plan->stored = stored;
	plan->wanted = wanted;
	if (stored->kind == AP_SHAPE_ROW)
		return plan_row(plan, is_cast);
	plan->inner = ap_reshaping(stored->inner, wanted->inner, is_cast);
	return plan->inner ? plan : NULL;
}

static bool
has_changed(const ApShape *stored)
{
	if (stored->type != RECORDOID)
		return ap_reshaping(stored, ap_shape_of_type(stored->type, -1),
							false) != NULL;
	for (int i = 0; i < stored->count; i++)
	{
		if (has_changed(stored->fields[i].shape))
			return true;
	}
	return false;
}

/*
 * Plans how to read anonymous records, which have the shapes in "records", as
 * "wanted".  They go by position, so that is refused if a row type within them
 * has been altered.  Returns NULL if the text can be used as it is.
 */
ApReshaping *
ap_reshaping_of_records(const List *records, const ApShape *wanted)
{
	ListCell *cell;

	foreach(cell, records)
	{
		if ((wanted->holds & AP_HOLDS_ROWS) && has_changed(lfirst(cell)))
			return refusal(
				"It is an anonymous record that holds a row whose type has been altered.");
	}
	return NULL;
}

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
static void
write_item(StringInfo out, const char *item, ApShapeKind kind)
{
	const char *brackets = kind == AP_SHAPE_ARRAY ? "{}" :
						   kind == AP_SHAPE_ROW	  ? "()" :
													"()[]";
	bool quoted = item[0] == '\0' || strpbrk(item, brackets) ||
				  strpbrk(item, "\"\\, \t\n\r\v\f");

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

static char *
reshape_row(const ApReshaping *plan, const char *string, const char **problem)
{
	List *fields = ap_split_row(string);
	StringInfoData out;

	if (list_length(fields) != Max(plan->stored->count, 1))
	{
		*problem = psprintf(
			"It was stored without its field names, and has %d fields where type %s has %d.",
			list_length(fields), format_type_be(plan->wanted->type),
			plan->stored->count);
		return NULL;
	}
	for (int i = 0; i < plan->stored->count; i++)
	{
		ListCell *cell = list_nth_cell(fields, i);

		if (lfirst(cell) && !(lfirst(cell) = ap_reshape(plan->fields[i],
														lfirst(cell), problem)))
			return NULL;
	}

	initStringInfo(&out);
	appendStringInfoChar(&out, '(');
	for (int i = 0; i < plan->wanted->count; i++)
	{
		if (i > 0)
			appendStringInfoChar(&out, ',');
		if (plan->sources[i] != NO_FIELD && list_nth(fields, plan->sources[i]))
			write_item(&out, list_nth(fields, plan->sources[i]), AP_SHAPE_ROW);
	}
	appendStringInfoChar(&out, ')');
	return out.data;
}

/* Reshapes the elements of an array, or the bounds of one or several ranges. */
static char *
reshape_items(const ApReshaping *plan, const char *string, const char **problem)
{
	bool is_array = plan->stored->kind == AP_SHAPE_ARRAY;
	const char *punctuation = is_array ? "{}," : "{},[]()";
	const char *keyword = is_array ? "NULL" : "empty";
	const ApReshaping *each = plan->stored->kind == AP_SHAPE_MULTIRANGE ?
								  plan->inner->inner :
								  plan->inner;
	const char *at = string + (is_array ? strcspn(string, "{") : 0);
	StringInfoData out;

	/* An array may begin with its dimensions. */
	initStringInfo(&out);
	appendBinaryStringInfo(&out, string, (int) (at - string));
	while (*at)
	{
		bool quoted = *at == '"';
		char *item = read_item(&at, punctuation);

		if (item == NULL)
			appendStringInfoChar(&out, *at++);
		else if (!quoted && strcmp(item, keyword) == 0)
			appendStringInfoString(&out, keyword);
		else if ((item = ap_reshape(each, item, problem)) != NULL)
			write_item(&out, item, plan->stored->kind);
		else
			return NULL;
	}
	return out.data;
}

/*
 * Applies a plan, which may be NULL, to the text of a value that is not null.
 * Returns the text to read, which may be the one given.  If the value has to be
 * refused, returns NULL and sets "problem" to a sentence that says why.
 */
char *
ap_reshape(const ApReshaping *plan, const char *string, const char **problem)
{
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (plan == NULL)
		return unconstify(char *, string);
	if (plan->problem)
	{
		*problem = plan->problem;
		return NULL;
	}
	return plan->stored->kind == AP_SHAPE_ROW ?
			   reshape_row(plan, string, problem) :
			   reshape_items(plan, string, problem);
}
