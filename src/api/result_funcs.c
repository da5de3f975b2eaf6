/*-------------------------------------------------------------------------
 *
 * result_funcs.c
 *	  result() and result_json().
 *
 * This file takes no lock itself; the functions that it calls do.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "api/result_json.h"
#include "base/scratch.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "journal/shape_set.h"
#include "journal/state.h"
#include "lookup/lookup.h"
#include "miscadmin.h"
#include "upkeep/enter.h"
#include "utils/lsyscache.h"
#include "values/value_io.h"
#include "waiting/wait.h"

/*
 * Waits for the job that the first argument names, and returns its result,
 * which may have no columns.  Fails if the job went wrong, or if its result was
 * too large to keep.
 */
static ApResult
await_result(FunctionCallInfo fcinfo)
{
	int64 id = ap_arg_id(fcinfo, 0);
	ApResult result = {0};
	ApWaitSet set;
	ApJobInfo info;

	ap_database_enter();
	ap_wait_begin(&set, (ApIds){1, 1, &id});
	ap_wait_for_all(&set, AP_NEVER);
	ap_wait_raise_failure(&set);
	ap_job_require(id, AP_INSPECT_RESULT, &info);
	if (info.state == AP_JOB_OK &&
		!ap_row_has(&info.outcome, STATE_COMMAND_TAG) && !ap_id_is_spawned(id))
	{
		ap_job_require(id, AP_INSPECT_RESULT | AP_INSPECT_ROW, &info);
		result.is_json = ap_job_row_is_outside(&info.row);
	}
	ap_wait_end(&set);

	result.owner = info.role;
	if (info.state != AP_JOB_OK ||
		!ap_row_has(&info.outcome, STATE_RESULT_NAMES))
		return result;
	if (!ap_row_has(&info.outcome, STATE_RESULT_VALUES))
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("result of job %lld was too large to keep",
					   (long long) id),
				ap_id_is_spawned(id) ?
				errdetail("A spawned job's result must also fit in what is left of asyncpool.max_memory.") :
				0,
				errhint("Have the job write to a table, or raise asyncpool.max_result_size."));

	result.names = ap_texts_unpack(info.outcome.values[STATE_RESULT_NAMES]);
	ap_types_unpack(info.outcome.values[STATE_RESULT_TYPES], &result.types);
	result.values = ap_texts_unpack(info.outcome.values[STATE_RESULT_VALUES]);
	result.set = ap_shape_set_of_row(&info.outcome);
	result.rows = result.names.count ?
					  result.values.count / result.names.count :
					  (int) ap_row_int64(&info.outcome, STATE_ROWS);
	return result;
}

/* Returns a reader for each column of the caller's list. */
static ApValueReader *
make_readers(const ApResult *result, TupleDesc list)
{
	ApValueReader *readers =
		palloc(sizeof(ApValueReader) * result->names.count);

	for (int i = 0; i < result->names.count; i++)
	{
		Form_pg_attribute column = TupleDescAttr(list, i);
		Oid stored = result->types[i];
		Oid listed = getBaseType(column->atttypid);

		ap_reader_init(&readers[i], column->atttypid, column->atttypmod);
		readers[i].number_as_money =
			listed == MONEYOID && (stored == NUMERICOID ||
								   stored == FLOAT4OID || stored == FLOAT8OID);

		/* If the stored type is gone, this one is taken for its successor. */
		if (result->set)
			ap_reader_expect(&readers[i], result->set, result->set->shapes[i],
							 get_typtype(stored) != '\0' && stored != listed);
	}
	return readers;
}

static void
put_row(const ApResult *result, int row, ApValueReader *readers,
		ReturnSetInfo *set)
{
	int columns = result->names.count;
	Datum *values = palloc(sizeof(Datum) * columns);
	bool *nulls = palloc(sizeof(bool) * columns);

	CHECK_FOR_INTERRUPTS();
	for (int i = 0; i < columns; i++)
	{
		char *string = ap_texts_get(&result->values, row * columns + i);

		nulls[i] = string == NULL;
		values[i] = ap_reader_read(&readers[i], string);
	}
	tuplestore_putvalues(set->setResult, set->setDesc, values, nulls);
}

/*
 * result() waits for a job and returns the rows of its last statement.  It
 * fails as await_result() does, and unless the caller's column definition list
 * fits those rows.
 */
AP_SQL_FUNCTION(asyncpool_result)
{
	ReturnSetInfo *set = (ReturnSetInfo *) fcinfo->resultinfo;
	ApValueReader *readers;
	MemoryContext per_row;
	ApResult result;

	if (set == NULL || !IsA(set, ReturnSetInfo) || set->expectedDesc == NULL)
		ereport(ERROR,
				errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("asyncpool.result() needs a column definition list"),
				errhint("Write SELECT * FROM asyncpool.result(id) AS t(column type, ...), or use asyncpool.result_json()."));
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);

	result = await_result(fcinfo);
	if (result.types && result.names.count != set->setDesc->natts)
		ereport(ERROR,
				errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("job's result does not match the column definition list"),
				errdetail("The result has %d columns, and the list %d.",
						  result.names.count, set->setDesc->natts));

	readers = make_readers(&result, set->setDesc);
	per_row = ap_scratch_begin();
	for (int row = 0; row < result.rows; row++)
	{
		put_row(&result, row, readers, set);
		MemoryContextReset(per_row);
	}
	ap_scratch_end(per_row);
	return (Datum) 0;
}

/*
 * result_json() waits for a job and returns its rows as an array of objects.
 * For a job with a handler or a signal it returns the value that was given, or
 * null.  It fails as await_result() does.
 */
AP_SQL_FUNCTION(asyncpool_result_json)
{
	ApResult result = await_result(fcinfo);
	char *string;

	if (!result.is_json)
		PG_RETURN_JSONB_P(ap_result_to_json(&result));
	string = result.rows > 0 ? ap_texts_get(&result.values, 0) : NULL;
	if (string == NULL)
		PG_RETURN_NULL();
	return DirectFunctionCall1(jsonb_in, CStringGetDatum(string));
}
