/*-------------------------------------------------------------------------
 *
 * control_funcs.c
 *	  status(), task(), and the functions that change jobs.
 *
 * This file takes no lock itself; the functions that it calls do.  The
 * functions that take ids fail if the caller may not control one of the jobs.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "api/target.h"
#include "base/rights.h"
#include "journal/state.h"
#include "lookup/lookup.h"
#include "lookup/task.h"
#include "miscadmin.h"
#include "operations/cancel_reason.h"
#include "operations/control.h"
#include "operations/retry.h"
#include "operations/run_control.h"
#include "upkeep/adopt.h"
#include "upkeep/enter.h"
#include "values/arrays.h"

/* The most bytes in the reason for a cancellation */
#define MAX_REASON 1024

/*
 * status() returns a job's present status, whatever the caller's snapshot.  It
 * fails if the job does not exist or the caller may not see it.
 */
AP_SQL_FUNCTION(asyncpool_status)
{
	ApJobInfo info;

	ap_database_enter();
	ap_job_require_seen(ap_arg_id(fcinfo, 0), &info);
	PG_RETURN_TEXT_P(cstring_to_text(ap_status_name(info.state)));
}

/*
 * task() returns the ids of the jobs in a run of one of the caller's tasks, by
 * default the latest.  It fails if there is no such task, run or status.
 */
AP_SQL_FUNCTION(asyncpool_task)
{
	const char *name = ap_arg_text(fcinfo, 0, "name");
	const char *status =
		PG_ARGISNULL(2) ? NULL : ap_arg_text(fcinfo, 2, "status");
	bool latest = PG_ARGISNULL(1);
	int64 run = latest ? AP_NEVER : PG_GETARG_INT64(1);

	if (status && !ap_status_name_exists(status))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid status \"%s\"", status),
				errhint("Valid values are blocked, delayed, ready, running, waiting, ok, failed, canceled and skipped."));
	ap_database_enter();

	/* A run whose jobs have all been removed is no run. */
	while (!latest || (run = ap_task_run_before(name, GetUserId(), run)) != 0)
	{
		ApIds members = ap_task_members(name, GetUserId(), run);

		if (ap_task_filter(&members, status))
			return ap_ids_pack(members.count, members.ids);
		if (!latest)
			break;
	}
	ap_report_unknown_run(name, latest ? AP_NEVER : run);
	pg_unreachable();
}

static ApTarget
enter_with_target(FunctionCallInfo fcinfo, int task_argno)
{
	ApTarget target = ap_arg_target(fcinfo, task_argno);

	ap_database_enter();
	ap_target_resolve(&target);
	return target;
}

static ApIds
enter_with_ids(FunctionCallInfo fcinfo)
{
	ap_database_enter();
	return ap_arg_ids(fcinfo, 0);
}

/*
 * prioritize() raises the priority of the jobs and their dependencies, and
 * returns the number of jobs affected.
 */
AP_SQL_FUNCTION(asyncpool_prioritize)
{
	ap_arg_require(fcinfo, 1, "priority");
	PG_RETURN_INT32(ap_prioritize(enter_with_ids(fcinfo), PG_GETARG_INT32(1)));
}

/*
 * cancel() cancels the jobs, interrupting those that are running, and returns
 * the number of jobs affected.
 */
AP_SQL_FUNCTION(asyncpool_cancel)
{
	const char *reason = NULL;
	ApTarget target;

	if (!ap_arg(fcinfo, 1).isnull)
	{
		ap_check_label("reason", PG_GETARG_DATUM(1), MAX_REASON);
		reason = ap_arg_text(fcinfo, 1, "reason");
	}
	target = enter_with_target(fcinfo, 2);
	PG_RETURN_INT32(target.is_run ? ap_run_cancel(&target.run, reason) :
									ap_cancel_with_reason(target.ids, reason));
}

/*
 * remove() cancels the jobs that have not started, waits for the rest, and
 * forgets them all.  It returns the number of jobs affected.
 */
AP_SQL_FUNCTION(asyncpool_remove)
{
	PG_RETURN_INT32(ap_remove(enter_with_ids(fcinfo)));
}

/*
 * retry() has failed and canceled jobs run again, with the dependents that they
 * took down, once this transaction commits.  It returns how many will.
 */
AP_SQL_FUNCTION(asyncpool_retry)
{
	ApTarget target = enter_with_target(fcinfo, 1);

	PG_RETURN_INT32(target.is_run ? ap_run_retry(&target.run) :
									ap_retry(target.ids));
}

/* detach() lets scoped jobs outlive this transaction. */
AP_SQL_FUNCTION(asyncpool_detach)
{
	ap_detach(enter_with_ids(fcinfo));
	PG_RETURN_VOID();
}

/*
 * adopt() takes over, in a copy of a database, the original's jobs and cron
 * entries, and returns how many are still to run.  It fails in a read-only
 * transaction, and if the copy is incomplete.
 */
AP_SQL_FUNCTION(asyncpool_adopt)
{
	PreventCommandIfReadOnly("asyncpool.adopt()");
	ap_database_enter();
	PG_RETURN_INT32(ap_adopt());
}
