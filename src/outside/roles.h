/*-------------------------------------------------------------------------
 *
 * roles.h
 *	  Asking, under the lock, whose jobs the user may control.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_OUTSIDE_ROLES_H
#define AP_OUTSIDE_ROLES_H

#include "base/ids.h"

/* The answers that one call has had so far.  It starts out zeroed. */
typedef struct ApRoles
{
	ApIds granted;
	ApIds denied;
} ApRoles;

typedef enum ApVerdict
{
	AP_GRANTED,
	AP_DENIED,
	AP_ASK_AGAIN /* the lock was let go, so all may have changed */
} ApVerdict;

extern ApVerdict ap_roles_ask_relocking(ApRoles *roles, Oid owner);

#endif /* AP_OUTSIDE_ROLES_H */
