/*-------------------------------------------------------------------------
 *
 * scaling_sim.h
 *	  A seeded model of a pool with an endless backlog on a noisy machine.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SCALING_SIM_H
#define SCALING_SIM_H

#include "sizing/scaling.h"
#include "sizing/yield.h"

#define SIM_MIN_WORKERS 1
#define SIM_MAX_WORKERS 64
#define SIM_INTERVAL 100000
#define SIM_COOLDOWN 200000

/* Something besides the processors that all jobs need. */
typedef enum SimResource
{
	SIM_ROW_LOCK,	 /* one at a time, and slower as the queue grows */
	SIM_DISK,		 /* SIM_DISK_CHANNELS at a time; waiters seem asleep */
	SIM_GROUP_COMMIT /* faster as the queue grows; waiters seem to contend */
} SimResource;

#define SIM_DISK_CHANNELS 6

/* Seconds that a job spends in each way when it runs alone. */
typedef struct SimWorkload
{
	double compute;
	double sleep;
	double hold; /* of the resource */
	SimResource resource;
	double handover; /* of a row lock, to a job that had to wait for it */
	bool hidden;	 /* the sleep has no wait event */
} SimWorkload;

typedef enum SimPolicy
{
	SIM_SCALER,
	SIM_CLIMBER, /* one step per sample, turning when throughput falls */
	SIM_FIXED
} SimPolicy;

/* Zero is a sensible default wherever it can be. */
typedef struct SimConfig
{
	const SimWorkload *workloads;
	int nworkloads;
	double switch_every; /* seconds, if there are several workloads */
	double seconds;
	double warmup; /* seconds left out of the result */
	int processors;
	int hogs;		/* other processes that always compute */
	int slots;		/* workers that the server can start, if limited */
	double clients; /* mean number of client sessions that want a processor */
	double clients_until; /* seconds; they stay if this is 0 */
	double submitting;	  /* jobs a second that they submit */
	bool selfish;		  /* the pool does not give way to them */
	SimPolicy policy;
	int size;	  /* fixed or initial */
	double noise; /* relative deviation of the machine's speed */
	bool queue_full;
	bool cpu_unknown;
	uint64 seed;
} SimConfig;

typedef struct SimResult
{
	double jobs;		 /* counting the finished part of those still running */
	double client_share; /* of the processor time that clients wanted */
	double shared_seconds; /* for which several jobs ran at once */
	double mean_target;
	int max_target;
	int final_target;
	int changes;
	int violations; /* steps that broke ap_scaler_step()'s contract */
} SimResult;

extern SimResult sim_run(const SimConfig *config);
extern double sim_uniform(uint64 *state);

#endif /* SCALING_SIM_H */
