/*-------------------------------------------------------------------------
 *
 * headway.h
 *	  How far jobs and runs have come.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_LOOKUP_HEADWAY_H
#define AP_LOOKUP_HEADWAY_H

#include "lookup/run_status.h"

typedef struct ApHeadway
{
	double share;	 /* of the work that is done, from 0 to 1 */
	bool reported;	 /* it owes something to report_progress() */
	int64 time_left; /* in microseconds, or -1 if there is no telling */
} ApHeadway;

extern double ap_job_share_done(int64 id, int64 *started_at);
extern int64 ap_time_left(int64 elapsed, double share_before, double share);
extern ApHeadway ap_run_headway(const ApRunStatus *status);

#endif /* AP_LOOKUP_HEADWAY_H */
