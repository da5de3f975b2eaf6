/*-------------------------------------------------------------------------
 *
 * columns.h
 *	  The journal's tables, column by column as the install script has them.
 *
 * Each table's first column is its primary key.
 * A null in a job's row means the default.  A spawned job has the same two
 * rows as a scheduled one, in shared memory.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_JOURNAL_COLUMNS_H
#define AP_JOURNAL_COLUMNS_H

typedef enum ApTable
{
	AP_TABLE_JOB,
	AP_TABLE_STATE,
	AP_TABLE_POOL,
	AP_TABLE_CRON
} ApTable;

#define AP_TABLES (AP_TABLE_CRON + 1)

/* Written at submission */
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
	CRON_COLUMNS
};

#define AP_MAX_COLUMNS JOB_COLUMNS

#endif /* AP_JOURNAL_COLUMNS_H */
