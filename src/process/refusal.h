/*-------------------------------------------------------------------------
 *
 * refusal.h
 *	  Giving up on jobs whose workers die before they can start them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_PROCESS_REFUSAL_H
#define AP_PROCESS_REFUSAL_H

#include "scheduler/records.h"

extern bool ap_refusal_examine_lane(void);
extern ErrorData ap_refusal_error(const ApJob *job);

#endif /* AP_PROCESS_REFUSAL_H */
