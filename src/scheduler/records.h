/*-------------------------------------------------------------------------
 *
 * records.h
 *	  What the scheduler knows.
 *
 *	 scheduler -> database -> pool -> lane -> workers, sublanes -> ready jobs
 *
 * A lane is one role's share of a pool, since a worker is a session of one
 * role.  A job stays in memory until it is final, its outcome is recorded and
 * nothing refers to it; see ap_job_settle().
 *
 * The scheduler has no server, clock, lock or recursion of its own.  Its caller
 * holds one lock, "the lock", which guards every field here unless its comment
 * says otherwise.  Reference counts and job states change only in this folder.
 * Times are microseconds, either on the wall clock ("_at") or on a monotonic
 * one ("_tick").  A "proc" is a small number that the caller gives a process.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SCHEDULER_RECORDS_H
#define AP_SCHEDULER_RECORDS_H

#include "scheduler/list.h"
#include "scheduler/tree.h"
#include "sizing/scaling.h"

#define AP_NEVER PG_INT64_MAX
#define AP_NO_PROC (-1)
#define AP_PREPARED_PROC (1 << 22) /* stands for all prepared transactions */
#define AP_POOL_NAME_SIZE 64

/* Scheduled jobs have ids below this, spawned ones from it up. */
#define AP_FIRST_SPAWNED_ID (INT64CONST(1) << 52)

typedef enum ApJobState
{
	AP_JOB_NEW, /* its transaction has not committed */
	AP_JOB_BLOCKED,
	AP_JOB_DELAYED,
	AP_JOB_READY,
	AP_JOB_PARKED, /* ready, but the database is read-only */
	AP_JOB_RUNNING,
	AP_JOB_CUT_OFF, /* its attempt awaits being written off */
	AP_JOB_WAITING, /* for its children or a signal, with no work to do */
	AP_JOB_OK,
	AP_JOB_FAILED,
	AP_JOB_CANCELED,
	AP_JOB_SKIPPED
} ApJobState;

#define AP_JOB_STATES (AP_JOB_SKIPPED + 1)

typedef enum ApRunIf
{
	AP_RUN_IF_OK,
	AP_RUN_IF_FAILED,
	AP_RUN_ALWAYS
} ApRunIf;

/* Why an attempt ended with no worker left to say so */
typedef enum ApCutoff
{
	AP_CUTOFF_NONE,
	AP_CUTOFF_LOST, /* the process, or the server, went away */
	AP_CUTOFF_CANCELED,
	AP_CUTOFF_TIMED_OUT,
	AP_CUTOFF_LAPSED,	/* the lease of its claim ran out */
	AP_CUTOFF_REFUSED,	/* the job's role cannot connect */
	AP_CUTOFF_NO_WORKER /* its lane's workers die before they can start it */
} ApCutoff;

/* What a job's holder has written to the journal, to take effect at commit */
#define AP_INTENT_CANCEL 0x01
#define AP_INTENT_REVIVE 0x02
#define AP_INTENT_REMOVE 0x04
#define AP_INTENT_RECORD 0x08
#define AP_INTENT_RESUME 0x10 /* its claim ends, and it waits again */
#define AP_INTENT_SIGNAL 0x20 /* it keeps a signal until it is free */
#define AP_INTENT_SUCCEED 0x40
#define AP_INTENT_FAIL 0x80

/* How a running job counts against max_running; see sublane.c. */
typedef enum ApPlace
{
	AP_PLACE_NONE,
	AP_PLACE_TAKEN,
	AP_PLACE_WANTED /* it has waited for other jobs, and is about to go on */
} ApPlace;

/* What a limit applies to; see account.c. */
typedef enum ApAccountKind
{
	AP_BY_GROUP,
	AP_BY_ROLE
} ApAccountKind;

#define AP_ACCOUNT_KINDS (AP_BY_ROLE + 1)

