/*-------------------------------------------------------------------------
 *
 * cron_funcs.c
 *	  The functions for recurring jobs.
 *
 * This file takes no lock itself; the functions that it calls do.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "api/arguments.h"
#include "api/owners.h"
#include "api/spec.h"
#include "base/errors.h"
#include "base/rights.h"
#include "calendar/recurrence.h"
#include "cron/entries.h"
#include "cron/entry_pool.h"
#include "cron/firing.h"
#include "cron/preload.h"
#include "journal/layout.h"
#include "journal/state.h"
#include "journal/write.h"
#include "miscadmin.h"
#include "upkeep/enter.h"
#include "utils/timestamp.h"

/* The other arguments of cron() are parameters of the job; see spec.c. */
#define ARG_NAME 0
#define ARG_SCHEDULE 1
#define ARG_TIME_ZONE 4
#define ARG_ACTIVE 5

/* alter_cron() has the arguments of cron(), and then these. */
#define ARG_OWNER (PG_NARGS() - 2)
#define ARG_NEW_OWNER (PG_NARGS() - 1)

/* Up to this many arguments, cron() is that of version 1.0. */
#define CRON_1_0_ARGS 14

/* Returns the entry's name, having checked it and that we may write. */
static const char *
enter_with_name(FunctionCallInfo fcinfo, const char *function)
{
	const char *name = ap_arg_text(fcinfo, ARG_NAME, "name");

	ap_check_label("name", PG_GETARG_DATUM(ARG_NAME), AP_MAX_LABEL_BYTES);
	PreventCommandIfReadOnly(function);
	ap_database_enter();
	return name;
}

/*
 * Locks and reads an entry, if the current user may manage its owner's.  If
 * there is none, returns false without the lock or, unless missing_ok, fails.
 */
static bool
find_entry(ApRow *entry, const char *name, Oid owner, bool missing_ok)
{
	ap_check_may_manage(owner);
	(void) ap_cron_lock(entry, name, owner, true);
	if (ap_row_has(entry, CRON_ID))
		return true;
	ap_cron_unlock(name, owner);
	if (!missing_ok)
		ereport(ERROR,
				errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("cron entry \"%s\" does not exist", name),
				errhint("Each role has its own entries; give owner to reach another's."));
	return false;
}

static void
give_time_zone(ApRow *job, const ApSchedule *schedule)
{
	ap_row_set_text(job, JOB_TIME_ZONE, pg_get_timezone_name(schedule->zone));
}

/*
 * cron() creates or replaces the caller's cron entry of that name.  It fails if
 * the schedule or a parameter of the job is invalid, or if the entry would not
 * fire after a restart.
 */
AP_SQL_FUNCTION(asyncpool_cron)
{
	static bool advised = false;
	const char *name = enter_with_name(fcinfo, "asyncpool.cron()");
	const char *when = ap_arg_text(fcinfo, ARG_SCHEDULE, "schedule");
	bool has_zone = !PG_ARGISNULL(ARG_TIME_ZONE);
	bool active = ap_arg_bool(fcinfo, ARG_ACTIVE, true);
	ApSchedule schedule;
	ApSpec spec;
	ApRow job;

	ap_spec_read(&spec, fcinfo, AP_BY_CRON);
	ap_spec_to_row(&spec, &job);
	ap_schedule_read(
		&schedule, when,
		has_zone ? ap_arg_text(fcinfo, ARG_TIME_ZONE, "time_zone") : "UTC");

	/* In version 1.0 the default is 'UTC', so a zone always seems given. */
	if (has_zone && PG_NARGS() > CRON_1_0_ARGS)
		give_time_zone(&job, &schedule);

	if (active)
		ap_cron_check_preload();
	ap_cron_define(name, &schedule, active, &job);
	if (!advised)
		ap_advise_preloading();
	advised = true;
	PG_RETURN_VOID();
}

/*
 * Applies to an entry's job those of its parameters that the call gives.  They
 * are in the same positions as for cron().
 */
static void
alter_template(ApRow *job, FunctionCallInfo fcinfo, Oid owner)
{
	ApSpec spec;

	ap_spec_read(&spec, fcinfo, AP_BY_CRON);
	if (ap_spec_says_what_runs(&spec))
		ap_check_may_run_as(owner);
	ap_row_set(job, JOB_OWNER, ObjectIdGetDatum(owner));
	ap_spec_amend(&spec, job);
}

/*
 * alter_cron() changes what is given of a cron entry.  "owner" says whose entry
 * it is; but if that role has none of the name and the caller has, it is the
 * role to hand that one to, as "new_owner" always is.  It fails as cron() does,
 * and if there is no such entry.
 */
