/*-------------------------------------------------------------------------
 *
 * worker_main.c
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
#include "base/compat.h"
#include "commit/database.h"
#include "exec/residue.h"
#include "exec/session.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "process/child.h"
#include "process/runner.h"
#include "scheduler/dispatch.h"
#include "scheduler/worker.h"
#include "shared/latch.h"
#include "shared/strikes.h"
#include "utils/memutils.h"

/* How often an idle worker sees whether it is still wanted */
#define IDLE_CHECK_INTERVAL USECS_PER_SEC

/* Before a new worker is started in place of one that could not wait */
#define LOCKED_OUT_PAUSE USECS_PER_SEC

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
ask(ApPass *pass, ApAttempt *attempt, int64 *wake_tick)
{
	ApWorker *worker = ap_own_worker();
	ApPool *pool = ap_lane_pool(ap_at(worker->lane));
	ApJob *job =
		ap_my_process()->terminated ? NULL : ap_worker_take(pass, worker);
	int64 expiry = worker->state_tick + pool->config.idle_timeout;

	if (job)
	{
		ap_attempt_begin(attempt, job);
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

static ApRunResult
run(ApAttempt *attempt, uint64 submissions)
{
	ApRunResult result = ap_run_job(attempt, submissions);

	/*
	 * Before anyone hears that the job has ended, so that its session locks
	 * and temporary tables are gone by then.
	 */
	HOLD_CANCEL_INTERRUPTS();
	ap_session_reset();
	QueryCancelPending = false;
	RESUME_CANCEL_INTERRUPTS();

	/* Or autovacuum would never hear of the jobs' writes */
	pgstat_report_stat(false);
	return result;
}

/* Under the lock */
static void
hand_in(ApPass *pass, ApAttempt *attempt, ApRunResult result)
{
	ApWorker *worker = ap_own_worker();

	if (result == AP_RUN_RECORDED)
		ap_attempt_publish(pass, attempt->job, attempt->ending);
	else
		ap_worker_put_back(pass, worker, result == AP_RUN_READ_ONLY);
	attempt->job = NULL;

	if (result == AP_RUN_LOCKED_OUT)
		((ApLane *) ap_at(worker->lane))->retry_tick =
			pass->tick + LOCKED_OUT_PAUSE;
	if (result == AP_RUN_OUTDATED || result == AP_RUN_LOCKED_OUT ||
		ap_residue_remains())
		ap_worker_dismiss(pass, worker);

	/* So that the job's dependents are there to choose from */
	ap_finish_chores_relocking(true);
}

static bool
is_still_wanted(void)
{
	bool installed;

	pgstat_report_stat(true);
	if (ap_child_is_in_the_way())
		return false;

	ap_start_own_transaction();
	installed = ap_database_verify();
	CommitTransactionCommand();
	return installed;
}

/*
 * Runs jobs until there is something else to do.  One stay under the lock both
 * ends a job and takes the next.
 */
static Next
run_jobs(ApAttempt *attempt, int64 *wake_tick)
{
	ApPass *pass = ap_lock();
	Next next = ask(pass, attempt, wake_tick);

	while (next == NEXT_RUN)
	{
		uint64 submissions = ap_db->submissions;
		ApRunResult result;

		ap_unlock();
		MemoryContextSwitchTo(MessageContext);
		MemoryContextReset(MessageContext);
		result = run(attempt, submissions);

		pass = ap_lock();
		hand_in(pass, attempt, result);
		next = ap_child_is_interrupted() || ConfigReloadPending ?
				   NEXT_ASK :
				   ask(pass, attempt, wake_tick);
	}
	ap_unlock();
	return next;
}

/* Only where processors are scarce; a spare one may as well take the job. */
static bool
rest(void)
{
	ApWorker *worker = ap_own_worker();
	ApPass *pass;
	bool resting;

	if (!worker->was_brief || !ap_processor_is_wanted())
		return false;
	pass = ap_lock();
	resting = ap_worker_rest(pass, worker);
	ap_unlock();
	if (!resting)
		return false;

	pgstat_report_activity(STATE_IDLE, NULL);
	pg_usleep(AP_REST);
	pass = ap_lock();
	ap_worker_set_state(pass, worker, AP_WORKER_AWAKE);
	ap_unlock();
	return true;
}

static void
work(ApAttempt *attempt)
{
	int64 check_tick = ap_tick() + IDLE_CHECK_INTERVAL;

	for (;;)
	{
		int64 wake_tick = check_tick;
		int64 tick;
		Next next;

		QueryCancelPending = false;
		ap_child_serve_interrupts();
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ap_session_reload_config();
		}

		next = run_jobs(attempt, &wake_tick);
		MemoryContextSwitchTo(MessageContext);
		MemoryContextReset(MessageContext);
		if (next == NEXT_EXIT)
			return;
		if (next != NEXT_SLEEP || rest())
			continue;

		tick = ap_tick();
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
	static ApAttempt attempt;

	if (!ap_child_start(&attempt))
		return;
	ap_strikes_open(ap_my_proc(), MyDatabaseId, ap_database_journal(ap_db));

	/* Extensions expect this context to exist, and to last for one command. */
	MessageContext = AllocSetContextCreate(TopMemoryContext, "asyncpool job",
										   ALLOCSET_DEFAULT_SIZES);
	ap_session_init();
	ap_runner_init(&attempt);
	work(&attempt);
}
