/*-------------------------------------------------------------------------
 *
 * run_status.c
 *	  How a run stands.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlogdefs.h"
#include "lookup/lookup.h"
#include "lookup/run_status.h"
#include "lookup/task.h"

/*
 * Fills in "status" for a run.  Returns false if the run has no jobs.  Checks
 * no rights.  The caller must not hold the lock.
 */
bool
ap_run_status(const char *task, Oid role, int64 run, ApRunStatus *status)
{
	ApIds members = ap_task_members(task, role, run);
	int64 jobs[AP_JOB_STATES] = {0};
	bool found = false;

	*status = (ApRunStatus){0};
	for (int i = 0; i < members.count; i++)
	{
		ApJobInfo info;

		if (!ap_job_inspect(members.ids[i], 0, &info))
			continue;
		found = true;
		jobs[info.state]++;
		status->unfinished += !ap_state_is_final(info.state);
		status->busy |= !ap_state_is_final(info.state) && !info.inert &&
						(info.state != AP_JOB_DELAYED || info.attempts > 0);
		status->finished_at = Max(status->finished_at, info.finished_at);
	}
	status->state_so_far = jobs[AP_JOB_FAILED]	 ? AP_JOB_FAILED :
						   status->busy			 ? AP_JOB_RUNNING :
						   jobs[AP_JOB_CANCELED] ? AP_JOB_CANCELED :
												   AP_JOB_OK;
	status->state = status->unfinished > 0 && !jobs[AP_JOB_FAILED] ?
						AP_JOB_RUNNING :
						status->state_so_far;
	return found;
}
