/*-------------------------------------------------------------------------
 *
 * idling.c
 *	  Sleeping until there may be a job to claim.
 *
 * The sleeper is known to the scheduler as an idler, which is called when a job
 * of one of its handlers becomes ready.  It takes the scheduler's lock for each
 * look, and sleeps without it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "admission/pool_config.h"
#include "commit/database.h"
#include "commit/own_attempt.h"
#include "libpq/libpq.h"
#include "miscadmin.h"
#include "outside/idling.h"
#include "scheduler/outside.h"
#include "shared/latch.h"
#include "shared/launch.h"
#include "shared/segment.h"
#include "storage/ipc.h"
#include "utils/inval.h"
#include "utils/snapmgr.h"

/*
 * An idler looks for itself this often, since one that was called for a job may
 * never claim it.  It looks sooner while a pool holds jobs back.
 */
#define LOOK_INTERVAL (2 * USECS_PER_SEC)

static void
stop_idling(int code, Datum arg)
{
	ApIdler *idler = (ApIdler *) DatumGetPointer(arg);
	ApPass *pass;

	if (ap_stranded)
		return;
	pass = ap_lock();
	ap_idler_destroy(pass, idler);
	if (!ap_own_worker())
		ap_my_process()->listening = false;
	ap_unlock();
}

/* A client that has hung up must not take the call that another could use. */
static void
exit_if_client_is_gone(void)
{
	if (MyProcPort && WaitEventSetCanReportClosed() && !pq_check_connection())
		ClientConnectionLost = InterruptPending = true;
	CHECK_FOR_INTERRUPTS();
}

static void
idle(ApLaneSearch *search, ApIdler *idler, int64 deadline_tick)
{
	int64 look_tick = 0;

	for (int i = 0; i < search->demand->count; i++)
	{
		ApPass *pass = ap_lock_to_allocate();

		ap_idler_watch(pass, idler, ap_db, &search->demand->handlers[i]);
		ap_unlock();
	}

	for (;;)
	{
		ApPass *pass = ap_lock();
		int64 tick = pass->tick;
		bool done = tick >= deadline_tick;

		/* Processes share channels, so the wake-up may be for another. */
		if (!done && (idler->called || tick >= look_tick ||
					  search->retry_tick != AP_NEVER))
		{
			done = ap_find_lane_relocking(pass, search) != NULL;
			if (done)
				idler->called = 0;
			else
				ap_idler_rest(pass, idler);
			look_tick = Min(tick + LOOK_INTERVAL, search->retry_tick);
		}
		ap_unlock();
		if (done)
			return;

		AcceptInvalidationMessages();
		ap_database_require_installed();
		ap_launch_launcher_if_missing();
		InvalidateCatalogSnapshot();
		ap_latch_wait(AP_EVENT_CLAIM, Min(look_tick, deadline_tick) - tick);
		exit_if_client_is_gone();
	}
}

/*
 * Sleeps until there may be a job to claim, or until the deadline.  Fails if
 * the pool does not exist, or if the extension is dropped.  It takes no
 * snapshot that lasts.  The caller must not hold the lock.
 */
void
ap_await_jobs(const ApDemand *demand, int64 deadline_tick)
{
	ApLaneSearch search = {demand, .retry_tick = AP_NEVER};
	ApPass *pass = ap_lock_to_allocate();
	ApIdler *idler = ap_idler_create(
		pass, ap_my_proc(),
		demand->pool ? ap_pool_require_or_unlock(demand->pool) : NULL);

	ap_my_process()->listening = true;
	ap_unlock();

	PG_ENSURE_ERROR_CLEANUP(stop_idling, PointerGetDatum(idler));
	{
		idle(&search, idler, deadline_tick);
	}
	PG_END_ENSURE_ERROR_CLEANUP(stop_idling, PointerGetDatum(idler));
	stop_idling(0, PointerGetDatum(idler));
}
