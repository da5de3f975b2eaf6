/*-------------------------------------------------------------------------
 *
 * submit_funcs.c
 *	  schedule(), spawn(), their try_ forms, enqueue() and expect().
 *
 * This file takes no lock itself; the functions that it calls do.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "api/spec.h"
#include "commit/attempt.h"
#include "miscadmin.h"
#include "operations/submit.h"
#include "upkeep/enter.h"

/* The one argument of spawn() that is not a parameter of the job */
#define ARG_SCOPED 16

/*
 * Submits the job that the spec describes, and returns its id.  Fails on an
 * invalid parameter.  If there is no room by the end of max_wait, it returns
 * null if may_refuse is set, and otherwise fails.
 */
static Datum
submit_spec(FunctionCallInfo fcinfo, ApSpec *spec, bool spawn, bool may_refuse)
{
	ApSubmission how = {.spawn = spawn, .may_refuse = may_refuse};
	ApRow row;
	int64 id;

	ap_database_enter();

	ap_spec_inherit(spec);
	ap_spec_to_row(spec, &row);
	ap_spec_set_run(&row);

	how.scoped = spawn && ap_arg_bool(fcinfo, ARG_SCOPED, false);
	how.replaces = ap_spec_replaces(spec);
	how.deadline_tick = ap_spec_deadline(spec, may_refuse ? 0 : AP_NEVER);
	id = ap_submit(&row, &how);
	if (id == 0)
		PG_RETURN_NULL();
	PG_RETURN_INT64(id);
}

static Datum
submit(FunctionCallInfo fcinfo, bool spawn, bool may_refuse)
{
	ApSpec spec;

	ap_spec_read(&spec, fcinfo, spawn ? AP_BY_SPAWN : AP_BY_SCHEDULE);
	if (!spawn)
		PreventCommandIfReadOnly("asyncpool.schedule()");
	else if (!spec.values[AP_PARAM_NOTIFY].isnull)
		PreventCommandDuringRecovery("asyncpool.spawn() with notify");
	return submit_spec(fcinfo, &spec, spawn, may_refuse);
}

/*
 * schedule() submits a durable job, which may start once this transaction
 * commits, and returns its id.  By default it waits for room without limit.
 */
AP_SQL_FUNCTION(asyncpool_schedule)
{
	return submit(fcinfo, false, false);
}

/*
 * try_schedule() is like schedule(), but returns null if there is no room, and
 * by default does not wait.
 */
AP_SQL_FUNCTION(asyncpool_try_schedule)
{
	return submit(fcinfo, false, true);
}

/*
 * spawn() submits a job that may start at once and is kept only in memory, and
 * returns its id.  By default it waits for room without limit.
 */
AP_SQL_FUNCTION(asyncpool_spawn)
{
	return submit(fcinfo, true, false);
}

/*
 * try_spawn() is like spawn(), but returns null if there is no room, and by
 * default does not wait.
 */
AP_SQL_FUNCTION(asyncpool_try_spawn)
{
	return submit(fcinfo, true, true);
}

/*
 * enqueue() is like schedule(), for a job that an application claims and
 * performs.
 */
AP_SQL_FUNCTION(asyncpool_enqueue)
{
	static const ApParameter arguments[] = {AP_PARAM_HANDLER,
											AP_PARAM_PAYLOAD,
											AP_PARAM_NAME,
											AP_PARAM_TASK,
											AP_PARAM_DEPENDS_ON,
											AP_PARAM_RUN_IF,
											AP_PARAM_PRIORITY,
											AP_PARAM_POOL,
											AP_PARAM_MAX_WAIT,
											AP_PARAM_RUN_AT,
											AP_PARAM_TIMEOUT,
											AP_PARAM_MAX_ATTEMPTS,
											AP_PARAM_RETRY_DELAY,
											AP_PARAM_SETTINGS,
											AP_PARAM_NOTIFY,
											AP_PARAM_DEDUPE_KEY,
											AP_PARAM_SERIAL_KEY,
											AP_PARAM_WAIT_FOR_CHILDREN,
											AP_PARAM_TOTAL_TIMEOUT,
											AP_PARAM_ON_DUPLICATE,
											AP_PARAM_IDEMPOTENCY_KEY,
											AP_PARAM_RETRY_ON,
											AP_PARAM_META,
											AP_PARAM_GROUP_KEY};
	ApSpec spec;

	PreventCommandIfReadOnly("asyncpool.enqueue()");
	ap_arg_require(fcinfo, 0, "handler");
	ap_spec_read_list(&spec, fcinfo, 0, arguments, lengthof(arguments));
	return submit_spec(fcinfo, &spec, false, false);
}

/*
 * expect() is like schedule(), for a job that runs nothing and waits for a
 * signal.
 */
AP_SQL_FUNCTION(asyncpool_expect)
{
	static const ApParameter arguments[] = {AP_PARAM_SIGNAL,
											AP_PARAM_NAME,
											AP_PARAM_TASK,
											AP_PARAM_DEPENDS_ON,
											AP_PARAM_RUN_IF,
											AP_PARAM_PRIORITY,
											AP_PARAM_POOL,
											AP_PARAM_MAX_WAIT,
											AP_PARAM_RUN_AT,
											AP_PARAM_NOTIFY,
											AP_PARAM_SERIAL_KEY,
											AP_PARAM_TOTAL_TIMEOUT,
											AP_PARAM_IDEMPOTENCY_KEY,
											AP_PARAM_META,
											AP_PARAM_GROUP_KEY};
	ApSpec spec;

	PreventCommandIfReadOnly("asyncpool.expect()");
	ap_arg_require(fcinfo, 0, "signal");
	ap_spec_read_list(&spec, fcinfo, 0, arguments, lengthof(arguments));
	return submit_spec(fcinfo, &spec, false, false);
}
