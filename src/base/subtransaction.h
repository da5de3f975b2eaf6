/*-------------------------------------------------------------------------
 *
 * subtransaction.h
 *	  Catching an error without losing the transaction.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_BASE_SUBTRANSACTION_H
#define AP_BASE_SUBTRANSACTION_H

extern ErrorData *ap_try_in_subtransaction(void (*work)(void *arg), void *arg);

#endif /* AP_BASE_SUBTRANSACTION_H */
