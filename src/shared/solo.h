/*-------------------------------------------------------------------------
 *
 * solo.h
 *	  Running a job alone, to learn whether it is what crashes the server.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SHARED_SOLO_H
#define AP_SHARED_SOLO_H

#include "scheduler/records.h"

extern int ap_solo_enter(const ApJob *job);
extern void ap_solo_leave(void);

#endif /* AP_SHARED_SOLO_H */
