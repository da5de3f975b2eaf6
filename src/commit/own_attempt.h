/*-------------------------------------------------------------------------
 *
 * own_attempt.h
 *	  The attempt that a worker or a maintainer is making itself.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_COMMIT_OWN_ATTEMPT_H
#define AP_COMMIT_OWN_ATTEMPT_H

#include "commit/attempt.h"
#include "shared/orders.h"

extern void ap_attempt_bind(ApAttempt *attempt, ApWorker *worker);
extern void ap_attempt_begin(ApAttempt *attempt, ApJob *job);
extern void ap_attempt_record_end(ApAttempt *attempt, ApOrder order,
								  const ErrorData *error);
extern void ap_attempt_before_commit(void);
extern void ap_attempt_after_transaction(bool committed);
extern ApJob *ap_own_job(void);
extern const ApRow *ap_own_job_row(void);
extern ApWorker *ap_own_worker(void);

#endif /* AP_COMMIT_OWN_ATTEMPT_H */
