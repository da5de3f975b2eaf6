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

extern void ap_plans_init(void);
extern void ap_plans_begin_job(const ApRow *row);
extern void ap_plans_note_change(void);
extern CachedPlanSource *ap_plan_for(const ApRow *row, const char *command);
extern void ap_plans_invalidate(void);

#endif /* AP_EXEC_PLANS_H */
