/*-------------------------------------------------------------------------
 *
 * history.h
 *	  Deleting finished jobs from the journal.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_UPKEEP_HISTORY_H
#define AP_UPKEEP_HISTORY_H

#include "scheduler/records.h"

extern bool ap_history_needs_pruning(const ApPass *pass, ApDatabase *database);
extern void ap_history_prune_batch(void);

#endif /* AP_UPKEEP_HISTORY_H */
