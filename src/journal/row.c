/*-------------------------------------------------------------------------
 *
 * row.c
 *	  A row of one of the journal's tables, taken apart.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "funcapi.h"
#include "journal/catalog.h"
#include "journal/row.h"
#include "utils/array.h"

/* Reads a bigint[] that has no nulls, and returns its length. */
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

/* The row points into the tuple. */
void
ap_row_from_tuple(ApRow *row, ApTable table, HeapTuple tuple)
{
	row->table = table;
	row->tid = tuple->t_self;
	heap_deform_tuple(tuple, ap_table_descriptor(table), row->values,
					  row->nulls);
}

void
ap_row_from_datum(ApRow *row, ApTable table, Datum composite)
{
	HeapTupleData tuple = {.t_data = DatumGetHeapTupleHeader(composite)};

	tuple.t_len = HeapTupleHeaderGetDatumLength(tuple.t_data);
	ap_row_from_tuple(row, table, &tuple);
}

HeapTuple
ap_row_to_tuple(const ApRow *row)
{
	return heap_form_tuple(ap_table_descriptor(row->table),
						   (Datum *) row->values, (bool *) row->nulls);
}

/* A flat value of the table's row type; VARSIZE() gives its length. */
Datum
ap_row_to_datum(const ApRow *row)
{
	return HeapTupleGetDatum(ap_row_to_tuple(row));
}
