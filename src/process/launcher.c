/*-------------------------------------------------------------------------
 *
 * launcher.c
 *	  The launcher: the one process that keeps time and starts the others.
 *
 * It has no part in handing a job to a warm worker, so jobs go on while it is
 * away, and a new one picks up from what is in shared memory.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlog.h"
#include "base/clock.h"
#include "base/settings.h"
#include "commit/actions.h"
#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "process/child.h"
#include "process/gauges.h"
#include "process/overrides.h"
#include "process/staffing.h"
#include "scheduler/job.h"
#include "scheduler/pool.h"
#include "shared/blob.h"
#include "shared/handover.h"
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

/* Pools and lanes of a database that each round checks for being unused */
#define TIDY_STEPS 32

/* Before a backend asks for a launcher that the postmaster should restart */
#define RESTART_PATIENCE (3 * USECS_PER_SEC)

PGDLLEXPORT void asyncpool_launcher_main(Datum arg);

static void
resign(int code, Datum arg)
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

static bool
take_office(void)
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
		before_shmem_exit(resign, 0);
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

	/* Until we say when we will wake, every new timer is news. */
	pass->scheduler->launcher_at = AP_NEVER;
	while (ap_job_fire_timer(pass))
	{
		ap_finish_chores_relocking(true);
		ap_relock_if_due(true);
	}
	ap_unlock();
}

static void
tend_databases(void)
{
	static int64 audit_tick = 0;
	ApPass *pass = ap_lock();
	bool audit = audit_tick != 0 && pass->tick >= audit_tick;
	ApDatabase *next;

	if (audit || audit_tick == 0)
		audit_tick = pass->tick + AUDIT_INTERVAL;

	/* Nobody else frees a database, so these outlast a breath. */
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

/* Returns how long to sleep, given what is due on the monotonic clock. */
static int64
plan_sleep(int64 next_tick, int64 began_at)
{
	ApPass *pass = ap_lock();
	ApJob *timer = ap_queued_job(ap_tree_first(&pass->scheduler->timers));
	int64 sleep = Min(next_tick - pass->tick, LONGEST_SLEEP);

	if (timer)
		sleep = Min(sleep, timer->run_at - pass->now);

	/* One that is due already is waiting for a maintainer, not for us. */
	ap_tree_foreach(ApDatabase, database, &pass->scheduler->databases)
	{
		if (database->cron_at > began_at)
			sleep = Min(sleep, database->cron_at - pass->now);
	}
	pass->scheduler->launcher_at = pass->now + sleep;
	ap_unlock();
	return sleep;
}

static int64
take_turn(void)
{
	int64 began_at = GetCurrentTimestamp();
	int64 next_tick;

	ap_handover_serve(execute_handover);
	fire_timers();
	next_tick = ap_orders_enforce();
	next_tick = ap_earlier(next_tick, ap_sizing_run());
	next_tick = ap_earlier(next_tick, ap_staffing_run());
	tend_databases();
	ap_blobs_collect();
	return plan_sleep(next_tick, began_at);
}

void
asyncpool_launcher_main(Datum arg)
{
	MemoryContext per_turn = AllocSetContextCreate(
		TopMemoryContext, "asyncpool launcher", ALLOCSET_DEFAULT_SIZES);
	bool must_discover;

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	pqsignal(SIGINT, SIG_IGN);
	BackgroundWorkerUnblockSignals();

	/* To no database: enough to read pg_database, and to hear of children. */
	ap_overrides_apply();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	ap_attach();
	if (!take_office())
		return;
	ap_handover_init();
	ap_strikes_watch(ap_my_proc());
	ap_staffing_init();

	/* Started by the postmaster, not by a session that needed us just now */
	must_discover =
		ap_my_launch().segment != ap_shared->created_at || RecoveryInProgress();

	for (;;)
	{
		MemoryContextSwitchTo(per_turn);
		MemoryContextReset(per_turn);
		if (must_discover && !RecoveryInProgress())
		{
			ap_staffing_discover();
			must_discover = false;
		}

		ap_latch_wait(AP_EVENT_LAUNCHER, take_turn());
		if (catchupInterruptPending)
			ProcessCatchupInterrupt();
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
	}
}
