/*-------------------------------------------------------------------------
 *
 * child.c
 *	  What workers and maintainers have in common.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/compat.h"
#include "core/pool.h"
#include "core/worker.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "process/child.h"
#include "shared/latch.h"
#include "shared/orders.h"
#include "shared/strikes.h"
#include "storage/ipc.h"
#include "storage/pmsignal.h"
#include "storage/sinval.h"
#include "tcop/tcopprot.h"
#include "txn/attempt.h"
#include "txn/database.h"

static bool connected = false;

static ApCutoff
cutoff_for(ApOrder order)
{
	if (order == AP_ORDER_CANCEL)
		return AP_CUTOFF_CANCELED;
	return order == AP_ORDER_TIME_OUT ? AP_CUTOFF_TIMED_OUT : AP_CUTOFF_LOST;
}

/* However the process exits, its job is accounted for and its record freed. */
static void
retire(int code, Datum arg)
{
	ApWorker *worker = ap_attempt.worker;
	ApOrder order;
	ApPass *pass;

	AbortOutOfAnyTransaction();
	LWLockReleaseAll();
	ap_strikes_leave();
	order = ap_order_withdraw();

	pass = ap_lock();
	if (ap_attempt.job && ap_attempt.phase == AP_PHASE_RECORDED)
		ap_attempt_publish(pass);
	else if (ap_attempt.job && worker->lane &&
			 ap_attempt.phase == AP_PHASE_TAKEN && order == AP_ORDER_RUN)
		ap_worker_put_back(pass, worker, false);
	ap_attempt.job = NULL;

	if (!connected || (code != 0 && !worker->lane))
		ap_worker_note_failure(pass, worker);
	else if (worker->lane)
		ap_lane_pool(ap_at(worker->lane))->stats.workers_stopped++;
	ap_worker_destroy(pass, worker, cutoff_for(order));
	ap_my_process()->listening = false;
	ap_unlock();
}

static bool
claim_record(int64 number)
{
	ApWorker *worker =
		ap_tree_find(&ap_lock()->scheduler->workers, ap_key(number, 0));

	if (worker)
	{
		worker->proc = ap_my_proc();
		ap_my_process()->listening = true;
		ap_orders_listen();
		ap_attempt.worker = worker;
		ap_database_bind(ap_at(worker->database));
	}
	ap_unlock();
	if (worker)
		before_shmem_exit(retire, 0);
	return worker != NULL;
}

/* Takes up our record and connects.  False if the launcher has given us up. */
bool
ap_child_start(void)
{
	ApLaunch launch = ap_my_launch();
	ApWorker *worker;
	ApLane *lane;

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	ap_attach();
	if (launch.number != 0 && !claim_record(launch.number))
		return false;
	BackgroundWorkerUnblockSignals();

	/* To the server, no role means the bootstrap superuser. */
	worker = ap_attempt.worker;
	lane = worker ? ap_at(worker->lane) : NULL;
	if (lane && !OidIsValid(launch.role))
		ereport(FATAL, errcode(ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION),
				errmsg("the owner of a job does not exist"));
	BackgroundWorkerInitializeConnectionByOid(launch.database, launch.role,
											  AP_WORKER_CONNECT_FLAGS);
	connected = true;

	if (lane)
	{
		ap_lock();
		lane->start_failures = 0;
		ap_lane_pool(lane)->stats.workers_started++;
		ap_unlock();
	}
	return true;
}

/* Is there anything for ap_child_serve_interrupts() to do? */
bool
ap_child_is_interrupted(void)
{
	return INTERRUPTS_PENDING_CONDITION() || !PostmasterIsAlive();
}

/*
 * A process that always has work never waits, which is when the server looks
 * for the postmaster.  Left running, it would keep a new one from starting.
 */
void
ap_child_serve_interrupts(void)
{
	if (!PostmasterIsAlive())
		proc_exit(1);
	CHECK_FOR_INTERRUPTS();
}

/* Sleeps outside a transaction, as a backend does between queries. */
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
 * DROP DATABASE, RENAME and use as a template lock the database, and then wait
 * five seconds for its sessions to go.  Asking once a second is enough.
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
