/*-------------------------------------------------------------------------
 *
 * shape_set.c
 *	  Storing the shapes of a job's arguments, or of its result, in its rows.
 *
 * Most values need nothing, and the column is then null.  Otherwise it is a
 * JSON object, whose keys follow the fields of ApShapeSet.  The key "origin"
 * tells which database wrote it, and so whether its OIDs and attribute numbers
 * hold.
 *
 * The caller must not hold the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "journal/layout.h"
#include "journal/read.h"
#include "journal/shape_set.h"
#include "values/arrays.h"
#include "values/json.h"

/* Returns a set as a value for JOB_ARG_SHAPES or STATE_RESULT_SHAPES. */
Datum
ap_shape_set_pack(const ApShapeSet *set)
{
	JsonbParseState *state = NULL;
	ListCell *cell;

	(void) pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	ap_json_push_key(&state, "origin");
	ap_json_push_integer(&state, WJB_VALUE, ap_journal()->origin);
	ap_json_push_member(&state, "lc_monetary", set->lc_monetary);
	ap_json_push_flag(&state, "guessed", set->guessed);

	ap_json_push_key(&state, "shapes");
	(void) pushJsonbValue(&state, WJB_BEGIN_ARRAY, NULL);
	for (int i = 0; i < set->count; i++)
		ap_shape_to_json(set->shapes[i], &state);
	(void) pushJsonbValue(&state, WJB_END_ARRAY, NULL);

	if (set->records != NIL)
	{
		ap_json_push_key(&state, "records");
		(void) pushJsonbValue(&state, WJB_BEGIN_ARRAY, NULL);
		foreach(cell, set->records)
			ap_shape_to_json(lfirst(cell), &state);
		(void) pushJsonbValue(&state, WJB_END_ARRAY, NULL);
	}
	if (list_length(set->records) > 1)
		ap_json_push_member(&state, "record_order", set->record_order);

	return JsonbPGetDatum(
		JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL)));
}

static ApShapeSet *
unpack(Datum packed, int count)
{
	JsonbValue *root = ap_json_root(DatumGetJsonbP(packed));
	JsonbValue *shapes = ap_json_member(root, "shapes");
	JsonbValue *records = ap_json_member(root, "records");
	bool same_database =
		ap_json_integer(ap_json_member(root, "origin")) == ap_journal()->origin;
	ApShapeSet *set = palloc(sizeof(ApShapeSet));

	*set = (ApShapeSet){count, palloc(sizeof(ApShape *) * count)};
	for (int i = 0; i < count; i++)
	{
		set->shapes[i] =
			ap_shape_from_json(ap_json_element(shapes, i), same_database);
		set->holds |= set->shapes[i]->holds;
	}
	for (int i = 0; records && i < ap_json_length(records); i++)
	{
		ApShape *shape =
			ap_shape_from_json(ap_json_element(records, i), same_database);

		set->records = lappend(set->records, shape);
		set->holds |= shape->holds;
	}
	set->record_order = ap_json_member_string(root, "record_order");
	set->lc_monetary = ap_json_member_string(root, "lc_monetary");
	set->guessed = ap_json_member(root, "guessed") != NULL;
	return set;
}

/*
 * Returns the command that stored the values of a row that has no shapes, with
 * an invalid xid if that is not known.  The row's tuple tells only while the
 * table has no column for shapes.  The update that adds the column also fills
 * it in, so a row that lacks shapes afterwards has come from a dump or a
 * publisher, and its values are older than its tuple.
 */
static ApWrite
write_of_row(const ApRow *row, int shapes_column)
{
	ApWrite write = {InvalidTransactionId};
	ApScan scan;
	ApRow found;

	ap_scan_init_for_key(&scan, row->table, row->values[0]);
	if (ap_scan_next(&scan, &found) &&
		ap_layout(row->table, scan.heap)->attributes[shapes_column] == 0)
		write = ap_write_of(scan.tuple);
	ap_scan_end(&scan);
	return write;
}

/*
 * Returns the shapes of the arguments in a job's row, or of the result in a
 * state row, or NULL if the texts need none.  The row's column of types must
 * not be null.  If no shapes were stored they are guessed, which reads the
 * journal.  Fails if the stored ones are damaged.
 */
ApShapeSet *
ap_shape_set_of_row(const ApRow *row)
{
	bool is_job = row->table == AP_TABLE_JOB;
	int column = is_job ? JOB_ARG_SHAPES : STATE_RESULT_SHAPES;
	Oid *types;
	int count = ap_types_unpack(
		row->values[is_job ? JOB_ARG_TYPES : STATE_RESULT_TYPES], &types);
	ApShapeSet *present;

	if (ap_row_has(row, column))
		return unpack(row->values[column], count);

	present = ap_shape_set_create(count, types);
	if (present == NULL || !(present->holds & AP_HOLDS_ROWS))
		return NULL;
	return ap_shape_set_guess(count, types, write_of_row(row, column));
}
