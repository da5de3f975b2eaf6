/*-------------------------------------------------------------------------
 *
 * solo.c
 *	  Running a job alone, to learn whether it is what crashes the server.
 *
 * While a suspect runs, dispatch starts no other job in the whole server. After
 * a crash the suspects go first: other jobs that workers have already taken
 * stand by, or a long one would be in the way each time.
 *
 * Every wait here has a limit, and other jobs start whenever the suspect waits
 * for one.  So a suspect may have company after all, which strikes.c notices.
 *
 * Workers call these functions for the job that they have just taken, without
 * the lock.  They poll, since all this is rare.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/clock.h"
#include "scheduler/dispatch.h"
#include "shared/latch.h"
#include "shared/segment.h"
#include "shared/solo.h"

#define POLL_INTERVAL (USECS_PER_SEC / 50)

/* How long others wait for the next suspect to be given a worker */
#define SUSPECT_PATIENCE (3 * USECS_PER_SEC)

/* How long a suspect waits for jobs that are running to end */
#define COMPANY_PATIENCE (10 * USECS_PER_SEC)

static bool standing_by = false;

/* This process's record, from when its job began to run alone */
static ApRef soloist = 0;

/*
 * Counts this worker among those that have a job and wait to begin it, or not.
 */
static void
stand_by(bool on)
{
	Assert(ap_lock_is_held());
	ap_shared->standing_by += (int) on - (int) standing_by;
	standing_by = on;
}

/* Lets go of the lock for a while, and serves interrupts. */
static ApPass *
pause_relocking(void)
{
	ap_unlock();
	ap_latch_wait(AP_EVENT_SOLO, POLL_INTERVAL);
	return ap_lock();
}

/*
 * Waits, for a limited time, until this worker's job is the only one running.
 * Then it keeps others from starting until ap_solo_end(), or for that many
 * microseconds.  It serves interrupts, and takes the lock.
 */
void
ap_solo_begin(int64 duration)
{
	ApPass *pass = ap_lock();
	ApScheduler *scheduler = pass->scheduler;
	int64 deadline;

	stand_by(true);
	while (ap_solo_is_on(pass))
		pass = pause_relocking();
	stand_by(false);

	ap_tree_foreach(ApWorker, worker, &scheduler->workers)
	{
		if (worker->proc == ap_my_proc())
			scheduler->soloist = soloist = ap_ref(worker);
	}
	ap_shared->suspects_due = Max(ap_shared->suspects_due - 1, 0);
	deadline = pass->tick + COMPANY_PATIENCE;
	scheduler->solo_until = deadline + duration;

	while (scheduler->crew.in[AP_WORKER_RUNNING] - ap_shared->standing_by > 1 &&
		   pass->tick < deadline)
		pass = pause_relocking();
	if (scheduler->soloist == soloist)
		scheduler->solo_until = pass->tick + duration;
	ap_unlock();
}

/* May a suspect still come to run alone? */
static bool
suspect_is_expected(const ApPass *pass)
{
	if (ap_shared->suspects_tick == 0)
		ap_shared->suspects_tick = pass->tick + SUSPECT_PATIENCE;
	if (pass->tick >= ap_shared->suspects_tick)
		ap_shared->suspects_due = 0;
	return ap_shared->suspects_due > 0;
}

/*
 * Waits, before a job that is no suspect, until the suspects have run.  It
 * serves interrupts, and takes the lock.
 */
void
ap_solo_give_way(void)
{
	ApPass *pass;

	/* If this misses a suspect's arrival, the suspect waits for us instead. */
	if (ap_shared->suspects_due == 0 && ap_shared->scheduler.soloist == 0)
		return;

	pass = ap_lock();
	stand_by(true);
	while (ap_solo_is_on(pass) || suspect_is_expected(pass))
		pass = pause_relocking();
	stand_by(false);
	ap_unlock();
}

/*
 * Undoes what the functions above have done for a job, also if they were
 * interrupted.  It cannot fail, even in a stranded process.  Takes the lock.
 */
void
ap_solo_end(void)
{
	if (!standing_by && soloist == 0)
		return;

	ap_lock_header();
	stand_by(false);
	if (soloist != 0 && ap_shared->scheduler.soloist == soloist)
	{
		ap_shared->scheduler.soloist = 0;
		ap_shared->suspects_tick = 0;
	}
	soloist = 0;
	ap_unlock_header(true);
}
