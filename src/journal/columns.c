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
