/*-------------------------------------------------------------------------
 *
 * overrides.h
 *	  Keeping the settings meant for sessions away from our own processes.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_PROCESS_OVERRIDES_H
#define AP_PROCESS_OVERRIDES_H

extern void ap_overrides_apply(void);
extern bool ap_overrides_database_is_read_only(void);

#endif /* AP_PROCESS_OVERRIDES_H */
