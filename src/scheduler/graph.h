/*-------------------------------------------------------------------------
 *
 * graph.h
 *	  Dependencies between jobs, and what spreads along them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SCHEDULER_GRAPH_H
#define AP_SCHEDULER_GRAPH_H

#include "scheduler/records.h"

#define AP_CHORE_NOTIFY 0x01  /* tell its dependents how it stands */
#define AP_CHORE_INHERIT 0x02 /* pass its priority to its dependencies */
#define AP_CHORE_DETACH 0x04  /* drop what only an unfinished job needs */
#define AP_CHORE_DESCEND 0x08 /* tell its children; see ties.c */

extern void ap_graph_link(ApPass *pass, ApJob *dependency, ApJob *dependent);
extern bool ap_graph_dooms(const ApJob *job, ApJobState *fate, int64 *cause);
extern ApJob *ap_graph_retried_blocker(const ApJob *job);
extern bool ap_graph_raise(ApPass *pass, ApJob *job, int32 priority);
extern ApJob *ap_graph_blocker(const ApJob *job);
extern ApEdge *ap_graph_next_dependency(const ApJob *job, const ApEdge *edge);
extern void ap_graph_prefetch(const ApJob *job);
extern void ap_graph_add_chores(ApPass *pass, ApJob *job, int chores);
extern void ap_graph_work(ApPass *pass, int steps);

#endif /* AP_SCHEDULER_GRAPH_H */
