/*-------------------------------------------------------------------------
 *
 * wait_run.c
 *	  Waiting for a run, with the jobs that join it meanwhile.
 *
 * The wait goes in rounds, each an ordinary wait for the jobs that are
 * unfinished when it begins.  A round looks only at jobs that are newer than
 * the last one's, unless none of those is unfinished and yet the run is.
 *
 * Every extern function takes the scheduler's lock itself.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/errors.h"
#include "base/scratch.h"
#include "commit/database.h"
#include "commit/durability.h"
#include "lookup/failure.h"
#include "lookup/lookup.h"
#include "miscadmin.h"
#include "waiting/wait_run.h"

/* Sets up a wait for one of the user's own runs. */
void
ap_run_wait_begin(ApRunWait *wait, const ApRunName *name)
{
	*wait = (ApRunWait){.name = *name};
}

/* Begins a round with the newer unfinished jobs, if there are any. */
static bool
begin_round(ApRunWait *wait)
{
	ApIds ids = {0};

	ap_run_add_unfinished(&ids, &wait->name, &ap_db->scheduled,
						  &wait->next_scheduled, true);
	ap_run_add_unfinished(&ids, &wait->name, &ap_db->spawned,
						  &wait->next_spawned, true);
	if (ids.count > 0)
		ap_wait_begin_in_memory(&wait->set, ids);
	wait->in_round = ids.count > 0;
	return wait->in_round;
}

/* Has the run ended?  Fails if it never will, for having an inert job. */
static bool
has_ended(const ApRunName *name)
{
	MemoryContext scratch = ap_scratch_begin();
	ApSavepoint savepoint = ap_actions_savepoint();
	ApRunStatus status;
	ApJobInfo info;

	(void) ap_run_status(name, &status);
	if (status.inert_id != 0)
		(void) ap_job_resolve(status.inert_id, AP_ACTION_REFERENCE, &info);
	ap_actions_undo(savepoint);
	ap_scratch_end(scratch);
	return status.unfinished == 0;
}

/*
 * Waits until the run has no unfinished job, and that is durable.  Returns
 * false at the deadline, and may then be called again.  It can fail as
 * ap_wait_for_all() can, and if one of the jobs is inert.
 */
bool
ap_run_wait(ApRunWait *wait, int64 deadline_tick)
{
	for (;;)
	{
		bool from_start = wait->next_scheduled == 0 && wait->next_spawned == 0;

		CHECK_FOR_INTERRUPTS();
		if (wait->in_round || begin_round(wait))
		{
			if (!ap_wait_for_ends(&wait->set, deadline_tick))
				return false;
			ap_run_wait_end(wait);
		}
		else if (has_ended(&wait->name))
			return ap_await_durability(true, true, deadline_tick);
		else if (from_start && ap_tick() >= deadline_tick)
			return false;
		else
			wait->next_scheduled = wait->next_spawned = 0;
	}
}

/* Ends the present round, if there is one, and gives back its references. */
void
ap_run_wait_end(ApRunWait *wait)
{
	if (!wait->in_round)
		return;
	ap_wait_promise_results(&wait->set);
	ap_wait_end(&wait->set);
	pfree(wait->set.ids.ids);
	wait->in_round = false;
}

/*
 * Raises the error of the run's first job to fail, or else of the first to be
 * canceled.  Returns if there is neither.
 */
void
ap_run_raise_failure(const ApRunName *name)
{
	ApRunStatus status;
	int64 first_id;

	(void) ap_run_status(name, &status);
	if (status.state != AP_JOB_FAILED && status.state != AP_JOB_CANCELED)
		return;

	(void) ap_run_members_in_state(name, status.state, &first_id);
	if (first_id != 0)
		ap_failure_raise(first_id);
	ereport(ERROR,
			errcode(ERRCODE_AP_CANCELED),
			errmsg("run %lld of task \"%s\" did not succeed",
				   (long long) name->number, name->task),
			status.state == AP_JOB_FAILED ?
			errdetail("The jobs that failed have left the history.") :
			errdetail("The jobs that were canceled have left the history."));
}
