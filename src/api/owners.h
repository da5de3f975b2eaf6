/*-------------------------------------------------------------------------
 *
 * owners.h
 *	  Arguments that name the owner of jobs and cron entries.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_API_OWNERS_H
#define AP_API_OWNERS_H

#include "fmgr.h"

extern Oid ap_arg_role(FunctionCallInfo fcinfo, int argno);
extern void ap_check_may_manage(Oid owner);
extern void ap_check_may_run_as(Oid role);

#endif /* AP_API_OWNERS_H */
