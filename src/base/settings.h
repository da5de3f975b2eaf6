/*-------------------------------------------------------------------------
 *
 * settings.h
 *	  The asyncpool.* settings.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_BASE_SETTINGS_H
#define AP_BASE_SETTINGS_H

extern bool ap_preloaded;
extern char *ap_inherit_settings;
extern int ap_history_max_jobs;
extern bool ap_log_failures;
extern bool ap_require_preload;

extern void ap_settings_define(void);
extern int ap_max_workers(void);
extern int64 ap_max_memory(void);
extern int64 ap_max_result_size(void);
extern int64 ap_history_retention(void);

#endif /* AP_BASE_SETTINGS_H */
