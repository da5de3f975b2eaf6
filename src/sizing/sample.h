/*-------------------------------------------------------------------------
 *
 * sample.h
 *	  What the sizing policy is told of a pool, and the reasons that it gives.
 *
 * These are plain values, which need no lock.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SIZING_SAMPLE_H
#define AP_SIZING_SAMPLE_H

/* Microseconds.  A job shorter than this is on a par with a context switch. */
#define AP_BRIEF_JOB 100

/* Each has a name in ap_scaling_reason_name(). */
typedef enum ApScalingReason
{
	AP_SCALE_HOLD = 0,
	AP_SCALE_SETTINGS,	 /* the bounds moved */
	AP_SCALE_IDLE,		 /* idle workers left; decided by the caller */
	AP_SCALE_SLEEPING,	 /* up: workers sleep or wait for I/O */
	AP_SCALE_SPARE_CPU,	 /* up: fewer computing workers than processors */
	AP_SCALE_STALLED,	 /* up: all wait for locks held outside the pool */
	AP_SCALE_QUEUE_FULL, /* up: a submitter found no room */
	AP_SCALE_CPU_BOUND,	 /* down: workers queue for processors */
	AP_SCALE_CONTENTION, /* down: workers queue for each other's locks */
	AP_SCALE_PROBE_UP,	 /* up: to see what throughput does */
	AP_SCALE_PROBE_DOWN, /* down: likewise */
	AP_SCALE_NO_GAIN,	 /* the last change did not pay and is undone */
	AP_SCALE_YIELDING	 /* down: clients wait for what the workers take */
} ApScalingReason;

/* Mean numbers of the server's client sessions, by what they are doing */
typedef struct ApClientLoad
{
	double running; /* on a processor */
	double starved; /* waiting for one */
	double storing; /* waiting for WAL or I/O */
} ApClientLoad;

/* Times are in microseconds. */
typedef struct ApScalingSample
{
	int64 now;	   /* monotonic */
	int64 elapsed; /* since the previous sample */
	int64 sample_interval;
	int64 cooldown;
	int min_workers;
	int max_workers;
	int ceiling; /* see yield.h; 0 if there is none */
	int processors;
	int workers;	  /* alive and not waiting for another job */
	int busy;		  /* of those, running a job */
	int64 ready;	  /* jobs that lack only a worker */
	uint64 completed; /* jobs ended since the previous sample */
	int64 job_time;	  /* how long those jobs took, in all */
	uint64 submitted; /* by clients, since the previous sample */

	/* Mean numbers of busy workers since the previous sample, by wait event */
	double computing;  /* none */
	double sleeping;   /* timeout, I/O, client, IPC or extension */
	double contending; /* heavyweight lock, LWLock or buffer pin */
	double storing;	   /* those of the last two that wait for WAL or I/O */

	double cpu;		 /* processors' worth used by workers; < 0 if unknown */
	double starved;	 /* mean number of workers waiting for a processor */
	bool row_wait;	 /* in a glance: a job just begun waits for a row lock */
	bool queue_full; /* at any time since the previous sample */

	ApClientLoad clients;
	int rivals; /* other pools that share what clients leave over */
} ApScalingSample;

#endif /* AP_SIZING_SAMPLE_H */
