/*-------------------------------------------------------------------------
 *
 * rights.h
 *	  Who may see, control and run jobs.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_BASE_RIGHTS_H
#define AP_BASE_RIGHTS_H

extern bool ap_may_control(Oid owner);
extern bool ap_may_read(Oid owner);
extern bool ap_may_see(Oid owner);
extern void ap_check_control(Oid owner, int64 id);

extern bool ap_role_can_login(Oid role);
extern bool ap_role_can_run(Oid role, bool needs_login, bool raise);

extern Datum ap_role_name(Oid role, bool *isnull);

#endif /* AP_BASE_RIGHTS_H */
