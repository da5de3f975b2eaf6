/*-------------------------------------------------------------------------
 *
 * latch.c
 *	  Sleeping until woken.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/compat.h"
#include "datatype/timestamp.h"
#include "miscadmin.h"
#include "shared/latch.h"
#include "storage/latch.h"

static const char *const event_names[] = {
	[AP_EVENT_LAUNCHER] = "AsyncpoolLauncherMain",
	[AP_EVENT_IDLE] = "AsyncpoolIdle",
	[AP_EVENT_JOB] = "AsyncpoolJob",
	[AP_EVENT_ROOM] = "AsyncpoolQueueRoom",
	[AP_EVENT_POOL] = "AsyncpoolPoolQuiet",
	[AP_EVENT_JOURNAL] = "AsyncpoolJournalRetry",
};

/*
 * Sleeps for up to that many microseconds, and serves interrupts.  The caller
 * must then look at what it waits for before it sleeps again.
 */
void
ap_latch_wait(ApWaitEvent event, int64 duration)
{
	static uint32 events[lengthof(event_names)];
	long milliseconds =
		(long) (Min(Max(duration, 0), USECS_PER_HOUR) + 999) / 1000;

	if (events[event] == 0)
		events[event] = ap_wait_event_new(event_names[event]);

	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 milliseconds, events[event]);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}
