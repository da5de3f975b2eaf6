/*-------------------------------------------------------------------------
 *
 * load_prepared.h
 *	  Restoring the actions of transactions that are still prepared.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_ADMISSION_LOAD_PREPARED_H
#define AP_ADMISSION_LOAD_PREPARED_H

#include "journal/row.h"
#include "nodes/pg_list.h"
#include "scheduler/records.h"

/* Brings an unfinished job into memory, held in the name of "xid". */
typedef void (*ApJobRestorer)(const ApRow *row, const ApRow *state,
							  TransactionId xid);

extern List *ap_load_list_prepared(void);
extern bool ap_load_prepared(List **transactions, ApJobRestorer restore);
extern void ap_load_store_prepared(List *transactions);
extern void ap_load_hand_over_relocking(ApPass *pass, List *transactions);

#endif /* AP_ADMISSION_LOAD_PREPARED_H */
