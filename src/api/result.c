/*-------------------------------------------------------------------------
 *
 * result.c
 *	  result() and result_json().
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "api/arguments.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "journal/values.h"
#include "miscadmin.h"
#include "txn/database.h"
#include "txn/lookup.h"
#include "txn/wait.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

typedef struct JobResult
{
	Oid owner;
	ApTexts names;
	Oid *types;
	ApTexts values;
	int rows;
} JobResult;

static JobResult
await_result(FunctionCallInfo fcinfo)
{
	int64 id = ap_arg_id(fcinfo, 0);
	JobResult result = {0};
	ApWaitSet set;
	ApJobInfo info;

	ap_database_enter();
	ap_wait_begin(&set, (ApIds){1, 1, &id});
	ap_wait_for_all(&set, AP_NEVER);
	ap_wait_raise_failure(&set);
	ap_job_require(id, AP_INSPECT_RESULT, &info);
	ap_wait_end(&set);

	result.owner = info.role;
	if (info.state != AP_JOB_OK ||
		!ap_row_has(&info.outcome, STATE_RESULT_NAMES))
		return result;
	if (!ap_row_has(&info.outcome, STATE_RESULT_VALUES))
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("result of job %lld was too large to keep", (long long) id),
			ap_id_is_spawned(id) ?
				errdetail(
					"A spawned job's result must also fit in what is left of asyncpool.max_memory.") :
				0,
			errhint(
				"Have the job write to a table, or raise asyncpool.max_result_size."));

	result.names = ap_texts_unpack(info.outcome.values[STATE_RESULT_NAMES]);
	ap_types_unpack(info.outcome.values[STATE_RESULT_TYPES], &result.types);
	result.values = ap_texts_unpack(info.outcome.values[STATE_RESULT_VALUES]);
	result.rows = result.names.count ?
					  result.values.count / result.names.count :
					  (int) ap_row_int64(&info.outcome, STATE_ROWS);
	return result;
}

/* Reads a row's texts as the types that "metadata" has. */
static HeapTuple
read_row(const JobResult *result, int row, AttInMetadata *metadata)
{
	int columns = result->names.count;
	char **strings = palloc(sizeof(char *) * columns);

	CHECK_FOR_INTERRUPTS();
	for (int i = 0; i < columns; i++)
		strings[i] = ap_texts_get(&result->values, row * columns + i);
	return BuildTupleFromCStrings(metadata, strings);
}

static MemoryContext
row_context(void)
{
	return AllocSetContextCreate(CurrentMemoryContext, "asyncpool result row",
								 ALLOCSET_SMALL_SIZES);
}

AP_SQL_FUNCTION(asyncpool_result)
{
	ReturnSetInfo *set = (ReturnSetInfo *) fcinfo->resultinfo;
	AttInMetadata *metadata;
	MemoryContext per_row;
	MemoryContext caller;
	JobResult result;

	if (set == NULL || !IsA(set, ReturnSetInfo) || set->expectedDesc == NULL)
		ereport(
			ERROR, errcode(ERRCODE_SYNTAX_ERROR),
			errmsg("asyncpool.result() needs a column definition list"),
			errhint(
				"Write SELECT * FROM asyncpool.result(id) AS t(column type, ...), or use asyncpool.result_json()."));
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);

	result = await_result(fcinfo);
	if (result.types && result.names.count != set->setDesc->natts)
		ereport(
			ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("job's result does not match the column definition list"),
			errdetail("The result has %d columns, and the list %d.",
					  result.names.count, set->setDesc->natts));

	metadata = TupleDescGetAttInMetadata(set->setDesc);
	per_row = row_context();
	caller = MemoryContextSwitchTo(per_row);
	for (int row = 0; row < result.rows; row++)
	{
		tuplestore_puttuple(set->setResult, read_row(&result, row, metadata));
		MemoryContextReset(per_row);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(per_row);
	return (Datum) 0;
}

/* Else its text will do, and it may not even have a working input function. */
static bool
has_own_json_form(Oid type)
{
	char kind = get_typtype(type);

	switch (type)
	{
		case BOOLOID:
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case FLOAT4OID:
		case FLOAT8OID:
		case NUMERICOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
		case JSONOID:
		case JSONBOID:
			return true;
		default:
			return kind != '\0' && kind != TYPTYPE_PSEUDO &&
				   (type >= FirstGenbkiObjectId || kind == TYPTYPE_COMPOSITE ||
					type_is_array(type));
	}
}

static Datum
rows_to_json(const JobResult *result)
{
	TupleDesc descriptor = CreateTemplateTupleDesc(result->names.count);
	Datum *rows = palloc(sizeof(Datum) * result->rows);
	AttInMetadata *metadata;
	FmgrInfo to_jsonb;

	for (int i = 0; i < result->names.count; i++)
		TupleDescInitEntry(
			descriptor, (AttrNumber) (i + 1), ap_texts_get(&result->names, i),
			has_own_json_form(result->types[i]) ? result->types[i] : TEXTOID,
			-1, 0);
	metadata = TupleDescGetAttInMetadata(descriptor);
	for (int row = 0; row < result->rows; row++)
		rows[row] = HeapTupleGetDatum(read_row(result, row, metadata));

	ap_polymorphic_function(F_TO_JSONB, RECORDARRAYOID, JSONBOID, &to_jsonb);
	return FunctionCall1(&to_jsonb, PointerGetDatum(construct_array(
										rows, result->rows, RECORDOID, -1,
										false, TYPALIGN_DOUBLE)));
}

/*
 * The job chose the types, and with them the domain checks and casts that
 * reading them runs; so those run as its owner, as index expressions do.
 */
AP_SQL_FUNCTION(asyncpool_result_json)
{
	JobResult result = await_result(fcinfo);
	int level = NewGUCNestLevel();
	Oid reader;
	int context;
	Datum json;

	GetUserIdAndSecContext(&reader, &context);
	SetUserIdAndSecContext(result.owner,
						   context | SECURITY_RESTRICTED_OPERATION);
	json = rows_to_json(&result);
	AtEOXact_GUC(false, level);
	SetUserIdAndSecContext(reader, context);
	return json;
}
