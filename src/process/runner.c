/*-------------------------------------------------------------------------
 *
 * runner.c
 *	  Making one attempt at a job, in a worker.
 *
 * This checks that the job may run, sets up the session, runs the command, and
 * records the failure if anything raises an error.  Nothing here is called with
 * the scheduler's lock held.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "base/clock.h"
#include "base/compat.h"
#include "base/errors.h"
#include "base/rights.h"
#include "base/scratch.h"
#include "batches/halving.h"
#include "batches/planner.h"
#include "commit/database.h"
#include "commit/own_attempt.h"
#include "commit/snooze.h"
#include "exec/command.h"
#include "exec/environment.h"
#include "exec/residue.h"
#include "exec/session.h"
#include "exec/withheld.h"
#include "jit/jit.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "process/client.h"
#include "process/patience.h"
#include "process/runner.h"
#include "replication/slot.h"
#include "shared/latch.h"
#include "shared/orders.h"
#include "shared/solo.h"
#include "shared/strikes.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/portal.h"
#include "utils/timeout.h"

/* Between tries to record a failure, when the journal cannot be written */
#define RECORD_RETRY_INTERVAL USECS_PER_SEC

/* After so many such tries, a worker that is out of memory exits. */
#define OUT_OF_MEMORY_TRIES 5

/* Four texts of this length fit one entry of a B-tree. */
#define ABRIDGED_BYTES 500

static emit_log_hook_type next_log_hook = NULL;

/* What the current attempt has raised */
static ApMessages *messages = NULL;

/* The error that is ending this process, if it is the job's own */
static ErrorData *fatal_error = NULL;

/* Shows the job in pg_stat_activity, and its name in our own views. */
static void
announce(int64 id, const ApRow *row, const char *command)
{
	char label[NAMEDATALEN] = "asyncpool job ";

	debug_query_string = command;
	pgstat_report_activity(STATE_RUNNING, command);
	pg_lltoa(id, label + strlen(label));
	pgstat_report_appname(label);

	if (ap_row_has(row, JOB_NAME))
	{
		const char *name = ap_row_text(row, JOB_NAME);
		int length = pg_mbcliplen(name, (int) strlen(name), NAMEDATALEN - 1);

		ap_lock();
		strlcpy(ap_my_process()->job_name, name, length + 1);
		ap_unlock();
	}
}

/* Raises an error, after which no retry is allowed, if the job must not run. */
static void
check_may_run(ApAttempt *attempt, const ApRow *row, int strikes)
{
	attempt->may_retry = false;
	if (!ap_row_has(row, JOB_COMMAND))
		ereport(ERROR,
				errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("job's row is missing from table asyncpool.job"));
	if (strikes >= AP_MAX_STRIKES)
		ereport(ERROR,
				errcode(ERRCODE_AP_CUT_OFF),
				errmsg("job has crashed the server %d times", strikes),
				errhint("The server log says how its process died."));
	ap_role_can_run(attempt->job->role, ap_row_bool(row, JOB_NEEDS_LOGIN),
					true);
	attempt->may_retry = true;
}

/* Gives the session the job's settings, and leaves a transaction open. */
static void
apply_settings(const ApRow *row)
{
	MemoryContext context = CurrentMemoryContext;

	/* Such settings as the isolation level act when a transaction starts. */
	if (ap_environment_apply(row))
	{
		CommitTransactionCommand();
		StartTransactionCommand();
		MemoryContextSwitchTo(context);
	}
}

static ApAttemptResult
prepare_and_run(ApAttempt *attempt, int64 counter)
{
	MemoryContext context = CurrentMemoryContext;
	bool scheduled = !ap_id_is_spawned(attempt->id);
	const ApRow *row = &attempt->row;
	const char *command;
	int strikes;

	/* This can wait, which must not count against a transaction_timeout. */
	strikes = scheduled ? ap_solo_enter(attempt->job) : 0;
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	MemoryContextSwitchTo(context);
	if (!ap_database_verify() ||
		ap_session_is_outdated(attempt->job->sequence, counter,
							   ap_own_worker()->job_started_tick))
		return AP_RESULT_OUTDATED;
	if (scheduled && ap_database_is_read_only())
		return AP_RESULT_READ_ONLY;

	ap_attempt_read_row(attempt);
	if (ap_residue_hinders(row))
		return AP_RESULT_OUTDATED;
	check_may_run(attempt, row, strikes);
	command = ap_row_text(row, JOB_COMMAND);
	announce(attempt->id, row, command);
	apply_settings(row);

	/* A cancel may have come while signals were being ignored. */
	ap_order_obey(false);
	if (ap_row_has(row, JOB_BATCHES) && ap_batches_intercept(attempt))
		return AP_RESULT_RECORDED;
	if (ap_row_has(row, JOB_TIMEOUT))
		ap_order_set_timeout(ap_duration(row->values[JOB_TIMEOUT]));
	ap_run_command(attempt, command);
	return AP_RESULT_RECORDED;
}

