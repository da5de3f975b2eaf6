/*-------------------------------------------------------------------------
 *
 * attempt.h
 *	  One attempt at a job, in the process that has taken it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_COMMIT_ATTEMPT_H
#define AP_COMMIT_ATTEMPT_H

#include "journal/row.h"
#include "shared/segment.h"

typedef enum ApPhase
{
	AP_PHASE_TAKEN,	  /* none of its command has run */
	AP_PHASE_FAILING, /* it has failed, and that is yet to be recorded */
	AP_PHASE_RUNNING, /* a commit is of part of its work */
	AP_PHASE_ENDING,  /* the next commit records "outcome" */
	AP_PHASE_RECORDED
} ApPhase;

typedef struct ApAttempt
{
	ApWorker *worker; /* this process, for as long as it lives */
	ApJob *job;		  /* NULL between jobs */
	ApPhase phase;
	int64 id;
	int number;
	bool has_state_row;
	bool recording; /* this transaction has written the mark or the outcome */
	bool marked;	/* one that committed has written the mark */
	bool has_row;
	ApRow row;
	ApJobState state; /* as "outcome" has it: final, or DELAYED */
	ApRow outcome;
} ApAttempt;

extern ApAttempt ap_attempt;

extern ApJob *ap_own_job(void);
extern const ApRow *ap_own_job_row(void);
extern ApWorker *ap_own_worker(void);
extern void ap_progress_to_row(const ApProgress *progress, ApRow *outcome);

/* Under the lock */
extern void ap_attempt_begin(ApJob *job);
extern void ap_attempt_publish(ApPass *pass);

extern void ap_attempt_read_row(void);
extern ApRow *ap_attempt_will_succeed(void);
extern void ap_attempt_record_failure(const ErrorData *error, bool may_retry);
extern void ap_attempt_record_cancellation(void);
extern ErrorData ap_attempt_timeout_error(void);

extern void ap_attempt_before_commit(void);
extern void ap_attempt_after_transaction(bool committed);

#endif /* AP_COMMIT_ATTEMPT_H */
