/*-------------------------------------------------------------------------
 *
 * owners.c
 *	  Arguments that name the owner of jobs and cron entries.
 *
 * Everything here reads the catalogs, so the caller must not hold the lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "api/owners.h"
#include "base/compat.h"
#include "base/rights.h"
#include "miscadmin.h"
#include "utils/builtins.h"

/*
 * Returns the role that an argument names, or the current user for a null.  An
 * OID will do, since a role that has been dropped has no name.
 */
Oid
ap_arg_role(FunctionCallInfo fcinfo, int argno)
{
	const char *name;
	Oid role;

	if (ap_arg(fcinfo, argno).isnull)
		return GetUserId();
	name = TextDatumGetCString(PG_GETARG_DATUM(argno));
	role = get_role_oid(name, name[0] != '\0' &&
								  name[strspn(name, "0123456789")] == '\0');
	return OidIsValid(role) ? role :
							  DatumGetObjectId(DirectFunctionCall1(
								  oidin, CStringGetDatum(name)));
}

/* Returns a role's name for a message, or its OID if it has been dropped. */
static const char *
role_label(Oid role)
{
	const char *name = GetUserNameFromId(role, true);

	return name ? name : psprintf("%u", role);
}

/* Fails unless the current user may control this role's jobs and entries. */
void
ap_check_may_manage(Oid owner)
{
	if (!ap_may_control(owner))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for the jobs and cron entries of role \"%s\"",
					   role_label(owner)),
				errdetail("Only roles with the privileges of the owner may do this."));
}

/* Fails unless the current user may decide what is run as this role. */
void
ap_check_may_run_as(Oid role)
{
	if (!ap_can_set_role(GetUserId(), role))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be able to SET ROLE \"%s\"", role_label(role)));
}
