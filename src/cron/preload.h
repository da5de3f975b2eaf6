/*-------------------------------------------------------------------------
 *
 * preload.h
 *	  Making sure that cron entries will fire after a restart.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_CRON_PRELOAD_H
#define AP_CRON_PRELOAD_H

extern void ap_cron_check_preload(void);
extern void ap_advise_preloading(void);

#endif /* AP_CRON_PRELOAD_H */
