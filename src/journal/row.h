/*-------------------------------------------------------------------------
 *
 * row.h
 *	  A row of one of the journal's tables, taken apart.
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

static inline void
ap_row_init(ApRow *row, ApTable table)
{
	row->table = table;
	ItemPointerSetInvalid(&row->tid);
	memset(row->values, 0, sizeof(row->values));
	memset(row->nulls, true, sizeof(row->nulls));
}

static inline bool
ap_row_has(const ApRow *row, int column)
{
	return !row->nulls[column];
}

static inline void
ap_row_set(ApRow *row, int column, Datum value)
{
	row->values[column] = value;
	row->nulls[column] = false;
}

static inline void
ap_row_set_int64(ApRow *row, int column, int64 value)
{
	ap_row_set(row, column, Int64GetDatum(value));
}

static inline void
ap_row_set_text(ApRow *row, int column, const char *value)
{
	row->values[column] = value ? CStringGetTextDatum(value) : (Datum) 0;
	row->nulls[column] = value == NULL;
}

static inline char *
ap_row_text(const ApRow *row, int column)
{
	return row->nulls[column] ? NULL : TextDatumGetCString(row->values[column]);
}

/* Also for timestamps.  Null reads as 0. */
static inline int64
ap_row_int64(const ApRow *row, int column)
{
	return row->nulls[column] ? 0 : DatumGetInt64(row->values[column]);
}

static inline int32
ap_row_int32(const ApRow *row, int column, int32 otherwise)
{
	return row->nulls[column] ? otherwise : DatumGetInt32(row->values[column]);
}

static inline bool
ap_row_bool(const ApRow *row, int column)
{
	return !row->nulls[column] && DatumGetBool(row->values[column]);
}

static inline Oid
ap_row_oid(const ApRow *row, int column)
{
	return DatumGetObjectId(row->values[column]);
}

extern int ap_row_ids(const ApRow *row, int column, const int64 **ids);

extern void ap_row_from_datum(ApRow *row, ApTable table, Datum composite);
extern Datum ap_row_to_datum(const ApRow *row);

#endif /* AP_JOURNAL_ROW_H */
