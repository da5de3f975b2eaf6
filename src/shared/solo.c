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
#include "shared/strikes.h"
#include "utils/guc.h"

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
static void
pause_relocking(void)
{
	ap_unlock();
	ap_latch_wait(AP_EVENT_SOLO, POLL_INTERVAL);
	ap_lock();
}

/*
 * Waits, for a limited time, until this worker's job is the only one running.
 * Then it keeps others from starting until ap_solo_leave(), or for that many
 * microseconds.
 */
static void
begin_solo(ApRef worker, int64 duration)
{
	ApPass *pass = ap_lock();
	ApScheduler *scheduler = pass->scheduler;
	int64 deadline;

	stand_by(true);
	while (ap_solo_is_on(pass))
		pause_relocking();
	stand_by(false);

	scheduler->soloist = soloist = worker;
	ap_shared->suspects_due = Max(ap_shared->suspects_due - 1, 0);
	deadline = pass->tick + COMPANY_PATIENCE;
	scheduler->solo_until = deadline + duration;

	while (scheduler->crew.in[AP_WORKER_RUNNING] - ap_shared->standing_by > 1 &&
		   pass->tick < deadline)
		pause_relocking();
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

/* Waits, before a job that is no suspect, until the suspects have run. */
static void
give_way(void)
{
	ApPass *pass;

	/* If this misses a suspect's arrival, the suspect waits for us instead. */
	if (ap_shared->suspects_due == 0 && ap_shared->scheduler.soloist == 0)
		return;

	pass = ap_lock();
	stand_by(true);
	while (ap_solo_is_on(pass) || suspect_is_expected(pass))
		pause_relocking();
	stand_by(false);
	ap_unlock();
}

/*
 * Notes that this worker is about to run a scheduled job.  After a crash it
 * first waits, for a suspect to be alone or for another job to be out of the
 * suspects' way, and serves interrupts meanwhile.  Returns 0, or for a job that
 * is condemned and must not run, how often it has taken the server down.  The
 * caller must not hold the lock.
 */
int
ap_solo_enter(const ApJob *job)
{
	int64 duration;
	int deaths = ap_strikes_look_up(ap_job_id(job), &duration);

	if (deaths > 0)
		return deaths;
	if (duration > 0)
	{
		begin_solo(job->worker, duration);

		/* Without parallel workers, it is plain whose process has died. */
		SetConfigOption("max_parallel_workers", "0", PGC_USERSET,
						PGC_S_SESSION);
	}
	else if (duration == 0)
		give_way();
	ap_strikes_note(ap_job_id(job));
	return 0;
}

/*
 * Undoes what ap_solo_enter() has done, also if it was interrupted or never
 * called.  It cannot fail, even in a stranded process.  The caller must not
 * hold the lock.
 */
void
ap_solo_leave(void)
{
	ap_strikes_note(0);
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
