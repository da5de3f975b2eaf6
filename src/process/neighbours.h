/*-------------------------------------------------------------------------
 *
 * neighbours.h
 *	  Measuring the client sessions that pools give way to.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_PROCESS_NEIGHBOURS_H
#define AP_PROCESS_NEIGHBOURS_H

#include "sizing/sample.h"

#define AP_WAIT_CLASS_MASK 0xFF000000U

extern bool ap_is_storage_wait(uint32 wait_event);
extern ApClientLoad ap_neighbours_look(void);

#endif /* AP_PROCESS_NEIGHBOURS_H */
