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
#include "cron/entries.h"
#include "journal/read.h"
#include "journal/state.h"
#include "views/output.h"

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

/* _cron_jobs() returns a row for each cron entry that the caller may see. */
AP_SQL_FUNCTION(asyncpool_cron_jobs)
{
	ApOutput out;
	ApScan scan;
	ApRow entry;

	ap_output_begin(&out, fcinfo);
	ap_scan_init(&scan, AP_TABLE_CRON, AP_INDEX_CRON_NAME);
	scan.consistent = true;
	while (ap_scan_next(&scan, &entry))
	{
		if (ap_may_see(ap_row_oid(&entry, CRON_OWNER)))
			put_entry(&out, &entry);
	}
	ap_scan_end(&scan);
	return (Datum) 0;
}
