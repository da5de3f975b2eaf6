/*-------------------------------------------------------------------------
 *
 * plans.h
 *	  A worker's cache of plans.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_EXEC_PLANS_H
#define AP_EXEC_PLANS_H

#include "journal/row.h"
#include "utils/plancache.h"

extern CachedPlanSource *ap_plan_for(const ApRow *row, const char *command);
extern void ap_plans_invalidate(void);

#endif /* AP_EXEC_PLANS_H */
