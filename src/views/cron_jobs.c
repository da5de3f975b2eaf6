/*-------------------------------------------------------------------------
 *
 * cron_jobs.c
 *	  The view cron_jobs.
 *
 * This file takes no lock itself; the functions that it calls do.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "api/spec.h"
#include "cron/entries.h"
#include "cron/last_run.h"
#include "exec/environment.h"
#include "journal/state.h"
#include "views/jobs.h"
#include "views/table_view.h"

static const char *
last_status(const ApRow *entry, const ApLastRun *last)
{
	if (ap_row_has(entry, CRON_LAST_ERROR))
		return ap_status_name(AP_JOB_FAILED);
	return last->number != 0 ? ap_status_name(last->state) : NULL;
}

static void
put_entry(ApOutput *out, ApRow *entry)
{
	bool may_read = ap_may_read(ap_row_oid(entry, CRON_OWNER));
	ApLastRun last = ap_cron_last_run(entry);
	ApRow job;

	(void) ap_cron_notice_orphan(entry);
	ap_row_from_datum(&job, AP_TABLE_JOB, entry->values[CRON_TEMPLATE]);
	if (!may_read)
		ap_hide_private_columns(&job);

	ap_put_column(out, entry, CRON_NAME);
	ap_put_role(out, ap_row_oid(entry, CRON_OWNER));
	ap_put_column(out, entry, CRON_SCHEDULE);
	ap_put_column(out, entry, CRON_TIME_ZONE);
	ap_put_column(out, &job, JOB_COMMAND);
	ap_put_column(out, entry, CRON_ACTIVE);
	ap_put_column(out, entry, CRON_NEXT_RUN_AT);
	ap_put_column(out, entry, CRON_LAST_JOB_ID);
	ap_put_text(out, last_status(entry, &last));
	ap_put_column(out, entry, CRON_LAST_SUCCESS_AT);
	ap_put_nonzero(out, last.number);
	ap_put_text(out, may_read ? ap_row_text(entry, CRON_LAST_ERROR) : NULL);

	ap_put_arguments(out, &job);
	ap_put_int32(out, ap_row_int32(&job, JOB_PRIORITY, 0));
	ap_put_text(out, ap_job_row_pool(&job));
	ap_put_column(out, &job, JOB_TIMEOUT);
	ap_put_int32(out, ap_row_int32(&job, JOB_MAX_ATTEMPTS, 1));
	ap_put_column(out, &job, JOB_RETRY_DELAY);
	ap_put_if(out, may_read, may_read ? ap_environment_to_json(&job) : 0);
	ap_put_column(out, &job, JOB_NOTIFY);
	for (int i = 0; i < AP_PARAMS; i++)
	{
		if ((ap_parameters[i].flags & AP_APPENDED_TO_JOBS) &&
			ap_parameters[i].position[AP_BY_CRON] != 0)
			ap_put_column(out, &job, ap_parameters[i].column);
	}
	ap_output_row(out);
}

static void
put_if_visible(ApOutput *out, ApRow *entry)
{
	if (ap_may_see(ap_row_oid(entry, CRON_OWNER)))
		put_entry(out, entry);
}

/* _cron_jobs() returns a row for each cron entry that the caller may see. */
AP_SQL_FUNCTION(asyncpool_cron_jobs)
{
	ap_output_table(fcinfo, AP_TABLE_CRON, AP_INDEX_CRON_NAME, put_if_visible);
	return (Datum) 0;
}
