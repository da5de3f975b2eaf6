/*-------------------------------------------------------------------------
 *
 * launcher.c
 *	  The launcher: the one process that keeps time and starts the others.
 *
 * It has no part in handing a job to a warm worker, so jobs go on while it is
 * away, and a new one picks up from what is in shared memory.
 *
 * Each step of a cycle takes the scheduler's lock for itself.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlog.h"
#include "base/clock.h"
#include "commit/actions.h"
#include "commit/prepared.h"
#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "process/child.h"
#include "process/discovery.h"
#include "process/gauges.h"
#include "process/overrides.h"
#include "process/staffing.h"
#include "scheduler/job.h"
#include "scheduler/pool.h"
#include "shared/handover.h"
#include "shared/kept.h"
#include "shared/latch.h"
#include "shared/launch.h"
#include "shared/orders.h"
#include "shared/segment.h"
#include "shared/strikes.h"
#include "storage/ipc.h"
#include "storage/sinval.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"

/* Bounds the effect of a jump of the wall clock on delayed jobs. */
#define LONGEST_SLEEP USECS_PER_SEC

/* How often a database with jobs is checked for still being there */
#define AUDIT_INTERVAL (10 * USECS_PER_MINUTE)

/* Pools and lanes of a database that each cycle checks for being unused */
#define TIDY_STEPS 32

/* How long backends leave it to the postmaster to restart a launcher */
#define RESTART_PATIENCE (3 * USECS_PER_SEC)

PGDLLEXPORT void asyncpool_launcher_main(Datum arg);

static void
stop_being_launcher(int code, Datum arg)
{
	int64 tick = ap_tick();

	LWLockReleaseAll();
	ap_lock_header();
	ap_shared->launcher_pid = 0;
	ap_shared->launcher_proc = AP_NO_PROC;
	ap_shared->launcher_due_tick = tick + RESTART_PATIENCE;
	ap_shared->scheduler.slots_wanted = 0;
	ap_unlock_header(false);
}

/* Registers this process as the launcher; returns false if there is one. */
static bool
become_launcher(void)
{
	bool vacant;

	ap_lock();
	vacant = ap_shared->launcher_pid == 0;
	if (vacant)
	{
		ap_shared->launcher_pid = MyProcPid;
		ap_shared->launcher_proc = ap_my_proc();
	}
	ap_unlock();
	if (vacant)
		before_shmem_exit(stop_being_launcher, 0);
	return vacant;
}

static void
execute_handover(ApHandoverKind kind, const char *message)
{
	if (kind == AP_HANDOVER_WORKER)
		ap_child_depart(unconstify(char *, message));
	else
		ap_actions_take_over(message);
}

static void
fire_timers(void)
{
	ApPass *pass = ap_lock();

	/* Until plan_sleep() sets this, any new timer makes its creator wake us. */
	pass->scheduler->launcher_at = AP_NEVER;
	while (ap_job_fire_timer(pass))
	{
		ap_finish_chores_relocking(true);
		ap_relock_if_due(true);
	}
	ap_unlock();
}

/*
 * Clears away the jobs of dropped databases, and frees some of the pools and
 * lanes that are unused.  Now and then it has each database checked.
 */
static void
tidy_databases(void)
{
	static int64 audit_tick = 0;
	ApPass *pass = ap_lock();
	bool audit = audit_tick != 0 && pass->tick >= audit_tick;
	ApDatabase *next;

	if (audit || audit_tick == 0)
		audit_tick = pass->tick + AUDIT_INTERVAL;

	/* Only we free databases, so these stay valid while the lock is let go. */
	for (ApDatabase *database = ap_tree_first(&pass->scheduler->databases);
		 database; database = next)
	{
		int64 cursor = 0;
		int steps = 0;

		while (database->dropped && ap_database_sweep(pass, database, &cursor))
		{
			ap_finish_chores_relocking(true);
			ap_relock_if_due(true);
		}
		if (audit && database->scheduled.count + database->spawned.count > 0)
			database->suspect = true;
		next = ap_tree_next(&database->node);
		while (ap_database_tidy(pass, database) &&
			   (database->dropped || ++steps < TIDY_STEPS))
			ap_relock_if_due(true);
	}
	ap_unlock();
}

/*
 * Returns how long to sleep, given the tick at which the launcher's own work is
 * next due, and the time at which this cycle began.
 */
static int64
plan_sleep(int64 next_tick, int64 began_at)
{
	ApPass *pass = ap_lock();
	int64 timer_at = ap_job_next_timer(pass);
	int64 sleep = Min(next_tick - pass->tick, LONGEST_SLEEP);

	if (timer_at != AP_NEVER)
		sleep = Min(sleep, timer_at - pass->now);

	/* A cron entry that was due already waits for a maintainer, not for us. */
	ap_tree_foreach(ApDatabase, database, &pass->scheduler->databases)
	{
		if (database->cron_at > began_at)
			sleep = Min(sleep, database->cron_at - pass->now);
	}
	pass->scheduler->launcher_at = pass->now + sleep;
	ap_unlock();
	return sleep;
}

/* Does all that is due, and returns how long to sleep. */
static int64
run_cycle(void)
{
	int64 began_at = GetCurrentTimestamp();
	int64 next_tick;

	ap_handover_serve(execute_handover);
	fire_timers();
	next_tick = ap_prepared_settle_all();
	next_tick = ap_earlier(next_tick, ap_orders_enforce());
	next_tick = ap_earlier(next_tick, ap_gauges_resize_pools());
	next_tick = ap_earlier(next_tick, ap_staffing_start_processes());
	tidy_databases();
	ap_kept_collect();
	return plan_sleep(next_tick, began_at);
}

/*
 * The entry point of the launcher.  It returns only if another launcher is at
 * work, and is called without the lock.
 */
void
asyncpool_launcher_main(Datum arg)
{
	MemoryContext per_cycle = AllocSetContextCreate(
		TopMemoryContext, "asyncpool launcher", ALLOCSET_DEFAULT_SIZES);
	bool must_discover;

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	pqsignal(SIGINT, SIG_IGN);
	BackgroundWorkerUnblockSignals();

	/* We need no database to read pg_database, or to hear of our children. */
	ap_overrides_apply();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	ap_attach();
	if (!become_launcher())
		return;
	ap_handover_init();
	ap_strikes_open(ap_my_proc(), InvalidOid, InvalidOid);
	ap_staffing_init();

	/*
	 * If the postmaster started us, and not a session that needed us just now,
	 * any database may have jobs to resume.
	 */
	must_discover =
		ap_my_launch().segment != ap_shared->created_at || RecoveryInProgress();

	for (;;)
	{
		MemoryContextSwitchTo(per_cycle);
		MemoryContextReset(per_cycle);
		if (must_discover && !RecoveryInProgress())
		{
			ap_discovery_begin();
			must_discover = false;
		}

		ap_latch_wait(AP_EVENT_LAUNCHER, run_cycle());
		if (catchupInterruptPending)
			ProcessCatchupInterrupt();
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
	}
}
