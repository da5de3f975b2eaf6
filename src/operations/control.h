/*-------------------------------------------------------------------------
 *
 * control.h
 *	  Canceling, removing and prioritizing jobs.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_OPERATIONS_CONTROL_H
#define AP_OPERATIONS_CONTROL_H

#include "base/ids.h"
#include "scheduler/records.h"

extern int ap_cancel(ApIds ids);
extern int ap_remove(ApIds ids);
extern void ap_remove_spawned(ApJob *job);
extern int ap_prioritize(ApIds ids, int32 priority);
extern void ap_detach(ApIds ids);

#endif /* AP_OPERATIONS_CONTROL_H */
