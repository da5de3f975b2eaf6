/*-------------------------------------------------------------------------
 *
 * control_funcs.c
 *	  The functions that change jobs.
 *
 * This file takes no lock itself; the functions that it calls do.  The
 * functions that take ids fail if the caller may not control one of the jobs.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "api/owners.h"
#include "api/target.h"
#include "base/rights.h"
#include "cron/entries.h"
#include "miscadmin.h"
#include "operations/cancel_reason.h"
#include "operations/control.h"
#include "operations/reassign.h"
#include "operations/retry.h"
#include "operations/run_control.h"
#include "upkeep/adopt.h"
#include "upkeep/enter.h"

/* The most bytes in the reason for a cancellation */
#define MAX_REASON 1024

static ApTarget
enter_with_target(FunctionCallInfo fcinfo, int task_argno)
{
	ApTarget target = ap_arg_target(fcinfo, task_argno);

	ap_database_enter();
	ap_target_resolve(&target);
	return target;
}

static ApIds
enter_with_ids(FunctionCallInfo fcinfo)
{
	ap_database_enter();
	return ap_arg_ids(fcinfo, 0);
}

/*
 * prioritize() raises the priority of the jobs and their dependencies, and
 * returns the number of jobs affected.
 */
AP_SQL_FUNCTION(asyncpool_prioritize)
{
	ap_arg_require(fcinfo, 1, "priority");
	PG_RETURN_INT32(ap_prioritize(enter_with_ids(fcinfo), PG_GETARG_INT32(1)));
}

/*
 * cancel() cancels the jobs, interrupting those that are running, and returns
 * the number of jobs affected.
 */
AP_SQL_FUNCTION(asyncpool_cancel)
{
	const char *reason = NULL;
	ApTarget target;

	if (!ap_arg(fcinfo, 1).isnull)
	{
		ap_check_label("reason", PG_GETARG_DATUM(1), MAX_REASON);
		reason = ap_arg_text(fcinfo, 1, "reason");
	}
	target = enter_with_target(fcinfo, 2);
	PG_RETURN_INT32(target.is_run ? ap_run_cancel(&target.run, reason) :
									ap_cancel_with_reason(target.ids, reason));
}

/*
 * remove() cancels the jobs that have not started, waits for the rest, and
 * forgets them all.  It returns the number of jobs affected.
 */
AP_SQL_FUNCTION(asyncpool_remove)
{
	PG_RETURN_INT32(ap_remove(enter_with_ids(fcinfo)));
}

/*
 * retry() has failed and canceled jobs run again, with the dependents that they
 * took down, once this transaction commits.  It returns how many will.
 */
AP_SQL_FUNCTION(asyncpool_retry)
{
	ApTarget target = enter_with_target(fcinfo, 1);

	PG_RETURN_INT32(target.is_run ? ap_run_retry(&target.run) :
									ap_retry(target.ids));
}

/* detach() lets scoped jobs outlive this transaction. */
AP_SQL_FUNCTION(asyncpool_detach)
{
	ap_detach(enter_with_ids(fcinfo));
	PG_RETURN_VOID();
}

/*
 * adopt() takes over, in a copy of a database, the original's jobs and cron
 * entries, and returns how many are still to run.  It fails in a read-only
 * transaction, and if the copy is incomplete.
 */
AP_SQL_FUNCTION(asyncpool_adopt)
{
	PreventCommandIfReadOnly("asyncpool.adopt()");
	ap_database_enter();
	PG_RETURN_INT32(ap_adopt());
}

/*
 * reassign() hands one role's cron entries and jobs to another, and returns how
 * many there were.  It asks for the rights that REASSIGN OWNED does.
 */
AP_SQL_FUNCTION(asyncpool_reassign)
{
	Oid owner;
	Oid heir;
	int count;

	ap_arg_require(fcinfo, 0, "old_role");
	ap_arg_require(fcinfo, 1, "new_role");
	PreventCommandIfReadOnly("asyncpool.reassign()");
	ap_database_enter();

	owner = ap_arg_role(fcinfo, 0);
	heir = ap_arg_role(fcinfo, 1);
	ap_check_may_manage(owner);
	ap_check_may_manage(heir);
	ap_check_may_run_as(heir);
	ap_role_can_run(heir, false, true);
	if (heir == owner)
		PG_RETURN_INT32(0);

	/* Entries go first: once we have written them, they fire no more jobs. */
	count = ap_cron_reassign(owner, heir);
	PG_RETURN_INT32(count + ap_reassign_jobs(owner, heir));
}
