/*-------------------------------------------------------------------------
 *
 * latch.c
 *	  Sleeping until woken.
 *
 * Nothing here may be called under the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sched.h>

#include "base/clock.h"
#include "base/compat.h"
#include "miscadmin.h"
#include "shared/latch.h"
#include "storage/latch.h"

static const char *const event_names[] = {
	[AP_EVENT_LAUNCHER] = "AsyncpoolLauncherMain",
	[AP_EVENT_IDLE] = "AsyncpoolIdle",
	[AP_EVENT_JOB] = "AsyncpoolJob",
	[AP_EVENT_CLAIM] = "AsyncpoolAwaitJobs",
	[AP_EVENT_ROOM] = "AsyncpoolQueueRoom",
	[AP_EVENT_POOL] = "AsyncpoolPoolQuiet",
	[AP_EVENT_SOLO] = "AsyncpoolCrashSuspect",
	[AP_EVENT_JOURNAL] = "AsyncpoolJournalRetry",
};

/*
 * Waking a sleeping process takes longer than a short job does.  So where the
 * last wait was as short as this, the next begins by staying awake that long,
 * offering the processor to anyone else who can use it.
 */
#define SHORT_WAIT 200
#define SPIN 100

/*
 * A sched_yield() that takes this many microseconds has let another process
 * run.
 */
#define SHORTEST_SWITCH 10

static bool
is_set_soon(int64 until_tick)
{
	while (!((volatile Latch *) MyLatch)->is_set)
	{
		if (ap_tick() >= until_tick)
			return false;
		sched_yield();
	}
	return true;
}

/* Offers the processor to other processes, and returns true if one took it. */
bool
ap_processor_is_wanted(void)
{
	int64 began = ap_tick();

	sched_yield();
	return ap_tick() - began >= SHORTEST_SWITCH;
}

/*
 * Sleeps for up to that many microseconds, and serves interrupts.  The caller
 * must then look at what it waits for before it sleeps again.
 */
void
ap_latch_wait(ApWaitEvent event, int64 duration)
{
	static uint32 events[lengthof(event_names)];
	static bool was_short[lengthof(event_names)];
	long milliseconds =
		(long) (Min(Max(duration, 0), USECS_PER_HOUR) + 999) / 1000;
	int64 began = ap_tick();

	if (events[event] == 0)
		events[event] = ap_wait_event_new(event_names[event]);

	if (!was_short[event] || !is_set_soon(began + SPIN))
		(void) WaitLatch(MyLatch,
						 WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 milliseconds, events[event]);
	ResetLatch(MyLatch);
	was_short[event] = (event == AP_EVENT_JOB || event == AP_EVENT_IDLE) &&
					   ap_tick() - began < SHORT_WAIT;
	CHECK_FOR_INTERRUPTS();
}
