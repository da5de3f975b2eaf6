/*-------------------------------------------------------------------------
 *
 * graph_key.h
 *	  The idempotency key of a graph.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_API_GRAPH_KEY_H
#define AP_API_GRAPH_KEY_H

#include "api/graph_order.h"

extern void ap_graph_key_remember(const ApGraph *graph, int64 bearer);
extern bool ap_graph_key_recall(Datum key, ApGraph *graph);

#endif /* AP_API_GRAPH_KEY_H */
