/*-------------------------------------------------------------------------
 *
 * columns.h
 *	  The journal's tables and columns, as this library knows them.
 *
 * A database may have fewer, if it has not been updated yet, or more; see
 * layout.c.  Each table's first column is its primary key.  A null in a job's
 * row means the default.  A spawned job has the same two rows as a scheduled
 * one, in shared memory.  All of this is constant, and needs no lock.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_JOURNAL_COLUMNS_H
#define AP_JOURNAL_COLUMNS_H

#include "access/tupdesc.h"

typedef enum ApTable
{
	AP_TABLE_JOB,
	AP_TABLE_STATE,
	AP_TABLE_POOL,
	AP_TABLE_CRON,
	AP_TABLE_MARKER,
	AP_TABLE_RUN,
	AP_TABLE_ATTEMPT,
	AP_TABLE_LIMIT
} ApTable;

#define AP_TABLES (AP_TABLE_LIMIT + 1)

/*
 * Each list below gives, for every column of a table, its constant, its name
 * and its type.  Both the enums here and ap_tables[] are made from the lists.
 */
/* clang-format off */

/*
 * A job's row is written when it is submitted.  The templates of cron entries
 * are stored with their fields in this order, so a new column goes at the end.
 */
#define AP_JOB_COLUMNS(X) \
	X(JOB_ID, "id", INT8OID) \
	X(JOB_ORIGIN, "origin", INT8OID) \
	X(JOB_SUBMITTED_AT, "submitted_at", TIMESTAMPTZOID) \
	X(JOB_OWNER, "owner", AP_TYPE_ROLE) \
	X(JOB_PRIORITY, "priority", INT4OID) \
	X(JOB_MAX_ATTEMPTS, "max_attempts", INT4OID) \
	X(JOB_NEEDS_LOGIN, "needs_login", BOOLOID) \
	/* 'f' for failed or 'a' for always */ \
	X(JOB_RUN_IF, "run_if", CHAROID) \
	X(JOB_COMMAND, "command", TEXTOID) \
	X(JOB_ARG_TYPES, "arg_types", AP_TYPE_TYPES) \
	X(JOB_ARGS, "args", TEXTARRAYOID) \
	/* This and the next four are explained in exec/environment.c. */ \
	X(JOB_TIME_ZONE, "time_zone", TEXTOID) \
	X(JOB_SEARCH_PATH, "search_path", TEXTOID) \
	X(JOB_DATE_STYLE, "date_style", TEXTOID) \
	X(JOB_INTERVAL_STYLE, "interval_style", TEXTOID) \
	X(JOB_SETTINGS, "settings", TEXTARRAYOID) \
	X(JOB_ARGS_JSON, "args_json", JSONBOID) \
	/* the caller's custom settings that the job lacks */ \
	X(JOB_WITHHELD, "withheld", TEXTOID) \
	X(JOB_POOL, "pool", TEXTOID) \
	X(JOB_NAME, "name", TEXTOID) \
	X(JOB_TASK, "task", TEXTOID) \
	X(JOB_RUN, "run", INT8OID) \
	/* ids in ascending order, all below the job's own */ \
	X(JOB_DEPENDS_ON, "depends_on", INT8ARRAYOID) \
	X(JOB_RUN_AT, "run_at", TIMESTAMPTZOID) \
	X(JOB_TIMEOUT, "timeout", INTERVALOID) \
	X(JOB_RETRY_DELAY, "retry_delay", INTERVALOID) \
	X(JOB_NOTIFY, "notify", TEXTOID) \
	X(JOB_DEDUPE_KEY, "dedupe_key", TEXTOID) \
	X(JOB_SERIAL_KEY, "serial_key", TEXTOID) \
	/* its turn in the line of its serial key, if that is not its id */ \
	X(JOB_TURN, "turn", INT8OID) \
	/* the fields that the arguments' row types had */ \
	X(JOB_ARG_SHAPES, "arg_shapes", JSONBOID) \
	/* the nearest ancestor that waits for its children */ \
	X(JOB_PARENT, "parent", INT8OID) \
	X(JOB_WAIT_FOR_CHILDREN, "wait_for_children", BOOLOID) \
	X(JOB_TOTAL_TIMEOUT, "total_timeout", INTERVALOID) \
	/* when the firing that began its run was due */ \
	X(JOB_LOGICAL_TIME, "logical_time", TIMESTAMPTZOID) \
	/* its part in schedule_batches(); see lookup/batch.c */ \
	X(JOB_BATCHES, "batches", JSONBOID) \
	X(JOB_IDEMPOTENCY_KEY, "idempotency_key", TEXTOID) \
	X(JOB_RETRY_ON, "retry_on", TEXTARRAYOID) \
	X(JOB_META, "meta", JSONBOID) \
	/* ids and names, in pairs, of the graph with its idempotency key */ \
	X(JOB_GRAPH_ROWS, "graph_rows", TEXTARRAYOID) \
	X(JOB_GROUP_KEY, "group_key", TEXTOID) \
	/* A job has one of a command, a handler and a signal. */ \
	X(JOB_HANDLER, "handler", TEXTOID) \
	X(JOB_SIGNAL, "signal", TEXTOID) \
	/* for its handler, or from a signal that came while it was blocked */ \
	X(JOB_PAYLOAD, "payload", JSONBOID)

