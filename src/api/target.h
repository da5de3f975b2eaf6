/*-------------------------------------------------------------------------
 *
 * target.h
 *	  The arguments by which a function is given either ids or a run.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_API_TARGET_H
#define AP_API_TARGET_H

#include "fmgr.h"
#include "lookup/task.h"

typedef struct ApTarget
{
	bool is_run;
	ApIds ids; /* unless is_run */
	ApRunName run;
	bool if_exists;
} ApTarget;

extern ApTarget ap_arg_target(FunctionCallInfo fcinfo, int task_argno);
extern void ap_target_resolve(ApTarget *target);
extern void ap_report_unknown_run(const char *task, int64 run);

#endif /* AP_API_TARGET_H */
