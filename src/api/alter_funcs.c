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
static const struct
{
	ApParameter parameter;
	int part;		 /* its AP_ALTER flag, if it has one */
	bool needs_role; /* it decides what the job does as its owner */
} arguments[] = {
	{AP_PARAM_RUN_AT, AP_ALTER_RUN_AT, false},
	{AP_PARAM_PRIORITY, AP_ALTER_PRIORITY, false},
	{AP_PARAM_POOL, AP_ALTER_POOL, false},
	{AP_PARAM_COMMAND, 0, true},
	{AP_PARAM_ARGS_JSON, 0, true},
	{AP_PARAM_SETTINGS, 0, true},
	{AP_PARAM_TIMEOUT, 0, false},
	{AP_PARAM_MAX_ATTEMPTS, 0, false},
	{AP_PARAM_META, 0, false},
};

typedef struct Call
{
	ApSpec spec;
	int parts;
	bool needs_role;
} Call;

static void
name_job_in_error(void *row)
{
	errcontext("altering job %lld", (long long) ap_row_int64(row, JOB_ID));
}

static int
edit_row(ApRow *row, const void *arg)
{
	const Call *call = arg;
	ErrorContextCallback callback = {error_context_stack, name_job_in_error,
									 row};

	if (call->needs_role &&
		!ap_can_set_role(GetUserId(), ap_row_oid(row, JOB_OWNER)))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to change what job %lld runs",
					   (long long) ap_row_int64(row, JOB_ID)),
				errdetail("Only roles that can SET ROLE to a job's owner may change its command, arguments or settings."));

	error_context_stack = &callback;
	ap_spec_amend(&call->spec, row);
	error_context_stack = callback.previous;
	return call->parts;
}

/* Fails on an invalid argument, even if no job turns out to need it. */
static void
check_arguments(const Call *call)
{
	const char *pool_name;
	ApRow blank;

	ap_row_init(&blank, AP_TABLE_JOB);
	ap_row_set(&blank, JOB_OWNER, ObjectIdGetDatum(GetUserId()));
	ap_spec_amend(&call->spec, &blank);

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
	Call call = {0};

	for (int i = 0; i < AP_PARAMS; i++)
		call.spec.values[i].isnull = true;
	for (int i = 0; i < (int) lengthof(arguments); i++)
	{
		NullableDatum value = ap_arg(fcinfo, i + 1);

		if (value.isnull)
			continue;
		call.spec.values[arguments[i].parameter] = value;
		call.parts |= arguments[i].part;
		call.needs_role |= arguments[i].needs_role;
	}

	ap_database_enter();
	check_arguments(&call);
	PG_RETURN_INT32(ap_alter(ap_arg_ids(fcinfo, 0), edit_row, &call));
}
