/*-------------------------------------------------------------------------
 *
 * sublane.h
 *	  The turns that groups take within a lane.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SCHEDULER_SUBLANE_H
#define AP_SCHEDULER_SUBLANE_H

#include "scheduler/account.h"

/* One group's share of a lane */
typedef struct ApSublane
{
	ApNode node; /* among its group's members, by the reference of its lane */
	ApNode by_turn; /* in its lane's "turns", while it offers a job */
	ApTree ready;
	ApLink in_lane;
	ApRef lane;
	ApRef accounts[AP_ACCOUNT_KINDS];
	int32 references;
	int32 offered; /* ready jobs that its group's limits allow to start */
	int32 jobs[AP_JOB_OK]; /* unfinished ones, by state */
	int64 turn;
} ApSublane;

extern void ap_lane_equip(ApPass *pass, ApLane *lane);
extern void ap_lane_strip(ApPass *pass, ApLane *lane);
extern ApSublane *ap_sublane_open(ApPass *pass, ApLane *lane, ApGroupKey key);
extern void ap_sublane_unreference(ApPass *pass, ApSublane *sublane);

extern void ap_sublane_rank(ApPass *pass, ApSublane *sublane);
extern void ap_lane_offer(ApPass *pass, ApLane *lane);
extern ApJob *ap_lane_front(const ApLane *lane);
extern ApJob *ap_lane_next(ApPass *pass, ApLane *lane);

extern void ap_group_start(ApPass *pass, ApJob *job);
extern void ap_job_set_place(ApPass *pass, ApJob *job, ApPlace place);
extern ApAccount *ap_job_limiter(const ApJob *job, int64 tick);
extern ApAccount *ap_job_lacks_place(const ApJob *job);
extern bool ap_worker_resume(ApPass *pass, ApWorker *worker);
extern int32 ap_job_capped(const ApJob *job, int32 priority);

/* For each of these, the job has a lane and the caller holds the lock. */

/* Returns the job's sublane. */
static inline ApSublane *
ap_job_sublane(const ApJob *job)
{
	return ap_at_nonnull(job->sublane);
}

/* Returns the account of the job's group, or of its role. */
static inline ApAccount *
ap_job_account(const ApJob *job, ApAccountKind kind)
{
	return ap_at_nonnull(ap_job_sublane(job)->accounts[kind]);
}

/* Returns whether that account is the job's group's or its role's. */
static inline bool
ap_job_is_of(const ApJob *job, ApRef account)
{
	const ApSublane *sublane = ap_job_sublane(job);

	return sublane->accounts[AP_BY_GROUP] == account ||
		   sublane->accounts[AP_BY_ROLE] == account;
}

/* Returns whether a job in this state counts against max_queued.  No lock. */
static inline bool
ap_state_is_queued(int state)
{
	return state == AP_JOB_NEW || state == AP_JOB_BLOCKED ||
		   state == AP_JOB_DELAYED || state == AP_JOB_READY ||
		   state == AP_JOB_PARKED;
}

/* Counts (+1) or uncounts (-1) an unfinished job in its present state. */
static inline void
ap_group_tally(const ApJob *job, int change)
{
	ap_job_sublane(job)->jobs[job->state] += change;
	if (ap_state_is_queued(job->state))
	{
		ap_job_account(job, AP_BY_GROUP)->queued += change;
		ap_job_account(job, AP_BY_ROLE)->queued += change;
	}
}

#endif /* AP_SCHEDULER_SUBLANE_H */
