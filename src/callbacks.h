/*-------------------------------------------------------------------------
 *
 * callbacks.h
 *	  Tying shared memory to the end of transactions.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_CALLBACKS_H
#define AP_CALLBACKS_H

extern void ap_commit_register_callbacks(void);

#endif /* AP_CALLBACKS_H */
