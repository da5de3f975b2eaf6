/*-------------------------------------------------------------------------
 *
 * output.h
 *	  Building the rows of a view, a column at a time.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_VIEWS_OUTPUT_H
#define AP_VIEWS_OUTPUT_H

#include "base/rights.h"
#include "commit/database.h"
#include "funcapi.h"
#include "journal/row.h"
#include "upkeep/enter.h"

#define AP_MAX_OUTPUT_COLUMNS 40

typedef struct ApOutput
{
	ReturnSetInfo *set;
	int count;
	Datum values[AP_MAX_OUTPUT_COLUMNS];
	bool nulls[AP_MAX_OUTPUT_COLUMNS];
} ApOutput;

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

/* An earlier version's function may have only the first of the columns. */
static inline void
ap_output_row(ApOutput *out)
{
	if (out->count < out->set->setDesc->natts)
		elog(ERROR, "asyncpool's SQL definitions do not match its library");
	tuplestore_putvalues(out->set->setResult, out->set->setDesc, out->values,
						 out->nulls);
	out->count = 0;
}

/* Null unless "present" */
static inline void
ap_put_if(ApOutput *out, bool present, Datum value)
{
	Assert(out->count < AP_MAX_OUTPUT_COLUMNS);
	out->values[out->count] = value;
	out->nulls[out->count++] = !present;
}

static inline void
ap_put(ApOutput *out, Datum value)
{
	ap_put_if(out, true, value);
}

static inline void
ap_put_int32(ApOutput *out, int32 value)
{
	ap_put(out, Int32GetDatum(value));
}

static inline void
ap_put_int64(ApOutput *out, int64 value)
{
	ap_put(out, Int64GetDatum(value));
}

/* For an id or a time, where 0 means none */
static inline void
ap_put_nonzero(ApOutput *out, int64 value)
{
	ap_put_if(out, value != 0, Int64GetDatum(value));
}

static inline void
ap_put_text(ApOutput *out, const char *value)
{
	ap_put_if(out, value != NULL, value ? CStringGetTextDatum(value) : 0);
}

static inline void
ap_put_column(ApOutput *out, const ApRow *row, int column)
{
	ap_put_if(out, ap_row_has(row, column), row->values[column]);
}

static inline void
ap_put_role(ApOutput *out, Oid role)
{
	bool isnull;
	Datum name = ap_role_name(role, &isnull);

	ap_put_if(out, !isnull, name);
}

#endif /* AP_VIEWS_OUTPUT_H */
