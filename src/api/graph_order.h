/*-------------------------------------------------------------------------
 *
 * graph_order.h
 *	  Putting the jobs of schedule_graph() in order.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_API_GRAPH_ORDER_H
#define AP_API_GRAPH_ORDER_H

#include "base/ids.h"
#include "utils/jsonb.h"

typedef struct ApGraphJob
{
	JsonbContainer *object;
	char *name;
	int need_count;
	int *needs;	   /* positions of the jobs of this graph that it depends on */
	ApIds earlier; /* ids of the jobs outside it that it depends on */
	int64 id;	   /* set when it has been submitted */
} ApGraphJob;

typedef struct ApGraph
{
	int count;
	ApGraphJob *jobs; /* in the order given */
	int *order;		  /* positions in "jobs", dependencies first */
} ApGraph;

extern ApGraph ap_graph_read(Jsonb *json);

#endif /* AP_API_GRAPH_ORDER_H */
