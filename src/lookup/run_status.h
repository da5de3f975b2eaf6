/*-------------------------------------------------------------------------
 *
 * run_status.h
 *	  How a run stands.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_LOOKUP_RUN_STATUS_H
#define AP_LOOKUP_RUN_STATUS_H

#include "scheduler/records.h"

typedef struct ApRunStatus
{
	ApJobState state;  /* FAILED, else RUNNING, else CANCELED, else OK */
	int64 unfinished;  /* how many of its jobs are */
	bool busy;		   /* some are, that neither are inert nor await a run_at */
	int64 finished_at; /* the latest end of any of its jobs so far, or 0 */

	/* The state, if the jobs that do not make it busy are left out */
	ApJobState state_so_far;
} ApRunStatus;

extern bool ap_run_status(const char *task, Oid role, int64 run,
						  ApRunStatus *status);

#endif /* AP_LOOKUP_RUN_STATUS_H */
