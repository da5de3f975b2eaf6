/*-------------------------------------------------------------------------
 *
 * submit_funcs.c
 *	  schedule(), spawn() and their try_ forms.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "api/spec.h"
#include "commit/attempt.h"
#include "commit/database.h"
#include "lookup/task.h"
#include "miscadmin.h"
#include "operations/submit.h"
#include "upkeep/enter.h"

/* spawn() has this in place of schedule()'s keys. */
#define SCOPED_ARGUMENT AP_PARAM_DEDUPE_KEY

static Datum
submit(FunctionCallInfo fcinfo, bool spawn, bool may_refuse)
{
	ApSubmission how = {.spawn = spawn, .may_refuse = may_refuse};
	ApSpec spec;
	ApRow row;
	int64 id;

	if (!spawn)
		PreventCommandIfReadOnly("asyncpool.schedule()");
	else if (!PG_ARGISNULL(AP_PARAM_NOTIFY))
		PreventCommandDuringRecovery("asyncpool.spawn() with notify");
	ap_database_enter();

	ap_spec_init(&spec);
	for (int i = 0; i < (spawn ? SCOPED_ARGUMENT : AP_PARAMS); i++)
		spec.values[i] = ap_arg(fcinfo, i);
	spec.args_type = get_fn_expr_argtype(fcinfo->flinfo, AP_PARAM_ARGS);
	ap_spec_inherit(&spec);
	ap_spec_to_row(&spec, &row);
	if (ap_row_has(&row, JOB_TASK))
		ap_row_set_int64(
			&row, JOB_RUN,
			ap_spec_joins_own_run(&row) ?
				ap_row_int64(ap_own_job_row(), JOB_RUN) :
				ap_task_current_run(ap_row_text(&row, JOB_TASK), GetUserId()));

	how.scoped = spawn && ap_arg_bool(fcinfo, SCOPED_ARGUMENT, false);
	how.deadline_tick = ap_arg_deadline(fcinfo, AP_PARAM_MAX_WAIT, "max_wait",
										may_refuse ? 0 : AP_NEVER);
	id = ap_submit(&row, &how);
	if (id == 0)
		PG_RETURN_NULL();
	PG_RETURN_INT64(id);
}

AP_SQL_FUNCTION(asyncpool_schedule)
{
	return submit(fcinfo, false, false);
}

AP_SQL_FUNCTION(asyncpool_try_schedule)
{
	return submit(fcinfo, false, true);
}

AP_SQL_FUNCTION(asyncpool_spawn)
{
	return submit(fcinfo, true, false);
}

AP_SQL_FUNCTION(asyncpool_try_spawn)
{
	return submit(fcinfo, true, true);
}
