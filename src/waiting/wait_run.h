/*-------------------------------------------------------------------------
 *
 * wait_run.h
 *	  Waiting for a run, with the jobs that join it meanwhile.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_WAITING_WAIT_RUN_H
#define AP_WAITING_WAIT_RUN_H

#include "lookup/run_status.h"
#include "waiting/wait.h"

typedef struct ApRunWait
{
	ApRunName name;
	bool in_round; /* "set" has jobs that have not all ended */
	ApWaitSet set;
	int64 next_scheduled; /* where the next round looks for jobs */
	int64 next_spawned;
} ApRunWait;

extern void ap_run_wait_begin(ApRunWait *wait, const ApRunName *name);
extern bool ap_run_wait(ApRunWait *wait, int64 deadline_tick);
extern void ap_run_wait_end(ApRunWait *wait);
extern void ap_run_raise_failure(const ApRunName *name);

#endif /* AP_WAITING_WAIT_RUN_H */