/* A job has no state row until something must outlive a crash. */
#define AP_STATE_COLUMNS(X) \
	X(STATE_ID, "id", INT8OID) \
	X(STATE_STARTED_AT, "started_at", TIMESTAMPTZOID) \
	X(STATE_FINISHED_AT, "finished_at", TIMESTAMPTZOID) \
	X(STATE_ROWS, "rows", INT8OID) \
	X(STATE_ATTEMPTS, "attempts", INT4OID) \
	/* a letter that journal/state.c defines */ \
	X(STATE_STATUS, "status", CHAROID) \
	X(STATE_REMOVED, "removed", BOOLOID) \
	X(STATE_COMMAND_TAG, "command_tag", TEXTOID) \
	X(STATE_PRIORITY, "priority", INT4OID) \
	X(STATE_RETRY_AT, "retry_at", TIMESTAMPTZOID) \
	X(STATE_CAUSE, "cause", INT8OID) \
	X(STATE_ERROR_CODE, "error_code", TEXTOID) \
	X(STATE_ERROR_MESSAGE, "error_message", TEXTOID) \
	X(STATE_ERROR_DETAIL, "error_detail", TEXTOID) \
	X(STATE_ERROR_HINT, "error_hint", TEXTOID) \
	X(STATE_ERROR_CONTEXT, "error_context", TEXTOID) \
	X(STATE_PROGRESS_DONE, "progress_done", INT8OID) \
	X(STATE_PROGRESS_TOTAL, "progress_total", INT8OID) \
	X(STATE_PROGRESS_MESSAGE, "progress_message", TEXTOID) \
	X(STATE_RESULT_NAMES, "result_names", TEXTARRAYOID) \
	X(STATE_RESULT_TYPES, "result_types", AP_TYPE_TYPES) \
	/* row by row; null, though there are names, if too large to keep */ \
	X(STATE_RESULT_VALUES, "result_values", TEXTARRAYOID) \
	/* the fields that the result's row types had */ \
	X(STATE_RESULT_SHAPES, "result_shapes", JSONBOID) \
	/* when its total_timeout passes */ \
	X(STATE_DEADLINE_AT, "deadline_at", TIMESTAMPTZOID) \
	/* when its own work committed, if it then had to wait */ \
	X(STATE_WAITING_SINCE, "waiting_since", TIMESTAMPTZOID)

/* The default pool has no row until it is changed. */
#define AP_POOL_COLUMNS(X) \
	X(POOL_NAME, "name", TEXTOID) \
	X(POOL_MIN_WORKERS, "min_workers", INT4OID) \
	X(POOL_MAX_WORKERS, "max_workers", INT4OID) \
	X(POOL_QUEUE_CAPACITY, "queue_capacity", INT4OID) \
	X(POOL_IDLE_TIMEOUT, "idle_timeout", INTERVALOID) \
	X(POOL_SAMPLE_INTERVAL, "sample_interval", INTERVALOID) \
	X(POOL_COOLDOWN, "cooldown", INTERVALOID) \
	X(POOL_RATE_LIMIT, "rate_limit", FLOAT8OID) \
	X(POOL_STOPPED, "stopped", BOOLOID) \
	X(POOL_YIELD_TO_CLIENTS, "yield_to_clients", BOOLOID) \
	X(POOL_RUN_WHILE, "run_while", TEXTOID) \
	X(POOL_RUN_WHILE_OWNER, "run_while_owner", AP_TYPE_ROLE)

