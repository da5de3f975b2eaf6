/*-------------------------------------------------------------------------
 *
 * worker_main.c
 *	  A worker: one session of one role, running that role's jobs.
 *
 * It connects as the role because every way of becoming one inside a more
 * privileged session could be undone by a job.
 *
 * The main loop owns the worker's ApAttempt.  A job costs one pass under the
 * scheduler's lock, which publishes its outcome and takes the next job.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/clock.h"
#include "base/compat.h"
#include "commit/database.h"
#include "commit/own_attempt.h"
#include "commit/tally.h"
#include "exec/residue.h"
#include "exec/session.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "process/child.h"
#include "process/client.h"
#include "process/runner.h"
#include "scheduler/dispatch.h"
#include "scheduler/rest.h"
#include "scheduler/worker.h"
#include "shared/latch.h"
#include "shared/strikes.h"
#include "storage/pmsignal.h"
#include "utils/memutils.h"

/* How often an idle worker sees whether it is still wanted */
#define IDLE_CHECK_INTERVAL USECS_PER_SEC

/* Before a new worker is started in place of one that could not wait */
#define LOCKED_OUT_PAUSE USECS_PER_SEC

PGDLLEXPORT void asyncpool_worker_main(Datum arg);

/* What the worker does next */
typedef enum Next
{
	NEXT_RUN,
	NEXT_ASK,
	NEXT_SLEEP,
	NEXT_EXIT
} Next;

/* Why this worker has decided to exit; NULL if it has not, or was dismissed */
static const char *leave_reason = NULL;

/*
 * Whether others in its lane were running when this worker last became idle.
 * It cannot look once it has let go of the lock: an idle worker may be moved to
 * a lane in memory that it has not mapped yet.
 */
static bool had_colleagues = false;

/*
 * Begins an attempt if there is a job to take, and returns what to do next.
 * For NEXT_SLEEP, it brings *wake_tick forward to when idle_timeout runs out.
 */
static Next
take_next_job(ApPass *pass, ApAttempt *attempt, int64 *wake_tick)
{
	ApWorker *worker = ap_own_worker();
	ApLane *lane = ap_at(worker->lane);
	ApPool *pool = ap_lane_pool(lane);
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
			leave_reason = "it has been idle for idle_timeout";
			return NEXT_EXIT;
		}
		*wake_tick = Min(*wake_tick, expiry);
	}
	had_colleagues = lane->crew.in[AP_WORKER_RUNNING] > 0;
	return NEXT_SLEEP;
}

static ApAttemptResult
run_and_reset(ApAttempt *attempt, int64 counter)
{
	ApAttemptResult result = ap_run_job(attempt, counter);

	/*
	 * Reset the session before anyone hears that the job has ended, so that its
	 * session locks and temporary tables are gone by then.
	 */
	HOLD_CANCEL_INTERRUPTS();
	ap_session_reset();
	QueryCancelPending = false;
	RESUME_CANCEL_INTERRUPTS();

	/* Without this, autovacuum would never hear of the jobs' writes. */
	pgstat_report_stat(false);
	return result;
}

/*
 * Publishes the attempt's outcome or puts its job back, and has the worker
 * dismissed if it is unfit for another job.
 */
static void
return_job_relocking(ApPass *pass, ApAttempt *attempt, ApAttemptResult result)
{
	ApWorker *worker = ap_own_worker();

	if (result == AP_RESULT_RECORDED)
		ap_attempt_publish(pass, attempt->job, attempt->ending);
	else
		ap_worker_put_back(pass, worker, result == AP_RESULT_READ_ONLY);
	attempt->job = NULL;

	if (result == AP_RESULT_LOCKED_OUT)
	{
		((ApLane *) ap_at(worker->lane))->retry_tick =
			pass->tick + LOCKED_OUT_PAUSE;
		leave_reason = "the journal is locked";
	}
	else if (result == AP_RESULT_OUTDATED)
		leave_reason = "the next job needs a new session";
	else if (ap_residue_remains())
		leave_reason = "a job left state that cannot be reset";
	if (leave_reason)
		ap_worker_dismiss(pass, worker);

	/* This makes the job's dependents ready before the next job is chosen. */
	ap_finish_chores_relocking(true);
}

/* Sets leave_reason if an idle worker ought to leave its database. */
static void
check_database(void)
{
	pgstat_report_stat(true);
	if (ap_child_is_in_the_way())
	{
		leave_reason = "a command needs the database to itself";
		return;
	}

	ap_start_own_transaction();
	if (!ap_database_verify())
		leave_reason = "the extension was dropped";
	CommitTransactionCommand();
}

/* Runs jobs until there is something else to do, and returns what that is. */
static Next
run_ready_jobs(ApAttempt *attempt, int64 *wake_tick)
{
	ApPass *pass = ap_lock();
	Next next = take_next_job(pass, attempt, wake_tick);

	while (next == NEXT_RUN)
	{
		int64 counter = pass->scheduler->counter;
		ApAttemptResult result;
		ApKindName kind;

		ap_unlock();
		MemoryContextSwitchTo(MessageContext);
		MemoryContextReset(MessageContext);
		result = run_and_reset(attempt, counter);
		ap_tally_name(attempt, &kind);

		pass = ap_lock();
		if (result == AP_RESULT_RECORDED)
			ap_tally(pass, attempt, &kind);
		return_job_relocking(pass, attempt, result);
		if (INTERRUPTS_PENDING_CONDITION() || ConfigReloadPending ||
			!PostmasterIsAlive())
			next = NEXT_ASK;
		else
			next = take_next_job(pass, attempt, wake_tick);
	}
	ap_unlock();
	return next;
}

/* Lets jobs gather for a moment, and returns true if it did; see rest.c. */
static bool
rest_if_useful(void)
{
	ApWorker *worker = ap_own_worker();
	ApPass *pass;
	bool crowded;
	bool resting;

	if (!worker->was_brief)
		return false;

	crowded = had_colleagues && ap_processor_is_wanted();
	pass = ap_lock();
	resting = ap_worker_rest(pass, worker, crowded);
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
main_loop(ApAttempt *attempt)
{
	int64 check_tick = ap_tick() + IDLE_CHECK_INTERVAL;

	while (leave_reason == NULL)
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
			ap_client_ask_for_notices();
		}

		next = run_ready_jobs(attempt, &wake_tick);
		MemoryContextSwitchTo(MessageContext);
		MemoryContextReset(MessageContext);
		if (next == NEXT_EXIT)
			return;
		if (next != NEXT_SLEEP || rest_if_useful())
			continue;

		tick = ap_tick();
		if (tick < check_tick)
			ap_child_idle(wake_tick - tick);
		else
		{
			check_database();
			check_tick = tick + IDLE_CHECK_INTERVAL;
		}
	}
}

/*
 * The entry point of a worker.  It returns when the worker is no longer needed,
 * and is called without the lock.
 */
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
	main_loop(&attempt);
	elog(DEBUG1, "asyncpool worker is leaving: %s",
		 leave_reason ? leave_reason : "it was dismissed");
}
