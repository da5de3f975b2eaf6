/*-------------------------------------------------------------------------
 *
 * columns.c
 *	  The journal's table definitions, made from the lists in columns.h.
 *
 * Nothing here takes or needs the lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "journal/columns.h"
#include "utils/memutils.h"

#define DEFINITION(constant, name, type) {name, type},

static const ApColumnDefinition job_columns[] = {AP_JOB_COLUMNS(DEFINITION)};
static const ApColumnDefinition state_columns[] = {
	AP_STATE_COLUMNS(DEFINITION)};
static const ApColumnDefinition pool_columns[] = {AP_POOL_COLUMNS(DEFINITION)};
static const ApColumnDefinition cron_columns[] = {AP_CRON_COLUMNS(DEFINITION)};
static const ApColumnDefinition marker_columns[] = {
	AP_MARKER_COLUMNS(DEFINITION)};

static const ApColumnDefinition run_columns[] = {AP_RUN_COLUMNS(DEFINITION)};
static const ApColumnDefinition attempt_columns[] = {
	AP_ATTEMPT_COLUMNS(DEFINITION)};
static const ApColumnDefinition limit_columns[] = {
	AP_LIMIT_COLUMNS(DEFINITION)};

/* clang-format off */
const ApTableDefinition ap_tables[AP_TABLES] = {
	[AP_TABLE_JOB] = {"job", JOB_COLUMNS, job_columns, {
		[AP_INDEX_PRIMARY] = {1, {JOB_ID}},
		[AP_INDEX_JOB_TASK] = {3, {JOB_TASK, JOB_OWNER, JOB_RUN}},
		[AP_INDEX_JOB_PARENT] = {2, {JOB_PARENT, JOB_ID}},
		[AP_INDEX_JOB_NAME] = {2, {JOB_NAME, JOB_ID}},
		[AP_INDEX_JOB_DEDUPE_KEY] = {2, {JOB_DEDUPE_KEY, JOB_ID}},
		[AP_INDEX_JOB_SERIAL_KEY] = {2, {JOB_SERIAL_KEY, JOB_ID}},
		[AP_INDEX_JOB_SIGNAL] = {2, {JOB_SIGNAL, JOB_ID}},
		[AP_INDEX_JOB_RUN_IF] = {2, {JOB_RUN_IF, JOB_ID}},
		[AP_INDEX_JOB_IDEMPOTENCY_KEY] = {2, {JOB_IDEMPOTENCY_KEY, JOB_OWNER}}}},
	[AP_TABLE_STATE] = {"job_state", STATE_COLUMNS, state_columns, {
		[AP_INDEX_PRIMARY] = {1, {STATE_ID}},
		[AP_INDEX_STATE_STATUS] = {2, {STATE_STATUS, STATE_ID}, 'o'},
		[AP_INDEX_STATE_CAUSE] = {1, {STATE_CAUSE}}}},
	[AP_TABLE_POOL] = {"pool", POOL_COLUMNS, pool_columns, {
		[AP_INDEX_PRIMARY] = {1, {POOL_NAME}}}},
	[AP_TABLE_CRON] = {"cron_entry", CRON_COLUMNS, cron_columns, {
		[AP_INDEX_PRIMARY] = {1, {CRON_ID}},
		[AP_INDEX_CRON_NAME] = {2, {CRON_NAME, CRON_OWNER}},
		[AP_INDEX_CRON_DUE] = {1, {CRON_NEXT_RUN_AT}}}},
	[AP_TABLE_MARKER] = {"marker", MARKER_COLUMNS, marker_columns, {
		[AP_INDEX_PRIMARY] = {1, {MARKER_NAME}}}},
	[AP_TABLE_RUN] = {"run", RUN_COLUMNS, run_columns, {
		[AP_INDEX_PRIMARY] = {1, {RUN_ID}},
		[AP_INDEX_RUN_TASK] = {3, {RUN_TASK, RUN_OWNER, RUN_NUMBER}}}},
	[AP_TABLE_ATTEMPT] = {"job_attempt", ATTEMPT_COLUMNS, attempt_columns, {
		[AP_INDEX_PRIMARY] = {1, {ATTEMPT_ID}},
		[AP_INDEX_ATTEMPT_JOB] = {2, {ATTEMPT_JOB_ID, ATTEMPT_NUMBER}}}},
	[AP_TABLE_LIMIT] = {"pool_limit", LIMIT_COLUMNS, limit_columns, {
		[AP_INDEX_PRIMARY] = {1, {LIMIT_ID}}}},
};
/* clang-format on */

/*
 * Returns the descriptor of a table's rows when they are kept outside the
 * table, as a spawned job's are.  It follows ap_tables[], and so is the same in
 * every database.  The first call for a table reads the catalogs, so it needs a
 * transaction and must not hold the lock.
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
