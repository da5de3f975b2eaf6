/*-------------------------------------------------------------------------
 *
 * sleep.h
 *	  Waiting for the scheduler.
 *
 * The pattern is to take the lock, test the condition, add our channel to the
 * sleepers of whatever will change it, call one of the ap_unlock_and_sleep
 * functions, and start over.  ap_sleep_end() comes last.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_WAITING_SLEEP_H
#define AP_WAITING_SLEEP_H

#include "base/ids.h"
#include "shared/segment.h"

/* The private state of one wait, which is zeroed before its first sleep */
typedef struct ApSleep
{
	bool begun;
	bool check_now;	  /* look for a deadlock without the usual delay */
	int64 check_tick; /* when to look for one next */
} ApSleep;

extern void ap_unlock_and_sleep_for_job(ApPass *pass, ApSleep *sleep,
										ApJob *job, int64 deadline_tick);
extern void ap_unlock_and_sleep_for_any(ApPass *pass, ApSleep *sleep,
										const ApIds *ids, int64 deadline_tick);
extern void ap_unlock_and_sleep_for_pool(ApPass *pass, ApSleep *sleep,
										 ApWaitKind kind, const ApPool *pool,
										 int64 deadline_tick);
extern void ap_sleep_end(ApSleep *sleep);
extern void ap_sleep_resume(void);
extern void ap_sleep_abandon(void);

#endif /* AP_WAITING_SLEEP_H */
