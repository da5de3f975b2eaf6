/*-------------------------------------------------------------------------
 *
 * reuse.h
 *	  Whether a statement would be planned to mean the same thing again.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_EXEC_REUSE_H
#define AP_EXEC_REUSE_H

#include "nodes/pg_list.h"

extern bool ap_queries_are_reusable(List *queries);

#endif /* AP_EXEC_REUSE_H */
