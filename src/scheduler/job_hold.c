/*-------------------------------------------------------------------------
 *
 * job_hold.c
 *	  Holding a job for a transaction, and releasing it.
 *
 * One transaction at a time may hold a job, in order to write its rows.  A
 * held job stays as it is, whatever happens around it, until its release.
 *
 * Everything here runs under the scheduler's lock, unless it says otherwise.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "scheduler/graph.h"
#include "scheduler/job.h"
#include "scheduler/keys.h"
#include "scheduler/outside.h"
#include "scheduler/ties.h"

/*
 * Returns whether a transaction may hold the job at this moment.  One that has
 * chores left must wait, or it could be revived while it is being taken apart.
 * The caller holds the lock.
 */
bool
ap_job_can_be_held(const ApJob *job)
{
	return job->holder == AP_NO_PROC && !job->worker && !job->on_agenda;
}

static ApJobState
intended_outcome(const ApJob *job)
{
	return job->intent & AP_INTENT_FAIL ? AP_JOB_FAILED : AP_JOB_OK;
}

/*
 * Returns the final state that a held job will have if its holder commits, or
 * BLOCKED if it will be unfinished.  The holder needs no lock for this.
 */
ApJobState
ap_job_held_state(const ApJob *job)
{
	if (job->intent & AP_INTENT_CANCEL)
		return AP_JOB_CANCELED;
	if (job->intent & (AP_INTENT_SUCCEED | AP_INTENT_FAIL))
		return intended_outcome(job);
	if ((job->intent & AP_INTENT_REVIVE) || !ap_state_is_final(job->state))
		return AP_JOB_BLOCKED;
	return job->state;
}

/*
 * Holds a job that has no holder and no worker, for the transaction "xid"
 * of process "proc".  The job cannot start or end until ap_job_release().  The
 * caller holds the lock and a reference.
 */
void
ap_job_hold(ApPass *pass, ApJob *job, int proc, uint32 xid)
{
	Assert(job->holder == AP_NO_PROC && !job->worker);
	job->holder = proc;
	job->holder_xid = xid;
	if (job->dedupe)
		ap_dedupe_refile(job);
	ap_job_review(pass, job);
	ap_job_settle(pass, job);
}

/*
 * Carries out AP_INTENT_REVIVE on a job that is still held: resets its attempts
 * and its deadline and, if it has ended, makes it wait again.  The caller holds
 * the lock.
 */
void
ap_job_revive(ApPass *pass, ApJob *job)
{
	Assert(job->intent & AP_INTENT_REVIVE);
	if (!ap_job_work_is_done(job))
		job->attempts = 0;
	job->cutoff = AP_CUTOFF_NONE;
	job->recovered = job->snoozed = false;
	if (job->ties)
		ap_ties_revive(pass, job);
	if (!ap_state_is_final(job->state))
		return;

	ap_job_count_history(job, job->state, -1);
	ap_job_pool(job)->stats.retried++;
	job->cause = 0;
	job->sequence = 0;
	job->unrecorded = false;
	ap_job_set_state(pass, job, AP_JOB_BLOCKED);
	ap_serial_line_up(pass, job);
	ap_graph_add_chores(pass, job, AP_CHORE_NOTIFY);
}

static void
carry_out_intent(ApPass *pass, ApJob *job)
{
	if (job->outside)
		ap_outside_commit(pass, job);
	if (job->state == AP_JOB_NEW)
	{
		if (!job->recovered)
			ap_job_pool(job)->stats.submitted++;
		ap_job_set_state(pass, job, AP_JOB_BLOCKED);
	}
	if (job->intent == 0)
		return;

	job->has_state_row = true;
	job->unrecorded = false;
	if (job->intent & AP_INTENT_REMOVE)
		job->removed = true;
	if (job->intent & (AP_INTENT_SUCCEED | AP_INTENT_FAIL))
		ap_job_conclude(pass, job, intended_outcome(job), true);
	if (!(job->intent & AP_INTENT_CANCEL))
		return;

	job->cause = 0;
	if (!ap_state_is_final(job->state))
		ap_job_conclude(pass, job, AP_JOB_CANCELED, true);
	else
	{
		/* It was retried, then canceled. */
		ap_job_count_history(job, job->state, -1);
		ap_job_count_history(job, AP_JOB_CANCELED, 1);
		if (job->ties)
			ap_ties_conclude(pass, job, AP_JOB_CANCELED);
		ap_job_set_state(pass, job, AP_JOB_CANCELED);
	}
}

/*
 * Ends a hold.  With "commit", publishes a new job and carries out the holder's
 * intent; without, cancels and removes a new job.  The caller holds the lock
 * and a reference, so the job outlives this call.
 */
void
ap_job_release(ApPass *pass, ApJob *job, bool commit)
{
	Assert(job->holder != AP_NO_PROC && job->references > 0);
	if (commit)
		carry_out_intent(pass, job);
	else if (job->state == AP_JOB_NEW)
	{
		job->removed = true;
		ap_job_conclude(pass, job, AP_JOB_CANCELED, true);
	}

	job->holder = AP_NO_PROC;
	job->intent = 0;
	if (job->dedupe)
		ap_dedupe_refile(job);
	if (ap_state_is_final(job->state))
		ap_graph_add_chores(pass, job, AP_CHORE_NOTIFY | AP_CHORE_DETACH);
	else
		job->priority = ap_job_capped(job, job->priority);
	ap_job_review(pass, job);
	ap_job_settle(pass, job);
}
