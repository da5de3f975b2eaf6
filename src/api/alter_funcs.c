/*-------------------------------------------------------------------------
 *
 * alter_funcs.c
 *	  alter_job().
 *
 * This file takes the scheduler's lock only to see whether a pool exists.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "admission/pool_config.h"
#include "api/arguments.h"
#include "api/spec.h"
#include "base/compat.h"
#include "journal/state.h"
#include "miscadmin.h"
#include "operations/alter.h"
#include "shared/segment.h"
#include "upkeep/enter.h"

/* The arguments that follow the ids, in order */
static const ApParameter arguments[] = {
	AP_PARAM_RUN_AT,  AP_PARAM_PRIORITY,	 AP_PARAM_POOL,
	AP_PARAM_COMMAND, AP_PARAM_ARGS_JSON,	 AP_PARAM_SETTINGS,
	AP_PARAM_TIMEOUT, AP_PARAM_MAX_ATTEMPTS, AP_PARAM_META};

static void
name_job_in_error(void *row)
{
	errcontext("altering job %lld", (long long) ap_row_int64(row, JOB_ID));
}

static int
edit_row(ApRow *row, const void *arg)
{
	const ApSpec *spec = arg;
	const NullableDatum *values = spec->values;
	ErrorContextCallback callback = {error_context_stack, name_job_in_error,
									 row};

	if (ap_spec_says_what_runs(spec) &&
		!ap_can_set_role(GetUserId(), ap_row_oid(row, JOB_OWNER)))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to change what job %lld runs",
					   (long long) ap_row_int64(row, JOB_ID)),
				errdetail("Only roles that can SET ROLE to a job's owner may change its command, arguments or settings."));

	error_context_stack = &callback;
	ap_spec_amend(spec, row);
	error_context_stack = callback.previous;
	return (values[AP_PARAM_RUN_AT].isnull ? 0 : AP_ALTER_RUN_AT) |
		   (values[AP_PARAM_PRIORITY].isnull ? 0 : AP_ALTER_PRIORITY) |
		   (values[AP_PARAM_POOL].isnull ? 0 : AP_ALTER_POOL);
}

/* Fails on an invalid argument, even if no job turns out to need it. */
static void
check_arguments(const ApSpec *spec)
{
	const char *pool_name;
	ApRow blank;

	ap_row_init(&blank, AP_TABLE_JOB);
	ap_row_set(&blank, JOB_OWNER, ObjectIdGetDatum(GetUserId()));
	ap_spec_amend(spec, &blank);

	pool_name = ap_job_row_pool(&blank);
	ap_lock();
	(void) ap_pool_require_or_unlock(pool_name);
	ap_unlock();
}

/*
 * alter_job() changes, at commit, those of the jobs that are scheduled and are
 * waiting to start or have failed, and returns their number.  A null argument
 * changes nothing.  It fails if the caller may not control one of the jobs.
 */
AP_SQL_FUNCTION(asyncpool_alter_job)
{
	ApSpec spec;

	ap_spec_read_list(&spec, fcinfo, 1, arguments, lengthof(arguments));
	ap_database_enter();
	check_arguments(&spec);
	PG_RETURN_INT32(ap_alter(ap_arg_ids(fcinfo, 0), edit_row, &spec));
}
