/*-------------------------------------------------------------------------
 *
 * outcome.h
 *	  Keeping a spawned job's outcome in shared memory.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_TXN_OUTCOME_H
#define AP_TXN_OUTCOME_H

#include "core/records.h"
#include "journal/row.h"

extern void ap_outcome_attach(ApJob *job, ApRow *outcome, ApJobState state);

#endif /* AP_TXN_OUTCOME_H */
