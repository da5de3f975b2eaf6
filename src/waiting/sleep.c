/*-------------------------------------------------------------------------
 *
 * sleep.c
 *	  Waiting for the scheduler.
 *
 * A sleeper says what it waits for, so that deadlocks can be found.  If it is
 * a worker, it gives up its place in its pool for the duration.
 *
 * A job must have its place under max_running back before it goes on, however
 * its wait ended.  It waits for that too, unless the wait ended in an error:
 * nothing may sleep during an abort.  If no place is free then, the job is left
 * without one, and is evicted should it try to catch the error.
 *
 * Each sleep is entered under the scheduler's lock and releases it.  It may end
 * early, so the caller tests its condition again.  It fails on an interrupt, on
 * a deadlock, or if the extension has been dropped.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "admission/load.h"
#include "base/clock.h"
#include "commit/database.h"
#include "commit/own_attempt.h"
#include "scheduler/sublane.h"
#include "scheduler/worker.h"
#include "shared/blob.h"
#include "shared/latch.h"
#include "shared/launch.h"
#include "utils/inval.h"
#include "utils/snapmgr.h"
#include "waiting/deadlock.h"
#include "waiting/sleep.h"

/*
 * No sleep lasts longer than this, because some events wake nobody: memory is
 * freed, a slot comes free for the launcher, a standby replays a change, or
 * another process finishes its chores.
 */
#define POLL_INTERVAL (USECS_PER_SEC / 10)

/*
 * Announces the wait, and then sleeps or, if it is time, looks for a deadlock.
 */
static void
unlock_and_sleep(ApPass *pass, ApSleep *sleep, ApWaitKind kind,
				 ApWaitEvent event, int64 deadline_tick)
{
	int64 tick = pass->tick;

	if (!sleep->begun)
	{
		sleep->begun = true;
		sleep->check_tick = tick + (int64) DeadlockTimeout * 1000;
		ap_my_process()->listening = true;
	}
	if (ap_own_job() && ap_own_worker()->state != AP_WORKER_WAITING)
		ap_worker_set_state(pass, ap_own_worker(), AP_WORKER_WAITING);
	ap_my_process()->wait.kind = kind;
	ap_my_process()->wait.database = ap_ref(ap_db);
	ap_unlock();

	if (sleep->check_now || tick >= sleep->check_tick)
	{
		AcceptInvalidationMessages();
		ap_database_require_installed();
		ap_deadlock_check();
		sleep->check_now = false;
		sleep->check_tick = ap_tick() + (int64) DeadlockTimeout * 1000;
		return;
	}

	if (!ap_db->loaded)
		ap_load();
	ap_launch_launcher_if_missing();

	/*
	 * The catalog snapshot would hold back VACUUM and CREATE INDEX
	 * CONCURRENTLY, even under watch(), which has no other snapshot.
	 */
	InvalidateCatalogSnapshot();
	ap_latch_wait(event, Min(Min(deadline_tick, sleep->check_tick) - tick,
							 POLL_INTERVAL));
}

/*
 * Releases the lock, and sleeps until the job ends or, if it is running, until
 * that attempt does; at most until the deadline.  The caller has a reference to
 * the job.
 */
void
ap_unlock_and_sleep_for_job(ApPass *pass, ApSleep *sleep, ApJob *job,
							int64 deadline_tick)
{
	job->sleepers |= ap_channel(ap_my_proc());
	ap_my_process()->wait.job = ap_job_id(job);
	unlock_and_sleep(pass, sleep, AP_WAIT_JOB, AP_EVENT_JOB, deadline_tick);
}

/*
 * Releases the lock, and sleeps until one of the jobs ends; at most until the
 * deadline.  The caller has joined the sleepers of each.  The ids are copied to
 * shared memory only when a search for deadlocks first needs them.
 */
void
ap_unlock_and_sleep_for_any(ApPass *pass, ApSleep *sleep, const ApIds *ids,
							int64 deadline_tick)
{
	ApWait *wait = &ap_my_process()->wait;

	if (!DsaPointerIsValid(wait->jobs) &&
		(sleep->check_now || (sleep->begun && pass->tick >= sleep->check_tick)))
	{
		dsa_pointer blob;

		ap_unlock();
		blob = ap_blob_store(ids->ids, sizeof(int64) * ids->count);
		ap_lock();
		wait->jobs = blob;
		sleep->check_now = true;
	}
	unlock_and_sleep(pass, sleep, AP_WAIT_ANY_JOB, AP_EVENT_JOB, deadline_tick);
}

/*
 * Releases the lock, and sleeps until the pool has room or is quiet, as "kind"
 * says; at most until the deadline.  The caller has joined the pool's sleepers.
 */
void
ap_unlock_and_sleep_for_pool(ApPass *pass, ApSleep *sleep, ApWaitKind kind,
							 const ApPool *pool, int64 deadline_tick)
{
	strlcpy(ap_my_process()->wait.pool, pool->name, AP_POOL_NAME_SIZE);
	unlock_and_sleep(pass, sleep, kind,
					 kind == AP_WAIT_ROOM || kind == AP_WAIT_QUOTA ||
							 kind == AP_WAIT_MEMORY ?
						 AP_EVENT_ROOM :
						 AP_EVENT_POOL,
					 deadline_tick);
}

/*
 * Like ap_sleep_abandon(), but a job first waits to have its place under
 * max_running back, ahead of jobs that have not started.  That has no deadline,
 * but can fail as any sleep can.  The caller must not hold the lock.
 */
void
ap_sleep_resume(void)
{
	ApSleep sleep = {.begun = true,
					 .check_tick = ap_tick() + (int64) DeadlockTimeout * 1000};
	ApJob *job =
		ap_my_process()->wait.kind != AP_WAIT_NONE ? ap_own_job() : NULL;

	while (job)
	{
		ApPass *pass = ap_lock();

		if (ap_worker_resume(pass, ap_own_worker()))
		{
			ap_unlock();
			break;
		}
		ap_job_pool(job)->room_sleepers |= ap_channel(ap_my_proc());
		ap_unlock_and_sleep_for_job(pass, &sleep, job, AP_NEVER);
	}
	ap_sleep_abandon();
}

/* Ends a wait, if it has slept at all. The caller must not hold the lock. */
void
ap_sleep_end(ApSleep *sleep)
{
	if (sleep->begun)
		ap_sleep_resume();
	sleep->begun = false;
}

/*
 * Ends whatever wait this process has announced, if any, and puts a worker back
 * to running.  This also cleans up after an error, which can leave the job with
 * no place.  The caller must not hold the lock.
 */
void
ap_sleep_abandon(void)
{
	ApProcess *process = ap_my_process();
	dsa_pointer jobs = process->wait.jobs;
	ApPass *pass;

	/* Only this process writes these, so it can read them without the lock. */
	if (process->wait.kind == AP_WAIT_NONE && !DsaPointerIsValid(jobs))
		return;

	pass = ap_lock();
	process->wait.kind = AP_WAIT_NONE;
	process->wait.failing = false;
	process->wait.jobs = InvalidDsaPointer;
	if (ap_own_job() == NULL)
		process->listening = false;
	else if (!ap_worker_resume(pass, ap_own_worker()))
	{
		ap_worker_set_state(pass, ap_own_worker(), AP_WORKER_RUNNING);
		ap_job_set_place(pass, ap_own_job(), AP_PLACE_NONE);
	}
	ap_unlock();
	ap_blob_free(jobs);
}
