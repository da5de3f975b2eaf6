/*-------------------------------------------------------------------------
 *
 * patience.c
 *	  How our processes wait while someone has locked the journal.
 *
 * REINDEX, CLUSTER, pg_repack and the like lock a table for a while.  That is
 * no fault of any job, so a worker or a maintainer waits for as long as it
 * takes, whatever lock_timeout says.  The wait ends early in three cases:
 *
 * - The server picks this process as the victim of a deadlock.
 * - The job's timeout or statement_timeout runs out.
 * - Some other database or role has no process at all and is waiting for our
 *   slot.  A worker gives way only if its job can start over, and only once it
 *   has waited for as long as the job had run, which bounds the work wasted.
 *
 * A worker then hands its job back, with no attempt spent, and exits.  A
 * maintainer exits.  The launcher starts their successors after a pause.
 *
 * Nothing here takes the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/clock.h"
#include "commit/own_attempt.h"
#include "journal/catalog.h"
#include "miscadmin.h"
#include "process/patience.h"
#include "storage/proc.h"
#include "utils/timeout.h"

/* Milliseconds between looks at whether our slot is wanted */
#define LOOK_INTERVAL 100

static const ApAttempt *attempt; /* this process's own */
static TimeoutId timer;
static int64 give_way_tick; /* not before this */
static volatile sig_atomic_t giving_way = false;
static bool ran_out = false;

static bool
is_maintainer(void)
{
	return ap_own_worker() == NULL || ap_own_worker()->lane == 0;
}

/*
 * Interrupts the wait if someone needs this process's slot.  This is a signal
 * handler, so it reads without the lock; a stale value is harmless.
 */
static void
give_way_if_wanted(void)
{
	const volatile ApScheduler *scheduler = &ap_shared->scheduler;

	if (ap_tick() < give_way_tick ||
		!((scheduler->slots_wanted > 0 && scheduler->poorest == 0) ||
		  (is_maintainer() && scheduler->maintainer_wanted)))
		return;
	giving_way = true;
	QueryCancelPending = true;
	InterruptPending = true;
}

static bool
job_can_start_over(void)
{
	return attempt->job != NULL && !ap_id_is_spawned(attempt->id) &&
		   !attempt->marked;
}

static bool
job_is_out_of_time(void)
{
	return ap_order_current() == AP_ORDER_TIME_OUT ||
		   (StatementTimeout > 0 && !get_timeout_active(STATEMENT_TIMEOUT) &&
			get_timeout_finish_time(STATEMENT_TIMEOUT) >= attempt->started_at &&
			get_timeout_finish_time(STATEMENT_TIMEOUT) <=
				GetCurrentTimestamp());
}

static void
stop_waiting(int lock_timeout)
{
	disable_timeout(timer, false);
	LockTimeout = lock_timeout;
	if (giving_way)
		QueryCancelPending = false;
}

static void
wait_for_journal(const LOCKTAG *tag, LOCKMODE mode)
{
	int lock_timeout = LockTimeout;

	giving_way = false;
	if (is_maintainer())
		give_way_tick = 0;
	else if (job_can_start_over())
		give_way_tick = 2 * ap_tick() - ap_own_worker()->job_started_tick;
	else
		give_way_tick = AP_NEVER;

	LockTimeout = 0;
	enable_timeout_every(
		timer,
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), LOOK_INTERVAL),
		LOOK_INTERVAL);
	PG_TRY();
	{
		(void) LockAcquire(tag, mode, false, false);
	}
	PG_CATCH();
	{
		stop_waiting(lock_timeout);
		if (giving_way && is_maintainer())
			ereport(FATAL,
					errcode(ERRCODE_LOCK_NOT_AVAILABLE),
					errmsg("asyncpool maintenance is giving up its worker slot while the journal is locked"));
		ran_out = job_can_start_over() &&
				  (giving_way || job_is_out_of_time() ||
				   geterrcode() == ERRCODE_T_R_DEADLOCK_DETECTED);
		PG_RE_THROW();
	}
	PG_END_TRY();
	stop_waiting(lock_timeout);
}

/*
 * Makes this process, whose own attempt is given, wait as described above.
 * Call it once, after connecting.  Needs no lock.
 */
void
ap_patience_init(const ApAttempt *own_attempt)
{
	attempt = own_attempt;
	timer = RegisterTimeout(USER_TIMEOUT, give_way_if_wanted);
	ap_journal_wait_hook = wait_for_journal;
}

/*
 * Returns true if this worker's wait for the journal has ended in an error that
 * is not its job's doing.  The worker must then hand the job back and exit.
 * Needs no lock.
 */
bool
ap_patience_ran_out(void)
{
	return ran_out && job_can_start_over();
}
