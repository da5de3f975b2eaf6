/*-------------------------------------------------------------------------
 *
 * commit.h
 *	  Tying shared memory to the end of transactions.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_TXN_COMMIT_H
#define AP_TXN_COMMIT_H

extern void ap_commit_register_callbacks(void);

#endif /* AP_TXN_COMMIT_H */
