/*-------------------------------------------------------------------------
 *
 * arguments.c
 *	  Reading and checking the arguments of SQL functions.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "api/arguments.h"
#include "base/clock.h"
#include "base/errors.h"
#include "catalog/pg_type.h"
#include "journal/state.h"
#include "scheduler/records.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"

/*
 * Returns an argument, or a null if the function has no such argument because
 * the database is at an earlier version of the extension.
 */
NullableDatum
ap_arg(FunctionCallInfo fcinfo, int argno)
{
	return argno < PG_NARGS() ? fcinfo->args[argno] : (NullableDatum){0, true};
}

void
ap_arg_require(FunctionCallInfo fcinfo, int argno, const char *name)
{
	if (ap_arg(fcinfo, argno).isnull)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must not be null", name));
}

char *
ap_arg_text(FunctionCallInfo fcinfo, int argno, const char *name)
{
	ap_arg_require(fcinfo, argno, name);
	return TextDatumGetCString(PG_GETARG_DATUM(argno));
}

bool
ap_arg_bool(FunctionCallInfo fcinfo, int argno, bool otherwise)
{
	return ap_arg(fcinfo, argno).isnull ? otherwise : PG_GETARG_BOOL(argno);
}

int64
ap_arg_id(FunctionCallInfo fcinfo, int argno)
{
	ap_arg_require(fcinfo, argno, "job id");
	return PG_GETARG_INT64(argno);
}

/* Sorted, and without repeats */
ApIds
ap_read_id_array(Datum datum, const char *name)
{
	ArrayType *array = DatumGetArrayTypePCopy(datum);
	int count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
	ApIds ids = {count, count, (int64 *) ARR_DATA_PTR(array)};

	if (array_contains_nulls(array))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must not contain a null id", name));
	ap_ids_sort(&ids);
	return ids;
}

/* From a bigint, a bigint[], or the text of either */
ApIds
ap_arg_ids(FunctionCallInfo fcinfo, int argno)
{
	Oid type = get_fn_expr_argtype(fcinfo->flinfo, argno);
	Datum value = PG_GETARG_DATUM(argno);
	ApIds ids = {0};

	ap_arg_require(fcinfo, argno, "job id");
	if (type == TEXTOID)
	{
		char *string = TextDatumGetCString(value);

		type = strchr(string, '{') ? INT8ARRAYOID : INT8OID;
		value = OidInputFunctionCall(type == INT8OID ? F_INT8IN : F_ARRAY_IN,
									 string, INT8OID, -1);
	}

	if (type == INT8ARRAYOID)
		return ap_read_id_array(value, "ids");
	ap_ids_add(&ids, DatumGetInt64(value));
	return ids;
}

const char *
ap_arg_pool(FunctionCallInfo fcinfo, int argno)
{
	return ap_arg(fcinfo, argno).isnull ?
			   AP_DEFAULT_POOL :
			   TextDatumGetCString(PG_GETARG_DATUM(argno));
}

int64
ap_read_duration(Datum interval, const char *name, bool may_be_zero)
{
	int64 duration = ap_duration(interval);

	if (duration < 0 || (duration == 0 && !may_be_zero))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				may_be_zero ?
				errmsg("%s must not be negative", name) :
				errmsg("%s must be greater than zero", name));
	return duration;
}

/* The tick at which an interval from now runs out */
int64
ap_arg_deadline(FunctionCallInfo fcinfo, int argno, const char *name,
				int64 otherwise)
{
	return ap_arg(fcinfo, argno).isnull ?
			   otherwise :
			   ap_read_duration(PG_GETARG_DATUM(argno), name, true) + ap_tick();
}

void
ap_check_at_least(const char *name, int64 value, int64 minimum)
{
	if (value < minimum)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be at least %lld", name, (long long) minimum));
}

/* For a text that names something */
void
ap_check_label(const char *name, Datum value, int64 limit)
{
	int64 bytes = (int64) toast_raw_datum_size(value) - VARHDRSZ;

	if (bytes == 0)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must not be empty", name));
	ap_check_size(name, bytes, limit);
}
