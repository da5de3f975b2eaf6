/*-------------------------------------------------------------------------
 *
 * arguments.c
 *	  Reading and checking the arguments of SQL functions.
 *
 * Arguments are numbered from 0, and "name" is what an error calls the value.
 * These functions may allocate and raise errors, so callers must not hold the
 * lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/xact.h"
#include "api/arguments.h"
#include "base/clock.h"
#include "base/errors.h"
#include "catalog/pg_type.h"
#include "journal/state.h"
#include "nodes/parsenodes.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"

/* Fails if the argument is null or absent. */
void
ap_arg_require(FunctionCallInfo fcinfo, int argno, const char *name)
{
	if (ap_arg(fcinfo, argno).isnull)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must not be null", name));
}

/* Returns a text argument as a new string.  Fails if it is null. */
char *
ap_arg_text(FunctionCallInfo fcinfo, int argno, const char *name)
{
	ap_arg_require(fcinfo, argno, name);
	return TextDatumGetCString(PG_GETARG_DATUM(argno));
}

/* Returns a boolean argument, or "otherwise" if it is null or absent. */
bool
ap_arg_bool(FunctionCallInfo fcinfo, int argno, bool otherwise)
{
	return ap_arg(fcinfo, argno).isnull ? otherwise : PG_GETARG_BOOL(argno);
}

/* Returns an argument that is one job's id.  Fails if it is null. */
int64
ap_arg_id(FunctionCallInfo fcinfo, int argno)
{
	ap_arg_require(fcinfo, argno, "job id");
	return PG_GETARG_INT64(argno);
}

static ApIds
read_id_list(Datum datum, const char *name)
{
	ArrayType *array = DatumGetArrayTypePCopy(datum);
	int count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));

	if (array_contains_nulls(array))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must not contain a null id", name));
	return (ApIds){count, count, (int64 *) ARR_DATA_PTR(array)};
}

/*
 * Returns a copy of the ids in a bigint[], sorted and without repeats.  Fails
 * if one is null.
 */
ApIds
ap_read_id_array(Datum datum, const char *name)
{
	ApIds ids = read_id_list(datum, name);

	ap_ids_sort(&ids);
	return ids;
}

/*
 * Returns the numbers in an argument that is a bigint, a bigint[] or the text
 * of either, in their order.  Fails on a null or on invalid text.
 */
ApIds
ap_arg_id_list(FunctionCallInfo fcinfo, int argno, const char *name,
			   const char *plural)
{
	Oid type = get_fn_expr_argtype(fcinfo->flinfo, argno);
	Datum value = PG_GETARG_DATUM(argno);
	ApIds ids = {0};

	ap_arg_require(fcinfo, argno, name);
	if (type == TEXTOID)
	{
		char *string = TextDatumGetCString(value);

		type = strchr(string, '{') ? INT8ARRAYOID : INT8OID;
		value = OidInputFunctionCall(type == INT8OID ? F_INT8IN : F_ARRAY_IN,
									 string, INT8OID, -1);
	}

	if (type == INT8ARRAYOID)
		return read_id_list(value, plural);
	ap_ids_add(&ids, DatumGetInt64(value));
	return ids;
}

/* Like ap_arg_id_list(), for ids of jobs, sorted and without repeats. */
ApIds
ap_arg_ids(FunctionCallInfo fcinfo, int argno)
{
	ApIds ids = ap_arg_id_list(fcinfo, argno, "job id", "ids");

	ap_ids_sort(&ids);
	return ids;
}

/* Fails, with that hint, unless the procedure being called may commit. */
void
ap_check_may_commit(FunctionCallInfo fcinfo, const char *procedure,
					const char *hint)
{
	if (fcinfo->context == NULL || !IsA(fcinfo->context, CallContext) ||
		castNode(CallContext, fcinfo->context)->atomic || IsSubTransaction())
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s cannot run inside a transaction block", procedure),
				errhint("%s", hint));
}

/* Returns the pool that an argument names; a null means the default pool. */
const char *
ap_arg_pool(FunctionCallInfo fcinfo, int argno)
{
	return ap_arg(fcinfo, argno).isnull ?
			   AP_DEFAULT_POOL :
			   TextDatumGetCString(PG_GETARG_DATUM(argno));
}

/*
 * Returns an interval in microseconds.  Fails if it is negative, or if it is
 * zero and may not be.
 */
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

/*
 * Returns the tick at which an interval that begins now runs out, or
 * "otherwise" if the interval is null.  Fails if it is negative.
 */
int64
ap_read_deadline(NullableDatum interval, const char *name, int64 otherwise)
{
	if (interval.isnull)
		return otherwise;
	return ap_read_duration(interval.value, name, true) + ap_tick();
}

/* Fails if the value is below the minimum. */
void
ap_check_at_least(const char *name, int64 value, int64 minimum)
{
	if (value < minimum)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be at least %lld", name, (long long) minimum));
}

/* Fails if a text that names something is empty or over "limit" bytes. */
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

/* Fails if the argument of that name is a time that never comes. */
void
ap_check_not_infinity(const char *name, TimestampTz value)
{
	if (TIMESTAMP_IS_NOEND(value))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must not be infinity", name));
}
