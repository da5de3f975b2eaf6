/*-------------------------------------------------------------------------
 *
 * proc_row.h
 *	  Reading a function's row in pg_proc.
 *
 * This allocates, so the caller must not hold the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_BASE_PROC_ROW_H
#define AP_BASE_PROC_ROW_H

#include "access/htup.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

/* Returns a text column of a function's row in pg_proc, or NULL for a null. */
static inline char *
ap_function_text(HeapTuple function, AttrNumber column)
{
	bool isnull;
	Datum value = SysCacheGetAttr(PROCOID, function, column, &isnull);

	return isnull ? NULL : TextDatumGetCString(value);
}

#endif /* AP_BASE_PROC_ROW_H */
