/*-------------------------------------------------------------------------
 *
 * run.h
 *	  Counting the jobs of a run.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SCHEDULER_RUN_H
#define AP_SCHEDULER_RUN_H

#include "scheduler/records.h"

/* A run with fewer scheduled jobs is counted anew whenever that is needed. */
#define AP_LARGE_RUN 64

/* How many of a run's waiting jobs can be asked for their progress */
#define AP_RUN_REPORTERS 8

/* How a job counts in its run */
typedef enum ApTally
{
	AP_TALLY_NONE, /* it has been removed */
	AP_TALLY_NEW,
	AP_TALLY_BLOCKED,
	AP_TALLY_LATER, /* awaits the run_at of its first attempt */
	AP_TALLY_DUE,	/* ready, or awaiting another attempt */
	AP_TALLY_RUNNING,
	AP_TALLY_WAITING,
	AP_TALLY_OK,
	AP_TALLY_FAILED,
	AP_TALLY_CANCELED,
	AP_TALLY_SKIPPED
} ApTally;

#define AP_TALLIES (AP_TALLY_SKIPPED + 1)

/* What all the jobs of a run add up to.  An unknown time is 0. */
typedef struct ApRunCounts
{
	int64 jobs[AP_TALLIES];
	int64 scheduled; /* how many of them are or were in the journal */
	int64 submitted_at;
	int64 finished_at;
	int64 logical_time; /* or AP_NO_LOGICAL_TIME */
	int64 last_id;		/* of the job that ended at finished_at */
} ApRunCounts;

/* No timestamp has this value. */
#define AP_NO_LOGICAL_TIME (PG_INT64_MIN + 1)
#define AP_NO_COUNTS ((ApRunCounts){.logical_time = AP_NO_LOGICAL_TIME})

typedef struct ApRun
{
	ApNode node;   /* in its database's tree, by (the task's hash, number) */
	int32 members; /* jobs in memory that point here */
	uint32 epoch;  /* the counts are right if this is the database's */
	ApRunCounts counts;

	/* When it last set to work, or 0, and how many jobs had ended by then */
	int64 active_since;
	int64 ended_before;

	int64 reporters[AP_RUN_REPORTERS]; /* ids of waiting jobs, or 0 */
} ApRun;

extern ApTally ap_tally_of(ApJobState state, bool has_started);
extern int64 ap_run_unfinished(const ApRunCounts *counts);
extern int64 ap_run_ended(const ApRunCounts *counts);

extern ApRun *ap_run_find(ApDatabase *database, ApKey key);
extern uint32 ap_run_drops(const ApDatabase *database, ApKey key);
extern ApRun *ap_run_create(ApPass *pass, ApDatabase *database, ApKey key,
							const ApRunCounts *counts);
extern void ap_run_discard(ApPass *pass, ApDatabase *database, ApRun *run);
extern void ap_run_drop(ApPass *pass, ApDatabase *database, ApRun *run);
extern void ap_run_join(ApPass *pass, ApRun *run, ApJob *job, bool counted);
extern void ap_run_track(ApPass *pass, ApJob *job);
extern void ap_run_leave(ApPass *pass, ApJob *job);

#endif /* AP_SCHEDULER_RUN_H */
