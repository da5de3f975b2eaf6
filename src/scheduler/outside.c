/*-------------------------------------------------------------------------
 *
 * outside.c
 *	  Jobs that are claimed by an application, or wait for a signal.
 *
 * A claimed job is RUNNING with no worker.  A token stands for the claim, and
 * is known only here, so a restart leaves every token stale and every such job
 * ready.  To end the attempt, a transaction holds the job as it runs, writes
 * the outcome, and leaves an intent for its commit.  A lease cannot lapse while
 * the job is held, so the two never both win.  When one does lapse, the job is
 * cut off, and a maintainer writes the attempt off.
 *
 * A job that expects a signal is WAITING where another would be READY, and is
 * ended by a hold likewise.  A signal that comes sooner is kept.  Once such a
 * job is free its work counts as done, and a maintainer ends it; see ties.c.
 *
 * Everything here runs under the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "scheduler/action_log.h"
#include "scheduler/dispatch.h"
#include "scheduler/job.h"
#include "scheduler/keys.h"
#include "scheduler/outside.h"
#include "scheduler/ties.h"
#include "scheduler/worker.h"

void (*ap_claim_ended_hook)(const ApPass *pass, const ApJob *job,
							ApJobState state) = NULL;

static ApOutside *
create(ApPass *pass, ApJob *job)
{
	ApOutside *outside = ap_new(pass, ApOutside);

	outside->job = ap_ref(job);
	job->outside = ap_ref(outside);
	return outside;
}

/*
 * Gives a handler to a job that has no lane, unless it has one already, and
 * sets how long an attempt may take.  The caller has taken the lock in a way
 * that allows allocating.
 */
void
ap_outside_give_handler(ApPass *pass, ApJob *job, const ApName *handler,
						int64 timeout)
{
	if (!job->outside)
		create(pass, job)->handler =
			ap_ref(ap_handler_open(pass, ap_job_database(job), handler));
	ap_job_outside(job)->timeout = timeout;
}

/*
 * Has a job that has no lane expect the signal whose name has that hash.  The
 * caller has taken the lock in a way that allows allocating.
 */
void
ap_outside_give_signal(ApPass *pass, ApJob *job, int64 hash)
{
	if (!job->outside)
		ap_tree_insert(&ap_job_database(job)->expectant,
					   &create(pass, job)->node, ap_key(hash, ap_job_id(job)));
	ap_job_outside(job)->signaled = false;
	ap_ties_open(pass, job);
}

/* Frees the record of a job that is being freed.  The caller holds the lock. */
void
ap_outside_destroy(ApPass *pass, ApJob *job)
{
	ApOutside *outside = ap_job_outside(job);

	if (outside->handler)
		ap_handler_close(pass, ap_job_handler(job));
	else
		ap_tree_remove(&ap_job_database(job)->expectant, &outside->node);
	ap_delete(pass, outside);
}

/* Counts an attempt that a holder has ended. */
static void
count_attempt(ApPass *pass, ApJob *job, ApJobState state)
{
	ApPoolStats *stats = &ap_job_pool(job)->stats;

	stats->exec_time += Max(pass->now - ap_job_outside(job)->started_at, 0);
	stats->retried += state == AP_JOB_DELAYED;
	if (ap_claim_ended_hook)
		ap_claim_ended_hook(pass, job, state);
}

/*
 * Does what a commit means for a held job that has this record, short of ending
 * it.  The caller holds the lock, and goes on to release the job.
 */
void
ap_outside_commit(ApPass *pass, ApJob *job)
{
	ApOutside *outside = ap_job_outside(job);
	bool resumes = job->intent & AP_INTENT_RESUME;

	if (job->state == AP_JOB_NEW)
		outside->lsn = ap_log->publication.lsn;
	if (job->intent & AP_INTENT_SIGNAL)
		ap_signal_keep(job);
	if (!ap_job_is_claimed(job) || job->intent == 0)
		return;

	count_attempt(pass, job,
				  resumes && !outside->given_back ? AP_JOB_DELAYED :
													ap_job_held_state(job));
	if (resumes)
	{
		job->attempts -= outside->given_back;
		job->run_at = outside->resume_at;
		if (job->run_at != 0)
			job->sequence = 0;
	}
	ap_job_set_state(pass, job, AP_JOB_BLOCKED);
}

/*
 * Claims the next job of a lane that has a handler and offers one, and returns
 * it.  On NULL, something has changed and the caller should look again.  The
 * pool must allow a start.  The caller holds the lock, and has made room in its
 * log for the action that gives the job back on a rollback.
 */
ApJob *
ap_claim_take(ApPass *pass, ApLane *lane, int64 lease)
{
	ApJob *job = ap_lane_take(pass, lane);
	ApOutside *outside;
	ApDatabase *database;

	if (job == NULL)
		return NULL;
	outside = ap_job_outside(job);
	database = ap_job_database(job);
	outside->started_at = Max(pass->now, job->changed_at);
	outside->lease = lease;
	outside->lease_until = pass->now + lease;
	outside->undone = false;
	ap_tree_insert(&database->claimed, &outside->node,
				   ap_key(++database->last_token, 0));
	ap_action_claim(job, ++outside->claims);
	ap_job_set_state(pass, job, AP_JOB_RUNNING);
	job->attempts++;
	ap_handler_rotate(pass, lane);
	return job;
}

/* Returns when a claimed job times out, however often it is renewed. */
static int64
time_limit(const ApJob *job)
{
	const ApOutside *outside = ap_job_outside(job);
	int64 limit =
		outside->timeout ? outside->started_at + outside->timeout : AP_NEVER;

	return ap_job_deadline(job) ? Min(limit, ap_job_deadline(job)) : limit;
}

