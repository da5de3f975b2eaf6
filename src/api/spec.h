/*-------------------------------------------------------------------------
 *
 * spec.h
 *	  From the parameters that describe a job to its row.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_API_SPEC_H
#define AP_API_SPEC_H

#include "journal/row.h"

/* The rows of ap_parameters[], which says how to add one */
typedef enum ApParameter
{
	AP_PARAM_NAME,
	AP_PARAM_TASK,
	AP_PARAM_POOL,
	AP_PARAM_NOTIFY,
	AP_PARAM_DEDUPE_KEY,
	AP_PARAM_SERIAL_KEY,
	AP_PARAM_PRIORITY,
	AP_PARAM_RUN_AT,
	AP_PARAM_TIMEOUT,
	AP_PARAM_MAX_ATTEMPTS,
	AP_PARAM_RETRY_DELAY,
	AP_PARAM_DEPENDS_ON,
	AP_PARAM_RUN_IF,
	AP_PARAM_COMMAND,
	AP_PARAM_ARGS,
	AP_PARAM_ARGS_JSON,
	AP_PARAM_SETTINGS,
	AP_PARAM_MAX_WAIT,
	AP_PARAM_WAIT_FOR_CHILDREN,
	AP_PARAM_TOTAL_TIMEOUT,
	AP_PARAM_IDEMPOTENCY_KEY,
	AP_PARAM_RETRY_ON,
	AP_PARAM_META,
	AP_PARAM_GROUP_KEY,
	AP_PARAM_ON_DUPLICATE,
	AP_PARAM_HANDLER,
	AP_PARAM_SIGNAL,
	AP_PARAM_PAYLOAD,
	AP_PARAMS
} ApParameter;

/* A database that is at version 1.0 has only the parameters before this one. */
#define AP_FIRST_PARAM_OF_1_1 AP_PARAM_WAIT_FOR_CHILDREN

/* The SQL functions that take a job's parameters, try_ forms included */
typedef enum ApSubmitter
{
	AP_BY_SCHEDULE,
	AP_BY_SPAWN,
	AP_BY_GRAPH,
	AP_BY_CRON,
	AP_SUBMITTERS
} ApSubmitter;

/* What a value must be before it is stored in its column */
typedef enum ApCheck
{
	AP_CHECK_NOTHING,
	AP_CHECK_GROUP_KEY,	   /* a label that is not AP_EACH_GROUP */
	AP_CHECK_LABEL,		   /* a text of 1 to max_bytes bytes */
	AP_CHECK_POSITIVE,	   /* an integer or an interval above zero */
	AP_CHECK_NOT_NEGATIVE, /* an integer or an interval, zero included */
	AP_CHECK_NOT_INFINITY, /* a time that will come, or has come */
	AP_CHECK_SQLSTATES,	   /* an array of error codes and their classes */
	AP_CHECK_OBJECT,	   /* a JSON object of up to max_bytes bytes */
	AP_CHECK_JSON,		   /* any JSON value of up to max_bytes bytes */
	AP_CHECK_BY_OWN_CODE   /* the table neither checks nor stores it */
} ApCheck;

/* A job's children take it from the job, unless they are given one. */
#define AP_INHERITED 0x01
/* The views show it only to roles that pass ap_may_read(). */
#define AP_PRIVATE 0x02
/* The view jobs shows it after error_context, in the order of the table. */
#define AP_APPENDED_TO_JOBS 0x04

typedef struct ApParameterInfo
{
	const char *name; /* also its key in a job of schedule_graph() */
	Oid type;		  /* in which schedule_graph() reads that key */
	int column;		  /* of table job, or -1 if it is not stored */

	/* Which argument it is, counting from 1; 0 if the function lacks it */
	int8 position[AP_SUBMITTERS];
	int flags;
	ApCheck check;
	int max_bytes;
} ApParameterInfo;

/* The parameters of one job, as given and not yet checked */
typedef struct ApSpec
{
	NullableDatum values[AP_PARAMS];
	Oid args_type; /* invalid if the function has no argument "args" */
	bool in_graph; /* where args_json is called "args" */
} ApSpec;

extern const ApParameterInfo ap_parameters[AP_PARAMS];

extern void ap_spec_read(ApSpec *spec, FunctionCallInfo fcinfo,
						 ApSubmitter function);
extern void ap_spec_read_list(ApSpec *spec, FunctionCallInfo fcinfo, int first,
							  const ApParameter *list, int count);
extern void ap_spec_inherit(ApSpec *spec);
extern void ap_spec_to_row(const ApSpec *spec, ApRow *row);
extern void ap_spec_amend(const ApSpec *spec, ApRow *row);
extern void ap_check_batch_command(const char *command, int arguments);
extern bool ap_spec_says_what_runs(const ApSpec *spec);
extern bool ap_spec_replaces(const ApSpec *spec);
extern int64 ap_spec_deadline(const ApSpec *spec, int64 otherwise);
extern bool ap_spec_joins_own_run(const ApRow *row);
extern void ap_spec_set_run(ApRow *row);

#endif /* AP_API_SPEC_H */
