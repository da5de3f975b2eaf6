/*-------------------------------------------------------------------------
 *
 * failure.c
 *	  The error that a job shows.
 *
 * A canceled job stores only the id of the job at the root of its cascade, so
 * that a million of them cost no text.  Its message is made on demand.
 *
 * Nothing here may be called under the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/errors.h"
#include "base/rights.h"
#include "journal/state.h"
#include "lookup/failure.h"

static ApFailure
cancellation(const ApJobInfo *info)
{
	ApFailure failure = {pstrdup(unpack_sql_state(ERRCODE_AP_CANCELED))};
	const char *label = ap_job_label(info->id, &info->row);
	ApJobInfo root;

	/* See operations/cancel_reason.c. */
	if (ap_row_has(&info->outcome, STATE_ERROR_CODE) &&
		ap_row_has(&info->outcome, STATE_ERROR_MESSAGE) &&
		strcmp(ap_row_text(&info->outcome, STATE_ERROR_CODE), failure.code) ==
			0)
	{
		failure.message = ap_row_text(&info->outcome, STATE_ERROR_MESSAGE);
		failure.detail = ap_row_text(&info->outcome, STATE_ERROR_DETAIL);
		return failure;
	}
	if (info->cause == 0)
	{
		failure.message = psprintf("%s was canceled", label);
		return failure;
	}

	/* The root may since have been retried, or pruned. */
	if (ap_job_inspect(info->cause,
					   AP_INSPECT_ROW | AP_INSPECT_OUTCOME | AP_INSPECT_REMOVED,
					   &root) &&
		(root.state == AP_JOB_FAILED ||
		 (root.state == AP_JOB_CANCELED && root.role == info->role)))
		failure.detail = ap_row_text(&root.outcome, STATE_ERROR_MESSAGE);

	/* A child's owner may have no right to see its parent. */
	if (root.role != info->role && !ap_may_read(root.role))
	{
		root.row.nulls[JOB_NAME] = true;
		failure.detail = NULL;
	}
	failure.message =
		psprintf("%s was canceled because %s %s", label,
				 ap_job_label(info->cause, &root.row),
				 root.state == AP_JOB_FAILED   ? "failed" :
				 root.state == AP_JOB_CANCELED ? "was canceled" :
												 "did not succeed");
	return failure;
}

/*
 * Returns the error that a job shows, with a NULL code if it has none.  A job
 * that awaits another attempt shows the error of its last.  "info" must have
 * the job's row and outcome.  The caller must not hold the lock.
 */
ApFailure
ap_failure_of(const ApJobInfo *info)
{
	const ApRow *outcome = &info->outcome;

	if (info->state == AP_JOB_CANCELED)
		return cancellation(info);
	if (info->state == AP_JOB_FAILED && ap_id_is_spawned(info->id) &&
		!ap_row_has(outcome, STATE_ERROR_CODE))
		return (ApFailure){pstrdup(unpack_sql_state(ERRCODE_OUT_OF_MEMORY)),
						   "out of shared memory for the outcome of the job"};
	if (info->state == AP_JOB_SKIPPED)
		return (ApFailure){0};
	return (ApFailure){
		ap_row_text(outcome, STATE_ERROR_CODE),
		ap_row_text(outcome, STATE_ERROR_MESSAGE),
		ap_row_text(outcome, STATE_ERROR_DETAIL),
		ap_row_text(outcome, STATE_ERROR_HINT),
		ap_row_text(outcome, STATE_ERROR_CONTEXT),
	};
}

/*
 * Raises the error of a job that was seen to have failed or been canceled.  If
 * the job has been retried since, the error says so instead.  The caller must
 * not hold the lock.
 */
void
ap_failure_raise(int64 id)
{
	ApJobInfo info;
	ApFailure failure;

	ap_job_require(id, AP_INSPECT_ROW | AP_INSPECT_OUTCOME | AP_INSPECT_REMOVED,
				   &info);
	failure = ap_failure_of(&info);
	if (failure.code == NULL || strlen(failure.code) != 5)
		ereport(ERROR,
				errcode(ERRCODE_AP_CANCELED),
				errmsg("%s did not succeed, and is being retried",
					   ap_job_label(id, &info.row)));

	ereport(ERROR,
			errcode(MAKE_SQLSTATE(failure.code[0], failure.code[1],
								  failure.code[2], failure.code[3],
								  failure.code[4])),
			errmsg_internal("%s", failure.message ? failure.message : ""),
			failure.detail ? errdetail_internal("%s", failure.detail) : 0,
			failure.hint ? errhint("%s", failure.hint) : 0,
			failure.context ? errcontext("%s", failure.context) : 0,
			errcontext("asyncpool %s", ap_job_label(id, &info.row)));
}
