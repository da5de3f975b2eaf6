/*-------------------------------------------------------------------------
 *
 * settle.c
 *	  Ending and prolonging claims.
 *
 * To end a claim, the caller's transaction holds the job and writes the outcome
 * of its attempt.  The commit then ends the attempt, and a rollback leaves the
 * token good; see scheduler/outside.c.
 *
 * Each extern function takes the scheduler's lock itself, and fails if a token
 * that is not stale is for a job that the user may not control.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/rights.h"
#include "base/scratch.h"
#include "commit/actions.h"
#include "commit/attempt.h"
#include "commit/database.h"
#include "journal/state.h"
#include "miscadmin.h"
#include "operations/hold.h"
#include "outside/roles.h"
#include "outside/settle.h"
#include "scheduler/job.h"
#include "scheduler/outside.h"

/* Tokens dealt with in one pass */
#define BATCH 128

/* Outcomes are written together, or as soon as they fill this many bytes. */
#define MAX_UNWRITTEN (1024 * 1024)

/*
 * Decides the outcome, if it is to have one, of the attempt whose token is in
 * that position.
 */
typedef void (*Settler)(ApAttempt *attempt, int position, const void *arg);

/* Returns the token's job, or NULL if it is stale.  The caller has the lock. */
static ApJob *
find_relocking(ApPass *pass, ApRoles *roles, int64 token)
{
	for (;;)
	{
		ApJob *job = ap_claim_find(pass, ap_db, token);
		ApVerdict verdict =
			job ? ap_roles_ask_relocking(roles, job->role) : AP_GRANTED;

		if (verdict == AP_GRANTED)
			return job;
		if (verdict == AP_DENIED)
		{
			Oid owner = job->role;
			int64 id = ap_job_id(job);

			ap_unlock();
			ap_check_control(owner, id);
			*roles = (ApRoles){0};
			ap_lock();
		}
	}
}

/*
 * Holds and returns the token's job, waiting for any other holder, or returns
 * NULL if the token is stale.  The caller has the lock, and room for an action.
 */
static ApJob *
hold_relocking(ApPass *pass, ApRoles *roles, int64 token, TransactionId xid)
{
	for (;;)
	{
		ApJob *job = find_relocking(pass, roles, token);

		if (job && job->holder == AP_NO_PROC)
			ap_action_hold_job(pass, job, xid);
		if (job == NULL || job->holder == ap_my_proc())
			return job;

		ap_hold_unlock_and_await(job);

		/* Settling a prepared transaction may have freed an empty log. */
		ap_actions_reserve(2 * BATCH);
		ap_lock();
	}
}

/*
 * Holds the jobs of the tokens with that intent, a batch in each pass, and has
 * "settler" decide their outcomes, which are then written.
 */
static void
settle(const char *function, ApIds tokens, int intent, Settler settler,
	   const void *arg, ApIds *stale)
{
	TransactionId xid = ap_hold_transaction(function);
	MemoryContext scratch = ap_scratch_create();
	ApAttempt *attempts = palloc(sizeof(ApAttempt) * Min(tokens.count, BATCH));
	ApRoles roles = {0};

	for (int first = 0; first < tokens.count; first += BATCH)
	{
		int count = Min(tokens.count - first, BATCH);
		ApJob *jobs[BATCH];
		MemoryContext caller;
		ApPass *pass;

		CHECK_FOR_INTERRUPTS();
		ap_actions_reserve(2 * count);
		pass = ap_lock();
		for (int i = 0; i < count; i++)
		{
			jobs[i] = hold_relocking(pass, &roles, tokens.ids[first + i], xid);
			if (jobs[i])
				ap_action_intend(jobs[i], intent);
		}
		ap_unlock();

		for (int i = 0; i < count; i++)
		{
			if (jobs[i] == NULL)
				ap_ids_add(stale, tokens.ids[first + i]);
		}

		caller = MemoryContextSwitchTo(scratch);
		for (int i = 0, unwritten = 0; i < count; i++)
		{
			if (jobs[i])
			{
				ap_attempt_init(&attempts[unwritten], jobs[i]);
				settler(&attempts[unwritten], first + i, arg);
				if (attempts[unwritten].phase == AP_PHASE_ENDING)
					unwritten++;
			}
			if (i == count - 1 ||
				MemoryContextMemAllocated(scratch, false) > MAX_UNWRITTEN)
			{
				ap_attempts_write_outcomes(attempts, unwritten);
				unwritten = 0;
				MemoryContextReset(scratch);
			}
		}
		MemoryContextSwitchTo(caller);
	}
	MemoryContextDelete(scratch);
	pfree(attempts);
}