typedef struct ApJob
{
	ApNode by_id;  /* in its database's scheduled or spawned tree */
	ApNode queued; /* in the tree that "home" names */

	int64 run_at;	  /* 0 once it has passed */
	int64 changed_at; /* when it became ready, was cut off or ended; and see
						 rule_out() */
	int64 sequence;	  /* order of becoming ready, or of ending */
	int64 cause;	  /* the job whose end canceled this one, or 0 */
	uint64 sleepers;  /* channels to wake when it stops running or ends */
	uint64 payload;	  /* where its row is; opaque to the scheduler */

	ApRef database;
	ApRef lane;	   /* kept while it may yet run */
	ApRef sublane; /* likewise */
	ApRef worker;
	ApRef turn;
	ApRef dedupe;
	ApRef spawn;
	ApRef ties;
	ApRef outside;
	ApRef run; /* the ApRun that counts it; a stand-in may have none */

	/* Edges.  Those to dependencies are kept by how the dependency stands. */
	ApList dependents;
	ApList awaited;
	ApList satisfied;
	ApList spoiled; /* failed or canceled in front, skipped behind */

	/* Unfinished chores; see graph.c. */
	ApRef agenda_next;
	ApRef notify_cursor;
	ApRef inherit_cursor;

	uint32 role;
	int32 priority;
	int32 initial_priority;
	int32 attempts;
	int32 references; /* from transactions; keeps it in memory */
	int32 waiters;
	int32 holder; /* proc whose transaction holds it */
	uint32 holder_xid;

	uint8 state;
	uint8 home;
	uint8 run_if;
	uint8 cutoff;
	uint8 intent;
	uint8 chores;
	uint8 tally; /* the ApTally under which its run counts it */
	uint8 place; /* an ApPlace */
	bool on_agenda : 1;
	bool unrecorded : 1; /* final, but its row or notification is owed */
	bool removed : 1;	 /* unknown to users */
	bool recovered : 1;	 /* read from the journal, not submitted */
	bool has_state_row : 1;
	bool notifies : 1;
	bool snoozed : 1; /* since it was submitted or revived */
	bool scoped : 1;
} ApJob;

typedef struct ApEdge
{
	ApRef self;
	ApRef parent;
	ApRef child;
	uint32 verdict; /* what the child has been told of the parent */
	ApLink of_parent;
	ApLink of_child;
} ApEdge;

/* What a spawned job keeps in memory for want of a journal */
typedef struct ApSpawn
{
	ApNode by_task; /* keyed by (the task's hash, id), if run > 0 */
	int64 run;
	uint64 outcome;		  /* the caller's, like ApJob.payload */
	uint64 payload;		  /* ApJob.payload, once the job is gone */
	int64 bytes;		  /* behind payload and outcome */
	bool starved;		  /* an outcome could not be stored */
	ApRef labels;		  /* see listing.c */
	int64 outcome_bytes;  /* the part of "bytes" that is behind outcome */
	int64 promised_until; /* tick up to which a waiter may come for it, or 0 */
	ApRef unsuccessful;	  /* the job, once it has ended other than ok */
	ApLink link; /* in its database's list of those, then in the trash */
} ApSpawn;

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
	AP_NEED_WORKER, /* keyed by the claim of its poorest lane to a slot */
	AP_NEED_TIME,	/* keyed by when a rate limit or a pause ends */
	AP_NEED_SOLO_END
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
	int32 target; /* limit on running jobs; see scaling.h */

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

	bool needy;		 /* the launcher knows that it lacks a worker or a start */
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

/* One trip over the history, made a batch at a time */
typedef struct ApPruning
{
	bool active;   /* the rest is the maintainer's, and needs no lock */
	bool thorough; /* goes to the end, for old and removed jobs */
	int64 cursor;
	int64 oldest_at;
	int64 deleted;
	int64 trim_from; /* where the next one that is not thorough begins */
	bool sweeping;	 /* it is done with the jobs, and has come to the runs */
} ApPruning;

/* Rows that were copied into the journal, and have not been looked at yet */
typedef struct ApArrivals
{
	int64 count;
	uint32 newest_xid; /* of the transactions that wrote them */
	int64 lowest_id;   /* of the jobs among them */
	int64 highest_id;
} ApArrivals;

/* On a standby: how far memory has followed the table of pools */
typedef struct ApPoolsRead
{
	uint64 replayed; /* the end of replay when it last did */
	uint64 stamp;	 /* of the table's pages, as last seen */
	uint32 next_xid; /* all that had written to those pages precede this */
	bool settled;	 /* it has been read since all of those ended */
} ApPoolsRead;

