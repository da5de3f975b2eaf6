/*-------------------------------------------------------------------------
 *
 * task.h
 *	  Finding a task's runs, and the jobs in them.
 *
 * A task has no row of its own.  It is the jobs that name it: the scheduled
 * ones through an index, the spawned ones through a tree, and those that have
 * left the history through their runs' rows in table run.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_LOOKUP_TASK_H
#define AP_LOOKUP_TASK_H

#include "base/ids.h"
#include "journal/read.h"
#include "scheduler/tree.h"

/* What identifies a run */
typedef struct ApRunName
{
	const char *task;
	Oid role;
	int64 number;
} ApRunName;

extern ApRunName ap_run_name_of(const ApRow *row);
extern bool ap_run_has_row(const ApRunName *name, const ApRow *row);
extern ApKey ap_run_key(const ApRunName *name);
extern void ap_run_scan_init(ApScan *scan, ApTable table,
							 const ApRunName *name);
extern List *ap_task_runs(const char *task);

extern int64 ap_task_hash(const char *task, Oid role);
extern int64 ap_task_run_before(const char *task, Oid role, int64 run);
extern int64 ap_task_last_number(const char *task, Oid role);
extern ApIds ap_run_members(const ApRunName *name);
extern bool ap_task_filter(ApIds *members, const char *status);

#endif /* AP_LOOKUP_TASK_H */
