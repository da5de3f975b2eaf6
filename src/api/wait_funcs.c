/*-------------------------------------------------------------------------
 *
 * wait_funcs.c
 *	  wait(), wait_any() and watch().
 *
 * This file takes no lock itself; the functions that it calls do.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "api/arguments.h"
#include "base/clock.h"
#include "base/errors.h"
#include "executor/spi.h"
#include "journal/state.h"
#include "upkeep/enter.h"
#include "waiting/wait.h"

#define REPORT_INTERVAL USECS_PER_SEC
#define BAR_WIDTH 30

#define ARG_IDS 0
#define ARG_TIMEOUT 1
#define ARG_RAISE_ERROR 2

static int64
read_timeout(FunctionCallInfo fcinfo)
{
	return ap_read_deadline(ap_arg(fcinfo, ARG_TIMEOUT), "timeout", AP_NEVER);
}

/*
 * wait() waits until all the jobs are final, and returns false on timeout.
 * Unless raise_error is off, it raises the error of a job that went wrong.
 */
AP_SQL_FUNCTION(asyncpool_wait)
{
	int64 deadline = read_timeout(fcinfo);
	ApWaitSet set;
	bool ended;

	ap_database_enter();
	ap_wait_begin(&set, ap_arg_ids(fcinfo, ARG_IDS));
	ended = ap_wait_for_all(&set, deadline);
	ap_wait_promise_results(&set);
	if (ended && ap_arg_bool(fcinfo, ARG_RAISE_ERROR, true))
		ap_wait_raise_failure(&set);
	ap_wait_end(&set);
	PG_RETURN_BOOL(ended);
}

/*
 * wait_any() waits until one of the jobs is final and returns its id, or null
 * on timeout.  It fails if there are no ids.
 */
AP_SQL_FUNCTION(asyncpool_wait_any)
{
	int64 deadline = read_timeout(fcinfo);
	ApIds ids = ap_arg_ids(fcinfo, ARG_IDS);
	ApWaitSet set;
	int64 id;

	if (ids.count == 0)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("ids must not be empty"));
	ap_database_enter();
	ap_wait_begin(&set, ids);
	id = ap_wait_for_any(&set, deadline);
	ap_wait_promise_results(&set);
	ap_wait_end(&set);
	if (id == 0)
		PG_RETURN_NULL();
	PG_RETURN_INT64(id);
}

static int
count_ended(const int counts[AP_JOB_STATES])
{
	return counts[AP_JOB_OK] + counts[AP_JOB_FAILED] + counts[AP_JOB_CANCELED] +
		   counts[AP_JOB_SKIPPED];
}

/*
 * Sends a progress bar as a notice.  The estimate of the time left goes by the
 * jobs that have ended in the time elapsed, before which "ended_before" had.
 */
static void
report(const ApWaitSet *set, int ended_before, int64 elapsed)
{
	int counts[AP_JOB_STATES];
	int total = set->ids.count;
	StringInfoData line;
	int ended;

	ap_wait_census(set, counts);
	ended = count_ended(counts);

	initStringInfo(&line);
	appendStringInfoChar(&line, '[');
	for (int64 i = 1; i <= BAR_WIDTH; i++)
		appendStringInfoChar(
			&line, i * total <= (int64) ended * BAR_WIDTH ? '#' : '.');
	appendStringInfo(&line, "] %d/%d done", ended, total);
	for (int state = 0; state < AP_JOB_STATES; state++)
	{
		if (counts[state] > 0 &&
			(state == AP_JOB_RUNNING ||
			 (ap_state_is_final(state) && state != AP_JOB_OK)))
			appendStringInfo(&line, ", %d %s", counts[state],
							 ap_status_name(state));
	}
	if (ended > ended_before && ended < total)
	{
		int64 left = (int64) ((double) elapsed * (total - ended) /
							  (ended - ended_before));
		int64 seconds = left / USECS_PER_SEC + 1;

		appendStringInfo(&line, ", %lld:%02d:%02d left",
						 (long long) (seconds / SECS_PER_HOUR),
						 (int) (seconds / SECS_PER_MINUTE % MINS_PER_HOUR),
						 (int) (seconds % SECS_PER_MINUTE));
	}

	ereport(NOTICE, errmsg_internal("%s", line.data));
	pfree(line.data);
}

/*
 * Waits for the jobs, reporting each second.  Returns false at the deadline.
 */
static bool
watch(ApWaitSet *set, int64 deadline)
{
	int64 began = ap_tick();
	int counts[AP_JOB_STATES];
	bool ended;

	ap_wait_census(set, counts);
	do
	{
		ended = ap_wait_for_all(
			set, ap_earlier(deadline, ap_tick() + REPORT_INTERVAL));
		if (!ended && ap_tick() >= deadline)
			return false;
		report(set, count_ended(counts), ap_tick() - began);
	} while (!ended);
	return true;
}

/*
 * The procedure watch() commits, and then waits as wait() does while sending a
 * progress bar.  It fails inside a transaction block, and on timeout.
 */
AP_SQL_FUNCTION(asyncpool_watch)
{
	int64 deadline = read_timeout(fcinfo);
	bool raise_error = ap_arg_bool(fcinfo, ARG_RAISE_ERROR, true);
	ApWaitSet set;
	ApIds ids;
	bool ended;

	if (!fcinfo->context || !IsA(fcinfo->context, CallContext) ||
		castNode(CallContext, fcinfo->context)->atomic || IsSubTransaction())
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("asyncpool.watch() cannot run inside a transaction block"),
				errhint("Commit first, or use asyncpool.wait()."));

	/* Read the ids into SPI's memory, which here outlasts the commit. */
	SPI_connect_ext(SPI_OPT_NONATOMIC);
	ids = ap_arg_ids(fcinfo, ARG_IDS);
	SPI_commit();

	ap_database_enter();
	ap_wait_begin(&set, ids);
	ended = watch(&set, deadline);
	ap_wait_promise_results(&set);
	if (!ended)
		ereport(ERROR,
				errcode(ERRCODE_AP_TIMED_OUT),
				errmsg("timed out while watching jobs"),
				errdetail("The jobs go on."));
	if (raise_error)
		ap_wait_raise_failure(&set);
	ap_wait_end(&set);
	SPI_finish();
	PG_RETURN_VOID();
}
