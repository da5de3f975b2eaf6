/*-------------------------------------------------------------------------
 *
 * cancel_reason.c
 *	  Saying who canceled a job, and why.
 *
 * A canceled job's state row ordinarily has no error; lookup/failure.c makes
 * one up.  If a reason is given, or the job had an error from an earlier
 * attempt, the row is given an error here, while the job is held.  A spawned
 * job has no such row.
 *
 * The scheduler's lock is taken for one job at a time.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/errors.h"
#include "base/scratch.h"
#include "journal/state.h"
#include "journal/write.h"
#include "lookup/lookup.h"
#include "miscadmin.h"
#include "operations/cancel_reason.h"
#include "operations/control.h"
#include "operations/hold.h"
#include "scheduler/job.h"

/* A job whose cancellation is to be explained */
typedef struct Victim
{
	int64 id;
	char *earlier_error; /* as a sentence, or NULL */
} Victim;

/* Can the job still be canceled, and has it an error so far? */
static bool
is_unfinished(int64 id, bool *may_have_error)
{
	bool unfinished;
	ApJob *job;

	ap_lock();
	job = ap_job_visible(id);
	unfinished =
		job && !job->spawn && !ap_state_is_final(ap_job_state_at_commit(job));
	*may_have_error = unfinished && job->has_state_row;
	ap_unlock();
	return unfinished;
}

static List *
find_victims(ApIds ids, bool all)
{
	MemoryContext scratch = ap_scratch_create();
	List *victims = NIL;

	for (int i = 0; i < ids.count; i++)
	{
		MemoryContext caller;
		bool may_have_error;
		Victim *victim;
		ApRow row;

		CHECK_FOR_INTERRUPTS();
		if (!is_unfinished(ids.ids[i], &may_have_error))
			continue;

		MemoryContextReset(scratch);
		caller = MemoryContextSwitchTo(scratch);
		may_have_error = may_have_error &&
						 ap_row_fetch(&row, AP_TABLE_STATE, ids.ids[i],
									  STATE_ERROR_MESSAGE + 1) &&
						 ap_row_has(&row, STATE_ERROR_CODE) &&
						 ap_row_has(&row, STATE_ERROR_MESSAGE);
		MemoryContextSwitchTo(caller);
		if (!may_have_error && !all)
			continue;

		victim = palloc0(sizeof(Victim));
		victim->id = ids.ids[i];
		if (may_have_error)
			victim->earlier_error =
				psprintf("An earlier attempt failed with %s: %s",
						 ap_row_text(&row, STATE_ERROR_CODE),
						 ap_row_text(&row, STATE_ERROR_MESSAGE));
		victims = lappend(victims, victim);
	}
	MemoryContextDelete(scratch);
	return victims;
}

/* Gives the job its error, if it has been canceled. */
static void
explain(const Victim *victim, const char *reason)
{
	ApSavepoint savepoint = ap_actions_savepoint();
	ApJob *job = ap_job_recall(victim->id, false);
	ApRow row;
	ApRow state;

	if (job == NULL || !ap_hold_take(job, GetCurrentTransactionId()) ||
		ap_job_held_state(job) != AP_JOB_CANCELED ||
		!ap_row_fetch_job(&row, victim->id, job->payload) ||
		!ap_row_fetch(&state, AP_TABLE_STATE, victim->id, 0) ||
		ap_state_row_status(&state) != AP_JOB_CANCELED)
	{
		ap_actions_undo(savepoint);
		return;
	}

	ap_row_set_text(&state, STATE_ERROR_CODE,
					unpack_sql_state(ERRCODE_AP_CANCELED));
	ap_row_set_text(&state, STATE_ERROR_MESSAGE,
					psprintf("%s was canceled by role \"%s\"%s%s",
							 ap_job_label(victim->id, &row),
							 GetUserNameFromId(GetUserId(), false),
							 reason ? ": " : "", reason ? reason : ""));
	ap_row_set_text(&state, STATE_ERROR_DETAIL, victim->earlier_error);
	ap_row_replace(&state);
	if (job->intent == 0)
		ap_hold_intend(job, AP_INTENT_RECORD);
}

/*
 * Does what ap_cancel() does, and records the user, the reason, which may be
 * NULL, and each job's earlier error.  The caller must not hold the lock.
 */
int
ap_cancel_with_reason(ApIds ids, const char *reason)
{
	List *victims = find_victims(ids, reason != NULL);
	int count = ap_cancel(ids);
	MemoryContext scratch = ap_scratch_begin();

	/* Like cancel() itself, this takes holds from the newest job down. */
	for (int i = list_length(victims) - 1; i >= 0; i--)
	{
		explain(list_nth(victims, i), reason);
		MemoryContextReset(scratch);
	}
	ap_scratch_end(scratch);
	return count;
}
