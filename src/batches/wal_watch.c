/*-------------------------------------------------------------------------
 *
 * wal_watch.c
 *	  Waking the WAL writer while a batch writes.
 *
 * The WAL writer sleeps for wal_writer_delay unless a commit wakes it, and in
 * that time batches can fill the WAL buffers many times over.  A worker that
 * finds them full writes out one page, under WALWriteLock.  So several workers
 * queue for that lock at every page, and sleep for a third of their time.
 *
 * A timer therefore wakes the WAL writer each time that a batch has written a
 * "portion" of the buffers.  The timer's interval doubles while the portion is
 * incomplete, and it stops at wal_writer_delay, so a batch that is waiting for
 * a lock is soon left in peace.  It is not started unless the worker's previous
 * batch wrote a portion, which spares most commands that sleep.
 *
 * Nothing here takes the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "base/compat.h"
#include "batches/wal_watch.h"
#include "executor/instrument.h"
#include "postmaster/walwriter.h"
#include "utils/timeout.h"

#define PORTION ((uint64) XLOGbuffers * XLOG_BLCKSZ / 16)

/* In milliseconds */
#define FIRST_INTERVAL 2

static TimeoutId timer;
static bool watching = false;
static bool wrote_much = false;

/* pgWalUsage.wal_bytes as the batch began */
static uint64 bytes_at_start;

/* While the timer runs, only its handler uses these. */
static volatile uint64 bytes_at_wake;
static volatile int interval;

/* Runs in the handler of SIGALRM.  A torn read costs one needless wake-up. */
static void
check_portion(void)
{
	uint64 bytes = pgWalUsage.wal_bytes;

	if (bytes - bytes_at_wake >= PORTION)
	{
		ap_wake_wal_writer();
		bytes_at_wake = bytes;
		interval = FIRST_INTERVAL;
	}
	else
		interval *= 2;
	if (interval < WalWriterDelay)
		enable_timeout_after(timer, interval);
}

static void
stop_watching(XactEvent event, void *arg)
{
	if (!watching || (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT))
		return;
	disable_timeout(timer, false);
	watching = false;
	wrote_much = pgWalUsage.wal_bytes - bytes_at_start >= PORTION;
}

/*
 * Watches the batch that this worker is about to run, until the open
 * transaction ends.
 */
void
ap_wal_watch_batch(void)
{
	static bool registered = false;

	if (!registered)
	{
		timer = RegisterTimeout(USER_TIMEOUT, check_portion);
		RegisterXactCallback(stop_watching, NULL);
		registered = true;
	}
	watching = true;
	bytes_at_start = bytes_at_wake = pgWalUsage.wal_bytes;
	interval = FIRST_INTERVAL;
	if (wrote_much)
		enable_timeout_after(timer, interval);
}
