/*-------------------------------------------------------------------------
 *
 * wait.h
 *	  Waiting for jobs and pools.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_WAITING_WAIT_H
#define AP_WAITING_WAIT_H

#include "commit/actions.h"
#include "waiting/sleep.h"

/* Jobs being waited for; they stay in memory until ap_wait_end(). */
typedef struct ApWaitSet
{
	ApIds ids;
	ApSavepoint savepoint;
	ApJob **jobs; /* "count" of them, each with a reference */
	int count;	  /* of the jobs that were in memory, ... */
	int next;	  /* ... of which those from here on are known to have ended */
	int64 lent;	  /* the priority that our own job has lent them */
	ApSleep sleep;

	/* For each state, how many of the jobs had left memory in it */
	int ended[AP_JOB_STATES];

	/* For each final state, the first job known to have ended so, and when */
	int64 first_id[AP_JOB_STATES];
	int64 first_at[AP_JOB_STATES];
} ApWaitSet;

extern void ap_wait_begin(ApWaitSet *set, ApIds ids);
extern void ap_wait_begin_in_memory(ApWaitSet *set, ApIds ids);
extern bool ap_wait_for_ends(ApWaitSet *set, int64 deadline_tick);
extern bool ap_wait_for_all(ApWaitSet *set, int64 deadline_tick);
extern int64 ap_wait_for_any(ApWaitSet *set, int64 deadline_tick);
extern void ap_wait_census(const ApWaitSet *set, int counts[AP_JOB_STATES]);
extern double ap_wait_reported_shares(const ApWaitSet *set);
extern void ap_wait_raise_failure(ApWaitSet *set);
extern void ap_wait_promise_results(const ApWaitSet *set);
extern void ap_wait_end(ApWaitSet *set);

extern void ap_wait_for_attempt(ApJob *job, bool interrupt);
extern bool ap_wait_for_pool(const char *name, ApWaitKind kind,
							 int64 deadline_tick);
extern void ap_refuse_own_pool(const char *name);

#endif /* AP_WAITING_WAIT_H */
