/*-------------------------------------------------------------------------
 *
 * last_run.h
 *	  How the runs of a cron entry have gone.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_CRON_LAST_RUN_H
#define AP_CRON_LAST_RUN_H

#include "journal/row.h"
#include "scheduler/records.h"

typedef struct ApLastRun
{
	int64 number; /* 0 if nothing is known of it, and then the rest is unset */
	ApJobState state;
	bool busy;			/* a firing would overlap it */
	int64 logical_time; /* or, if it has none, when it began */
} ApLastRun;

extern ApLastRun ap_cron_last_run(ApRow *entry);

#endif /* AP_CRON_LAST_RUN_H */
