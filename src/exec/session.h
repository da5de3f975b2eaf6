/*-------------------------------------------------------------------------
 *
 * session.h
 *	  Keeping a worker's session as good as a new one.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_EXEC_SESSION_H
#define AP_EXEC_SESSION_H

extern void ap_session_init(void);
extern void ap_session_reload_config(void);
extern bool ap_session_is_outdated(int64 sequence, int64 counter, int64 tick);
extern void ap_session_reset(void);

#endif /* AP_EXEC_SESSION_H */
