/*-------------------------------------------------------------------------
 *
 * row.c
 *	  A row of one of the journal's tables, taken apart.
 *
 * Nothing here reads a table or takes a lock.  Whatever allocates must not be
 * called under the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "journal/encoding.h"
#include "journal/row.h"
#include "mb/pg_wchar.h"
#include "utils/array.h"

/*
 * Points *ids at the elements of a bigint[] column, which must have no null
 * elements, and returns their number.  A null column has none.
 */
int
ap_row_ids(const ApRow *row, int column, const int64 **ids)
{
	ArrayType *array;

	*ids = NULL;
	if (!ap_row_has(row, column))
		return 0;
	array = DatumGetArrayTypeP(row->values[column]);
	*ids = (const int64 *) ARR_DATA_PTR(array);
	return ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
}

/*
 * Takes apart what ap_row_to_datum() made, in this version or an earlier one.
 * The row may point into the value.
 */
void
ap_row_from_datum(ApRow *row, ApTable table, Datum composite)
{
	HeapTupleData tuple = {.t_data = DatumGetHeapTupleHeader(composite)};

	/*
	 * A template that was stored as a row of table "job" has our layout, but
	 * not our types.  Newer servers object to that if t_ctid holds a version
	 * of the row type, so read a copy that has none.
	 */
	if (HeapTupleHeaderGetTypeId(tuple.t_data) != RECORDOID)
	{
		tuple.t_data = DatumGetHeapTupleHeaderCopy(composite);
		ItemPointerSetInvalid(&tuple.t_data->t_ctid);
	}
	tuple.t_len = HeapTupleHeaderGetDatumLength(tuple.t_data);
	ap_row_init(row, table);
	heap_deform_tuple(&tuple, ap_table_descriptor(table), row->values,
					  row->nulls);
}

/*
 * Makes sure that all text in a row is valid.  A state row is mended in place,
 * since an outcome has to be recorded whatever it says.  For any other row
 * invalid text is an error, since mending could change what the row asks for.
 */
void
ap_row_check_encoding(ApRow *row)
{
	const ApTableDefinition *definition = &ap_tables[row->table];
	int count = definition->column_count;

	for (int column = 0; column < count; column++)
	{
		Datum mended;

		if (!ap_row_has(row, column))
			continue;
		mended = ap_mend_encoding(row->values[column],
								  definition->columns[column].type);
		if (mended != row->values[column] && row->table != AP_TABLE_STATE &&
			row->table != AP_TABLE_ATTEMPT)
			ereport(ERROR,
					errcode(ERRCODE_CHARACTER_NOT_IN_REPERTOIRE),
					errmsg("%s is not valid in encoding \"%s\"",
						   definition->columns[column].name,
						   GetDatabaseEncodingName()));
		row->values[column] = mended;
	}
}

/*
 * Returns the row as one flat value, whose length VARSIZE() gives.  Its texts
 * go through ap_row_check_encoding().
 */
Datum
ap_row_to_datum(const ApRow *row)
{
	ApRow valid = *row;

	ap_row_check_encoding(&valid);
	return HeapTupleGetDatum(heap_form_tuple(ap_table_descriptor(row->table),
											 valid.values, valid.nulls));
}
