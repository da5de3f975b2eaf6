/*-------------------------------------------------------------------------
 *
 * reshape.c
 *	  Fitting the text of a stored value to the shape that its type has now.
 *
 * Fields go by name, at any depth.  One that has been dropped is left out, and
 * a new one is null.  One that has been renamed is followed by its attribute
 * number, and an enum's label by its OID.  A value is refused if it fills a
 * field whose meaning is in doubt.
 *
 * The work is done on text, so that the type's own input function then applies
 * every check, and so that no user's code runs here.  This reads the catalogs,
 * so the caller must not hold the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/syscache.h"
#include "values/items.h"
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

	/* For an enum: the present name of each stored label */
	List *names;
};

static ApReshaping *
refusal(const char *problem)
{
	ApReshaping *plan = palloc0(sizeof(ApReshaping));

	plan->problem = problem;
	return plan;
}

/* Is a value of this type just its text?  That of char(n) is padded. */
static bool
is_textual(Oid type)
{
	TYPCATEGORY category = TypeCategory(type);

	return category == TYPCATEGORY_ENUM ||
		   (category == TYPCATEGORY_STRING && type != BPCHAROID);
}

static bool
is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

/* Is it converted to and from text in one way only, whatever the settings? */
static bool
has_plain_text(Oid type)
{
	return is_integer(type) || type == NUMERICOID || type == UUIDOID ||
		   is_textual(type);
}

/*
 * Does the text of a value mean the same when it is read as another type?  It
 * may still turn out not to be valid for that type.  That a cast exists is not
 * enough, since it may round, trim, or consult the time zone.
 */
static bool
is_convertible(const ApShape *from, const ApShape *to)
{
	if (from->kind != AP_SHAPE_SCALAR)
		return from->kind == to->kind &&
			   (from->inner == NULL || is_convertible(from->inner, to->inner));

	/* A type that is gone is most likely an enum that has been replaced. */
	if (from->type == to->type || !OidIsValid(from->type))
		return true;
	if (is_textual(from->type) || is_textual(to->type))
		return has_plain_text(from->type) && has_plain_text(to->type);
	if (is_integer(from->type))
		return is_integer(to->type) || to->type == NUMERICOID ||
			   to->type == FLOAT8OID;
	return (from->type == JSONOID && to->type == JSONBOID) ||
		   (from->type == DATEOID && to->type == TIMESTAMPOID);
}

