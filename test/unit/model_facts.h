/*-------------------------------------------------------------------------
 *
 * model_facts.h
 *	  What the model knows of each job.
 *
 *-------------------------------------------------------------------------
 */
#ifndef MODEL_FACTS_H
#define MODEL_FACTS_H

#include "model.h"

typedef struct Job
{
	int64 id;
	JobSpec spec;
	ApJobState end; /* once it is final */
	bool final;
	bool settled; /* its dependents have had time to hear of its end */
	int64 cause;

	bool committed;
	int holder;
	int intent;
	bool running;
	bool writing_off; /* "running" in the maintainer */
	bool cut_off;
	bool parked;
	int attempts;
	int64 run_at;
	int64 deadline_at;
	bool expired;
	bool work_done;
	bool signaled;

	int32 priority;
	int32 ceiling; /* the most that it can have inherited by now */

	int64 ready_since; /* these two count events; 0 is never */
	int64 lined_up;
	bool offered;
	uint64 pins;

	ApJobState seen; /* in the core, after the last event */
} Job;

typedef struct Totals
{
	int64 submitted;
	int64 retried;
	int64 ended[AP_JOB_STATES];
} Totals;

typedef struct Model
{
	Job jobs[MODEL_JOBS];
	Job *by_number[MODEL_JOBS];
	int job_count;
	Totals totals[RIG_POOLS];
	int64 events; /* so far */
} Model;

extern Model model;

extern void model_end_job(Job *job, ApJobState state, int64 cause);
extern void model_compare(void);

#define foreach_job(job) \
	for (Job *job = model.jobs; (job) < model.jobs + model.job_count; (job)++)

#define agree(job, what, core, expected) \
	require((core) == (expected), "job %d has %s %lld, but should have %lld", \
			rig_number((job)->id), what, (long long) (core), \
			(long long) (expected))

static inline Job *
dependency(const Job *job, int i)
{
	return model.by_number[rig_number(job->spec.dependencies[i])];
}

static inline Job *
parent_of(const Job *job)
{
	return model.by_number[rig_number(job->spec.parent)];
}

static inline bool
is_overdue(const Job *job)
{
	return job->deadline_at != 0 && job->deadline_at <= rig.now;
}

static inline bool
is_bad(const Job *job)
{
	return job->final &&
		   (job->end == AP_JOB_FAILED || job->end == AP_JOB_CANCELED);
}

#endif /* MODEL_FACTS_H */
