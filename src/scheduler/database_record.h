/*-------------------------------------------------------------------------
 *
 * database_record.h
 *	  The record of a database.
 *
 * The rules for all records, and their locking, are in records.h.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SCHEDULER_DATABASE_RECORD_H
#define AP_SCHEDULER_DATABASE_RECORD_H

#include "scheduler/pool_record.h"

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
	uint64 commit_lsn; /* of the latest outcome in the journal */
	uint64 spawn_lsn;  /* of the latest commit of a spawned job */
} ApDatabase;

/*
 * Returns how many of the jobs in a history have failed or been
 * canceled, given ApDatabase.history or a copy of it.
 */
static inline int64
ap_history_failures(const int64 *history)
{
	return history[AP_JOB_FAILED] + history[AP_JOB_CANCELED];
}

/* Returns a job's database.  It never changes, so this needs no lock. */
static inline ApDatabase *
ap_job_database(const ApJob *job)
{
	return ap_at_nonnull(job->database);
}

/* Returns a pool's database.  It never changes, so this needs no lock. */
static inline ApDatabase *
ap_pool_database(const ApPool *pool)
{
	return ap_at_nonnull(pool->database);
}

#endif /* AP_SCHEDULER_DATABASE_RECORD_H */
