/*-------------------------------------------------------------------------
 *
 * worker.c
 *	  A worker: one session of one role, running that role's jobs.
 *
 * It connects as the role because every way of becoming one inside a more
 * privileged session could be undone by a job.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/clock.h"
#include "core/dispatch.h"
#include "core/worker.h"
#include "exec/session.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "process/child.h"
#include "process/runner.h"
#include "shared/strikes.h"
#include "txn/attempt.h"
#include "txn/database.h"
#include "utils/memutils.h"

/* How often an idle worker sees whether it is still wanted */
#define IDLE_CHECK_INTERVAL USECS_PER_SEC

PGDLLEXPORT void asyncpool_worker_main(Datum arg);

typedef enum Next
{
	NEXT_RUN,
	NEXT_ASK,
	NEXT_SLEEP,
	NEXT_EXIT
} Next;

/* Under the lock.  For NEXT_SLEEP, may bring "wake_tick" forward. */
static Next
ask(ApPass *pass, int64 *wake_tick)
{
	ApWorker *worker = ap_attempt.worker;
	ApPool *pool = ap_lane_pool(ap_at(worker->lane));
	ApJob *job =
		ap_my_process()->terminated ? NULL : ap_worker_take(pass, worker);
	int64 expiry = worker->state_tick + pool->config.idle_timeout;

	if (job)
	{
		ap_attempt_begin(job);
		return NEXT_RUN;
	}
	if (ap_my_process()->terminated || worker->state == AP_WORKER_LEAVING)
		return NEXT_EXIT;
	if (worker->state != AP_WORKER_IDLE)
		return NEXT_ASK;

	if (ap_crew_available(&pool->crew) > pool->config.min_workers)
	{
		if (pass->tick >= expiry)
		{
			ap_worker_dismiss(pass, worker);
			pool->shrank = true;
			return NEXT_EXIT;
		}
		*wake_tick = Min(*wake_tick, expiry);
	}
	return NEXT_SLEEP;
}

/* False if the worker is to exit. */
static bool
run(uint64 submissions)
{
	ApRunResult result = ap_run_job(submissions);
	ApPass *pass;

	/*
	 * Before anyone hears that the job has ended, so that its session locks
	 * and temporary tables are gone by then.
	 */
	HOLD_CANCEL_INTERRUPTS();
	ap_session_reset();
	QueryCancelPending = false;
	RESUME_CANCEL_INTERRUPTS();

	pass = ap_lock();
	if (result == AP_RUN_RECORDED)
		ap_attempt_publish(pass);
	else
	{
		ap_worker_put_back(pass, ap_attempt.worker, result == AP_RUN_READ_ONLY);
		ap_attempt.job = NULL;
	}
	if (result == AP_RUN_OUTDATED)
		ap_worker_dismiss(pass, ap_attempt.worker);
	ap_unlock();

	/* Or autovacuum would never hear of the jobs' writes */
	pgstat_report_stat(false);
	return result != AP_RUN_OUTDATED;
}

static bool
is_still_wanted(void)
{
	bool installed;

	pgstat_report_stat(true);
	if (ap_child_is_in_the_way())
		return false;

	StartTransactionCommand();
	installed = ap_database_verify();
	CommitTransactionCommand();
	return installed;
}

static void
work(MemoryContext per_job)
{
	int64 check_tick = ap_tick() + IDLE_CHECK_INTERVAL;

	for (;;)
	{
		int64 wake_tick = check_tick;
		uint64 submissions;
		ApPass *pass;
		int64 tick;
		Next next;

		MemoryContextSwitchTo(per_job);
		MemoryContextReset(per_job);
		QueryCancelPending = false;
		CHECK_FOR_INTERRUPTS();
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ap_session_reload_config();
		}

		pass = ap_lock();
		next = ask(pass, &wake_tick);
		submissions = ap_db->submissions;
		tick = pass->tick;
		ap_unlock();

		if (next == NEXT_EXIT || (next == NEXT_RUN && !run(submissions)))
			return;
		if (next != NEXT_SLEEP)
			continue;

		if (tick < check_tick)
			ap_child_idle(wake_tick - tick);
		else if (is_still_wanted())
			check_tick = tick + IDLE_CHECK_INTERVAL;
		else
			return;
	}
}

void
asyncpool_worker_main(Datum arg)
{
	if (!ap_child_start())
		return;
	ap_strikes_open(ap_my_proc(), MyDatabaseId, ap_database_journal(ap_db));
	ap_session_init();
	work(AllocSetContextCreate(TopMemoryContext, "asyncpool job",
							   ALLOCSET_DEFAULT_SIZES));
}
