/*-------------------------------------------------------------------------
 *
 * own_attempt.c
 *	  The attempt that a worker or a maintainer is making itself.
 *
 * This is where "exactly once" comes from: a scheduled job's outcome row is
 * written in the job's own last transaction, just before it commits.  The
 * commit need not wait for the disk, since a crash that loses it loses effects
 * and outcome together, and the job runs again.  A job that commits earlier
 * than that leaves a mark in its first commit, and is not run again unasked.
 *
 * The state here is private to the process.  Each function says whether it
 * needs the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "base/clock.h"
#include "base/compat.h"
#include "base/errors.h"
#include "commit/attempt.h"
#include "commit/database.h"
#include "commit/own_attempt.h"
#include "commit/remote.h"
#include "journal/state.h"
#include "scheduler/outside.h"
#include "scheduler/ties.h"
#include "storage/ipc.h"

/* What synchronous_commit was, while we have it turned off */
#define NOT_OVERRIDDEN (-1)
static int saved_synchronous_commit = NOT_OVERRIDDEN;

/* Both are NULL unless this process is a worker or a maintainer. */
static ApAttempt *own = NULL;
static ApWorker *own_worker = NULL;

/* Set if the current transaction has written the mark or outcome of "own" */
static bool recording = false;

/* Set if the transaction for an outcome was begun while the process exits */
static bool recording_at_exit = false;

/*
 * Makes "attempt" this process's own, so that every commit writes its mark or
 * its outcome, and notes the process's record.  Exit callbacks use the attempt,
 * so it must not be on the stack.  Needs no lock.
 */
void
ap_attempt_bind(ApAttempt *attempt, ApWorker *worker)
{
	own = attempt;
	own_worker = worker;
}

/*
 * Begins the process's own attempt at a job that it has just taken.  From now
 * on a worker's job can be canceled.  The caller holds the lock.
 */
void
ap_attempt_begin(ApAttempt *attempt, ApJob *job)
{
	ApProcess *process = ap_my_process();

	ap_attempt_init(attempt, job);

	/* pass->now was read before locking, and may precede the submission. */
	own_worker->job_started_at = GetCurrentTimestamp();
	if (own_worker->lane)
		attempt->started_at = own_worker->job_started_at;
	attempt->progress = &process->progress;
	process->progress.reported = false;
	process->job_name[0] = '\0';
	ap_order_begin(job->cutoff == AP_CUTOFF_NONE ? AP_ORDER_RUN :
												   AP_ORDER_NONE);
	if (ap_job_deadline(job) != 0)
		process->deadline_tick =
			ap_tick() + ap_job_deadline(job) - own_worker->job_started_at;
}

/*
 * Records, in a transaction of its own, that the process's own attempt did not
 * succeed.  If "order" told the job to stop, it was canceled or timed out, and
 * otherwise it snoozed or failed with "error".  If the extension has been
 * dropped, nothing is written and the job counts as canceled.  Fails if the
 * outcome cannot be written.  The caller must not be in a transaction, or hold
 * the lock.
 */
void
ap_attempt_record_end(ApAttempt *attempt, ApOrder order, const ErrorData *error)
{
	MemoryContext caller = CurrentMemoryContext;
	ErrorData timeout = {.sqlerrcode = ERRCODE_AP_TIMED_OUT,
						 .message = "job timed out",
						 .context = error->context};
	ErrorData eviction = {
		.sqlerrcode = ERRCODE_CONFIGURATION_LIMIT_EXCEEDED,
		.message = "job cannot go on after an error in a wait",
		.detail = "Other jobs of its group or role had reached max_running.",
		.context = error->context};

	if (order == AP_ORDER_EVICT && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		error = &eviction;
	if (order != AP_ORDER_CANCEL && ap_attempt_is_overdue(attempt))
	{
		order = AP_ORDER_TIME_OUT;
		timeout.detail = "Its total_timeout passed while it ran.";
	}
	if (order == AP_ORDER_TIME_OUT)
		error = &timeout;
	attempt->phase = AP_PHASE_FAILING;
	recording_at_exit = proc_exit_inprogress;
	ap_start_own_transaction();
	MemoryContextSwitchTo(caller);
	if (!ap_database_verify())
	{
		AbortCurrentTransaction();
		ap_attempt_will_end(attempt, AP_JOB_CANCELED);
		attempt->phase = AP_PHASE_RECORDED;
		return;
	}

	ap_attempt_read_row(attempt);
	if (order == AP_ORDER_CANCEL)
		ap_attempt_will_end(attempt, AP_JOB_CANCELED);
	else if (attempt->snooze_until != 0 && order != AP_ORDER_TIME_OUT)
		ap_attempt_will_snooze(attempt);
	else
		ap_attempt_will_fail(attempt, error);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);

	if (order != AP_ORDER_CANCEL && !attempt->ending.snoozed)
		ap_attempt_log_failure(attempt, error);
}

