/*-------------------------------------------------------------------------
 *
 * snooze.c
 *	  A job's request to be rolled back and run again later.
 *
 * The request is an error, of the one class that PL/pgSQL's WHEN OTHERS lets
 * pass.  A job that catches it all the same cannot commit, and so still
 * snoozes.  Nothing here takes the scheduler's lock, and the caller must not
 * hold it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "commit/own_attempt.h"
#include "commit/snooze.h"
#include "storage/ipc.h"
#include "utils/timestamp.h"

/* When this process's job has asked to run again, or 0 */
static TimestampTz requested = 0;

static void
unwind(void)
{
	ereport(ERROR,
			errcode(ERRCODE_QUERY_CANCELED),
			errmsg("canceling job to snooze it"));
}

static void
refuse_commit(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT && requested != 0 &&
		!proc_exit_inprogress)
		unwind();
}

/*
 * Ends this process's attempt, and has its job run again after that many
 * microseconds.  It always raises an error: another one outside a job.
 */
void
ap_snooze(int64 delay)
{
	static bool registered = false;

	if (ap_own_job() == NULL || !ap_own_worker()->lane)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("asyncpool.snooze() can only be called inside a job"));

	/* The callback that was registered last is called first. */
	if (!registered)
		RegisterXactCallback(refuse_commit, NULL);
	registered = true;
	requested = GetCurrentTimestamp() + delay;
	unwind();
}

/*
 * Returns the time that the attempt that has just been rolled back asked for,
 * or 0 if it did not snooze, and allows commits again.
 */
TimestampTz
ap_snooze_take(void)
{
	TimestampTz until = requested;

	requested = 0;
	return until;
}