/* A cron entry is a recurring job; see cron/entries.c. */
#define AP_CRON_COLUMNS(X) \
	X(CRON_ID, "id", INT8OID) \
	X(CRON_NAME, "name", TEXTOID) \
	X(CRON_OWNER, "owner", AP_TYPE_ROLE) \
	X(CRON_ORIGIN, "origin", INT8OID) \
	X(CRON_SCHEDULE, "schedule", TEXTOID) \
	X(CRON_TIME_ZONE, "time_zone", TEXTOID) \
	X(CRON_ACTIVE, "active", BOOLOID) \
	X(CRON_NEXT_RUN_AT, "next_run_at", TIMESTAMPTZOID) \
	X(CRON_LAST_JOB_ID, "last_job_id", INT8OID) \
	/* the latest success among the runs before the last one */ \
	X(CRON_LAST_SUCCESS_AT, "last_success_at", TIMESTAMPTZOID) \
	/* the row of the job to submit */ \
	X(CRON_TEMPLATE, "template", AP_TYPE_TEMPLATE) \
	/* the time from which an interval is counted */ \
	X(CRON_ANCHOR_AT, "anchor_at", TIMESTAMPTZOID) \
	/* the run that its latest job began */ \
	X(CRON_LAST_RUN, "last_run", INT8OID) \
	/* why the latest firing made no job, unless that was for an overlap */ \
	X(CRON_LAST_ERROR, "last_error", TEXTOID) \
	/* The last run was for a time that a later firing had passed. */ \
	X(CRON_LAST_IS_RERUN, "last_is_rerun", BOOLOID)

/* A marker is a fact about the journal as a whole; see marker.c. */
#define AP_MARKER_COLUMNS(X) \
	X(MARKER_NAME, "name", TEXTOID) \
	X(MARKER_VALUE, "value", INT8OID)

/* What the jobs of a run that have left the history add up to */
#define AP_RUN_COLUMNS(X) \
	X(RUN_ID, "id", INT8OID) \
	X(RUN_TASK, "task", TEXTOID) \
	X(RUN_OWNER, "owner", AP_TYPE_ROLE) \
	X(RUN_NUMBER, "run", INT8OID) \
	X(RUN_LOGICAL_TIME, "logical_time", TIMESTAMPTZOID) \
	X(RUN_SUBMITTED_AT, "submitted_at", TIMESTAMPTZOID) \
	X(RUN_FINISHED_AT, "finished_at", TIMESTAMPTZOID) \
	X(RUN_SUCCEEDED, "succeeded", INT8OID) \
	X(RUN_FAILED, "failed", INT8OID) \
	X(RUN_CANCELED, "canceled", INT8OID) \
	X(RUN_SKIPPED, "skipped", INT8OID) \
	X(RUN_ORIGIN, "origin", INT8OID)

/* An attempt that a job's state row no longer shows, or that raised messages */
#define AP_ATTEMPT_COLUMNS(X) \
	X(ATTEMPT_ID, "id", INT8OID) \
	X(ATTEMPT_JOB_ID, "job_id", INT8OID) \
	/* goes on counting through retry() */ \
	X(ATTEMPT_NUMBER, "number", INT8OID) \
	X(ATTEMPT_STATUS, "status", CHAROID) \
	X(ATTEMPT_STARTED_AT, "started_at", TIMESTAMPTZOID) \
	X(ATTEMPT_FINISHED_AT, "finished_at", TIMESTAMPTZOID) \
	X(ATTEMPT_ERROR_CODE, "error_code", TEXTOID) \
	X(ATTEMPT_ERROR_MESSAGE, "error_message", TEXTOID) \
	X(ATTEMPT_ERROR_DETAIL, "error_detail", TEXTOID) \
	X(ATTEMPT_MESSAGES, "messages", JSONBOID)

