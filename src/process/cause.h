/*-------------------------------------------------------------------------
 *
 * cause.h
 *	  Remembering the error that ends a process.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_PROCESS_CAUSE_H
#define AP_PROCESS_CAUSE_H

#include "scheduler/records.h"

extern ApCause ap_cause_of(const ErrorData *error);
extern void ap_cause_watch(void);
extern ApCause ap_cause_of_exit(void);

#endif /* AP_PROCESS_CAUSE_H */
