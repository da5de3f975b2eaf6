/*-------------------------------------------------------------------------
 *
 * pool_record.h
 *	  The records of a pool, its lanes and their workers.
 *
 * A lane is one role's share of a pool, since a worker is a session of one
 * role.
 *
 * The rules for all records, and their locking, are in records.h.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SCHEDULER_POOL_RECORD_H
#define AP_SCHEDULER_POOL_RECORD_H

#include "scheduler/job_record.h"

#define AP_POOL_NAME_SIZE 64

/* What a limit applies to; see account.c. */
typedef enum ApAccountKind
{
	AP_BY_GROUP,
	AP_BY_ROLE
} ApAccountKind;

#define AP_ACCOUNT_KINDS (AP_BY_ROLE + 1)

typedef enum ApWorkerState
{
	AP_WORKER_GONE,
	AP_WORKER_STARTING,
	AP_WORKER_IDLE,
	AP_WORKER_RESTING, /* idle, but keeps its place and is not woken */
	AP_WORKER_AWAKE,   /* about to ask for a job */
	AP_WORKER_RUNNING,
	AP_WORKER_WAITING, /* its job waits for other jobs */
	AP_WORKER_LEAVING
} ApWorkerState;

#define AP_WORKER_STATES (AP_WORKER_LEAVING + 1)

typedef struct ApCrew
{
	int32 total;
	int32 in[AP_WORKER_STATES];
} ApCrew;

/* A worker with no lane is its database's maintainer, and is in no crew. */
typedef struct ApWorker
{
	ApNode node; /* in the scheduler's tree, by a number never reused */
	ApLink idling;
	ApRef database;
	ApRef lane;
	ApRef job;
	int32 proc; /* AP_NO_PROC until the process has started */
	ApWorkerState state;
	bool connected; /* its pool has counted it as started */
	bool granted;	/* dispatch chose it, so it need not ask again */
	bool was_brief; /* its last job was, and it has not rested since */
	int64 launched_at;
	int64 job_started_at;
	int64 job_started_tick;
	int64 tenure_tick; /* since when the slot has been this lane's */
	int64 state_tick;  /* since when it has been idle, or in its slice */
	int64 jobs_run;
} ApWorker;

#define AP_CAUSE_SIZE 256

/* The error that ended a worker before it could start a job */
typedef struct ApCause
{
	int32 code; /* 0 if nothing is known */
	char message[AP_CAUSE_SIZE];
} ApCause;

typedef struct ApLane
{
	ApNode by_role;
	ApNode by_urgency; /* in the pool's tree, while it offers jobs */

	/* Its ready jobs; see sublane.c. */
	ApNode in_account;
	ApRef account; /* its role's */
	ApList sublanes;
	ApRef keyless; /* the sublane of jobs with no group_key */
	ApTree turns;  /* sublanes that offer a job, next to be served first */
	int64 last_turn;
	int32 offered_by_groups;
	int32 offered; /* as many of those as its role's limits allow */

	ApRef pool;
	ApList idle; /* most recently busy first */
	ApCrew crew;
	int32 jobs;
	int32 reserved;		/* for jobs that are to move here */
	int64 served_tick;	/* when it last gained or lost a worker */
	uint32 passed_over; /* see ApScheduler.round */

	/* Whether its jobs come as a stream; see rest.c. */
	int64 stream_tick;	/* runs ahead of the clock while they do */
	int64 awaited_tick; /* they do not count as one before this */

	/* For a lane of jobs that are claimed; see handler.c. */
	ApRef handler;
	int32 announced; /* the jobs that it offered when it was last ranked */
	int64 gained;	 /* the scheduler's counter when that last grew */

	/* Workers that died before starting a job, since one last ended a job */
	int32 start_failures; /* those that were started together count once */
	int32 examinations;	  /* failures that the maintainer has looked into */
	int64 retry_tick;	  /* no worker is started before this */
	bool suspect;		  /* the maintainer should look into the latest */
	ApLink in_suspects;
	ApCause cause;
} ApLane;

typedef struct ApPoolConfig
{
	bool exists;
	bool stopped;
	bool yield_to_clients;
	int32 min_workers;
	int32 max_workers;
	int32 capacity;
	int64 idle_timeout;
	int64 sample_interval;
	int64 cooldown;
	double rate_limit;
	uint32 condition_role; /* who set run_while */
	uint32 condition;	   /* a hash of its text, or 0 if there is none */
} ApPoolConfig;

