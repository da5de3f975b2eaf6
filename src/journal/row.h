/*-------------------------------------------------------------------------
 *
 * row.h
 *	  A row of one of the journal's tables, taken apart.
 *
 * The functions here take no lock.  Those for text allocate, and so must not be
 * called under the scheduler's lock.  A column is one of the constants of
 * columns.h, not an attribute number.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_JOURNAL_ROW_H
#define AP_JOURNAL_ROW_H

#include "access/htup_details.h"
#include "journal/columns.h"
#include "utils/builtins.h"

typedef struct ApRow
{
	ApTable table;
	ItemPointerData tid; /* where it was read or written */
	Datum values[AP_MAX_COLUMNS];
	bool nulls[AP_MAX_COLUMNS];
} ApRow;

/* Makes "row" a row of that table in which every column is null. */
static inline void
ap_row_init(ApRow *row, ApTable table)
{
	row->table = table;
	ItemPointerSetInvalid(&row->tid);
	memset(row->values, 0, sizeof(row->values));
	memset(row->nulls, true, sizeof(row->nulls));
}

/* Returns true if the column is not null. */
static inline bool
ap_row_has(const ApRow *row, int column)
{
	return !row->nulls[column];
}

/* Sets a column to a value that is not null, without copying it. */
static inline void
ap_row_set(ApRow *row, int column, Datum value)
{
	row->values[column] = value;
	row->nulls[column] = false;
}

/* Sets a bigint or timestamptz column. */
static inline void
ap_row_set_int64(ApRow *row, int column, int64 value)
{
	ap_row_set(row, column, Int64GetDatum(value));
}

/* Sets a text column to a copy of a string, or to null for NULL. */
static inline void
ap_row_set_text(ApRow *row, int column, const char *value)
{
	row->values[column] = value ? CStringGetTextDatum(value) : (Datum) 0;
	row->nulls[column] = value == NULL;
}

/* Returns a copy of a text column, or NULL if it is null. */
static inline char *
ap_row_text(const ApRow *row, int column)
{
	return row->nulls[column] ? NULL : TextDatumGetCString(row->values[column]);
}

/* Returns a bigint or timestamptz column, or 0 if it is null. */
static inline int64
ap_row_int64(const ApRow *row, int column)
{
	return row->nulls[column] ? 0 : DatumGetInt64(row->values[column]);
}

/* Returns an integer column, or "otherwise" if it is null. */
static inline int32
ap_row_int32(const ApRow *row, int column, int32 otherwise)
{
	return row->nulls[column] ? otherwise : DatumGetInt32(row->values[column]);
}

/* Returns a boolean column, or false if it is null. */
static inline bool
ap_row_bool(const ApRow *row, int column)
{
	return !row->nulls[column] && DatumGetBool(row->values[column]);
}

/* Returns a column that holds an OID and is not null. */
static inline Oid
ap_row_oid(const ApRow *row, int column)
{
	return DatumGetObjectId(row->values[column]);
}

extern int ap_row_ids(const ApRow *row, int column, const int64 **ids);

extern void ap_row_from_datum(ApRow *row, ApTable table, Datum composite);
extern void ap_row_check_encoding(ApRow *row);
extern Datum ap_row_to_datum(const ApRow *row);

#endif /* AP_JOURNAL_ROW_H */
