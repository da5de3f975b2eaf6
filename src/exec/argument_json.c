/*-------------------------------------------------------------------------
 *
 * argument_json.c
 *	  A job's arguments as the views show them, and as users edit them.
 *
 * The caller must not hold the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/rights.h"
#include "catalog/pg_type.h"
#include "exec/argument_json.h"
#include "exec/parameters.h"
#include "journal/shape_set.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "values/arrays.h"
#include "values/json.h"
#include "values/reshape.h"

/* Returns NULL for a json value that jsonb cannot hold, such as "\u0000". */
static Jsonb *
parse_json(char *string)
{
	MemoryContext caller = CurrentMemoryContext;
	Jsonb *volatile json = NULL;

	/* The parser holds no resources, so this needs no subtransaction. */
	PG_TRY();
	{
		json = DatumGetJsonbP(
			DirectFunctionCall1(jsonb_in, CStringGetDatum(string)));
	}
	PG_CATCH();
	{
		int category = ERRCODE_TO_CATEGORY(geterrcode());

		if (category != ERRCODE_DATA_EXCEPTION &&
			category != ERRCODE_PROGRAM_LIMIT_EXCEEDED)
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		FlushErrorState();
	}
	PG_END_TRY();
	return json;
}

/*
 * Adds an argument in the form in which args_json would take it.  That is a
 * string, which lists a row's fields as its type has them now; only JSON has to
 * be given as itself.
 */
static void
push_argument(JsonbParseState **state, char *string, Oid type,
			  const ApShape *stored)
{
	const ApShape *present = ap_shape_of_type(type, -1);
	const char *reshaped = NULL;
	const char *problem;
	Jsonb *json = NULL;

	if (string && (present->type == JSONOID || present->type == JSONBOID))
		json = parse_json(string);
	else if (string && stored)
		reshaped =
			ap_reshape(ap_reshaping(stored, present, false), string, &problem);

	if (json)
		ap_json_push_jsonb(state, WJB_ELEM, json);
	else
		ap_json_push_string(state, WJB_ELEM, reshaped ? reshaped : string);
}

/*
 * Returns a job's arguments as a JSON array, or NULL if it has none.  The
 * caller must not hold the lock.
 */
Jsonb *
ap_arguments_to_json(const ApRow *row)
{
	JsonbParseState *state = NULL;
	ApShapeSet *set = NULL;
	ApTexts texts;
	Oid *types;
	int count;

	if (!ap_row_has(row, JOB_ARGS) || !ap_row_has(row, JOB_ARG_TYPES))
		return ap_row_has(row, JOB_ARGS_JSON) ?
				   DatumGetJsonbP(row->values[JOB_ARGS_JSON]) :
				   NULL;
	texts = ap_texts_unpack(row->values[JOB_ARGS]);
	count = ap_types_unpack(row->values[JOB_ARG_TYPES], &types);
	if (ap_row_has(row, JOB_ARG_SHAPES))
		set = ap_shape_set_of_row(row);

	(void) pushJsonbValue(&state, WJB_BEGIN_ARRAY, NULL);
	for (int i = 0; i < Min(count, texts.count); i++)
		push_argument(&state, ap_texts_get(&texts, i), types[i],
					  set ? set->shapes[i] : NULL);
	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_ARRAY, NULL));
}

/* Compares texts, since 1.0 and 1.00 are equal as jsonb. */
static bool
same_element(Jsonb *a, Jsonb *b, int i)
{
	JsonbValue *x = getIthJsonbValueFromContainer(&a->root, i);
	JsonbValue *y = getIthJsonbValueFromContainer(&b->root, i);

	return x != NULL && y != NULL && x->type == y->type &&
		   strcmp(ap_json_scalar_text(x), ap_json_scalar_text(y)) == 0;
}

/*
 * If a row's args_json is an edit of the typed arguments that it had before,
 * stores it with their types.  It is no edit if their number has changed, if
 * one of the types is gone, or if neither the command nor any value remains.
 * Fails if a value does not fit its type.  The caller must have a snapshot set,
 * and must not hold the lock.
 */
void
ap_arguments_keep_types(ApRow *row, const ApRow *before)
{
	Jsonb *edited;
	Jsonb *shown;
	Oid *types;
	bool *unchanged;
	bool is_edit;
	int count;
	ApRestriction saved;

	if (!ap_row_has(row, JOB_ARGS_JSON) || !ap_row_has(before, JOB_ARGS) ||
		!ap_row_has(before, JOB_ARG_TYPES))
		return;
	edited = DatumGetJsonbP(row->values[JOB_ARGS_JSON]);
	count = ap_types_unpack(before->values[JOB_ARG_TYPES], &types);
	if (count != (int) JB_ROOT_COUNT(edited))
		return;

	shown = ap_arguments_to_json(before);
	unchanged = palloc(sizeof(bool) * count);
	is_edit = strcmp(ap_row_text(row, JOB_COMMAND),
					 ap_row_text(before, JOB_COMMAND)) == 0;
	for (int i = 0; i < count; i++)
	{
		if (get_typtype(types[i]) == '\0')
			return;
		unchanged[i] = same_element(edited, shown, i);
		is_edit |= unchanged[i];
	}
	if (!is_edit)
		return;

	/* The owner chose the types, so their checks must not run as the caller. */
	saved = ap_restriction_begin(ap_row_oid(row, JOB_OWNER));
	ap_arguments_merge(row, before, unchanged);
	ap_restriction_end(saved);
}
