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

/* A command in the cache */
typedef struct ApScript ApScript;

extern void ap_plans_init(void);
extern void ap_plans_begin_job(const ApRow *row);
extern void ap_plans_note_change(void);
extern void ap_plans_invalidate(void);
extern List *ap_script_parse(const ApRow *row, const char *command,
							 ApScript **cached);
extern CachedPlanSource *ap_script_plan(ApScript *script, int position,
										const ApRow *row, const char *command);

#endif /* AP_EXEC_PLANS_H */