/*
 * Cleans up after an error as a backend does, and returns a copy of the error.
 */
static ErrorData *
recover(MemoryContext context)
{
	ErrorData *error;

	HOLD_INTERRUPTS();
	disable_all_timeouts(false);
	QueryCancelPending = false;
	MemoryContextSwitchTo(context);
	error = CopyErrorData();
	FlushErrorState();
	debug_query_string = NULL;
	AbortOutOfAnyTransaction();
	PortalErrorCleanup();
	if (MyReplicationSlot)
		ReplicationSlotRelease();
	jit_reset_after_error();
	MemoryContextSwitchTo(context);
	RESUME_INTERRUPTS();
	return error;
}

/*
 * Adds a hint if the job failed because we ran it with row_security off, as we
 * do if it lacks a setting that a policy might read; see withheld.c.
 */
static void
explain_row_security(const ApRow *row, ErrorData *error)
{
	const char *name = row ? ap_withheld_among_others(row) : NULL;

	if (name && error->sqlerrcode == ERRCODE_INSUFFICIENT_PRIVILEGE &&
		error->funcname && strcmp(error->funcname, "check_enable_rls") == 0)
		error->hint = psprintf(
			"The session that submitted the job had set \"%s\", which the job lacks. "
			"Submit the job again, with that setting listed in asyncpool.inherit_settings or given in settings if a policy reads it.",
			name);
}

/*
 * Tries to replace a batch that has failed by its halves.  "order" is what it
 * had been told.  It can be canceled meanwhile, so this returns the order anew.
 */
