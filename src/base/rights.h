/*-------------------------------------------------------------------------
 *
 * rights.h
 *	  Who may see, control and run jobs.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_BASE_RIGHTS_H
#define AP_BASE_RIGHTS_H

/* What ap_restriction_end() goes back to */
typedef struct ApRestriction
{
	Oid user;
	int context;
	int level; /* of the settings */
} ApRestriction;

extern bool ap_may_control(Oid owner);
extern bool ap_may_read(Oid owner);
extern bool ap_may_see(Oid owner);
extern void ap_check_control(Oid owner, int64 id);

extern ApRestriction ap_restriction_begin(Oid role);
extern void ap_restriction_end(ApRestriction saved);

extern bool ap_role_can_login(Oid role);
extern bool ap_role_can_run(Oid role, bool needs_login, bool raise);

extern Datum ap_role_name(Oid role, bool *isnull);

#endif /* AP_BASE_RIGHTS_H */
