/*-------------------------------------------------------------------------
 *
 * history.h
 *	  Finished jobs on their way into the journal, and out of it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_TXN_HISTORY_H
#define AP_TXN_HISTORY_H

#include "core/records.h"

extern void ap_history_record_batch(void);
extern bool ap_history_needs_pruning(const ApPass *pass, ApDatabase *database);
extern void ap_history_prune_batch(void);

#endif /* AP_TXN_HISTORY_H */
