/*-------------------------------------------------------------------------
 *
 * jobs_plan.h
 *	  Planning a scan of the foreign table behind the view jobs.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_VIEWS_JOBS_PLAN_H
#define AP_VIEWS_JOBS_PLAN_H

#include "foreign/fdwapi.h"

typedef enum ApJobOrder
{
	AP_ORDER_BY_ID,
	AP_ORDER_BY_TIME /* submitted_at, then id */
} ApJobOrder;

/* What a scan makes of one of its plan's fdw_exprs */
typedef enum ApUse
{
	AP_USE_MATCH,	 /* a value, or an array of values, of a column */
	AP_USE_OR_MATCH, /* likewise, as an alternative to the one before */
	AP_USE_LOWEST_ID,
	AP_USE_HIGHEST_ID,
	AP_USE_RUN,
	AP_USE_STATUS /* a condition that the status alone decides */
} ApUse;

/* The members of a plan's fdw_private */
enum
{
	AP_PLAN_ORDER,		/* an ApJobOrder */
	AP_PLAN_DESCENDING, /* a boolean */
	AP_PLAN_SHOWN,		/* AP_SHOW flags */
	AP_PLAN_USES		/* from here on, for each of fdw_exprs, an ApUse and a
						 * column of table job */
};

extern void ap_jobs_planning_routines(FdwRoutine *routine);

#endif /* AP_VIEWS_JOBS_PLAN_H */
