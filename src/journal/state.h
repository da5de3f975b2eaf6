/*-------------------------------------------------------------------------
 *
 * state.h
 *	  What a job's rows mean to the scheduler.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_JOURNAL_STATE_H
#define AP_JOURNAL_STATE_H

#include "journal/row.h"
#include "scheduler/records.h"
#include "utils/jsonb.h"

#define AP_DEFAULT_POOL "default"

extern void ap_state_row_init(ApRow *row, int64 id, ApJobState state,
							  int attempts);
extern void ap_state_row_set_status(ApRow *row, ApJobState state);
extern void ap_state_row_set_json_result(ApRow *row, Jsonb *result);
extern ApJobState ap_state_row_status(const ApRow *row);

extern const char *ap_status_name(ApJobState state);
extern char ap_status_letter(ApJobState state);
extern bool ap_status_name_exists(const char *name);

extern bool ap_job_has_final_row(int64 id);
extern char *ap_job_label(int64 id, const ApRow *row);

extern const char *ap_job_row_pool(const ApRow *row);
extern ApRunIf ap_job_row_run_if(const ApRow *row);
extern const char *ap_run_if_name(ApRunIf run_if);
extern void ap_job_row_set_run_if(ApRow *row, ApRunIf run_if);
extern void ap_job_row_notify(const ApRow *row, ApJobState state);

/* Returns whether the job has a handler or expects a signal.  Needs no lock. */
static inline bool
ap_job_row_is_outside(const ApRow *row)
{
	return ap_row_has(row, JOB_HANDLER) || ap_row_has(row, JOB_SIGNAL);
}

/* Returns whether the row holds a signal sent to the job.  Needs no lock. */
static inline bool
ap_job_row_is_signaled(const ApRow *row)
{
	return ap_row_has(row, JOB_SIGNAL) && ap_row_has(row, JOB_PAYLOAD);
}

#endif /* AP_JOURNAL_STATE_H */