/*
 * Turns the success of a job that waits for its children into WAITING, unless
 * it has none, or they have all succeeded already.  This comes as late as it
 * can, when the job can submit no more.
 */
static void
await_children(ApAttempt *attempt)
{
	const ApTies *ties = ap_job_ties(attempt->job);
	bool waits;

	if (attempt->ending.state != AP_JOB_OK ||
		!ap_row_bool(&attempt->row, JOB_WAIT_FOR_CHILDREN))
		return;
	ap_lock();
	waits = ties->children.count > 0 || ties->child_may_fail;
	ap_unlock();
	if (!waits)
		return;
	attempt->ending.state = AP_JOB_WAITING;
	ap_state_row_set_status(&attempt->outcome, AP_JOB_WAITING);
	ap_row_set_int64(&attempt->outcome, STATE_WAITING_SINCE,
					 GetCurrentTimestamp());
}

/*
 * Writes the outcome of the process's own attempt if this commit is its last,
 * or its mark if this is the first of several.  Does nothing if there is no
 * such attempt.  Fails if the job has been told to stop, or the row cannot be
 * written.  Called before every commit, without the lock.
 */
void
ap_attempt_before_commit(void)
{
	/* A process that is exiting aborts the job, then may commit clean-up. */
	if (ap_own_job() == NULL || (proc_exit_inprogress && !recording_at_exit) ||
		(own->phase != AP_PHASE_ENDING && own->phase != AP_PHASE_RUNNING))
		return;

	/* The job may have caught the error that was meant to stop it. */
	ap_order_obey(own->phase == AP_PHASE_ENDING);

	if (own->phase == AP_PHASE_ENDING && own->job->ties)
		await_children(own);
	if (own->phase == AP_PHASE_ENDING)
		ap_attempt_write_outcome(own);
	else if (!own->marked && !ap_id_is_spawned(own->id))
		ap_attempt_write_mark(own);

	/*
	 * A spawned job is never run again, and one that another server has a part
	 * in must not be, so their commits wait as usual.
	 */
	if (own->phase == AP_PHASE_ENDING && !ap_id_is_spawned(own->id) &&
		!ap_may_involve_other_servers())
	{
		saved_synchronous_commit = synchronous_commit;
		synchronous_commit = SYNCHRONOUS_COMMIT_OFF;
	}
	recording = true;
}

/*
 * Notes whether what ap_attempt_before_commit() wrote has committed.  Called
 * after every commit and abort.  It cannot fail, and needs no lock.
 */
void
ap_attempt_after_transaction(bool committed)
{
	if (saved_synchronous_commit != NOT_OVERRIDDEN)
		synchronous_commit = saved_synchronous_commit;
	saved_synchronous_commit = NOT_OVERRIDDEN;

	if (committed && recording && own->phase == AP_PHASE_ENDING)
	{
		own->phase = AP_PHASE_RECORDED;
		own->ending.commit_lsn = XactLastCommitEnd;
	}
	else if (committed && recording)
		own->marked = own->has_state_row = true;
	recording = false;
}

/* Returns the job that this process is running, or NULL.  Needs no lock. */
ApJob *
ap_own_job(void)
{
	return own ? own->job : NULL;
}

/*
 * Returns the row of the job that this process is running, or NULL if there is
 * no job or its row has not been read yet.  Needs no lock.
 */
const ApRow *
ap_own_job_row(void)
{
	return ap_own_job() && own->has_row ? &own->row : NULL;
}

/*
 * Returns this process's record if it is a worker or a maintainer, and
 * otherwise NULL.  Needs no lock.
 */
ApWorker *
ap_own_worker(void)
{
	return own_worker;
}
