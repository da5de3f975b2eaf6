/*-------------------------------------------------------------------------
 *
 * role_ref.c
 *	  The type role_ref, in which the journal stores owners.
 *
 * regrole would print a dropped role as its number, which in another cluster
 * may be someone else's, and would make a restore fail on an unknown name.
 * Here both become "no role", whose jobs fail.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "miscadmin.h"
#include "utils/acl.h"

AP_SQL_FUNCTION(asyncpool_role_ref_in)
{
	PG_RETURN_OID(get_role_oid(PG_GETARG_CSTRING(0), true));
}

AP_SQL_FUNCTION(asyncpool_role_ref_out)
{
	char *name = GetUserNameFromId(PG_GETARG_OID(0), true);

	PG_RETURN_CSTRING(name ? name : pstrdup(""));
}