AP_SQL_FUNCTION(asyncpool_alter_cron)
{
	const char *name = enter_with_name(fcinfo, "asyncpool.alter_cron()");
	Oid owner = ap_arg_role(fcinfo, ARG_OWNER);
	bool has_heir = !PG_ARGISNULL(ARG_NEW_OWNER);
	Oid heir = has_heir ? ap_arg_role(fcinfo, ARG_NEW_OWNER) : owner;
	bool has_zone = !PG_ARGISNULL(ARG_TIME_ZONE);
	bool was_active;
	bool active;
	ApSchedule schedule;
	ApRow entry;
	ApRow job;

	if (!find_entry(&entry, name, owner, !has_heir))
	{
		owner = GetUserId();
		(void) find_entry(&entry, name, owner, false);
	}
	if (heir != owner)
	{
		ap_check_may_manage(heir);
		ap_check_may_run_as(heir);
	}

	(void) ap_cron_notice_orphan(&entry);
	was_active = ap_row_bool(&entry, CRON_ACTIVE);
	active = ap_arg_bool(fcinfo, ARG_ACTIVE, was_active);
	if (active && !was_active)
	{
		ap_role_can_run(heir, false, true);
		ap_cron_check_preload();
	}

	ap_schedule_read(&schedule,
					 PG_ARGISNULL(ARG_SCHEDULE) ?
						 ap_row_text(&entry, CRON_SCHEDULE) :
						 ap_arg_text(fcinfo, ARG_SCHEDULE, "schedule"),
					 has_zone ?
						 ap_arg_text(fcinfo, ARG_TIME_ZONE, "time_zone") :
						 ap_row_text(&entry, CRON_TIME_ZONE));
	ap_cron_set_schedule(&entry, &schedule, active);

	ap_row_from_datum(&job, AP_TABLE_JOB, entry.values[CRON_TEMPLATE]);
	alter_template(&job, fcinfo, heir);
	if (has_zone)
		give_time_zone(&job, &schedule);
	ap_row_set(&entry, CRON_TEMPLATE, ap_row_to_template(&job));

	if (heir != owner)
		ap_cron_hand_over(&entry, heir, false);
	else
		ap_cron_write(&entry);
	ap_cron_unlock(name, owner);

	if (!PG_ARGISNULL(ap_parameters[AP_PARAM_POOL].position[AP_BY_CRON] - 1))
		ap_cron_require_pool(ap_job_row_pool(&job));
	PG_RETURN_VOID();
}

/*
 * uncron(name, if_exists, owner) deletes a cron entry.  It fails if there is
 * none, unless if_exists is set.
 */
AP_SQL_FUNCTION(asyncpool_uncron)
{
	const char *name = enter_with_name(fcinfo, "asyncpool.uncron()");
	Oid owner = ap_arg_role(fcinfo, 2);
	ApRow entry;

	if (find_entry(&entry, name, owner, ap_arg_bool(fcinfo, 1, false)))
	{
		ap_row_delete(&entry);
		ap_cron_unlock(name, owner);
	}
	PG_RETURN_VOID();
}

/*
 * cron_run(name, logical_time, owner) fires a cron entry now, and returns the
 * job's id.  It fails if there is no such entry.
 */
AP_SQL_FUNCTION(asyncpool_cron_run)
{
	const char *name = enter_with_name(fcinfo, "asyncpool.cron_run()");
	TimestampTz logical_time = ap_arg(fcinfo, 1).isnull ?
								   GetCurrentTransactionStartTimestamp() :
								   PG_GETARG_TIMESTAMPTZ(1);
	Oid owner = ap_arg_role(fcinfo, 2);
	ApRow entry;
	int64 id;

	if (TIMESTAMP_NOT_FINITE(logical_time))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("logical_time must be finite"));
	(void) find_entry(&entry, name, owner, false);
	id = ap_cron_fire_now(&entry, logical_time);
	ap_cron_unlock(name, owner);
	PG_RETURN_INT64(id);
}

/*
 * cron_next() returns the first time after the given one at which a schedule
 * fires.  It fails if the schedule is invalid or ambiguous.
 */
AP_SQL_FUNCTION(asyncpool_cron_next)
{
	TimestampTz after = PG_GETARG_TIMESTAMPTZ(1);
	ApSchedule schedule;

	ap_schedule_read(&schedule, ap_arg_text(fcinfo, 0, "schedule"),
					 ap_arg_text(fcinfo, 2, "time_zone"));
	ap_schedule_report_ambiguity(&schedule, ERROR);
	PG_RETURN_TIMESTAMPTZ(ap_recurrence_next(&schedule, after, after));
}
