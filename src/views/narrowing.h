/*-------------------------------------------------------------------------
 *
 * narrowing.h
 *	  Passing a query's conditions to the function that it scans.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_VIEWS_NARROWING_H
#define AP_VIEWS_NARROWING_H

#include "nodes/pathnodes.h"

/* The arguments of _runs() and _spawned() that conditions are passed in */
#define AP_RUNS_ARG_NAME 0
#define AP_SPAWNED_ARG_IN_TASKS 0
#define AP_SPAWNED_ARG_IDS 1

extern AttrNumber ap_attribute_of(const RelOptInfo *rel,
								  const Node *expression);

#endif /* AP_VIEWS_NARROWING_H */
