/*-------------------------------------------------------------------------
 *
 * outcome.h
 *	  Keeping a spawned job's outcome in shared memory.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_COMMIT_OUTCOME_H
#define AP_COMMIT_OUTCOME_H

#include "journal/row.h"
#include "scheduler/records.h"

extern void ap_outcome_attach(ApJob *job, ApRow *outcome, ApJobState state);

#endif /* AP_COMMIT_OUTCOME_H */
