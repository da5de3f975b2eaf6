/*-------------------------------------------------------------------------
 *
 * columns.c
 *	  The names and types of the journal's columns.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "journal/columns.h"
#include "utils/memutils.h"

static const ApColumnDefinition job_columns[JOB_COLUMNS] = {
	[JOB_ID] = {"id", INT8OID},
	[JOB_ORIGIN] = {"origin", INT8OID},
	[JOB_SUBMITTED_AT] = {"submitted_at", TIMESTAMPTZOID},
	[JOB_OWNER] = {"owner", AP_TYPE_ROLE},
	[JOB_PRIORITY] = {"priority", INT4OID},
	[JOB_MAX_ATTEMPTS] = {"max_attempts", INT4OID},
	[JOB_NEEDS_LOGIN] = {"needs_login", BOOLOID},
	[JOB_RUN_IF] = {"run_if", CHAROID},
	[JOB_COMMAND] = {"command", TEXTOID},
	[JOB_ARG_TYPES] = {"arg_types", AP_TYPE_TYPES},
	[JOB_ARGS] = {"args", TEXTARRAYOID},
	[JOB_TIME_ZONE] = {"time_zone", TEXTOID},
	[JOB_SEARCH_PATH] = {"search_path", TEXTOID},
	[JOB_DATE_STYLE] = {"date_style", TEXTOID},
	[JOB_INTERVAL_STYLE] = {"interval_style", TEXTOID},
	[JOB_SETTINGS] = {"settings", TEXTARRAYOID},
	[JOB_ARGS_JSON] = {"args_json", JSONBOID},
	[JOB_WITHHELD] = {"withheld", TEXTOID},
	[JOB_POOL] = {"pool", TEXTOID},
	[JOB_NAME] = {"name", TEXTOID},
	[JOB_TASK] = {"task", TEXTOID},
	[JOB_RUN] = {"run", INT8OID},
	[JOB_DEPENDS_ON] = {"depends_on", INT8ARRAYOID},
	[JOB_RUN_AT] = {"run_at", TIMESTAMPTZOID},
	[JOB_TIMEOUT] = {"timeout", INTERVALOID},
	[JOB_RETRY_DELAY] = {"retry_delay", INTERVALOID},
	[JOB_NOTIFY] = {"notify", TEXTOID},
	[JOB_DEDUPE_KEY] = {"dedupe_key", TEXTOID},
	[JOB_SERIAL_KEY] = {"serial_key", TEXTOID},
	[JOB_TURN] = {"turn", INT8OID},
	[JOB_ARG_SHAPES] = {"arg_shapes", JSONBOID},
};

static const ApColumnDefinition state_columns[STATE_COLUMNS] = {
	[STATE_ID] = {"id", INT8OID},
	[STATE_STARTED_AT] = {"started_at", TIMESTAMPTZOID},
	[STATE_FINISHED_AT] = {"finished_at", TIMESTAMPTZOID},
	[STATE_ROWS] = {"rows", INT8OID},
	[STATE_ATTEMPTS] = {"attempts", INT4OID},
	[STATE_STATUS] = {"status", CHAROID},
	[STATE_REMOVED] = {"removed", BOOLOID},
	[STATE_COMMAND_TAG] = {"command_tag", TEXTOID},
	[STATE_PRIORITY] = {"priority", INT4OID},
	[STATE_RETRY_AT] = {"retry_at", TIMESTAMPTZOID},
	[STATE_CAUSE] = {"cause", INT8OID},
	[STATE_ERROR_CODE] = {"error_code", TEXTOID},
	[STATE_ERROR_MESSAGE] = {"error_message", TEXTOID},
	[STATE_ERROR_DETAIL] = {"error_detail", TEXTOID},
	[STATE_ERROR_HINT] = {"error_hint", TEXTOID},
	[STATE_ERROR_CONTEXT] = {"error_context", TEXTOID},
	[STATE_PROGRESS_DONE] = {"progress_done", INT8OID},
	[STATE_PROGRESS_TOTAL] = {"progress_total", INT8OID},
	[STATE_PROGRESS_MESSAGE] = {"progress_message", TEXTOID},
	[STATE_RESULT_NAMES] = {"result_names", TEXTARRAYOID},
	[STATE_RESULT_TYPES] = {"result_types", AP_TYPE_TYPES},
	[STATE_RESULT_VALUES] = {"result_values", TEXTARRAYOID},
	[STATE_RESULT_SHAPES] = {"result_shapes", JSONBOID},
};

static const ApColumnDefinition pool_columns[POOL_COLUMNS] = {
	[POOL_NAME] = {"name", TEXTOID},
	[POOL_MIN_WORKERS] = {"min_workers", INT4OID},
	[POOL_MAX_WORKERS] = {"max_workers", INT4OID},
	[POOL_QUEUE_CAPACITY] = {"queue_capacity", INT4OID},
	[POOL_IDLE_TIMEOUT] = {"idle_timeout", INTERVALOID},
	[POOL_SAMPLE_INTERVAL] = {"sample_interval", INTERVALOID},
	[POOL_COOLDOWN] = {"cooldown", INTERVALOID},
	[POOL_RATE_LIMIT] = {"rate_limit", FLOAT8OID},
	[POOL_STOPPED] = {"stopped", BOOLOID},
};

static const ApColumnDefinition cron_columns[CRON_COLUMNS] = {
	[CRON_ID] = {"id", INT8OID},
	[CRON_NAME] = {"name", TEXTOID},
	[CRON_OWNER] = {"owner", AP_TYPE_ROLE},
	[CRON_ORIGIN] = {"origin", INT8OID},
	[CRON_SCHEDULE] = {"schedule", TEXTOID},
	[CRON_TIME_ZONE] = {"time_zone", TEXTOID},
	[CRON_ACTIVE] = {"active", BOOLOID},
	[CRON_NEXT_RUN_AT] = {"next_run_at", TIMESTAMPTZOID},
	[CRON_LAST_JOB_ID] = {"last_job_id", INT8OID},
	[CRON_LAST_SUCCESS_AT] = {"last_success_at", TIMESTAMPTZOID},
	[CRON_TEMPLATE] = {"template", AP_TYPE_TEMPLATE},
	[CRON_ANCHOR_AT] = {"anchor_at", TIMESTAMPTZOID},
};

static const ApColumnDefinition marker_columns[MARKER_COLUMNS] = {
	[MARKER_NAME] = {"name", TEXTOID},
	[MARKER_VALUE] = {"value", INT8OID},
};

const ApTableDefinition ap_tables[AP_TABLES] = {
	[AP_TABLE_JOB] = {"job",
					  JOB_COLUMNS,
					  job_columns,
					  {{1, {JOB_ID}}, {3, {JOB_TASK, JOB_OWNER, JOB_RUN}}}},
	[AP_TABLE_STATE] = {"job_state",
						STATE_COLUMNS,
						state_columns,
						{{1, {STATE_ID}}, {1, {STATE_CAUSE}}}},
	[AP_TABLE_POOL] = {"pool", POOL_COLUMNS, pool_columns, {{1, {POOL_NAME}}}},
	[AP_TABLE_CRON] = {"cron_entry",
					   CRON_COLUMNS,
					   cron_columns,
					   {{1, {CRON_ID}}, {2, {CRON_NAME, CRON_OWNER}}}},
	[AP_TABLE_MARKER] = {"marker",
						 MARKER_COLUMNS,
						 marker_columns,
						 {{1, {MARKER_NAME}}}},
};

/*
 * Returns the descriptor of a table's rows when they are kept outside the
 * table, as a spawned job's are.  It follows the definitions above, and so is
 * the same in every database.  The first call for a table needs a transaction.
 */
TupleDesc
ap_table_descriptor(ApTable table)
{
	static TupleDesc descriptors[AP_TABLES];

	if (descriptors[table] == NULL)
	{
		const ApTableDefinition *definition = &ap_tables[table];
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
		TupleDesc descriptor =
			CreateTemplateTupleDesc(definition->column_count);

		MemoryContextSwitchTo(caller);
		for (int i = 0; i < definition->column_count; i++)
			TupleDescInitEntry(descriptor, (AttrNumber) (i + 1),
							   definition->columns[i].name,
							   definition->columns[i].type, -1, 0);
		descriptors[table] = descriptor;
	}
	return descriptors[table];
}