#define AP_DROP_COUNTERS 32

/*
 * How far the order of ids is also that of submitted_at.  They differ after the
 * clock is set back, and among rows from elsewhere.  If a job was submitted
 * later than one with a higher id, that was no later than disordered_until.
 */
typedef struct ApChronology
{
	int64 last_id;
	int64 latest_at;
	int64 disordered_until; /* 0 if there is no such job */
} ApChronology;

typedef struct ApDatabase
{
	ApNode node;  /* keyed by the caller's names for it */
	int64 number; /* tells which were there before a given moment */
	int32 references;
	bool loaded;
	bool dropped;

	ApTree pools;
	ApTree pool_names;
	ApTree scheduled;
	ApTree spawned;
	ApTree tasks;
	ApTree dedupe_keys;
	ApTree serial_keys;
	int32 chores; /* jobs on some pass's agenda */

	/* See handler.c and outside.c. */
	ApTree handlers;
	ApTree claimed;
	ApTree expectant;
	int64 last_token;

	/* Runs; see run.c. */
	ApTree runs;
	uint32 run_epoch; /* moves when rows are written behind our back */
	uint32 run_drops[AP_DROP_COUNTERS];
	int64 run_rows;	   /* about how many rows table run has */
	int64 new_failure; /* see upkeep/resumable.c */

	/* For listing.c.  Each array has the scheduled jobs, then the spawned. */
	ApTree labels;
	ApTree set_aside; /* by state: jobs that no other queue has */
	ApList unsuccessful;
	int32 unfinished[2][AP_JOB_STATES];
	ApChronology chronology[2];

	/* Changes to limits by transactions; see admission/limits.c. */
	int64 limit_edits_begun;
	int64 limit_edits_ended;
	uint32 limits_xid; /* is copying rows of limits in, or 0; see arrival.c */

	/* Where ap_database_tidy() goes on */
	int64 tidy_pool;
	int64 tidy_role;

	/* Work for the maintainer */
	ApRef maintainer;
	ApTree unrecorded;
	ApTree cut_off;
	ApTree ending; /* see ties.c */
	ApTree parked;
	bool suspect; /* it, or one of its lanes, may no longer work */
	ApList suspect_lanes;
	int64 cron_at;
	int64 oldest_at;  /* when the oldest job in the history finished */
	bool has_removed; /* the history has rows that can go at once */
	ApPruning pruning;
	int start_failures; /* of maintainers, in a row */

	/* Not before these: */
	int64 maintain_tick; /* start a maintainer */
	int64 writable_tick; /* see whether it is still read-only */
	int64 expire_tick;	 /* search the history for old jobs */
	int64 trim_tick;	 /* shorten the history */

	int64 history[AP_JOB_STATES]; /* finished jobs in the journal */

	/* These are for the code above the scheduler. */
	int64 next_id;
	int64 id_limit;
	int64 last_foreign_id; /* highest that awaits adoption, or 0 */
	bool awaits_adoption;  /* some job or cron entry does */
	ApArrivals arrivals;
	ApPoolsRead pools_read;
	uint64 commit_lsn;	/* of the latest outcome in the journal */
	uint64 spawn_lsn;	/* of the latest commit of a spawned job */
	uint64 submissions; /* moves whenever jobs are published */
} ApDatabase;

/* The conditions of pools wait in two lines; see condition.c. */
#define AP_CONDITION_LINES 2

