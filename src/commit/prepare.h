/*-------------------------------------------------------------------------
 *
 * prepare.h
 *	  Readying a transaction's actions for PREPARE TRANSACTION.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_COMMIT_PREPARE_H
#define AP_COMMIT_PREPARE_H

#include "nodes/pg_list.h"

extern void ap_prepare_check(void);
extern void ap_prepare(void);
extern List *ap_prepare_pinners(int64 id);

#endif /* AP_COMMIT_PREPARE_H */
