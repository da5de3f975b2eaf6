/*-------------------------------------------------------------------------
 *
 * jobs.c
 *	  One job's row of the view jobs.
 *
 * The columns of version 1.0 are put one by one; those of later parameters
 * follow from ap_parameters[].  Only put_blockers() takes the lock itself.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "api/spec.h"
#include "commit/attempt.h"
#include "exec/argument_json.h"
#include "exec/environment.h"
#include "journal/state.h"
#include "lookup/batch.h"
#include "lookup/failure.h"
#include "scheduler/job.h"
#include "values/arrays.h"
#include "views/jobs.h"

/*
 * Blanks the columns of a job's row that only a role that passes ap_may_read()
 * may be shown.  Needs no lock.
 */
void
ap_hide_private_columns(ApRow *row)
{
	for (int i = 0; i < AP_PARAMS; i++)
	{
		if (ap_parameters[i].flags & AP_PRIVATE)
			row->nulls[ap_parameters[i].column] = true;
	}
}

/*
 * Puts a job's arguments as a JSON array, or a null if it has none.  The caller
 * must not hold the lock.
 */
void
ap_put_arguments(ApOutput *out, const ApRow *row)
{
	Jsonb *json = ap_arguments_to_json(row);

	ap_put_if(out, json != NULL, PointerGetDatum(json));
}

/*
 * Puts blocked_by: the job's unfinished dependencies or, if it has none, the
 * job whose turn comes before its own.  Takes the lock.
 */
static void
put_blockers(ApOutput *out, const ApJobInfo *info)
{
	const int64 *dependencies = NULL;
	int count = ap_state_may_have_blockers(info->state) ?
					ap_row_ids(&info->row, JOB_DEPENDS_ON, &dependencies) :
					0;
	int64 *blockers = palloc(sizeof(int64) * (count + 1));
	int found = 0;

	if (count > 0)
	{
		ap_lock();
		for (int i = 0; i < count; i++)
		{
			ApJob *dependency = ap_job_find(ap_db, dependencies[i]);

			if (dependency && !ap_state_is_final(dependency->state))
				blockers[found++] = dependencies[i];
			ap_relock_if_due(true);
		}
		ap_unlock();
	}
	if (found == 0 && info->serial_blocker != 0)
		blockers[found++] = info->serial_blocker;
	ap_put_if(out, found > 0, found > 0 ? ap_ids_pack(found, blockers) : 0);
}

/*
 * Makes the state row of a running job show the attempt under way and not the
 * last one.  Blanks what is private, unless the reader may read it.
 */
static void
prepare_rows(ApJobInfo *info, bool may_read)
{
	if (info->state == AP_JOB_RUNNING)
	{
		ap_row_init(&info->outcome, AP_TABLE_STATE);
		ap_progress_to_row(&info->progress, &info->outcome);
	}
	ap_batches_progress(info, &info->outcome);
	if (may_read)
		return;
	ap_hide_private_columns(&info->row);
	info->outcome.nulls[STATE_PROGRESS_MESSAGE] = true;
}

/*
 * Puts a job's columns, but for id, task and run.  "info" has its row and
 * outcome, and is spoiled.  "shown" has AP_SHOW flags.  The caller has checked
 * ap_may_see(), and must not hold the lock.
 */
void
ap_put_job(ApOutput *out, ApJobInfo *info, int shown)
{
	bool may_read = ap_may_read(info->role);
	bool shows_settings = may_read && (shown & AP_SHOW_SETTINGS);
	const ApRow *row = &info->row;
	const ApRow *outcome = &info->outcome;
	int32 initial_priority = ap_row_int32(row, JOB_PRIORITY, 0);
	bool is_final = ap_state_is_final(info->state);
	ApFailure failure;

	prepare_rows(info, may_read);
	failure = ap_failure_of(info);
	if (!may_read)
		failure = (ApFailure){failure.code};

	ap_put_column(out, row, JOB_NAME);
	ap_put_text(out, ap_job_row_pool(row));
	ap_put_role(out, info->role);
	ap_put_column(out, row, JOB_COMMAND);
	if (shown & AP_SHOW_ARGS)
		ap_put_arguments(out, row);
	else
		ap_put_if(out, false, 0);
	ap_put_text(out, ap_status_name(info->state));
	ap_put_text(out, info->wait_reason);
	put_blockers(out, info);
	ap_put_int32(out,
				 info->in_memory && !is_final ?
					 info->priority :
					 ap_row_int32(outcome, STATE_PRIORITY, initial_priority));
	ap_put_int32(out, initial_priority);
	ap_put_column(out, row, JOB_DEPENDS_ON);
	ap_put_text(out, ap_run_if_name(ap_job_row_run_if(row)));
	ap_put_column(out, row, JOB_DEDUPE_KEY);
	ap_put_column(out, row, JOB_SERIAL_KEY);
	ap_put_int32(out, info->waiters);
	ap_put_int32(out, info->attempts);
	ap_put_int32(out, ap_row_int32(row, JOB_MAX_ATTEMPTS, 1));
	ap_put_column(out, row, JOB_TIMEOUT);
	ap_put_column(out, row, JOB_SUBMITTED_AT);
	if (ap_row_has(outcome, STATE_RETRY_AT) && !is_final)
		ap_put_column(out, outcome, STATE_RETRY_AT);
	else
		ap_put_column(out, row, JOB_RUN_AT);
	ap_put_nonzero(out, info->started_at ?
							info->started_at :
							ap_row_int64(outcome, STATE_STARTED_AT));
	ap_put_nonzero(out, is_final && ap_row_has(outcome, STATE_FINISHED_AT) ?
							ap_row_int64(outcome, STATE_FINISHED_AT) :
							info->finished_at);
	ap_put_if(out, info->pid != 0, Int32GetDatum(info->pid));
	ap_put_column(out, outcome, STATE_PROGRESS_DONE);
	ap_put_column(out, outcome, STATE_PROGRESS_TOTAL);
	ap_put_column(out, outcome, STATE_PROGRESS_MESSAGE);
	ap_put_column(out, outcome, STATE_COMMAND_TAG);
	ap_put_column(out, outcome, STATE_ROWS);
	ap_put_text(out, failure.code);
	ap_put_text(out, failure.message);
	ap_put_text(out, failure.detail);
	ap_put_text(out, failure.hint);
	ap_put_text(out, failure.context);
	ap_put_column(out, row, JOB_PARENT);
	ap_put_column(out, row, JOB_RETRY_DELAY);
	ap_put_column(out, row, JOB_NOTIFY);
	ap_put_if(out, shows_settings,
			  shows_settings ? ap_environment_to_json(row) : 0);
	ap_put_nonzero(out, info->lease_until);
	for (int i = 0; i < AP_PARAMS; i++)
	{
		if (ap_parameters[i].flags & AP_APPENDED_TO_JOBS)
			ap_put_column(out, row, ap_parameters[i].column);
	}
}

/*
 * _job() returns as much of one job as the caller may see: no row if the job
 * does not exist or is hidden from the caller.  It serves the views of 1.0.
 */
AP_SQL_FUNCTION(asyncpool_job)
{
	ApJobInfo info;
	ApOutput out;

	ap_output_begin(&out, fcinfo);
	if (ap_job_inspect(PG_GETARG_INT64(0), AP_INSPECT_ROW | AP_INSPECT_OUTCOME,
					   &info) &&
		ap_may_see(info.role))
	{
		ap_put_job(&out, &info, AP_SHOW_ARGS);
		ap_output_row(&out);
	}
	return (Datum) 0;
}