/*
 * Returns when a job's claim lapses, unless it is renewed.  The caller holds
 * the lock.
 */
int64
ap_claim_expiry(const ApJob *job)
{
	return Min(ap_job_outside(job)->lease_until, time_limit(job));
}

/*
 * Returns the job that a token stands for, or NULL if the token is stale.  To
 * the transaction that is ending the attempt it is stale already.  While
 * another holds the job, it is not.  The caller holds the lock.
 */
ApJob *
ap_claim_find(const ApPass *pass, ApDatabase *database, int64 token)
{
	ApOutside *outside = ap_tree_find(&database->claimed, ap_key(token, 0));
	ApJob *job = outside ? ap_at_nonnull(outside->job) : NULL;

	if (job == NULL)
		return NULL;
	if (job->holder == AP_NO_PROC)
		return ap_claim_expiry(job) > pass->now ? job : NULL;
	return job->holder == ap_log->proc && job->intent != 0 ? NULL : job;
}

/*
 * Has a claimed job's lease last that long from now or, for 0, as long as it
 * did last time.  The caller holds the lock.
 */
void
ap_claim_renew(ApPass *pass, ApJob *job, int64 lease)
{
	ApOutside *outside = ap_job_outside(job);

	if (lease != 0)
		outside->lease = lease;
	outside->lease_until = pass->now + outside->lease;
	ap_job_settle(pass, job);
}

/*
 * Gives back a claimed job whose claim has been rolled back, and cuts off one
 * whose time is up or whose parent has given up.  Does neither while it is
 * held.  This is part of ap_job_review().  The caller holds the lock.
 */
void
ap_claim_review(ApPass *pass, ApJob *job)
{
	int64 expiry = ap_claim_expiry(job);
	int64 cause;

	if (job->holder != AP_NO_PROC)
		return;
	if (ap_job_outside(job)->undone)
		job->attempts--;
	else if (ap_child_is_doomed(job, &cause))
		job->cutoff = AP_CUTOFF_CANCELED;
	else if (expiry > pass->now)
		return;
	else if (expiry == time_limit(job))
		job->cutoff = AP_CUTOFF_TIMED_OUT;
	else
		job->cutoff = AP_CUTOFF_LAPSED;
	ap_job_resume_waiting(pass, job);
}

/*
 * Makes a job ready again, at no cost in attempts, because the transaction that
 * claimed it has rolled back.  "claims" is the count that the claim had.  Does
 * nothing if that claim is over.  If another transaction holds the job, this
 * takes effect on its release, unless it has ended the attempt.  The caller
 * holds the lock.
 */
void
ap_claim_undo(ApPass *pass, ApJob *job, uint8 claims)
{
	if (!ap_job_is_claimed(job) || ap_job_outside(job)->claims != claims)
		return;
	ap_job_outside(job)->undone = true;
	ap_claim_review(pass, job);
}

/*
 * Makes the token of a job that has just left RUNNING stale, if it has one.
 * This is part of ap_job_set_state().  The caller holds the lock.
 */
void
ap_claim_end(ApPass *pass, ApJob *job)
{
	ApOutside *outside = ap_job_outside(job);

	if (!outside->handler || ap_job_token(job) == 0)
		return;
	ap_tree_remove(&ap_job_database(job)->claimed, &outside->node);
	outside->node.key.major = 0;
	ap_serial_stopped(pass, job);
}

/*
 * Returns the first job with at least that id that expects, or has expected, a
 * signal whose name has that hash; or NULL.  The caller holds the lock.
 */
ApJob *
ap_signal_seek(ApDatabase *database, int64 hash, int64 id)
{
	ApOutside *outside = ap_tree_seek(&database->expectant, ap_key(hash, id));

	return outside && outside->node.key.major == hash ? ap_at(outside->job) :
														NULL;
}

/*
 * Returns whether a job that the caller holds can still take its signal: it has
 * had none, has not ended, and has not missed its deadline.  The caller holds
 * the lock.
 */
bool
ap_signal_is_in_time(ApPass *pass, ApJob *job)
{
	int64 deadline_at = ap_job_deadline(job);

	if (ap_state_is_final(ap_job_held_state(job)) ||
		(job->intent & AP_INTENT_SIGNAL) || ap_job_outside(job)->signaled)
		return false;

	/* A retry starts the clock afresh. */
	return (job->intent & AP_INTENT_REVIVE) ||
		   (!ap_job_ties(job)->expired &&
			(deadline_at == 0 || deadline_at > pass->now));
}

/*
 * Notes that a held job has had its signal, and so has no deadline any more.
 * The caller holds the lock.
 */
void
ap_signal_keep(ApJob *job)
{
	ApTies *ties = ap_job_ties(job);

	ap_job_outside(job)->signaled = true;
	ties->allowance = ties->deadline_at = 0;
	ties->expired = false;
}

/*
 * Has a job that is free to start wait for its signal or, if that has come, for
 * the maintainer.  This is part of ap_job_review().  The caller holds the lock.
 */
void
ap_signal_await(ApPass *pass, ApJob *job)
{
	ap_deadline_start(pass, job);
	job->run_at = 0;
	if (ap_job_outside(job)->signaled)
	{
		ap_job_ties(job)->work_done = true;
		ap_serial_leave(pass, job);
	}
	ap_job_set_state(pass, job, AP_JOB_WAITING);
	ap_job_settle(pass, job);
}
