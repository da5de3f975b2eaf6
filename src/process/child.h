/*-------------------------------------------------------------------------
 *
 * child.h
 *	  What workers and maintainers have in common.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_PROCESS_CHILD_H
#define AP_PROCESS_CHILD_H

#include "shared/launch.h"

extern bool ap_child_start(void);
extern void ap_child_retire_for(const char *message);
extern bool ap_child_is_interrupted(void);
extern void ap_child_serve_interrupts(void);
extern void ap_child_idle(int64 duration);
extern bool ap_child_is_in_the_way(void);

#endif /* AP_PROCESS_CHILD_H */
