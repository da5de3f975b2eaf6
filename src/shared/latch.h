/*-------------------------------------------------------------------------
 *
 * latch.h
 *	  Sleeping until woken.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SHARED_LATCH_H
#define AP_SHARED_LATCH_H

typedef enum ApWaitEvent
{
	AP_EVENT_LAUNCHER,
	AP_EVENT_IDLE,
	AP_EVENT_JOB,
	AP_EVENT_CLAIM,
	AP_EVENT_ROOM,
	AP_EVENT_POOL,
	AP_EVENT_SOLO,
	AP_EVENT_JOURNAL
} ApWaitEvent;

extern bool ap_processor_is_wanted(void);
extern void ap_latch_wait(ApWaitEvent event, int64 duration);

#endif /* AP_SHARED_LATCH_H */
