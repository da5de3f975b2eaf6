/*-------------------------------------------------------------------------
 *
 * status_funcs.c
 *	  status() and task().
 *
 * This file takes no lock itself; the functions that it calls do.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "api/target.h"
#include "journal/state.h"
#include "lookup/lookup.h"
#include "lookup/task.h"
#include "miscadmin.h"
#include "upkeep/enter.h"
#include "values/arrays.h"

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
		ApIds members = ap_run_members(&(ApRunName){name, GetUserId(), run});

		if (ap_task_filter(&members, status))
			return ap_ids_pack(members.count, members.ids);
		if (!latest)
			break;
	}
	ap_report_unknown_run(name, latest ? AP_NEVER : run);
	pg_unreachable();
}
