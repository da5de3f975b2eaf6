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

#include "api/arguments.h"
#include "api/target.h"
#include "base/clock.h"
#include "base/compat.h"
#include "base/errors.h"
#include "base/scratch.h"
#include "executor/spi.h"
#include "journal/state.h"
#include "lookup/headway.h"
#include "upkeep/enter.h"
#include "waiting/wait.h"
#include "waiting/wait_run.h"

#define REPORT_INTERVAL USECS_PER_SEC
#define BAR_WIDTH 30

#define ARG_IDS 0
#define ARG_TIMEOUT 1
#define ARG_RAISE_ERROR 2
#define ARG_TASK 3

/* A wait for either some jobs or a run */
typedef struct Waiter
{
	bool for_run;
	ApWaitSet set;
	ApRunWait run;
} Waiter;

/* How the jobs of a Waiter stand */
typedef struct Standing
{
	ApRunCounts counts;
	ApHeadway headway;
} Standing;

static int64
read_timeout(FunctionCallInfo fcinfo)
{
	return ap_read_deadline(ap_arg(fcinfo, ARG_TIMEOUT), "timeout", AP_NEVER);
}

/* Sets up a wait for a target that has been resolved. */
static void
begin(Waiter *waiter, const ApTarget *target)
{
	waiter->for_run = target->is_run;
	if (waiter->for_run)
		ap_run_wait_begin(&waiter->run, &target->run);
	else
		ap_wait_begin(&waiter->set, target->ids);
}

static bool
wait_until(Waiter *waiter, int64 deadline)
{
	return waiter->for_run ? ap_run_wait(&waiter->run, deadline) :
							 ap_wait_for_all(&waiter->set, deadline);
}

static void
finish(Waiter *waiter, bool raise_error)
{
	if (waiter->for_run)
	{
		ap_run_wait_end(&waiter->run);
		if (raise_error)
			ap_run_raise_failure(&waiter->run.name);
		return;
	}
	ap_wait_promise_results(&waiter->set);
	if (raise_error)
		ap_wait_raise_failure(&waiter->set);
	ap_wait_end(&waiter->set);
}

/*
 * wait() waits until all the jobs are final, and returns false on timeout.
 * Unless raise_error is off, it raises the error of a job that went wrong.
 */
