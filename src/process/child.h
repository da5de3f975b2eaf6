/*-------------------------------------------------------------------------
 *
 * child.h
 *	  What workers and maintainers have in common.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_PROCESS_CHILD_H
#define AP_PROCESS_CHILD_H

#include "commit/attempt.h"

extern bool ap_child_start(ApAttempt *attempt);
extern void ap_child_depart(void *message);
extern void ap_child_serve_interrupts(void);
extern void ap_child_idle(int64 duration);
extern bool ap_child_is_in_the_way(void);

#endif /* AP_PROCESS_CHILD_H */
