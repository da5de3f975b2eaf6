/*-------------------------------------------------------------------------
 *
 * job_record.h
 *	  The record of a job, and its states.
 *
 * A job stays in memory until it is final, its outcome is recorded and nothing
 * refers to it; see ap_job_settle().
 *
 * The rules for all records, and their locking, are in records.h.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SCHEDULER_JOB_RECORD_H
#define AP_SCHEDULER_JOB_RECORD_H

#include "scheduler/list.h"
#include "scheduler/tree.h"

#define AP_NEVER PG_INT64_MAX
#define AP_NO_PROC (-1)
#define AP_PREPARED_PROC (1 << 22) /* stands for all prepared transactions */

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

	/* Records that a job has only if it needs them */
	ApRef turn;	   /* see serial_keys.c */
	ApRef dedupe;  /* see dedupe_keys.c */
	ApRef spawn;   /* an ApSpawn */
	ApRef ties;	   /* an ApTies */
	ApRef outside; /* an ApOutside */
	ApRef run;	   /* the ApRun that counts it; a stand-in may have none */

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

	uint8 state;  /* an ApJobState */
	uint8 home;	  /* see job_filing.c */
	uint8 run_if; /* an ApRunIf */
	uint8 cutoff; /* an ApCutoff */
	uint8 intent; /* AP_INTENT flags */
	uint8 chores; /* AP_CHORE flags */
	uint8 tally;  /* the ApTally under which its run counts it */
	uint8 place;  /* an ApPlace */
	bool on_agenda : 1;
	bool unrecorded : 1; /* final, but its row or notification is owed */
	bool removed : 1;	 /* unknown to users */
	bool recovered : 1;	 /* read from the journal, not submitted */
	bool has_state_row : 1;
	bool notifies : 1; /* its row names a channel */
	bool snoozed : 1;  /* since it was submitted or revived */
	bool scoped : 1;   /* it ends with the transaction that spawned it */
} ApJob;

typedef struct ApEdge
{
	ApRef self;
	ApRef dependency;
	ApRef dependent;
	uint32 verdict; /* what the dependent has been told of the dependency */
	ApLink of_dependency;
	ApLink of_dependent;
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

/* Returns whether a job in this state has failed or been canceled. */
static inline bool
ap_state_is_failure(int state)
{
	return state == AP_JOB_FAILED || state == AP_JOB_CANCELED;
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

/*
 * Returns the ApSpawn of a spawned job.  It never changes, so this needs no
 * lock.
 */
static inline ApSpawn *
ap_job_spawn(const ApJob *job)
{
	return ap_at_nonnull(job->spawn);
}

/*
 * Returns the id of the job at which a cascade began that goes on from this
 * one.  The caller holds the lock.
 */
static inline int64
ap_job_first_cause(const ApJob *job)
{
	return job->cause ? job->cause : ap_job_id(job);
}

#endif /* AP_SCHEDULER_JOB_RECORD_H */
