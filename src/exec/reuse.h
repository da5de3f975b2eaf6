/*-------------------------------------------------------------------------
 *
 * reuse.h
 *	  Whether a statement would be planned to mean the same thing again.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_EXEC_REUSE_H
#define AP_EXEC_REUSE_H

#include "nodes/parsenodes.h"

extern bool ap_queries_are_reusable(List *queries);
extern bool ap_query_holds_time(Query *query, const char *source);
extern bool ap_function_holds_time(Oid function);

#endif /* AP_EXEC_REUSE_H */