static void
decide_success(ApAttempt *attempt, int position, const void *arg)
{
	Jsonb *results = (Jsonb *) arg;
	ApRow *outcome = ap_attempt_will_end(attempt, AP_JOB_OK);

	/* Nothing else in the job's row bears on a success. */
	if (attempt->job->notifies)
		ap_attempt_read_row(attempt);
	else
		ap_row_init(&attempt->row, AP_TABLE_JOB);

	if (results && JB_ROOT_IS_ARRAY(results) && !JB_ROOT_IS_SCALAR(results))
		results = JsonbValueToJsonb(
			getIthJsonbValueFromContainer(&results->root, position));
	if (results)
		ap_state_row_set_json_result(outcome, results);
}

/*
 * Has the jobs end ok when this transaction commits.  "results" is NULL, an
 * array with an element for each token, or the result of the only token.
 */
void
ap_complete(ApIds tokens, Jsonb *results, ApIds *stale)
{
	settle("asyncpool.complete()", tokens, AP_INTENT_SUCCEED, decide_success,
		   results, stale);
}

/* Says what AP_INTENT_RESUME is to do with a job that we hold. */
static void
set_resumption(const ApAttempt *attempt, int64 resume_at, bool given_back)
{
	ApOutside *outside = ap_job_outside(attempt->job);

	outside->resume_at = resume_at;
	outside->given_back = given_back;
}

static void
decide_failure(ApAttempt *attempt, int position, const void *arg)
{
	ap_attempt_read_row(attempt);
	ap_attempt_will_fail(attempt, arg);
	if (attempt->ending.state == AP_JOB_FAILED)
		ap_hold_intend(attempt->job, AP_INTENT_FAIL);
	else
		set_resumption(attempt, attempt->ending.retry_at, false);
	ap_attempt_log_failure(attempt, arg);
}

/* Has the attempts end with that error when this transaction commits. */
void
ap_fail(ApIds tokens, const ErrorData *error, ApIds *stale)
{
	settle("asyncpool.fail()", tokens, AP_INTENT_RESUME, decide_failure, error,
		   stale);
}

static void
decide_release(ApAttempt *attempt, int position, const void *arg)
{
	int64 run_at = *(const int64 *) arg;

	set_resumption(attempt, run_at, true);

	/* The journal knows nothing of the claim, so there is nothing to undo. */
	if (run_at == 0)
		return;
	attempt->snooze_until = run_at;
	ap_attempt_will_snooze(attempt);
}

/*
 * Has the jobs wait again when this transaction commits, with their attempts
 * unspent: until run_at or, for 0, in their old places.
 */
void
ap_release(ApIds tokens, int64 run_at, ApIds *stale)
{
	settle("asyncpool.release()", tokens, AP_INTENT_RESUME, decide_release,
		   &run_at, stale);
}

/*
 * Has the leases last that long from now or, for 0, as long as they did last
 * time.  This takes effect at once, and writes nothing.
 */
void
ap_renew(ApIds tokens, int64 lease, ApIds *stale)
{
	ApRoles roles = {0};

	for (int i = 0; i < tokens.count; i++)
	{
		ApPass *pass = ap_lock();
		ApJob *job = find_relocking(pass, &roles, tokens.ids[i]);

		if (job)
			ap_claim_renew(pass, job, lease);
		ap_unlock();
		if (job == NULL)
			ap_ids_add(stale, tokens.ids[i]);
		CHECK_FOR_INTERRUPTS();
	}
}
