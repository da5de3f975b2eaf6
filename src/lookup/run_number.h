/*-------------------------------------------------------------------------
 *
 * run_number.h
 *	  Choosing the number of the run that a new job goes into.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_LOOKUP_RUN_NUMBER_H
#define AP_LOOKUP_RUN_NUMBER_H

extern int64 ap_task_current_run(const char *task, Oid role);
extern int64 ap_task_begin_run(const char *task, Oid role);
extern int64 ap_task_begun_run(const char *task, Oid role);

#endif /* AP_LOOKUP_RUN_NUMBER_H */
