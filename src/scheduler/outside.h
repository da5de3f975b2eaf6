/*-------------------------------------------------------------------------
 *
 * outside.h
 *	  Jobs that are claimed by an application, or wait for a signal.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SCHEDULER_OUTSIDE_H
#define AP_SCHEDULER_OUTSIDE_H

#include "scheduler/handler.h"

/* Only a job that has a handler or expects a signal has this record. */
typedef struct ApOutside
{
	ApNode node; /* in "claimed" by token, or in "expectant" by the signal */
	ApRef job;
	ApRef handler; /* 0 if it expects a signal */
	int64 timeout; /* of an attempt, or 0 */
	uint64 lsn;	   /* of the commit that submitted it */

	/* Of the latest claim */
	int64 started_at;
	int64 lease;
	int64 lease_until;
	int64 resume_at; /* for AP_INTENT_RESUME, with "given_back" */
	bool given_back; /* the attempt is not spent */
	bool undone;	 /* it has been rolled back */
	uint8 claims;	 /* wraps around */

	bool signaled; /* its signal came while it was not yet waiting */
} ApOutside;

/*
 * If set, this is told of each claimed job whose attempt its holder has ended,
 * and of the state that follows.  It runs under the lock.
 */
extern void (*ap_claim_ended_hook)(const ApPass *pass, const ApJob *job,
								   ApJobState state);

extern void ap_outside_give_handler(ApPass *pass, ApJob *job,
									const ApName *handler, int64 timeout);
extern void ap_outside_give_signal(ApPass *pass, ApJob *job, int64 hash);
extern void ap_outside_commit(ApPass *pass, ApJob *job);
extern void ap_outside_destroy(ApPass *pass, ApJob *job);

extern ApJob *ap_claim_take(ApPass *pass, ApLane *lane, int64 lease);
extern ApJob *ap_claim_find(const ApPass *pass, ApDatabase *database,
							int64 token);
extern void ap_claim_renew(ApPass *pass, ApJob *job, int64 lease);
extern int64 ap_claim_expiry(const ApJob *job);
extern void ap_claim_review(ApPass *pass, ApJob *job);
extern void ap_claim_undo(ApPass *pass, ApJob *job, uint8 claims);
extern void ap_claim_end(ApPass *pass, ApJob *job);

extern ApJob *ap_signal_seek(ApDatabase *database, int64 hash, int64 id);
extern bool ap_signal_is_in_time(ApPass *pass, ApJob *job);
extern void ap_signal_keep(ApJob *job);
extern void ap_signal_await(ApPass *pass, ApJob *job);

/*
 * For each of these, the caller holds the lock or the job, or is running the
 * job.
 */

/* Returns the job's record, or NULL if it is a job of SQL. */
static inline ApOutside *
ap_job_outside(const ApJob *job)
{
	return ap_at(job->outside);
}

/* Returns the job's handler, or NULL. */
static inline ApHandler *
ap_job_handler(const ApJob *job)
{
	return job->outside ? ap_at(ap_job_outside(job)->handler) : NULL;
}

/* Returns whether the job runs nothing, and ends by a signal. */
static inline bool
ap_job_expects_signal(const ApJob *job)
{
	return job->outside && !ap_job_outside(job)->handler;
}

/* Returns whether an application has claimed the job, and has it still. */
static inline bool
ap_job_is_claimed(const ApJob *job)
{
	return job->state == AP_JOB_RUNNING && !job->worker;
}

/* Returns the token of a claimed job. */
static inline int64
ap_job_token(const ApJob *job)
{
	return ap_job_outside(job)->node.key.major;
}

#endif /* AP_SCHEDULER_OUTSIDE_H */