typedef struct ApScheduler
{
	ApArena arena;
	ApTree databases;
	ApTree workers;
	ApTree prepared; /* transactions; see commit/prepared.c */
	ApTree timers;
	ApTree conditions[AP_CONDITION_LINES];
	ApTree deadlines;
	ApTree account_timers;
	ApTree kept;  /* finished spawned jobs, oldest first */
	ApList trash; /* ApSpawns whose payloads the caller must free */
	int64 kept_bytes;
	ApTree promised; /* finished spawned jobs that were just waited for */
	int64 promised_bytes;
	int64 outcome_bytes; /* of all spawned jobs */
	int64 counter;		 /* source of sequences, stamps and serial numbers */
	int64 launcher_at;	 /* when the launcher means to wake */
	ApCrew crew;
	int64 start_failures;
	bool maintainer_wanted; /* some database waits for one to leave */

	/* The worker whose job is to run alone, until that tick; see solo.c. */
	ApRef soloist;
	int64 solo_until;

	/* The sharing of slots; see slots.c. */
	ApTree needs[AP_NEEDS]; /* pools, by what they need of the launcher */
	uint32 round; /* a lane passed over in this one bears its number + 1 */
	ApRef visited_pools; /* in this round */
	bool out_of_slots;
	int32 slots_promised; /* by leaving workers, to no one yet */
	int32 slots_wanted;	  /* from busy workers, ... */
	int32 poorest;		  /* ... for lanes that have this many */
} ApScheduler;

/*
 * One stay under the lock: the time going in, and what is left to do coming
 * out.  Before it unlocks for good, the caller runs ap_graph_work() until the
 * agenda is empty and then ap_dispatch(); afterwards it wakes the processes
 * named here.  Processes share 64 channels, so a wake-up can be spurious.
 */
#define AP_PASS_POOLS 8

typedef struct ApPass
{
	ApScheduler *scheduler;
	int64 now;
	int64 tick;
	ApRef agenda;
	int touched;
	ApPool *pools[AP_PASS_POOLS];
	int64 raised; /* counts the jobs whose priority has gone up */
	uint64 wake;
	bool wake_launcher;
} ApPass;

#define AP_CHANNELS 64

/*
 * Returns the bit that stands for a process in a set of sleepers, or 0 for
 * AP_NO_PROC.
 */
static inline uint64
ap_channel(int proc)
{
	return proc == AP_NO_PROC ? 0 : UINT64CONST(1) << (proc % AP_CHANNELS);
}

/* Empties a set of sleepers, who are woken when the pass releases the lock. */
static inline void
ap_pass_wake(ApPass *pass, uint64 *sleepers)
{
	pass->wake |= *sleepers;
	*sleepers = 0;
}

#define ap_new(pass, type) \
	((type *) ap_arena_alloc(&(pass)->scheduler->arena, sizeof(type)))
#define ap_delete(pass, record) \
	ap_arena_free(&(pass)->scheduler->arena, record, sizeof(*(record)))

/*
 * The definitions from here to ap_state_may_have_blockers() are the only code
 * that depends on the order of ApJobState.
 */

/* Visits the final states: ok, failed, canceled and skipped, in that order. */
#define ap_final_state_foreach(state) \
	for (int state = AP_JOB_OK; (state) < AP_JOB_STATES; (state)++)

/* Returns whether a job in this state has ended. */
static inline bool
ap_state_is_final(int state)
{
	return state >= AP_JOB_OK;
}

/* Returns whether a job in this state may be waiting for other jobs. */
static inline bool
ap_state_may_have_blockers(int state)
{
	return state <= AP_JOB_BLOCKED;
}

/* Returns whether an id is that of a spawned job, not a scheduled one. */
static inline bool
ap_id_is_spawned(int64 id)
{
	return id >= AP_FIRST_SPAWNED_ID;
}

/* Returns a job's id.  It never changes, so this needs no lock. */
static inline int64
ap_job_id(const ApJob *job)
{
	return job->by_id.key.major;
}

/*
 * Returns whether a job has run since it was submitted or revived, if only to
 * snooze.  The caller holds the lock.
 */
static inline bool
ap_job_has_started(const ApJob *job)
{
	return job->attempts > 0 || job->snoozed;
}

/* Returns the job whose "queued" node this is, or NULL for NULL. */
static inline ApJob *
ap_queued_job(ApNode *node)
{
	return ap_node_owner(ApJob, queued, node);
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

/* For records whose first member is the tree's node; none may be removed. */
#define ap_tree_foreach(type, record, tree) \
	for (type *record = ap_tree_first(tree); (record) != NULL; \
		 (record) = ap_tree_next((ApNode *) (record)))

#endif /* AP_SCHEDULER_RECORDS_H */
