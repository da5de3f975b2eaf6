/*-------------------------------------------------------------------------
 *
 * staffing.h
 *	  Starting workers, maintainers and checkers where they are needed.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_PROCESS_STAFFING_H
#define AP_PROCESS_STAFFING_H

extern void ap_staffing_init(void);
extern int64 ap_staffing_start_processes(void);

#endif /* AP_PROCESS_STAFFING_H */
