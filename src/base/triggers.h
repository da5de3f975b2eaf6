/*-------------------------------------------------------------------------
 *
 * triggers.h
 *	  Telling whether a trigger is at work.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_BASE_TRIGGERS_H
#define AP_BASE_TRIGGERS_H

#include "fmgr.h"
#include "utils/fmgroids.h"

/* Returns whether a trigger is being fired.  Needs no lock. */
static inline bool
ap_in_trigger(void)
{
	return DatumGetInt32(OidFunctionCall0(F_PG_TRIGGER_DEPTH)) > 0;
}

#endif /* AP_BASE_TRIGGERS_H */
