/*-------------------------------------------------------------------------
 *
 * due.h
 *	  Finding the cron entries that are due, and firing them in batches.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_CRON_DUE_H
#define AP_CRON_DUE_H

extern void ap_cron_fire_batch(void);

#endif /* AP_CRON_DUE_H */