/* The limits on one group or role of a pool; see admission/limits.c. */
#define AP_LIMIT_COLUMNS(X) \
	X(LIMIT_ID, "id", INT8OID) \
	X(LIMIT_POOL, "pool", TEXTOID) \
	X(LIMIT_BY_ROLE, "by_role", BOOLOID) \
	/* This and the next are both null in the default for each. */ \
	X(LIMIT_GROUP_KEY, "group_key", TEXTOID) \
	X(LIMIT_ROLE, "role", AP_TYPE_ROLE) \
	X(LIMIT_MAX_RUNNING, "max_running", INT4OID) \
	X(LIMIT_MAX_QUEUED, "max_queued", INT4OID) \
	X(LIMIT_RATE_LIMIT, "rate_limit", FLOAT8OID) \
	X(LIMIT_MAX_PRIORITY, "max_priority", INT4OID)

#define AP_COLUMN_CONSTANT(constant, name, type) constant,

enum { AP_JOB_COLUMNS(AP_COLUMN_CONSTANT) JOB_COLUMNS };
enum { AP_STATE_COLUMNS(AP_COLUMN_CONSTANT) STATE_COLUMNS };
enum { AP_POOL_COLUMNS(AP_COLUMN_CONSTANT) POOL_COLUMNS };
enum { AP_CRON_COLUMNS(AP_COLUMN_CONSTANT) CRON_COLUMNS };
enum { AP_MARKER_COLUMNS(AP_COLUMN_CONSTANT) MARKER_COLUMNS };

enum { AP_RUN_COLUMNS(AP_COLUMN_CONSTANT) RUN_COLUMNS };
enum { AP_ATTEMPT_COLUMNS(AP_COLUMN_CONSTANT) ATTEMPT_COLUMNS };
enum { AP_LIMIT_COLUMNS(AP_COLUMN_CONSTANT) LIMIT_COLUMNS };
/* clang-format on */

#define AP_MAX_COLUMNS JOB_COLUMNS

/* Positions in ApTableDefinition.indexes; only the first is every table's */
typedef enum ApIndex
{
	AP_INDEX_PRIMARY = 0,

	AP_INDEX_JOB_TASK = 1,
	AP_INDEX_JOB_PARENT = 2,
	AP_INDEX_JOB_IDEMPOTENCY_KEY = 3,
	AP_INDEX_JOB_RUN_IF = 4,
	AP_INDEX_JOB_NAME = 5,
	AP_INDEX_JOB_DEDUPE_KEY = 6,
	AP_INDEX_JOB_SERIAL_KEY = 7,
	AP_INDEX_JOB_SIGNAL = 8,

	AP_INDEX_STATE_CAUSE = 1,
	AP_INDEX_STATE_STATUS = 2,

	AP_INDEX_CRON_NAME = 1,
	AP_INDEX_CRON_DUE = 2,

	AP_INDEX_RUN_TASK = 1,

	AP_INDEX_ATTEMPT_JOB = 1
} ApIndex;

#define AP_INDEXES 9
#define AP_MAX_INDEX_KEYS 3

/*
 * The extension's own types have no fixed OIDs, so built-in types with the
 * same representation stand for them here.
 */
#define AP_TYPE_ROLE OIDOID
#define AP_TYPE_TYPES OIDARRAYOID
#define AP_TYPE_TEMPLATE RECORDOID

typedef struct ApColumnDefinition
{
	const char *name;
	Oid type;
} ApColumnDefinition;

typedef struct ApIndexDefinition
{
	int key_count; /* 0 if the table has no such index */
	int keys[AP_MAX_INDEX_KEYS];

	/* A partial index leaves out this value of its first key, or if 0, null. */
	char left_out;
} ApIndexDefinition;

typedef struct ApTableDefinition
{
	const char *name;
	int column_count;
	const ApColumnDefinition *columns;
	ApIndexDefinition indexes[AP_INDEXES];
} ApTableDefinition;

extern const ApTableDefinition ap_tables[AP_TABLES];

extern TupleDesc ap_table_descriptor(ApTable table);

#endif /* AP_JOURNAL_COLUMNS_H */