/* Is it plausible that a migration changed the one type to the other? */
static bool
may_have_become(const ApShape *from, const ApShape *to)
{
	if (from->inner && to->inner)
		return may_have_become(from->inner, to->inner);
	return is_convertible(from, to) ||
		   (from->kind == AP_SHAPE_SCALAR &&
			(is_textual(from->type) ||
			 can_coerce_type(1, &from->type, &to->type, COERCION_ASSIGNMENT)));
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

/* Returns the position of a row's field of that number, or NO_FIELD. */
static int
field_numbered(const ApShape *row, int number)
{
	for (int i = 0; i < row->count; i++)
	{
		if (row->fields[i].number == number)
			return i;
	}
	return NO_FIELD;
}

/*
 * Given a stored and a wanted field of one name, has a rename passed that name
 * from one field to another?  A table's values would have stayed with their
 * fields, while the job's command goes by the name, so neither is safe to
 * follow.  A field that was dropped and added again raises no such doubt.
 */
static bool
name_has_moved(const ApReshaping *plan, int stored, int wanted)
{
	int old_number = plan->stored->fields[stored].number;
	int new_number = plan->wanted->fields[wanted].number;

	return old_number != new_number &&
		   (field_numbered(plan->wanted, old_number) != NO_FIELD ||
			field_numbered(plan->stored, new_number) != NO_FIELD);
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
		if (may_have_become(plan->stored->fields[field].shape, wanted[i].shape))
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
		if (by_number && name_has_moved(plan, i, targets[i]))
			return refusal(
				psprintf("The name \"%s\" has passed to another field.",
						 stored->fields[i].name));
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
			targets[i] = field_numbered(wanted, field->number);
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

/* Does ap_reshaping() for an enum, whose labels may have been renamed. */
static ApReshaping *
plan_labels(ApReshaping *plan)
{
	bool changed = false;
	ListCell *cell;

	if (plan->stored->renumbered)
		return NULL;
	foreach(cell, plan->stored->labels)
	{
		const ApLabel *label = lfirst(cell);
		HeapTuple tuple =
			SearchSysCache1(ENUMOID, ObjectIdGetDatum(label->oid));
		char *name;

		if (!HeapTupleIsValid(tuple))
			return NULL;
		name = pstrdup(NameStr(((Form_pg_enum) GETSTRUCT(tuple))->enumlabel));
		ReleaseSysCache(tuple);
		plan->names = lappend(plan->names, name);
		changed |= strcmp(name, label->name) != 0;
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
	if (stored->kind != wanted->kind || stored->kind == AP_SHAPE_RECORD)
		return NULL;

	plan = palloc0(sizeof(ApReshaping));
	plan->stored = stored;
	plan->wanted = wanted;
	if (stored->kind == AP_SHAPE_SCALAR)
		return plan_labels(plan);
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

/* Returns the position of a stored label of an enum, or -1. */
static int
label_named(const ApShape *shape, const char *name)
{
	ListCell *cell;

	foreach(cell, shape->labels)
	{
		if (strcmp(((ApLabel *) lfirst(cell))->name, name) == 0)
			return foreach_current_index(cell);
	}
	return -1;
}

/*
 * Adds to a shape the enum labels that are in a text of that shape, so that
 * they can be followed if they are renamed.  The text must be fresh from the
 * output function, or NULL.  What the shape keeps goes in "context".
 */
void
ap_note_labels(ApShape *shape, const char *string, MemoryContext context)
{
	check_stack_depth();
	if (string == NULL || !(shape->holds & AP_HOLDS_ENUMS))
		return;

	if (shape->kind == AP_SHAPE_ROW)
	{
		List *fields = ap_split_row(string);

		for (int i = 0; i < Min(shape->count, list_length(fields)); i++)
			ap_note_labels(shape->fields[i].shape, list_nth(fields, i),
						   context);
	}
	else if (shape->inner)
	{
		ApItems items = ap_items_of(shape->kind, string);
		ApShape *each = shape->kind == AP_SHAPE_MULTIRANGE ?
							shape->inner->inner :
							shape->inner;
		char *item;

		while ((item = ap_next_item(&items, NULL)) != NULL)
			ap_note_labels(each, item, context);
	}
	else if (label_named(shape, string) < 0)
	{
		MemoryContext caller = MemoryContextSwitchTo(context);
		ApLabel *label = palloc(sizeof(ApLabel));

		label->name = pstrdup(string);
		label->oid = GetSysCacheOid2(ENUMTYPOIDNAME, Anum_pg_enum_oid,
									 ObjectIdGetDatum(shape->type),
									 CStringGetDatum(string));
		shape->labels = lappend(shape->labels, label);
		MemoryContextSwitchTo(caller);
	}
}

static char *
reshape_label(const ApReshaping *plan, const char *string)
{
	int position = label_named(plan->stored, string);

	return position < 0 ? pstrdup(string) : list_nth(plan->names, position);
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
			ap_write_item(&out, list_nth(fields, plan->sources[i]),
						  AP_SHAPE_ROW);
	}
	appendStringInfoChar(&out, ')');
	return out.data;
}

/* Reshapes the elements of an array, or the bounds of one or several ranges. */
static char *
reshape_items(const ApReshaping *plan, const char *string, const char **problem)
{
	const ApReshaping *each = plan->stored->kind == AP_SHAPE_MULTIRANGE ?
								  plan->inner->inner :
								  plan->inner;
	ApItems items = ap_items_of(plan->stored->kind, string);
	StringInfoData out;
	char *item;

	initStringInfo(&out);
	appendBinaryStringInfo(&out, string, (int) (items.at - string));
	while ((item = ap_next_item(&items, &out)) != NULL)
	{
		if ((item = ap_reshape(each, item, problem)) == NULL)
			return NULL;
		ap_write_item(&out, item, plan->stored->kind);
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
	if (plan->stored->kind == AP_SHAPE_SCALAR)
		return reshape_label(plan, string);
	return plan->stored->kind == AP_SHAPE_ROW ?
			   reshape_row(plan, string, problem) :
			   reshape_items(plan, string, problem);
}
