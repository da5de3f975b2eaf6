/*-------------------------------------------------------------------------
 *
 * batch_funcs.c
 *	  schedule_batches().
 *
 * This file takes no lock itself; the functions that it calls do.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "api/spec.h"
#include "base/errors.h"
#include "base/subtransaction.h"
#include "batches/cursor.h"
#include "commit/attempt.h"
#include "exec/syntax.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "operations/submit.h"
#include "parser/parser.h"
#include "upkeep/enter.h"
#include "utils/timestamp.h"
#include "values/arrays.h"

#define ARG_SOURCE 0
#define ARG_COMMAND 1
#define ARG_KEY 2
#define ARG_BATCH_TIME 3
#define ARG_BATCH_ROWS 4

#define DEFAULT_BATCH_TIME (USECS_PER_SEC / 5)

/* The arguments after those, which are parameters of any job */
static const ApParameter job_parameters[] = {
	AP_PARAM_NAME,		  AP_PARAM_TASK,		 AP_PARAM_POOL,
	AP_PARAM_PRIORITY,	  AP_PARAM_DEPENDS_ON,	 AP_PARAM_SETTINGS,
	AP_PARAM_TIMEOUT,	  AP_PARAM_MAX_ATTEMPTS, AP_PARAM_TOTAL_TIMEOUT,
	AP_PARAM_RETRY_DELAY, AP_PARAM_META};

typedef struct Probe
{
	const ApSource *source;
	const char *query;
} Probe;

static List *
read_key(NullableDatum key)
{
	List *columns = NIL;
	ApTexts names;

	if (key.isnull)
		return NIL;
	names = ap_texts_unpack(key.value);
	for (int i = 0; i < names.count && !names.nulls[i]; i++)
		columns = lappend(columns, ap_texts_get(&names, i));
	if (columns == NIL || list_length(columns) != names.count)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("key must not be empty or contain nulls"));
	return columns;
}

static void
read_source(FunctionCallInfo fcinfo, ApSource *source)
{
	source->batch_time = PG_ARGISNULL(ARG_BATCH_TIME) ?
							 DEFAULT_BATCH_TIME :
							 ap_read_duration(PG_GETARG_DATUM(ARG_BATCH_TIME),
											  "batch_time", false);
	source->batch_rows = 0;
	if (!PG_ARGISNULL(ARG_BATCH_ROWS))
	{
		source->batch_rows = PG_GETARG_INT32(ARG_BATCH_ROWS);
		ap_check_at_least("batch_rows", source->batch_rows, 1);
	}
	ap_source_resolve(source, PG_GETARG_OID(ARG_SOURCE),
					  read_key(ap_arg(fcinfo, ARG_KEY)));

	/* This is for its check of the right to read the keys. */
	(void) ap_estimate_rows(source);
}

static void
run_probe(void *arg)
{
	const Probe *probe = arg;
	int width = probe->source->width;
	Oid types[2 * INDEX_MAX_KEYS];
	Datum values[2 * INDEX_MAX_KEYS] = {0};
	char nulls[2 * INDEX_MAX_KEYS];

	for (int i = 0; i < 2 * width; i++)
	{
		types[i] = probe->source->types[i % width];
		nulls[i] = 'n';
	}
	SPI_connect();
	(void) SPI_execute_with_args(probe->query, 2 * width, types, values, nulls,
								 false, 0);
	SPI_finish();
}

/*
 * Fails if the command is one query, and EXPLAIN shows that the user has no
 * right to run it.  Other errors are left for the batches to find, since a
 * dependency may yet add the column that is to be filled.
 */
static void
check_rights(const ApSource *source, const char *command)
{
	Probe probe = {source, psprintf("EXPLAIN %s", command)};
	List *statements = raw_parser(command, RAW_PARSE_DEFAULT);
	ErrorData *error;

	/* Any other command might read as options of EXPLAIN, or be run. */
	if (list_length(statements) != 1 ||
		!ap_statement_is_query(linitial_node(RawStmt, statements)->stmt))
		return;
	error = ap_try_in_subtransaction(run_probe, &probe);
	if (error == NULL)
		return;
	error->context = NULL;
	if (error->sqlerrcode == ERRCODE_INSUFFICIENT_PRIVILEGE ||
		ERRCODE_TO_CATEGORY(error->sqlerrcode) ==
			ERRCODE_OPERATOR_INTERVENTION ||
		ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_TRANSACTION_ROLLBACK)
		ReThrowError(error);
}

static void
read_command(FunctionCallInfo fcinfo, const ApSource *source, ApRow *row)
{
	const char *command;

	ap_row_set(row, JOB_COMMAND,
			   PointerGetDatum(ap_command_text(PG_GETARG_DATUM(ARG_COMMAND))));
	command = ap_row_text(row, JOB_COMMAND);
	ap_check_size("command", (int64) strlen(command), AP_MAX_COMMAND_BYTES);
	ap_check_batch_command(command, 2 * source->width);
	check_rights(source, command);
}

/*
 * schedule_batches() submits the job that runs a command over a table in
 * batches, and returns its id.  It waits for room without limit.
 */
AP_SQL_FUNCTION(asyncpool_schedule_batches)
{
	ApSpec spec;
	ApSource source;
	ApRow row;

	ap_arg_require(fcinfo, ARG_SOURCE, "source");
	ap_arg_require(fcinfo, ARG_COMMAND, "command");
	PreventCommandIfReadOnly("asyncpool.schedule_batches()");
	ap_database_enter();

	ap_spec_read_list(&spec, fcinfo, ARG_BATCH_ROWS + 1, job_parameters,
					  lengthof(job_parameters));

	/* The real command would be refused for having no arguments yet. */
	spec.values[AP_PARAM_COMMAND] =
		(NullableDatum){CStringGetTextDatum("SELECT"), false};
	ap_spec_inherit(&spec);
	ap_spec_to_row(&spec, &row);
	read_source(fcinfo, &source);
	read_command(fcinfo, &source, &row);
	ap_source_store(&source, &row);

	ap_spec_set_run(&row);
	PG_RETURN_INT64(
		ap_submit(&row, &(ApSubmission){.deadline_tick = AP_NEVER}));
}
