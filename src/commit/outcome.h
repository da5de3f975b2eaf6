/*-------------------------------------------------------------------------
 *
 * outcome.h
 *	  Keeping a spawned job's outcome in shared memory.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_COMMIT_OUTCOME_H
#define AP_COMMIT_OUTCOME_H

#include "commit/messages.h"
#include "journal/row.h"
#include "nodes/pg_list.h"
#include "scheduler/records.h"

extern void ap_outcome_attach(ApJob *job, ApRow *outcome, ApJobState state,
							  const ApMessages *messages);
extern List *ap_outcome_log_rows(int64 id);

#endif /* AP_COMMIT_OUTCOME_H */