typedef struct ApPoolStats
{
	int64 submitted;
	int64 ended[AP_JOB_STATES];
	int64 retried;
	int64 rejected;
	int64 queue_time;
	int64 exec_time;
	int64 workers_started;
	int64 workers_stopped;
	int64 reset_at;
} ApPoolStats;

/* What a pool's ready jobs need of the launcher; see dispatch.c. */
typedef enum ApNeed
{
	AP_NEED_NOTHING,
	AP_NEED_WORKER,	 /* keyed by how many workers its poorest lane has */
	AP_NEED_TIME,	 /* keyed by when a rate limit or a pause ends */
	AP_NEED_SOLO_END /* a job is running alone; see shared/solo.c */
} ApNeed;

#define AP_NEEDS (AP_NEED_SOLO_END + 1)

typedef struct ApPool
{
	ApNode node;	/* in its database's tree, by a number never reused */
	ApNode by_name; /* in its database's index, by a hash of the name */
	ApNode by_need; /* in the scheduler's tree for "need", if it has one */
	char name[AP_POOL_NAME_SIZE];
	ApRef database;
	int32 references;

	ApPoolConfig config;
	ApPoolConfig edited; /* as the editor's transaction sees it */
	int32 editor;
	bool dropping; /* its commit, or a rollback to a savepoint, may drop it */

	ApTree lanes;
	ApTree urgent; /* lanes with ready jobs, next to be served first */
	ApCrew crew;
	int32 target; /* limit on running jobs; see sizing/scaling.h */

	int32 depth; /* unfinished jobs */
	int32 jobs[AP_JOB_STATES];
	int32 offered; /* by its lanes, to workers */
	int32 retrying;
	int32 ending;	/* jobs that only wait for the maintainer to end them */
	int32 assigned; /* the sum of its lanes' "jobs" and "reserved" */

	ApNeed need;
	bool passed_over; /* as a whole, in the launcher's present round */
	bool visited;	  /* likewise, and listed in ApScheduler.visited_pools */
	ApRef next_visited;

	bool watched;	 /* the launcher is sampling it */
	bool shrank;	 /* an idle worker has left since the launcher looked */
	bool found_full; /* since the last sample */
	int64 next_start_tick; /* under the rate limit */
	int64 attempts_ended;
	int64 admitted_from_clients;

	/* Giving way to clients; see dispatch.c. */
	double pause_ratio; /* of pauses to the time in jobs; 0 for no pauses */
	int64 paid_tick;	/* when the jobs so far will have had their pauses */
	int64 resume_tick;	/* no job starts before this */

	/* Its run_while; see condition.c. */
	ApRef condition;
	int64 true_until; /* the tick at which its verdict lapses */

	/* Its groups and roles; see account.c. */
	ApTree accounts[AP_ACCOUNT_KINDS];
	ApRef default_account[AP_ACCOUNT_KINDS];
	int32 limited; /* accounts that have limits of their own */
	uint64 hash_seed;

	uint64 room_sleepers;
	uint64 quiet_sleepers;

	ApPoolStats stats;
} ApPool;

/* Returns whether two settings have one condition.  Needs no lock. */
static inline bool
ap_same_condition(const ApPoolConfig *a, const ApPoolConfig *b)
{
	return a->condition == b->condition &&
		   a->condition_role == b->condition_role;
}

/* Returns a pool's number, which is never reused.  Needs no lock. */
static inline int64
ap_pool_number(const ApPool *pool)
{
	return pool->node.key.major;
}

/* Returns a lane's pool.  It never changes, so this needs no lock. */
static inline ApPool *
ap_lane_pool(const ApLane *lane)
{
	return ap_at_nonnull(lane->pool);
}

/* Returns a lane's role.  It never changes, so this needs no lock. */
static inline uint32
ap_lane_role(const ApLane *lane)
{
	return (uint32) lane->by_role.key.major;
}

/*
 * Returns the pool of a job that has a lane, as every unfinished one does.  The
 * caller holds the lock or the job, or is running the job.
 */
static inline ApPool *
ap_job_pool(const ApJob *job)
{
	return ap_lane_pool(ap_at_nonnull(job->lane));
}

#endif /* AP_SCHEDULER_POOL_RECORD_H */
