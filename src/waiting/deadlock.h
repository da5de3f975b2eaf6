/*-------------------------------------------------------------------------
 *
 * deadlock.h
 *	  Finding waits that can never end.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_WAITING_DEADLOCK_H
#define AP_WAITING_DEADLOCK_H

extern void ap_deadlock_check(void);
extern void ap_report_held_back(int64 id);

#endif /* AP_WAITING_DEADLOCK_H */
