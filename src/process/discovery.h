/*-------------------------------------------------------------------------
 *
 * discovery.h
 *	  Finding the databases that may have jobs, and those that are gone.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_PROCESS_DISCOVERY_H
#define AP_PROCESS_DISCOVERY_H

extern void ap_discovery_begin(void);
extern void ap_discovery_repeat_if_incomplete(void);
extern Oid ap_discovery_next(void);
extern void ap_discovery_advance(void);
extern void ap_discovery_notice_drops(void);

#endif /* AP_PROCESS_DISCOVERY_H */
