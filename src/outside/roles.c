/*-------------------------------------------------------------------------
 *
 * roles.c
 *	  Asking, under the lock, whose jobs the user may control.
 *
 * The answer is in the catalogs, which cannot be read under the scheduler's
 * lock.  So a call lets go of that once for each other role that it meets.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/rights.h"
#include "miscadmin.h"
#include "outside/roles.h"
#include "shared/segment.h"

/*
 * Returns whether the user may control the jobs of this owner or, if the lock
 * had to be let go to find that out, AP_ASK_AGAIN.  The caller holds the lock.
 */
ApVerdict
ap_roles_ask_relocking(ApRoles *roles, Oid owner)
{
	ApIds *known;

	if (owner == GetUserId() || ap_ids_find(&roles->granted, owner) >= 0)
		return AP_GRANTED;
	if (ap_ids_find(&roles->denied, owner) >= 0)
		return AP_DENIED;

	ap_unlock();
	known = ap_may_control(owner) ? &roles->granted : &roles->denied;
	ap_ids_add(known, owner);
	ap_ids_sort(known);
	ap_lock();
	return AP_ASK_AGAIN;
}
