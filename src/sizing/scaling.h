/*-------------------------------------------------------------------------
 *
 * scaling.h
 *	  The policy that decides how many jobs a pool runs at once.
 *
 * The caller owns the clock and any locking.  An ApScaler holds no pointers,
 * so it can be copied or kept in shared memory.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SIZING_SCALING_H
#define AP_SIZING_SCALING_H

#include "sizing/census.h"
#include "sizing/meter.h"

/* Microseconds between glances */
#define AP_GLANCE_INTERVAL 1000

/* What throughput has said about growing, or about shrinking. */
typedef struct ApScalingDirection
{
	bool overruled; /* the census was wrong to point this way */
	int failures;	/* trials lost in a row */
	int64 next_probe;
} ApScalingDirection;

/* A change that awaits its verdict, and the state to go back to. */
typedef struct ApScalingTrial
{
	bool active;
	bool presumed; /* stands unless throughput speaks against it */
	int old_target;
	ApScalingCensus old_census;
	ApScalingMeter old_meter;
	int64 deadline;
} ApScalingTrial;

/* What glances have shown since the pool came to have two workers */
typedef struct ApScalingGlances
{
	int taken;
	int brief;		/* those that found jobs ending microseconds apart */
	int row_waits;	/* those of them that found a wait for a row */
	double jobs;	/* that ended during the brief ones, ... */
	double seconds; /* ... which lasted this long */
} ApScalingGlances;

/* All but target is private to the policy. */
typedef struct ApScaler
{
	int target; /* limit on running jobs */

	ApScalingCensus census;
	ApScalingMeter meter;
	ApScalingTrial trial;
	ApScalingGlances glances;
	ApScalingDirection up;
	ApScalingDirection down;
	bool contended;	 /* this workload has been seen to queue for locks */
	int calm_jobs;	 /* ended since it last was */
	bool at_ceiling; /* at the previous sample */
	int64 changed_at;
	int64 stalled_for;
	int64 next_queue_full;
	double unsettled_jobs; /* to end before the meter starts, ... */
	int64 settled_at;	   /* ... unless this time comes first */
	int quick_samples;	   /* still to be taken at a short interval */
} ApScaler;

/*
 * Returns the size at which a pool begins its work.  There is room for a second
 * job, so that one long job delays no other while the pool is being measured.
 */
static inline int
ap_initial_size(int min_workers, int max_workers)
{
	return Min(Max(min_workers, 2), max_workers);
}

extern void ap_scaler_init(ApScaler *scaler, int target);
extern ApScalingReason ap_scaler_step(ApScaler *scaler,
									  const ApScalingSample *sample);
extern void ap_scaler_begin_work(ApScaler *scaler);
extern bool ap_scaler_wants_glance(const ApScaler *scaler, int min_workers);
extern ApScalingReason ap_scaler_glance(ApScaler *scaler,
										const ApScalingSample *glance);
extern int64 ap_scaler_next_sample(const ApScaler *scaler,
								   int64 sample_interval);
extern const char *ap_scaling_reason_name(ApScalingReason reason);

#endif /* AP_SIZING_SCALING_H */
