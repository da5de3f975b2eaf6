/*-------------------------------------------------------------------------
 *
 * child.c
 *	  What workers and maintainers have in common.
 *
 * Both are children of the launcher.  Each takes up the record that the
 * launcher made for it, connects, sleeps when idle, and frees the record when
 * it exits.  No function here is called with the scheduler's lock held, unless
 * it says so.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/compat.h"
#include "commit/database.h"
#include "commit/own_attempt.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "process/cause.h"
#include "process/child.h"
#include "process/patience.h"
#include "scheduler/worker.h"
#include "shared/handover.h"
#include "shared/latch.h"
#include "shared/launch.h"
#include "shared/solo.h"
#include "storage/ipc.h"
#include "storage/pmsignal.h"
#include "storage/sinval.h"
#include "tcop/tcopprot.h"

/* What the scheduler must be told of a process that exits */
typedef struct Departure
{
	int64 number;	 /* of its ApWorker */
	bool failed;	 /* it is exiting because of an error or a signal */
	ApOrder order;	 /* what its job had last been told */
	ApPhase phase;	 /* of its job, if it has one */
	ApCause cause;	 /* the last error that it raised */
	ApEnding ending; /* of that job, if the phase is AP_PHASE_RECORDED */
} Departure;

static ApCutoff
cutoff_for(ApOrder order)
{
	if (order == AP_ORDER_CANCEL)
		return AP_CUTOFF_CANCELED;
	return order == AP_ORDER_TIME_OUT ? AP_CUTOFF_TIMED_OUT : AP_CUTOFF_LOST;
}

/*
 * Publishes the outcome of the process's job if that was recorded, gives the
 * job back if it was not begun, and otherwise leaves it cut off.  Then frees
 * the process's record.  A worker that dies before it has begun any job counts
 * as a failure to start, since its successor may do the same.
 */
static void
free_record(ApPass *pass, ApWorker *worker, const Departure *departure)
{
	ApLane *lane = ap_at(worker->lane);
	bool failed_to_start =
		lane ? worker->state == AP_WORKER_STARTING : departure->failed;

	if (worker->job && departure->phase == AP_PHASE_RECORDED)
		ap_attempt_publish(pass, ap_at(worker->job), departure->ending);
	if (lane && worker->job && departure->phase == AP_PHASE_TAKEN &&
		departure->order == AP_ORDER_RUN)
	{
		failed_to_start = worker->jobs_run == 0;
		ap_worker_put_back(pass, worker, false);
	}

	if (lane && worker->connected)
		ap_lane_pool(lane)->stats.workers_stopped++;
	if (failed_to_start)
		ap_worker_note_failure(pass, worker, &departure->cause);
	ap_shared->processes[worker->proc].listening = false;
	ap_worker_destroy(pass, worker, cutoff_for(departure->order));
}

/*
 * Tells the scheduler that a worker or a maintainer is exiting.  The message is
 * a Departure.  The process calls this itself, or if it is stranded, the
 * launcher does.  Takes the lock.
 */
void
ap_child_depart(void *message)
{
	const Departure *departure = message;
	ApPass *pass = ap_lock();
	ApWorker *worker =
		ap_tree_find(&pass->scheduler->workers, ap_key(departure->number, 0));

	/* It may have been stranded only after it had freed its record. */
	if (worker)
		free_record(pass, worker, departure);
	ap_unlock();
}

/* However the process exits, its job is accounted for and its record freed. */
static void
depart_at_exit(int code, Datum arg)
{
	ApAttempt *attempt = (ApAttempt *) DatumGetPointer(arg);
	Departure departure = {.number = ap_worker_number(ap_own_worker()),
						   .failed = code != 0,
						   .cause = ap_cause_of_exit()};

	AbortOutOfAnyTransaction();
	LWLockReleaseAll();
	ap_solo_leave();
	departure.order = ap_order_withdraw();
	departure.phase = attempt->phase;
	departure.ending = attempt->ending;
	if (!ap_try_or_strand(ap_child_depart, &departure))
		ap_handover_send(AP_HANDOVER_WORKER,
						 &(ApSpan){&departure, sizeof(departure)}, 1);
	attempt->job = NULL;
}

/* Returns the record, or NULL if the launcher has given the process up. */
static ApWorker *
claim_record(int64 number, ApAttempt *attempt)
{
	ApPass *pass = ap_lock();
	ApWorker *worker =
		ap_tree_find(&pass->scheduler->workers, ap_key(number, 0));

	if (worker)
	{
		worker->proc = ap_my_proc();
		ap_my_process()->listening = true;
		ap_orders_listen();
		ap_attempt_bind(attempt, worker);
		ap_database_bind(ap_at(worker->database));
	}
	ap_unlock();
	if (worker)
		before_shmem_exit(depart_at_exit, PointerGetDatum(attempt));
	return worker;
}

/*
 * Takes up the record that the launcher made for this process, makes "attempt"
 * the process's own, and connects.  The attempt must last until the process has
 * exited.  Returns false if the launcher has given the process up meanwhile,
 * and exits if it cannot connect.  Takes the lock.
 */
bool
ap_child_start(ApAttempt *attempt)
{
	ApLaunch launch = ap_my_launch();
	ApWorker *worker = NULL;
	ApLane *lane;

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	ap_cause_watch();
	ap_attach();
	if (launch.number != 0 && !(worker = claim_record(launch.number, attempt)))
		return false;
	BackgroundWorkerUnblockSignals();

	/* To the server, no role means the bootstrap superuser. */
	lane = worker ? ap_at(worker->lane) : NULL;
	if (lane && !OidIsValid(launch.role))
		ereport(FATAL,
				errcode(ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION),
				errmsg("the owner of a job does not exist"));
	BackgroundWorkerInitializeConnectionByOid(launch.database, launch.role,
											  AP_WORKER_CONNECT_FLAGS);
	ap_patience_init(attempt);

	if (lane)
	{
		ap_lock();
		worker->connected = true;
		ap_lane_pool(lane)->stats.workers_started++;
		ap_unlock();
	}
	return true;
}

/*
 * Serves interrupts, and exits if the postmaster has died.  The server checks
 * for that only in waits, and a process that always has work never waits.  Left
 * running, it would keep a new postmaster from starting.  The caller must not
 * hold the lock.
 */
void
ap_child_serve_interrupts(void)
{
	if (!PostmasterIsAlive())
		proc_exit(1);
	CHECK_FOR_INTERRUPTS();
}

/*
 * Sleeps for up to that many microseconds, as a backend does between queries,
 * and serves interrupts.  The caller must not be in a transaction, or hold the
 * lock.
 */
void
ap_child_idle(int64 duration)
{
	pgstat_report_activity(STATE_IDLE, NULL);

	/* A cancel that finds no job is ignored. */
	HOLD_CANCEL_INTERRUPTS();
	ap_latch_wait(AP_EVENT_IDLE, duration);
	QueryCancelPending = false;
	RESUME_CANCEL_INTERRUPTS();

	if (catchupInterruptPending)
		ProcessCatchupInterrupt();
}

/*
 * Returns true if a command is waiting for this database's sessions to leave.
 * DROP DATABASE, RENAME and use as a template lock the database and then wait
 * for five seconds, so asking once a second is enough.  The caller must not
 * hold the lock.
 */
bool
ap_child_is_in_the_way(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
	if (LockAcquire(&tag, RowExclusiveLock, true, true) ==
		LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, RowExclusiveLock, true);
	return false;
}
