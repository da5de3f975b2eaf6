/*-------------------------------------------------------------------------
 *
 * output.h
 *	  Building the rows of a view, a column at a time.
 *
 * These functions allocate, so callers must not hold the lock.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_VIEWS_OUTPUT_H
#define AP_VIEWS_OUTPUT_H

#include "base/rights.h"
#include "commit/database.h"
#include "funcapi.h"
#include "journal/row.h"
#include "miscadmin.h"
#include "upkeep/enter.h"
#include "utils/guc.h"

#define AP_MAX_OUTPUT_COLUMNS 64

typedef struct ApOutput
{
	ReturnSetInfo *set;
	int count;
	Datum values[AP_MAX_OUTPUT_COLUMNS];
	bool nulls[AP_MAX_OUTPUT_COLUMNS];
} ApOutput;

/*
 * Enters the database and prepares a set-returning function's result.  Fails if
 * the function was called where a set cannot be returned.
 */
static inline void
ap_output_begin(ApOutput *out, FunctionCallInfo fcinfo)
{
	ap_database_enter();
	out->set = (ReturnSetInfo *) fcinfo->resultinfo;

	/* Deriving the row type anew would be most of the cost of reading a job. */
	InitMaterializedSRF(fcinfo, out->set && out->set->expectedDesc ?
									MAT_SRF_USE_EXPECTED_DESC :
									0);
	out->count = 0;
}

/*
 * Lets a result that has no rows yet grow to that many bytes before it goes to
 * a file, if that is more than work_mem.
 */
static inline void
ap_output_allow_memory(ApOutput *out, int64 bytes)
{
	MemoryContext caller =
		MemoryContextSwitchTo(out->set->econtext->ecxt_per_query_memory);

	tuplestore_end(out->set->setResult);
	out->set->setResult = tuplestore_begin_heap(
		(out->set->allowedModes & SFRM_Materialize_Random) != 0, false,
		(int) Min(Max(bytes / 1024, work_mem), MAX_KILOBYTES));
	MemoryContextSwitchTo(caller);
}

/* Fails unless at least that many columns have been put. */
static inline void
ap_output_check(const ApOutput *out, int count)
{
	if (out->count < count)
		elog(ERROR, "asyncpool's SQL definitions do not match its library");
}

/*
 * Adds the columns put so far to the result as a row.  An earlier version's
 * function has only the first of them, and gets those.  Fails if the function
 * has more columns than were put.
 */
static inline void
ap_output_row(ApOutput *out)
{
	ap_output_check(out, out->set->setDesc->natts);
	tuplestore_putvalues(out->set->setResult, out->set->setDesc, out->values,
						 out->nulls);
	out->count = 0;
}

/* Puts the next column: the value if "present", and otherwise a null. */
static inline void
ap_put_if(ApOutput *out, bool present, Datum value)
{
	Assert(out->count < AP_MAX_OUTPUT_COLUMNS);
	out->values[out->count] = value;
	out->nulls[out->count++] = !present;
}

/* Puts a value that is not null. */
static inline void
ap_put(ApOutput *out, Datum value)
{
	ap_put_if(out, true, value);
}

/* Puts an integer. */
static inline void
ap_put_int32(ApOutput *out, int32 value)
{
	ap_put(out, Int32GetDatum(value));
}

/* Puts a bigint or a timestamp. */
static inline void
ap_put_int64(ApOutput *out, int64 value)
{
	ap_put(out, Int64GetDatum(value));
}

/* Puts an id or a timestamp, or a null if it is 0. */
static inline void
ap_put_nonzero(ApOutput *out, int64 value)
{
	ap_put_if(out, value != 0, Int64GetDatum(value));
}

/* Puts a string as text, or a null if it is NULL. */
static inline void
ap_put_text(ApOutput *out, const char *value)
{
	ap_put_if(out, value != NULL, value ? CStringGetTextDatum(value) : 0);
}

/* Puts a column of a journal row as it is. */
static inline void
ap_put_column(ApOutput *out, const ApRow *row, int column)
{
	ap_put_if(out, ap_row_has(row, column), row->values[column]);
}

/* Puts a role's name, or a null if the role is gone. */
static inline void
ap_put_role(ApOutput *out, Oid role)
{
	bool isnull;
	Datum name = ap_role_name(role, &isnull);

	ap_put_if(out, !isnull, name);
}

#endif /* AP_VIEWS_OUTPUT_H */
