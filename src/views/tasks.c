/*-------------------------------------------------------------------------
 *
 * tasks.c
 *	  The rows of the view tasks.
 *
 * _runs() lists the runs, and _run() says how one stands, so that a query's
 * conditions on task and run come between the two.  This file takes no lock
 * itself; the functions that it calls do.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "base/clock.h"
#include "journal/state.h"
#include "lookup/headway.h"
#include "views/narrowing.h"
#include "views/output.h"

/*
 * _runs() returns the task, owner and number of the runs that the caller may
 * see: only those of one name, if that is given.
 */
AP_SQL_FUNCTION(asyncpool_runs)
{
	const char *task = PG_ARGISNULL(AP_RUNS_ARG_NAME) ?
						   NULL :
						   ap_arg_text(fcinfo, AP_RUNS_ARG_NAME, "name");
	ApOutput out;
	ListCell *cell;

	ap_output_begin(&out, fcinfo);
	foreach(cell, ap_task_runs(task))
	{
		const ApRunName *name = lfirst(cell);

		if (!ap_may_see(name->role))
			continue;
		ap_put_text(&out, name->task);
		ap_put(&out, ObjectIdGetDatum(name->role));
		ap_put_int64(&out, name->number);
		ap_output_row(&out);
	}
	return (Datum) 0;
}

/*
 * _run() returns how a run stands: no row if it does not exist or is hidden
 * from the caller.
 */
AP_SQL_FUNCTION(asyncpool_run)
{
	ApRunName name = {ap_arg_text(fcinfo, 0, "task"), PG_GETARG_OID(1),
					  PG_GETARG_INT64(2)};
	ApRunStatus status;
	const ApRunCounts *counts = &status.record.counts;
	ApHeadway headway;
	ApOutput out;

	ap_output_begin(&out, fcinfo);
	if (!ap_may_see(name.role) || !ap_run_status(&name, &status))
		return (Datum) 0;
	headway = ap_run_headway(&status);

	ap_put_role(&out, name.role);
	ap_put_int64(&out, status.unfinished + ap_run_ended(counts));
	ap_put_int64(&out, status.unfinished - counts->jobs[AP_TALLY_RUNNING]);
	ap_put_int64(&out, counts->jobs[AP_TALLY_RUNNING]);
	ap_put_int64(&out, counts->jobs[AP_TALLY_OK]);
	ap_put_int64(&out, counts->jobs[AP_TALLY_FAILED]);
	ap_put_int64(&out, counts->jobs[AP_TALLY_CANCELED]);
	ap_put_int64(&out, counts->jobs[AP_TALLY_SKIPPED]);
	ap_put_nonzero(&out, counts->submitted_at);
	ap_put_nonzero(&out, status.unfinished == 0 ? status.finished_at : 0);
	ap_put_text(&out, ap_status_name(status.state));
	ap_put(&out, Float8GetDatum(headway.share));
	ap_put_if(&out, headway.time_left >= 0, ap_interval(headway.time_left));
	ap_put_if(&out, status.has_logical_time,
			  TimestampTzGetDatum(status.logical_time));
	ap_output_row(&out);
	return (Datum) 0;
}
