/*-------------------------------------------------------------------------
 *
 * cron_funcs.c
 *	  The functions for recurring jobs.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "api/spec.h"
#include "base/compat.h"
#include "base/errors.h"
#include "base/rights.h"
#include "base/settings.h"
#include "calendar/recurrence.h"
#include "commit/database.h"
#include "cron/entries.h"
#include "journal/read.h"
#include "journal/state.h"
#include "miscadmin.h"
#include "upkeep/enter.h"
#include "utils/guc.h"
#include "utils/timestamp.h"
#include "views/output.h"

enum
{
	ARG_NAME,
	ARG_SCHEDULE,
	ARG_COMMAND,
	ARG_ARGS,
	ARG_TIME_ZONE,
	ARG_ACTIVE,
	ARG_REST
};

static const ApParameter rest[] = {AP_PARAM_PRIORITY,	 AP_PARAM_POOL,
								   AP_PARAM_TIMEOUT,	 AP_PARAM_MAX_ATTEMPTS,
								   AP_PARAM_RETRY_DELAY, AP_PARAM_SETTINGS,
								   AP_PARAM_NOTIFY,		 AP_PARAM_ARGS_JSON};

static void
advise_preloading(void)
{
	if (!ap_preloaded && !IsBinaryUpgrade)
		ereport(NOTICE,
				errmsg("asyncpool is not in shared_preload_libraries"),
				errdetail("After a restart, pending and recurring jobs resume only at this database's first asyncpool call."),
				errhint("Everything else works without it. In production, add it before the next restart."));
}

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

static const char *
enter_with_name(FunctionCallInfo fcinfo, const char *function)
{
	const char *name = ap_arg_text(fcinfo, ARG_NAME, "name");

	ap_check_label("name", PG_GETARG_DATUM(ARG_NAME), AP_MAX_LABEL_BYTES);
	PreventCommandIfReadOnly(function);
	ap_database_enter();
	return name;
}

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

	ap_spec_init(&spec);
	spec.values[AP_PARAM_COMMAND] = fcinfo->args[ARG_COMMAND];
	spec.values[AP_PARAM_ARGS] = fcinfo->args[ARG_ARGS];
	spec.args_type = get_fn_expr_argtype(fcinfo->flinfo, ARG_ARGS);
	for (int i = 0; i < (int) lengthof(rest); i++)
		spec.values[rest[i]] = ap_arg(fcinfo, ARG_REST + i);
	ap_spec_to_row(&spec, &job);

	ap_schedule_read(&schedule, when, time_zone);
	ap_cron_define(name, &schedule, ap_arg_bool(fcinfo, ARG_ACTIVE, true),
				   &job);
	if (!advised)
		advise_preloading();
	advised = true;
	PG_RETURN_VOID();
}

AP_SQL_FUNCTION(asyncpool_uncron)
{
	ap_cron_delete(enter_with_name(fcinfo, "asyncpool.uncron()"));
	PG_RETURN_VOID();
}

AP_SQL_FUNCTION(asyncpool_cron_run)
{
	PG_RETURN_INT64(
		ap_cron_fire_now(enter_with_name(fcinfo, "asyncpool.cron_run()")));
}

AP_SQL_FUNCTION(asyncpool_cron_next)
{
	TimestampTz after = PG_GETARG_TIMESTAMPTZ(1);
	ApSchedule schedule;

	ap_schedule_read(&schedule, ap_arg_text(fcinfo, 0, "schedule"),
					 ap_arg_text(fcinfo, 2, "time_zone"));
	ap_schedule_report_ambiguity(&schedule, ERROR);
	PG_RETURN_TIMESTAMPTZ(ap_recurrence_next(&schedule, after, after));
}

static void
put_entry(ApOutput *out, ApRow *entry)
{
	ApJobInfo last;
	bool has_last = ap_cron_last_job(entry, &last);
	ApRow job;

	ap_row_from_datum(&job, AP_TABLE_JOB, entry->values[CRON_TEMPLATE]);
	ap_put_column(out, entry, CRON_NAME);
	ap_put_role(out, ap_row_oid(entry, CRON_OWNER));
	ap_put_column(out, entry, CRON_SCHEDULE);
	ap_put_column(out, entry, CRON_TIME_ZONE);
	ap_put_column(out, &job, JOB_COMMAND);
	ap_put_column(out, entry, CRON_ACTIVE);
	ap_put_column(out, entry, CRON_NEXT_RUN_AT);
	ap_put_column(out, entry, CRON_LAST_JOB_ID);
	ap_put_text(out, has_last ? ap_status_name(last.state) : NULL);
	ap_put_column(out, entry, CRON_LAST_SUCCESS_AT);
	ap_output_row(out);
}

AP_SQL_FUNCTION(asyncpool_cron_jobs)
{
	ApOutput out;
	ApScan scan;
	ApRow entry;

	ap_output_begin(&out, fcinfo);
	ap_scan_init(&scan, AP_TABLE_CRON, AP_INDEX_SECONDARY);
	scan.consistent = true;
	while (ap_scan_next(&scan, &entry))
	{
		if (ap_may_see(ap_row_oid(&entry, CRON_OWNER)))
			put_entry(&out, &entry);
	}
	ap_scan_end(&scan);
	return (Datum) 0;
}