static ApOrder
try_to_split(ApAttempt *attempt, ApOrder order)
{
	MemoryContext context = CurrentMemoryContext;

	ap_lock();
	ap_order_begin(AP_ORDER_RUN);
	ap_unlock();
	attempt->phase = AP_PHASE_TAKEN;
	PG_TRY();
	{
		StartTransactionCommand();
		MemoryContextSwitchTo(context);
		apply_settings(&attempt->row);
		ap_batch_split(attempt);
		AbortOutOfAnyTransaction();
	}
	PG_CATCH();
	{
		/* The batch's own error is the one to record. */
		(void) recover(context);
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	return ap_order_withdraw() == AP_ORDER_CANCEL ? AP_ORDER_CANCEL : order;
}

/* Records the failure.  Returns NULL, or the error that prevented that. */
static ErrorData *
try_to_record(ApAttempt *attempt, const ErrorData *error, ApOrder order)
{
	MemoryContext context = CurrentMemoryContext;
	ErrorData *volatile trouble = NULL;

	PG_TRY();
	{
		/* The job's own settings, lock_timeout above all, no longer apply. */
		ap_reset_settings();
		ap_attempt_record_end(attempt, order, error);
	}
	PG_CATCH();
	{
		trouble = recover(context);

		/* It is too late for a trigger on the journal to snooze the job. */
		(void) ap_snooze_take();
	}
	PG_END_TRY();
	return trouble;
}

static void
abridge(char *string)
{
	if (string != NULL)
		string[pg_mbcliplen(string, (int) strlen(string), ABRIDGED_BYTES)] =
			'\0';
}

/*
 * Records the failure, trying again until that works or the worker has to stop
 * waiting for a locked journal.
 */
static void
record_failure(ApAttempt *attempt, ErrorData *error)
{
	MemoryContext scratch = ap_scratch_create();
	ApOrder order = ap_order_withdraw();

	if (ap_batch_may_split(attempt, error, order))
		order = try_to_split(attempt, order);
	if (attempt->phase == AP_PHASE_RECORDED)
		return;

	explain_row_security(ap_own_job_row(), error);
	for (int tries = 0; !ap_patience_ran_out(); tries++)
	{
		ErrorData *trouble;

		MemoryContextSwitchTo(scratch);
		trouble = try_to_record(attempt, error, order);
		if (attempt->phase == AP_PHASE_RECORDED || ap_patience_ran_out())
			break;

		/* A DBA's index on the error's texts may not take long ones. */
		if (trouble->sqlerrcode == ERRCODE_PROGRAM_LIMIT_EXCEEDED)
		{
			abridge(error->message);
			abridge(error->detail);
			abridge(error->hint);
			abridge(error->context);
		}

		/* A maintainer, being another process, can write the attempt off. */
		if (trouble->sqlerrcode == ERRCODE_OUT_OF_MEMORY &&
			tries >= OUT_OF_MEMORY_TRIES)
			ereport(FATAL,
					errcode(ERRCODE_OUT_OF_MEMORY),
					errmsg("could not record the failure of asyncpool job %lld: %s",
						   (long long) attempt->id, trouble->message));

		/* The disk may be full.  Neither lose the outcome nor rerun the job. */
		if (tries == 0)
			ereport(LOG,
					errmsg("could not record the failure of asyncpool job %lld, and will keep trying: %s",
						   (long long) attempt->id, trouble->message));
		HOLD_CANCEL_INTERRUPTS();
		ap_latch_wait(AP_EVENT_JOURNAL, tries == 0 ? 0 : RECORD_RETRY_INTERVAL);
		QueryCancelPending = false;
		RESUME_CANCEL_INTERRUPTS();
		attempt->has_row = false;
		MemoryContextReset(scratch);
	}
}

/*
 * transaction_timeout and exit_on_error end the process instead of raising an
 * error that we could catch.  Being terminated, or losing a conflict with
 * recovery, is not the job's doing, and leaves it cut off.
 */
static void
note_fatal_error(ErrorData *error)
{
	static bool seen = false;

	if (error->elevel == FATAL && !seen)
	{
		seen = true;
		if (ap_own_job() && error->sqlerrcode != ERRCODE_ADMIN_SHUTDOWN &&
			!RecoveryInProgress())
		{
			MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

			fatal_error = CopyErrorData();
			MemoryContextSwitchTo(caller);
		}
	}
	if (next_log_hook)
		next_log_hook(error);
}

/*
 * Records, as the process exits, the error that note_fatal_error() kept.  If
 * this fails too, the exit goes on, and the job counts as cut off.
 */
static void
record_fatal_error(int code, Datum arg)
{
	ApAttempt *attempt = (ApAttempt *) DatumGetPointer(arg);

	if (fatal_error == NULL || attempt->phase == AP_PHASE_RECORDED)
		return;
	AbortOutOfAnyTransaction();
	MemoryContextSwitchTo(TopMemoryContext);
	attempt->has_row = false;
	attempt->snooze_until = ap_snooze_take();
	ResetAllOptions();
	ap_attempt_record_end(attempt, ap_order_withdraw(), fatal_error);
}

/*
 * Arranges for jobs' messages to be kept, and for an error that ends the
 * process to be recorded as the failure of the given attempt.  Call it once,
 * without the lock, after ap_child_start(), whose exit callback must run later.
 */
void
ap_runner_init(ApAttempt *attempt)
{
	messages = ap_client_connect();
	next_log_hook = emit_log_hook;
	emit_log_hook = note_fatal_error;
	before_shmem_exit(record_fatal_error, PointerGetDatum(attempt));
}

/*
 * Makes the attempt that was just begun, and returns what the caller is to do
 * with the job.  An error of the job's is recorded, not raised, and no
 * transaction is left open.  "counter" is the scheduler's counter as it was
 * when the job was taken.  The current memory context must last until the
 * outcome has been published.  The caller must not hold the lock.
 */
ApAttemptResult
ap_run_job(ApAttempt *attempt, int64 counter)
{
	MemoryContext context = CurrentMemoryContext;
	volatile ApAttemptResult result = AP_RESULT_RECORDED;
	ErrorData *volatile error = NULL;

	ap_messages_clear(messages);
	attempt->messages = messages;
	PG_TRY();
	{
		result = prepare_and_run(attempt, counter);
	}
	PG_CATCH();
	{
		error = recover(context);
		attempt->snooze_until = ap_snooze_take();
	}
	PG_END_TRY();

	if (error && attempt->phase != AP_PHASE_RECORDED)
		record_failure(attempt, error);
	if (error && attempt->phase != AP_PHASE_RECORDED)
		result = AP_RESULT_LOCKED_OUT;
	ap_order_withdraw();
	if (IsTransactionOrTransactionBlock())
		AbortOutOfAnyTransaction();

	ap_solo_leave();
	if (result == AP_RESULT_RECORDED &&
		ap_state_is_final(attempt->ending.state))
		ap_strikes_forgive(attempt->id);
	debug_query_string = NULL;
	MemoryContextSwitchTo(context);
	return result;
}
