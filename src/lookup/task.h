/*-------------------------------------------------------------------------
 *
 * task.h
 *	  Tasks and their runs.
 *
 * A task has no row of its own.  It is the jobs that name it: the scheduled
 * ones through an index, the spawned ones through a tree.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_LOOKUP_TASK_H
#define AP_LOOKUP_TASK_H

#include "base/ids.h"

extern int64 ap_task_hash(const char *task, Oid role);
extern int64 ap_task_current_run(const char *task, Oid role);
extern int64 ap_task_begin_run(const char *task, Oid role);
extern int64 ap_task_begun_run(const char *task, Oid role);
extern int64 ap_task_run_before(const char *task, Oid role, int64 run);
extern ApIds ap_task_members(const char *task, Oid role, int64 run);

#endif /* AP_LOOKUP_TASK_H */
