/*-------------------------------------------------------------------------
 *
 * columns.h
 *	  The journal's tables and columns, as this library knows them.
 *
 * A database may have fewer, if it has not been updated yet, or more; see
 * layout.c.  Each table's first column is its primary key.  A null in a job's
 * row means the default.  A spawned job has the same two rows as a scheduled
 * one, in shared memory.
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
	AP_TABLE_MARKER
} ApTable;

#define AP_TABLES (AP_TABLE_MARKER + 1)

/*
 * Written at submission.  The templates of cron entries are stored with their
 * fields in this order, so a new column goes at the end.
 */
enum
{
	JOB_ID,
	JOB_ORIGIN,
	JOB_SUBMITTED_AT,
	JOB_OWNER,
	JOB_PRIORITY,
	JOB_MAX_ATTEMPTS,
	JOB_NEEDS_LOGIN,
	JOB_RUN_IF, /* 'f' or 'a' */
	JOB_COMMAND,
	JOB_ARG_TYPES,
	JOB_ARGS,
	JOB_TIME_ZONE, /* for this and the next four, see exec/environment.c */
	JOB_SEARCH_PATH,
	JOB_DATE_STYLE,
	JOB_INTERVAL_STYLE,
	JOB_SETTINGS,
	JOB_ARGS_JSON,
	JOB_WITHHELD, /* a custom setting of the caller's that the job lacks */
	JOB_POOL,
	JOB_NAME,
	JOB_TASK,
	JOB_RUN,
	JOB_DEPENDS_ON, /* ascending, and all below the job's own id */
	JOB_RUN_AT,
	JOB_TIMEOUT,
	JOB_RETRY_DELAY,
	JOB_NOTIFY,
	JOB_DEDUPE_KEY,
	JOB_SERIAL_KEY,
	JOB_TURN, /* its place among those with its serial key, if not its id */
	JOB_ARG_SHAPES, /* the fields that the arguments' row types had */
	JOB_COLUMNS
};

/* Absent until something has happened that must outlive a crash */
enum
{
	STATE_ID,
	STATE_STARTED_AT,
	STATE_FINISHED_AT,
	STATE_ROWS,
	STATE_ATTEMPTS,
	STATE_STATUS, /* see state.c */
	STATE_REMOVED,
	STATE_COMMAND_TAG,
	STATE_PRIORITY,
	STATE_RETRY_AT,
	STATE_CAUSE,
	STATE_ERROR_CODE,
	STATE_ERROR_MESSAGE,
	STATE_ERROR_DETAIL,
	STATE_ERROR_HINT,
	STATE_ERROR_CONTEXT,
	STATE_PROGRESS_DONE,
	STATE_PROGRESS_TOTAL,
	STATE_PROGRESS_MESSAGE,
	STATE_RESULT_NAMES,
	STATE_RESULT_TYPES,
	STATE_RESULT_VALUES, /* row by row; null beside names if too large */
	STATE_RESULT_SHAPES, /* the fields that the result's row types had */
	STATE_COLUMNS
};

/* The default pool has no row until it is changed. */
enum
{
	POOL_NAME,
	POOL_MIN_WORKERS,
	POOL_MAX_WORKERS,
	POOL_QUEUE_CAPACITY,
	POOL_IDLE_TIMEOUT,
	POOL_SAMPLE_INTERVAL,
	POOL_COOLDOWN,
	POOL_RATE_LIMIT,
	POOL_STOPPED,
	POOL_COLUMNS
};

enum
{
	CRON_ID,
	CRON_NAME,
	CRON_OWNER,
	CRON_ORIGIN,
	CRON_SCHEDULE,
	CRON_TIME_ZONE,
	CRON_ACTIVE,
	CRON_NEXT_RUN_AT,
	CRON_LAST_JOB_ID,
	CRON_LAST_SUCCESS_AT, /* among the jobs before the last */
	CRON_TEMPLATE,		  /* a job's row */
	CRON_ANCHOR_AT,		  /* the time from which an interval is counted */
	CRON_COLUMNS
};

/* Facts about the journal as a whole; see marker.c. */
enum
{
	MARKER_NAME,
	MARKER_VALUE,
	MARKER_COLUMNS
};

#define AP_MAX_COLUMNS JOB_COLUMNS

typedef enum ApIndex
{
	AP_INDEX_PRIMARY,
	AP_INDEX_SECONDARY /* jobs by task, states by cause, cron entries by name */
} ApIndex;

#define AP_INDEXES (AP_INDEX_SECONDARY + 1)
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
