/*-------------------------------------------------------------------------
 *
 * current_funcs.c
 *	  The functions that a job calls about itself.
 *
 * This file takes no lock itself; the functions that it calls do.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "commit/own_attempt.h"
#include "commit/progress.h"
#include "commit/snooze.h"
#include "lookup/dependency.h"
#include "lookup/run_status.h"
#include "utils/timestamp.h"

/* current_job() returns the id of this session's job, or null outside one. */
AP_SQL_FUNCTION(asyncpool_current_job)
{
	if (ap_own_job() == NULL)
		PG_RETURN_NULL();
	PG_RETURN_INT64(ap_job_id(ap_own_job()));
}

/*
 * current_priority() returns the priority that this session's job has now, or
 * null outside a job.  Others may be raising it, but one word can be read
 * without the lock.
 */
AP_SQL_FUNCTION(asyncpool_current_priority)
{
	if (ap_own_job() == NULL)
		PG_RETURN_NULL();
	PG_RETURN_INT32(((volatile ApJob *) ap_own_job())->priority);
}

/*
 * logical_time() returns when the firing that this job stems from was due, or
 * null if there was none, or outside a job.  The job that was fired and its
 * descendants have that in their rows.  Others ask their run, once each.
 */
AP_SQL_FUNCTION(asyncpool_logical_time)
{
	static int64 asked_by = 0;
	static ApRunStatus run;
	const ApRow *row = ap_own_job() ? ap_own_job_row() : NULL;

	if (row != NULL && ap_row_has(row, JOB_LOGICAL_TIME))
		return row->values[JOB_LOGICAL_TIME];
	if (row == NULL || !ap_row_has(row, JOB_TASK))
		PG_RETURN_NULL();

	if (asked_by != ap_job_id(ap_own_job()))
	{
		ApRunName name = ap_run_name_of(row);

		asked_by = 0;
		if (!ap_run_status(&name, &run))
			PG_RETURN_NULL();
		asked_by = ap_job_id(ap_own_job());
	}
	if (!run.has_logical_time)
		PG_RETURN_NULL();
	PG_RETURN_TIMESTAMPTZ(run.logical_time);
}

/*
 * dependency() returns the id of the current job's dependency of that name.  It
 * fails outside a job, and unless there is exactly one.
 */
AP_SQL_FUNCTION(asyncpool_dependency)
{
	const char *name = ap_arg_text(fcinfo, 0, "name");

	if (ap_own_job() == NULL)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("asyncpool.dependency() can only be called inside a job"));
	PG_RETURN_INT64(ap_dependency_named(name));
}

/*
 * report_progress() shows the current job's progress in the view jobs.  Outside
 * a job it only checks its arguments, so that a procedure that reports can also
 * be called by hand.
 */
AP_SQL_FUNCTION(asyncpool_report_progress)
{
	ApProgress progress = {.reported = true, .has_total = !PG_ARGISNULL(1)};

	ap_arg_require(fcinfo, 0, "done");
	progress.done = PG_GETARG_INT64(0);
	progress.total = progress.has_total ? PG_GETARG_INT64(1) : 0;
	ap_check_at_least("done", progress.done, 0);
	ap_check_at_least("total", progress.total, 0);
	if (!PG_ARGISNULL(2))
		text_to_cstring_buffer(PG_GETARG_TEXT_PP(2), progress.message,
							   sizeof(progress.message));

	ap_progress_report(&progress);
	PG_RETURN_VOID();
}

/*
 * snooze() rolls the current attempt back, and has the job run again after the
 * delay.  It never returns.
 */
AP_SQL_FUNCTION(asyncpool_snooze)
{
	ap_arg_require(fcinfo, 0, "delay");
	ap_snooze(ap_read_duration(PG_GETARG_DATUM(0), "delay", true));
	PG_RETURN_VOID();
}
