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

/* Microseconds.  A job shorter than this is on a par with a context switch. */
#define AP_BRIEF_JOB 100

/* Each has a name in ap_scaling_reason_name(). */
typedef enum ApScalingReason
{
	AP_SCALE_HOLD = 0,
	AP_SCALE_SETTINGS,	 /* the bounds moved; see least_size() */
	AP_SCALE_IDLE,		 /* idle workers left; decided by the caller */
	AP_SCALE_SLEEPING,	 /* up: workers sleep or wait for I/O */
	AP_SCALE_SPARE_CPU,	 /* up: fewer computing workers than processors */
	AP_SCALE_STALLED,	 /* up: all wait for locks held outside the pool */
	AP_SCALE_QUEUE_FULL, /* up: a submitter found no room */
	AP_SCALE_CPU_BOUND,	 /* down: workers queue for processors */
	AP_SCALE_CONTENTION, /* down: workers queue for each other's locks */
	AP_SCALE_PROBE_UP,	 /* up: to see what throughput does */
	AP_SCALE_PROBE_DOWN, /* down: likewise */
	AP_SCALE_NO_GAIN	 /* the last change did not pay and is undone */
} ApScalingReason;

/* Times are in microseconds. */
typedef struct ApScalingSample
{
	int64 now;	   /* monotonic */
	int64 elapsed; /* since the previous sample */
	int64 sample_interval;
	int64 cooldown;
	int min_workers;
	int max_workers;
	int processors;
	int workers;	  /* alive and not waiting for another job */
	int busy;		  /* of those, running a job */
	int64 ready;	  /* jobs that lack only a worker */
	uint64 completed; /* jobs ended since the previous sample */

	/* Mean numbers of busy workers since the previous sample, by wait event */
	double computing;  /* none */
	double sleeping;   /* timeout, I/O, client, IPC or extension */
	double contending; /* heavyweight lock, LWLock or buffer pin */

	double cpu;		 /* processors' worth used by workers; < 0 if unknown */
	bool queue_full; /* at any time since the previous sample */
} ApScalingSample;

/* What the busy workers have lately been doing: means over samples. */
typedef struct ApScalingCensus
{
	int samples;
	double computing;
	double sleeping;
	double contending;
	double cpu;
	bool brief; /* jobs take only microseconds */
} ApScalingCensus;

/* Throughput at one size, under a backlog. */
typedef struct ApScalingMeter
{
	int size;
	double samples;
	double seconds;
	double jobs;
	double squares; /* sum over samples of jobs^2 / seconds */
} ApScalingMeter;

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

/* All but target is private to the policy. */
typedef struct ApScaler
{
	int target; /* limit on running jobs */

	ApScalingCensus census;
	ApScalingMeter meter;
	ApScalingTrial trial;
	ApScalingDirection up;
	ApScalingDirection down;
	bool contended; /* this workload has been seen to queue for locks */
	int calm_jobs;	/* ended since it last was */
	int64 changed_at;
	int64 stalled_for;
	int64 next_queue_full;
	double unsettled_jobs; /* to end before the meter starts, ... */
	int64 settled_at;	   /* ... unless this time comes first */
	int quick_samples;	   /* still to be taken at a short interval */
} ApScaler;

extern void ap_scaler_init(ApScaler *scaler, int target);
extern ApScalingReason ap_scaler_step(ApScaler *scaler,
									  const ApScalingSample *sample);
extern int64 ap_scaler_next_sample(const ApScaler *scaler,
								   int64 sample_interval);
extern const char *ap_scaling_reason_name(ApScalingReason reason);

#endif /* AP_SIZING_SCALING_H */
