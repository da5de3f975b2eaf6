/*-------------------------------------------------------------------------
 *
 * job_timers.c
 *	  The scheduler's timers, which the launcher fires.
 *
 * Everything here runs under the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "scheduler/account.h"
#include "scheduler/job.h"
#include "scheduler/ties.h"

/*
 * Acts on the first deadline, account, delay or lease whose time has come.
 * Returns false if there is none.  The caller holds the lock.
 */
bool
ap_job_fire_timer(ApPass *pass)
{
	ApJob *job = ap_queued_job(ap_tree_first(&pass->scheduler->timers));

	if (ap_deadline_fire(pass) || ap_account_fire(pass))
		return true;
	if (job == NULL || job->queued.key.major > pass->now)
		return false;
	ap_job_review(pass, job);
	return true;
}

/*
 * Returns when ap_job_fire_timer() will next have something to do, or AP_NEVER.
 * The caller holds the lock.
 */
int64
ap_job_next_timer(const ApPass *pass)
{
	ApJob *job = ap_queued_job(ap_tree_first(&pass->scheduler->timers));
	int64 next =
		Min(ap_deadline_next(pass->scheduler), ap_account_next_timer(pass));

	return job ? Min(job->queued.key.major, next) : next;
}
