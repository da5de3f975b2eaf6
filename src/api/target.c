/*-------------------------------------------------------------------------
 *
 * target.c
 *	  The arguments by which a function is given either ids or a run.
 *
 * This file takes no lock itself; the functions that it calls do.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <ctype.h>

#include "api/arguments.h"
#include "api/target.h"
#include "catalog/pg_type.h"
#include "cron/entries.h"
#include "lookup/run_status.h"
#include "miscadmin.h"
#include "utils/builtins.h"

/* Fails, with a hint, if the argument ids looks like the name of a task. */
static void
refuse_name_as_ids(FunctionCallInfo fcinfo)
{
	char *string;

	if (PG_ARGISNULL(0) || get_fn_expr_argtype(fcinfo->flinfo, 0) != TEXTOID)
		return;
	string = ap_arg_text(fcinfo, 0, "ids");
	if (isalpha((unsigned char) string[0]) || IS_HIGHBIT_SET(string[0]))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				errmsg("invalid input syntax for type bigint: \"%s\"", string),
				errhint("To name a task, write task => %s.",
						quote_literal_cstr(string)));
}

/*
 * Reads the argument ids, which is the first, and task, run and if_exists,
 * which begin at "task_argno" if the function has them.  Fails unless exactly
 * one of ids and task is given.
 */
ApTarget
ap_arg_target(FunctionCallInfo fcinfo, int task_argno)
{
	NullableDatum run = ap_arg(fcinfo, task_argno + 1);
	ApTarget target = {.is_run = !ap_arg(fcinfo, task_argno).isnull,
					   .if_exists = ap_arg_bool(fcinfo, task_argno + 2, false)};

	if (target.is_run && !PG_ARGISNULL(0))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("ids and task cannot both be given"));
	if (!target.is_run && (!run.isnull || target.if_exists))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s requires task", run.isnull ? "if_exists" : "run"));
	if (!target.is_run)
	{
		if (task_argno < PG_NARGS())
			refuse_name_as_ids(fcinfo);
		target.ids = ap_arg_ids(fcinfo, 0);
		return target;
	}

	if (!run.isnull)
		ap_check_at_least("run", DatumGetInt64(run.value), 1);
	target.run = (ApRunName){
		ap_arg_text(fcinfo, task_argno, "task"), GetUserId(),
		run.isnull ? AP_NEVER : Min(DatumGetInt64(run.value), AP_NEVER - 1)};
	return target;
}

/*
 * Settles which run a target means, if it is one.  A run that does not exist is
 * an error or, with if_exists, becomes an empty set of ids.  The caller has
 * entered the database.
 */
void
ap_target_resolve(ApTarget *target)
{
	int64 asked = target->run.number;

	if (!target->is_run || ap_run_resolve(&target->run))
		return;
	if (!target->if_exists)
		ap_report_unknown_run(target->run.task, asked);
	target->is_run = false;
}

/* Raises the error for a run, or with AP_NEVER a task, that does not exist. */
void
ap_report_unknown_run(const char *task, int64 run)
{
	if (run != AP_NEVER)
		ereport(ERROR,
				errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("run %lld of task \"%s\" does not exist",
					   (long long) run, task));
	if (ap_cron_exists(task, GetUserId()))
		ereport(ERROR,
				errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("task \"%s\" does not exist", task),
				errdetail("The cron entry of that name has no run yet."),
				errhint("Wait for it to fire, or fire it now with asyncpool.cron_run()."));
	ereport(ERROR,
			errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("task \"%s\" does not exist", task),
			errhint("Each role has its own tasks; use SET ROLE to reach another's."));
}
