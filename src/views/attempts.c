/*-------------------------------------------------------------------------
 *
 * attempts.c
 *	  One job's rows of the views job_attempts and job_messages.
 *
 * commit/attempt_log.c says where a job's attempts are kept.  This file takes
 * no lock itself; the functions that it calls do.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "base/errors.h"
#include "base/scratch.h"
#include "commit/attempt_log.h"
#include "commit/outcome.h"
#include "journal/read.h"
#include "journal/state.h"
#include "lookup/lookup.h"
#include "views/output.h"

typedef struct Listing Listing;

struct Listing
{
	ApOutput out;
	ApJobInfo job;
	bool may_read; /* the caller may see the texts of errors and messages */
	void (*put)(Listing *listing, const ApRow *log_row);

	/* Of the last attempt that was put, or 0 */
	int64 number;
	int64 started_at;
};

/* Finds the job, and returns false if there is none that the caller may see. */
static bool
begin_listing(Listing *listing, FunctionCallInfo fcinfo, int inspect_flags)
{
	ap_output_begin(&listing->out, fcinfo);
	if (!ap_job_inspect(PG_GETARG_INT64(0), inspect_flags, &listing->job) ||
		!ap_may_see(listing->job.role))
		return false;
	listing->may_read = ap_may_read(listing->job.role);
	return true;
}

static void
put_spawned_log_rows(Listing *listing)
{
	List *log_rows = ap_outcome_log_rows(listing->job.id);
	ListCell *cell;

	foreach(cell, log_rows)
	{
		ApRow log_row;

		ap_row_from_datum(&log_row, AP_TABLE_ATTEMPT,
						  PointerGetDatum(lfirst(cell)));
		if (listing->job.state != AP_JOB_RUNNING ||
			ap_row_int64(&log_row, ATTEMPT_NUMBER) < listing->job.attempts)
			listing->put(listing, &log_row);
	}
}

static void
put_stored_log_rows(Listing *listing)
{
	MemoryContext scratch = ap_scratch_create();
	ApScan scan;
	ApRow log_row;

	ap_scan_init(&scan, AP_TABLE_ATTEMPT, AP_INDEX_ATTEMPT_JOB);
	ap_scan_where(&scan, ATTEMPT_JOB_ID, Int64GetDatum(listing->job.id));
	while (ap_scan_next(&scan, &log_row))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		ap_scan_keep(&scan, &log_row);
		listing->put(listing, &log_row);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	ap_scan_end(&scan);
	MemoryContextDelete(scratch);
}

/* Calls listing->put for each of the job's log rows, oldest first. */
static void
put_log_rows(Listing *listing)
{
	if (ap_id_is_spawned(listing->job.id))
		put_spawned_log_rows(listing);
	else
		put_stored_log_rows(listing);
}

static void
put_attempt_as(Listing *listing, const ApRow *log_row, ApJobState state)
{
	ApOutput *out = &listing->out;
	ApRow shown = *log_row;

	if (state == AP_JOB_CANCELED && !ap_row_has(log_row, ATTEMPT_ERROR_CODE))
	{
		ap_row_set_text(&shown, ATTEMPT_ERROR_CODE,
						unpack_sql_state(ERRCODE_AP_CANCELED));
		ap_row_set_text(&shown, ATTEMPT_ERROR_MESSAGE, "job was canceled");
	}
	if (!listing->may_read)
		shown.nulls[ATTEMPT_ERROR_MESSAGE] = shown.nulls[ATTEMPT_ERROR_DETAIL] =
			true;

	ap_put_column(out, &shown, ATTEMPT_NUMBER);
	ap_put_text(out, ap_status_name(state));
	ap_put_column(out, &shown, ATTEMPT_STARTED_AT);
	ap_put_column(out, &shown, ATTEMPT_FINISHED_AT);
	ap_put_column(out, &shown, ATTEMPT_ERROR_CODE);
	ap_put_column(out, &shown, ATTEMPT_ERROR_MESSAGE);
	ap_put_column(out, &shown, ATTEMPT_ERROR_DETAIL);
	ap_output_row(out);

	listing->number = ap_row_int64(log_row, ATTEMPT_NUMBER);
	listing->started_at = ap_row_int64(log_row, ATTEMPT_STARTED_AT);
}

static void
put_attempt(Listing *listing, const ApRow *log_row)
{
	char status = ap_attempt_log_row_status(log_row);

	if (status != AP_ATTEMPT_SNOOZED)
		put_attempt_as(listing, log_row,
					   status == AP_ATTEMPT_OK		 ? AP_JOB_OK :
					   status == AP_ATTEMPT_CANCELED ? AP_JOB_CANCELED :
													   AP_JOB_FAILED);
}

/*
 * _job_attempts() returns the attempts of one job, including the one under way,
 * or none if the caller may not see the job.
 */
AP_SQL_FUNCTION(asyncpool_job_attempts)
{
	Listing listing = {.put = put_attempt};
	const ApJobInfo *job = &listing.job;
	ApRow log_row;

	if (!begin_listing(&listing, fcinfo, AP_INSPECT_OUTCOME))
		return (Datum) 0;
	put_log_rows(&listing);

	if (job->state == AP_JOB_RUNNING)
	{
		/* It has a log row already if it has ended since we looked. */
		if (job->started_at <= listing.started_at)
			return (Datum) 0;
		ap_row_init(&log_row, AP_TABLE_ATTEMPT);
		ap_row_set_int64(&log_row, ATTEMPT_NUMBER,
						 Max(listing.number + 1, job->attempts));
		ap_row_set_int64(&log_row, ATTEMPT_STARTED_AT, job->started_at);
		put_attempt_as(&listing, &log_row, AP_JOB_RUNNING);
	}
	else if (listing.number == 0 && ap_state_row_shows_attempt(&job->outcome))
	{
		ap_attempt_log_row_init(&log_row, &job->outcome);
		put_attempt(&listing, &log_row);
	}
	return (Datum) 0;
}

static void
put_messages(Listing *listing, const ApRow *log_row)
{
	ApOutput *out = &listing->out;
	ApMessage *messages;
	int count;

	if (!ap_row_has(log_row, ATTEMPT_MESSAGES))
		return;
	count = ap_messages_unpack(log_row->values[ATTEMPT_MESSAGES], &messages);
	for (int i = 0; i < count; i++)
	{
		ap_put_column(out, log_row, ATTEMPT_NUMBER);
		ap_put_int64(out, messages[i].logged_at);
		ap_put_text(out, messages[i].level);
		ap_put_text(out, listing->may_read ? messages[i].message : NULL);
		ap_put_text(out, listing->may_read ? messages[i].detail : NULL);
		ap_put_text(out, listing->may_read ? messages[i].hint : NULL);
		ap_output_row(out);
	}
}

/*
 * _job_messages() returns the messages of one job's ended attempts, oldest
 * first, or none if the caller may not see the job.
 */
AP_SQL_FUNCTION(asyncpool_job_messages)
{
	Listing listing = {.put = put_messages};

	if (begin_listing(&listing, fcinfo, 0))
		put_log_rows(&listing);
	return (Datum) 0;
}
