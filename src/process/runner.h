/*-------------------------------------------------------------------------
 *
 * runner.h
 *	  Seeing one job through, in a worker.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_PROCESS_RUNNER_H
#define AP_PROCESS_RUNNER_H

#include "commit/attempt.h"

typedef enum ApRunResult
{
	AP_RUN_RECORDED,   /* the attempt is over, and is to be published */
	AP_RUN_READ_ONLY,  /* the job is to be parked */
	AP_RUN_LOCKED_OUT, /* the job is to start over, and this worker to go */
	AP_RUN_OUTDATED	   /* the job is for a new session; this one must go */
} ApRunResult;

extern void ap_runner_init(ApAttempt *attempt);
extern ApRunResult ap_run_job(ApAttempt *attempt, uint64 submissions);

#endif /* AP_PROCESS_RUNNER_H */
