/*-------------------------------------------------------------------------
 *
 * run_status.h
 *	  How a run stands.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_LOOKUP_RUN_STATUS_H
#define AP_LOOKUP_RUN_STATUS_H

#include "lookup/task.h"
#include "scheduler/run.h"

typedef struct ApRunStatus
{
	ApJobState state;  /* FAILED, else RUNNING, else CANCELED, else OK */
	int64 unfinished;  /* how many of its jobs are */
	bool busy;		   /* some are, that neither are inert nor await a run_at */
	int64 finished_at; /* the latest end of any of its jobs so far, or 0 */

	/* The state, if the jobs that do not make it busy are left out */
	ApJobState state_so_far;

	bool has_logical_time;
	int64 logical_time;
	int64 inert_id; /* of one of its inert jobs, or 0 */

	/* A copy of its record, with our own new jobs counted as blocked */
	ApRun record;
} ApRunStatus;

extern bool ap_run_status(const ApRunName *name, ApRunStatus *status);
extern bool ap_run_resolve(ApRunName *name);
extern void ap_run_add_unfinished(ApIds *ids, const ApRunName *name,
								  const ApTree *jobs, int64 *cursor,
								  bool with_run_if);
extern ApIds ap_run_members_in_state(const ApRunName *name, ApJobState state,
									 int64 *first_id);

#endif /* AP_LOOKUP_RUN_STATUS_H */
