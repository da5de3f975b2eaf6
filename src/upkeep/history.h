/*-------------------------------------------------------------------------
 *
 * history.h
 *	  Finished jobs on their way into the journal, and out of it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_UPKEEP_HISTORY_H
#define AP_UPKEEP_HISTORY_H

#include "scheduler/records.h"

extern void ap_history_record_batch(void);
extern bool ap_history_needs_pruning(const ApPass *pass, ApDatabase *database);
extern void ap_history_prune_batch(void);

#endif /* AP_UPKEEP_HISTORY_H */
