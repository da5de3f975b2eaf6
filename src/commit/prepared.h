/*-------------------------------------------------------------------------
 *
 * prepared.h
 *	  Keeping the actions of prepared transactions until those end.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_COMMIT_PREPARED_H
#define AP_COMMIT_PREPARED_H

#include "scheduler/action_log.h"

typedef struct ApPrepared ApPrepared;

extern ApPrepared *ap_prepared_store(TransactionId xid, ApSavepoint first,
									 ApSavepoint end);
extern void ap_prepared_hand_over_relocking(ApPass *pass, ApPrepared *prepared,
											ApSavepoint first);
extern void ap_prepared_settle_here(void);
extern int64 ap_prepared_settle_all(void);

#endif /* AP_COMMIT_PREPARED_H */
