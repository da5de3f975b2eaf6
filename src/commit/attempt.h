/*-------------------------------------------------------------------------
 *
 * attempt.h
 *	  One attempt at a job, and how its outcome is written and published.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_COMMIT_ATTEMPT_H
#define AP_COMMIT_ATTEMPT_H

#include "journal/row.h"
#include "shared/orders.h"
#include "shared/segment.h"

typedef enum ApPhase
{
	AP_PHASE_TAKEN,	  /* none of the job's command has run */
	AP_PHASE_FAILING, /* it has failed, and that is yet to be recorded */
	AP_PHASE_RUNNING, /* a commit now would be of only part of its work */
	AP_PHASE_ENDING,  /* the next commit records the outcome */
	AP_PHASE_RECORDED /* that commit has happened */
} ApPhase;

/*
 * All that the scheduler must be told of an outcome.  It has no pointers, so a
 * stranded process can send it to the launcher.
 */
typedef struct ApEnding
{
	ApJobState state;  /* a final state, WAITING, or DELAYED for a retry */
	bool snoozed;	   /* DELAYED, and the attempt is not spent */
	int64 retry_at;	   /* 0 unless DELAYED */
	uint64 commit_lsn; /* the end of the commit that recorded the outcome */
} ApEnding;

/* This is private to the process that makes the attempt, and needs no lock. */
typedef struct ApAttempt
{
	ApJob *job; /* NULL between jobs */
	ApPhase phase;
	int64 id;
	int number;						   /* 1 for the job's first attempt */
	int64 started_at;				   /* 0 if it is not known */
	const ApProgress *progress;		   /* to be kept in the outcome, or NULL */
	const struct ApMessages *messages; /* that it has raised, or NULL */
	int64 snooze_until; /* if not 0, its error only delays it until then */
	bool may_retry;		/* false if another attempt would fail the same way */
	bool has_state_row; /* the journal has one, which must be replaced */
	bool marked;		/* a committed transaction has written the mark */
	bool has_row;		/* "row" has been read */
	ApRow row;			/* of table "job" */
	ApRow outcome;		/* this and "ending" are set from AP_PHASE_ENDING on */
	ApEnding ending;
} ApAttempt;

extern void ap_attempt_init(ApAttempt *attempt, ApJob *job);
extern void ap_attempt_read_row(ApAttempt *attempt);
extern bool ap_attempt_is_overdue(const ApAttempt *attempt);
extern ApRow *ap_attempt_will_end(ApAttempt *attempt, ApJobState state);
extern void ap_attempt_will_fail(ApAttempt *attempt, const ErrorData *error);
extern void ap_attempt_will_snooze(ApAttempt *attempt);
extern void ap_attempt_log_failure(const ApAttempt *attempt,
								   const ErrorData *error);
extern void ap_attempt_write_mark(const ApAttempt *attempt);
extern void ap_attempt_write_outcome(const ApAttempt *attempt);
extern void ap_attempts_write_outcomes(ApAttempt *attempts, int count);
extern void ap_attempt_publish(ApPass *pass, ApJob *job, ApEnding ending);
extern void ap_progress_to_row(const ApProgress *progress, ApRow *outcome);

#endif /* AP_COMMIT_ATTEMPT_H */
