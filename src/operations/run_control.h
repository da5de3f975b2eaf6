/*-------------------------------------------------------------------------
 *
 * run_control.h
 *	  Canceling and retrying a whole run.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_OPERATIONS_RUN_CONTROL_H
#define AP_OPERATIONS_RUN_CONTROL_H

#include "lookup/task.h"

extern int ap_run_cancel(const ApRunName *name, const char *reason);
extern int ap_run_retry(const ApRunName *name);

#endif /* AP_OPERATIONS_RUN_CONTROL_H */
