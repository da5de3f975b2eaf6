/*-------------------------------------------------------------------------
 *
 * runner.h
 *	  Making one attempt at a job, in a worker.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_PROCESS_RUNNER_H
#define AP_PROCESS_RUNNER_H

#include "commit/attempt.h"

typedef enum ApAttemptResult
{
	AP_RESULT_RECORDED,	  /* the outcome has committed; publish it */
	AP_RESULT_READ_ONLY,  /* the database is read-only; park the job */
	AP_RESULT_LOCKED_OUT, /* the journal is locked; put the job back, exit */
	AP_RESULT_OUTDATED	  /* the job needs a new session; put it back, exit */
} ApAttemptResult;

extern void ap_runner_init(ApAttempt *attempt);
extern ApAttemptResult ap_run_job(ApAttempt *attempt, int64 counter);

#endif /* AP_PROCESS_RUNNER_H */
