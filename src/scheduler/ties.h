/*-------------------------------------------------------------------------
 *
 * ties.h
 *	  Parents, children and deadlines.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SCHEDULER_TIES_H
#define AP_SCHEDULER_TIES_H

#include "scheduler/records.h"

/* Only a job that has a parent, children or a deadline has this record. */
typedef struct ApTies
{
	ApNode sibling;		/* in its parent's "children", by id */
	ApNode by_deadline; /* in the scheduler's tree, while "is_timed" */
	ApRef job;
	ApRef parent; /* the job, until this one's end is recorded */

	ApTree children;  /* those whose ends are not recorded yet */
	int32 unfinished; /* of those */
	int64 cursor;	  /* the id at which AP_CHORE_DESCEND goes on */

	int64 allowance;   /* its total_timeout, or 0 */
	int64 deadline_at; /* 0 until it is first free to start */
	int64 earliest_at; /* the journal says that its deadline is no earlier */

	bool work_done;		 /* its own work has committed */
	bool expired;		 /* its deadline has passed, so it is to fail */
	bool child_may_fail; /* a child may have failed or been canceled */

	/* Where it is counted or filed; see ap_ties_settle(). */
	bool is_unfinished_child;
	bool is_ending;
	bool is_timed;
} ApTies;

extern ApTies *ap_ties_open(ApPass *pass, ApJob *job);
extern void ap_ties_settle(ApPass *pass, ApJob *job);
extern void ap_ties_conclude(ApPass *pass, ApJob *job, ApJobState state);
extern void ap_ties_revive(ApPass *pass, ApJob *job);

extern void ap_child_link(ApPass *pass, ApJob *parent, ApJob *child);
extern void ap_child_unlink(ApPass *pass, ApJob *child);
extern ApJob *ap_child_seek(const ApJob *parent, int64 id);
extern bool ap_child_is_doomed(const ApJob *child, int64 *cause);
extern bool ap_parent_has_given_up(const ApJob *parent);
extern bool ap_parent_descend_step(ApPass *pass, ApJob *parent);

extern void ap_deadline_start(ApPass *pass, ApJob *job);
extern bool ap_deadline_check(ApPass *pass, ApJob *job);
extern int64 ap_deadline_next(const ApScheduler *scheduler);
extern bool ap_deadline_fire(ApPass *pass);

/*
 * For each of these, the caller holds the lock or the job, or is running the
 * job.
 */

/* Returns the job's ties, or NULL. */
static inline ApTies *
ap_job_ties(const ApJob *job)
{
	return ap_at(job->ties);
}

/* Returns the job's parent, or NULL if it has none or has left it. */
static inline ApJob *
ap_job_parent(const ApJob *job)
{
	return job->ties ? ap_at(ap_job_ties(job)->parent) : NULL;
}

/* Returns whether the job's own work has committed without ending it. */
static inline bool
ap_job_work_is_done(const ApJob *job)
{
	return job->ties && ap_job_ties(job)->work_done;
}

/* Returns when the job's total_timeout passes, or 0 if that is not settled. */
static inline int64
ap_job_deadline(const ApJob *job)
{
	return job->ties ? ap_job_ties(job)->deadline_at : 0;
}

#endif /* AP_SCHEDULER_TIES_H */
