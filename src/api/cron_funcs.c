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

#include "api/arguments.h"
#include "api/spec.h"
#include "base/compat.h"
#include "base/errors.h"
#include "base/settings.h"
#include "calendar/recurrence.h"
#include "cron/entries.h"
#include "miscadmin.h"
#include "upkeep/enter.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

/* The other arguments of cron() are parameters of the job; see spec.c. */
#define ARG_NAME 0
#define ARG_SCHEDULE 1
#define ARG_TIME_ZONE 4
#define ARG_ACTIVE 5

static void
advise_preloading(void)
{
	if (!ap_preloaded && !IsBinaryUpgrade)
		ereport(NOTICE,
				errmsg("asyncpool is not in shared_preload_libraries"),
				errdetail("After a restart, pending and recurring jobs resume only at this database's first asyncpool call."),
				errhint("Everything else works without it. In production, add it before the next restart."));
}

/*
 * _installed(), which the install script calls and drops, advises preloading if
 * the library is not preloaded.
 */
AP_SQL_FUNCTION(asyncpool_installed)
{
	const struct config_generic *setting =
		ap_find_setting("client_min_messages");
	int level = client_min_messages;

	/* An extension's script has notices off, whatever the user has set. */
	if (setting && setting->stack && setting->stack->state == GUC_SAVE)
		client_min_messages = setting->stack->prior.val.enumval;
	advise_preloading();
	client_min_messages = level;
	PG_RETURN_VOID();
}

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
 * cron() creates or replaces the caller's cron entry of that name.  It fails if
 * the schedule or a parameter of the job is invalid.
 */
AP_SQL_FUNCTION(asyncpool_cron)
{
	static bool advised = false;
	const char *name = enter_with_name(fcinfo, "asyncpool.cron()");
	const char *when = ap_arg_text(fcinfo, ARG_SCHEDULE, "schedule");
	const char *time_zone = PG_ARGISNULL(ARG_TIME_ZONE) ?
								"UTC" :
								ap_arg_text(fcinfo, ARG_TIME_ZONE, "time_zone");
	ApSchedule schedule;
	ApSpec spec;
	ApRow job;

	ap_spec_read(&spec, fcinfo, AP_BY_CRON);
	ap_spec_to_row(&spec, &job);

	ap_schedule_read(&schedule, when, time_zone);
	ap_cron_define(name, &schedule, ap_arg_bool(fcinfo, ARG_ACTIVE, true),
				   &job);
	if (!advised)
		advise_preloading();
	advised = true;
	PG_RETURN_VOID();
}

/* uncron() deletes the caller's cron entry, and fails if there is none. */
AP_SQL_FUNCTION(asyncpool_uncron)
{
	ap_cron_delete(enter_with_name(fcinfo, "asyncpool.uncron()"));
	PG_RETURN_VOID();
}

/*
 * cron_run() fires the caller's cron entry now, and returns the job's id.  It
 * fails if there is no such entry.
 */
AP_SQL_FUNCTION(asyncpool_cron_run)
{
	PG_RETURN_INT64(
		ap_cron_fire_now(enter_with_name(fcinfo, "asyncpool.cron_run()")));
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
