/*-------------------------------------------------------------------------
 *
 * durability.c
 *	  Making the commits of jobs durable, for those who wait for them.
 *
 * A scheduled job commits without waiting for the disk or a standby, and
 * whoever waits for the job does that on its behalf.
 *
 * SyncRepWaitForLSN() will not do for the standbys.  It has no timeout, and it
 * swallows a cancel and returns as if they had answered.  So we watch the
 * positions that the WAL senders publish, under SyncRepLock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "base/clock.h"
#include "base/compat.h"
#include "catalog/pg_control.h"
#include "commit/database.h"
#include "commit/durability.h"
#include "miscadmin.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "shared/segment.h"

/*
 * The standbys get this long to answer however short the timeout, or else a
 * wait with a timeout of zero could never succeed on a busy server.
 */
#define GRACE (USECS_PER_SEC / 10)

/* Between two looks at the standbys' positions, in microseconds */
#define SHORTEST_PAUSE 50
#define LONGEST_PAUSE 10000

/* Under remote_apply, we ask for news after this long, and at each doubling. */
#define FIRST_PROMPT 1000

/* Have the standbys confirmed as much as our synchronous_commit asks for? */
static bool
is_replicated(XLogRecPtr lsn)
{
	int mode = SYNC_REP_WAIT_FLUSH;
	bool replicated;

	if (!SyncRepRequested())
		return true;
	if (synchronous_commit == SYNCHRONOUS_COMMIT_REMOTE_WRITE)
		mode = SYNC_REP_WAIT_WRITE;
	else if (synchronous_commit == SYNCHRONOUS_COMMIT_REMOTE_APPLY)
		mode = SYNC_REP_WAIT_APPLY;

	LWLockAcquire(SyncRepLock, LW_SHARED);
	replicated = !ap_sync_standbys_defined() || lsn <= WalSndCtl->lsn[mode];
	LWLockRelease(SyncRepLock);
	return replicated;
}

/* Sleeps for a time that is small beside what we have waited already. */
static void
pause_for_standbys(int64 waited)
{
	long pause = (long) Min(SHORTEST_PAUSE + waited / 8, LONGEST_PAUSE);

	/* A latch cannot time less than a millisecond. */
	if (pause < 1000)
		pg_usleep(pause);
	else
	{
		(void) WaitLatch(MyLatch,
						 WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 pause / 1000, WAIT_EVENT_SYNC_REP);
		ResetLatch(MyLatch);
	}
	CHECK_FOR_INTERRUPTS();
}

/*
 * A standby reports what it has applied at once only after a commit that asked
 * it to, and a job's does not.  But it also reports whenever it receives WAL.
 */
static void
prompt_standbys(void)
{
	char nothing = 0;

	XLogBeginInsert();
	XLogRegisterData(&nothing, sizeof(nothing));
	XLogFlush(XLogInsert(RM_XLOG_ID, XLOG_NOOP));
}

/*
 * Makes all the jobs of the given kinds that have ended in this database as
 * durable as a commit of this session would be.  Returns false if the deadline
 * comes first, and raises the usual error if the query is canceled.  The caller
 * must not hold the lock.
 */
bool
ap_await_durability(bool scheduled, bool spawned, int64 deadline_tick)
{
	XLogRecPtr lsn;

	ap_lock();
	lsn =
		Max(scheduled ? ap_db->commit_lsn : 0, spawned ? ap_db->spawn_lsn : 0);
	ap_unlock();
	return ap_await_lsn(lsn, deadline_tick);
}

/*
 * Makes the WAL up to a position, which may be invalid, as durable as a commit
 * of this session would be.  Returns false if the deadline comes first, and
 * raises the usual error if the query is canceled.  The caller must not hold
 * the lock.
 */
bool
ap_await_lsn(XLogRecPtr lsn, int64 deadline_tick)
{
	int64 began;
	int64 prompt_after = FIRST_PROMPT;

	if (XLogRecPtrIsInvalid(lsn) ||
		synchronous_commit == SYNCHRONOUS_COMMIT_OFF || RecoveryInProgress())
		return true;
	XLogFlush(lsn);

	began = ap_tick();
	deadline_tick = Max(deadline_tick, began + GRACE);
	while (!is_replicated(lsn))
	{
		int64 tick = ap_tick();

		if (tick >= deadline_tick)
			return false;
		if (synchronous_commit == SYNCHRONOUS_COMMIT_REMOTE_APPLY &&
			tick - began >= prompt_after)
		{
			prompt_standbys();
			prompt_after *= 2;
		}
		pause_for_standbys(tick - began);
	}
	return true;
}