AP_SQL_FUNCTION(asyncpool_wait)
{
	int64 deadline = read_timeout(fcinfo);
	ApTarget target = ap_arg_target(fcinfo, ARG_TASK);
	Waiter waiter;
	bool ended;

	ap_database_enter();
	ap_target_resolve(&target);
	begin(&waiter, &target);
	ended = wait_until(&waiter, deadline);
	finish(&waiter, ended && ap_arg_bool(fcinfo, ARG_RAISE_ERROR, true));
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

static Standing
standing_of_run(const ApRunName *name)
{
	MemoryContext scratch = ap_scratch_begin();
	ApRunStatus status;
	Standing standing;

	(void) ap_run_status(name, &status);
	standing = (Standing){status.record.counts, ap_run_headway(&status)};
	ap_scratch_end(scratch);
	return standing;
}

static Standing
standing_of(const Waiter *waiter)
{
	Standing standing = {.headway = {.share = 1, .time_left = -1}};
	int total = waiter->for_run ? 0 : waiter->set.ids.count;
	int counts[AP_JOB_STATES];
	double partial;

	if (waiter->for_run)
		return standing_of_run(&waiter->run.name);

	partial = ap_wait_reported_shares(&waiter->set);
	ap_wait_census(&waiter->set, counts);
	for (int state = 0; state < AP_JOB_STATES; state++)
		standing.counts.jobs[ap_tally_of(state, true)] += counts[state];
	standing.headway.reported = partial > 0;
	if (ap_run_ended(&standing.counts) < total)
		standing.headway.share =
			Min(((double) ap_run_ended(&standing.counts) + partial) / total, 1);
	return standing;
}

/*
 * Sends a progress bar as a notice.  The estimate of the time left goes by the
 * headway made in the time elapsed, before which "share_before" was done.
 */
static void
report(const Standing *standing, double share_before, int64 elapsed)
{
	static const ApJobState shown[] = {AP_JOB_RUNNING, AP_JOB_FAILED,
									   AP_JOB_CANCELED, AP_JOB_SKIPPED};
	double share = standing->headway.share;
	int64 ended = ap_run_ended(&standing->counts);
	int64 total = ended + ap_run_unfinished(&standing->counts);
	int64 left = ap_time_left(elapsed, share_before, share);
	StringInfoData line;

	initStringInfo(&line);
	appendStringInfoChar(&line, '[');
	for (int i = 1; i <= BAR_WIDTH; i++)
		appendStringInfoChar(&line,
							 (double) i / BAR_WIDTH <= share ? '#' : '.');
	appendStringInfo(&line, "] %lld/%lld done", (long long) ended,
					 (long long) total);
	for (size_t i = 0; i < lengthof(shown); i++)
	{
		int64 count = standing->counts.jobs[ap_tally_of(shown[i], true)];

		if (count > 0)
			appendStringInfo(&line, ", %lld %s", (long long) count,
							 ap_status_name(shown[i]));
	}
	if (standing->headway.reported)
		appendStringInfo(&line, ", %d%%", (int) (share * 100));
	if (left < 0)
		left = standing->headway.time_left;
	if (left >= 0 && ended < total)
	{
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
watch(Waiter *waiter, int64 deadline)
{
	int64 began = ap_tick();
	double share_before = standing_of(waiter).headway.share;
	bool ended;

	do
	{
		Standing standing;

		ended = wait_until(waiter,
						   ap_earlier(deadline, ap_tick() + REPORT_INTERVAL));
		if (!ended && ap_tick() >= deadline)
			return false;
		standing = standing_of(waiter);
		report(&standing, share_before, ap_tick() - began);
	} while (!ended);
	return true;
}

/*
 * Begins the wait, and sets *ended to what watch() returns.  Returns false
 * instead on a deadlock that ending this transaction may resolve, which the
 * caller must then do.
 *
 * We have a snapshot whenever we read the catalogs.  If CREATE INDEX
 * CONCURRENTLY happens to see that, it waits for our whole transaction.
 */
static bool
try_to_watch(Waiter *waiter, const ApTarget *target, int64 deadline,
			 bool *ended)
{
	MemoryContext context = CurrentMemoryContext;
	volatile bool completed = false;

	PG_TRY();
	{
		begin(waiter, target);
		*ended = watch(waiter, deadline);
		completed = true;
	}
	PG_CATCH();
	{
		if (geterrcode() != ERRCODE_T_R_DEADLOCK_DETECTED ||
			!ap_transaction_is_awaited())
			PG_RE_THROW();
		MemoryContextSwitchTo(context);
		FlushErrorState();
	}
	PG_END_TRY();
	return completed;
}

/*
 * The procedure watch() commits, and then waits as wait() does while sending a
 * progress bar.  It fails inside a transaction block, and on timeout.
 */
AP_SQL_FUNCTION(asyncpool_watch)
{
	int64 deadline = read_timeout(fcinfo);
	bool raise_error = ap_arg_bool(fcinfo, ARG_RAISE_ERROR, true);
	ApTarget target;
	Waiter waiter;
	bool ended;

	ap_check_may_commit(fcinfo, "asyncpool.watch()",
						"Commit first, or use asyncpool.wait().");

	/* Read the target into SPI's memory, which here outlasts the commit. */
	SPI_connect_ext(SPI_OPT_NONATOMIC);
	target = ap_arg_target(fcinfo, ARG_TASK);
	SPI_commit();

	ap_database_enter();
	ap_target_resolve(&target);
	while (!try_to_watch(&waiter, &target, deadline, &ended))
		SPI_rollback();
	finish(&waiter, ended && raise_error);
	if (!ended)
		ereport(ERROR,
				errcode(ERRCODE_AP_TIMED_OUT),
				errmsg("timed out while watching jobs"),
				errdetail("The jobs go on."));
	SPI_finish();
	PG_RETURN_VOID();
}
