/*-------------------------------------------------------------------------
 *
 * last_run.c
 *	  How the runs of a cron entry have gone.
 *
 * Nothing is written to an entry when its run ends, since retry() or a late job
 * can always open the run again.  The entry names its last run, whose counts
 * retention keeps for it, and each firing stores the time of the last success.
 *
 * The caller must not hold the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "cron/last_run.h"
#include "lookup/lookup.h"
#include "lookup/run_status.h"
#include "lookup/task.h"

/*
 * A run can succeed after a later one has begun, through retry() or because
 * cron_run() began both.  This many runs are searched for such a success.
 */
#define RUNS_SEARCHED 16

/* Takes note of the run if it has succeeded, and returns whether it has. */
static bool
note_success(ApRow *entry, const ApRunStatus *status)
{
	if (status->state_so_far != AP_JOB_OK)
		return false;
	if (status->finished_at > ap_row_int64(entry, CRON_LAST_SUCCESS_AT))
		ap_row_set_int64(entry, CRON_LAST_SUCCESS_AT, status->finished_at);
	return true;
}

/*
 * Returns how the entry's last run stands, leaving out jobs that wait for a
 * future run_at.  Also brings CRON_LAST_SUCCESS_AT up to date in "entry",
 * without writing it.  The caller must not hold the lock.
 */
ApLastRun
ap_cron_last_run(ApRow *entry)
{
	const char *task = ap_row_text(entry, CRON_NAME);
	Oid owner = ap_row_oid(entry, CRON_OWNER);
	int64 run = ap_row_int64(entry, CRON_LAST_RUN);
	ApLastRun last = {0};
	ApRunStatus status;
	ApJobInfo job;

	/* The job may have another owner, and version 1.0 stored no run. */
	if (ap_row_has(entry, CRON_LAST_JOB_ID) &&
		ap_job_inspect(ap_row_int64(entry, CRON_LAST_JOB_ID),
					   run == 0 ? AP_INSPECT_ROW : 0, &job))
	{
		owner = job.role;
		if (run == 0)
			run = ap_row_int64(&job.row, JOB_RUN);
	}

	for (int i = 0; i < RUNS_SEARCHED && run != 0; i++)
	{
		if (ap_run_status(&(ApRunName){task, owner, run}, &status))
		{
			if (i == 0)
				last = (ApLastRun){run, status.state_so_far,
								   status.busy &&
									   !ap_row_bool(entry, CRON_LAST_IS_RERUN),
								   status.has_logical_time ?
									   status.logical_time :
									   status.record.counts.submitted_at};
			if (note_success(entry, &status))
				break;
		}
		run = ap_task_run_before(task, owner, run);
	}
	return last;
}
