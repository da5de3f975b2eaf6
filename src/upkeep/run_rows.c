/*-------------------------------------------------------------------------
 *
 * run_rows.c
 *	  Table run, which counts the jobs that have left the history.
 *
 * The transaction that deletes jobs "folds" them into their run's row, so the
 * run's counts never change.  The row outlasts the run's last job until it is
 * older than asyncpool.history_retention, or is not among the newest
 * asyncpool.history_max_jobs rows.  That of a cron entry's latest run stays.
 *
 * Only the maintainer calls these functions, under AP_LOCK_HISTORY.  They take
 * the scheduler's lock themselves.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/settings.h"
#include "commit/database.h"
#include "commit/job_ids.h"
#include "cron/entries.h"
#include "journal/foreign.h"
#include "journal/subscription.h"
#include "journal/write.h"
#include "lookup/run_count.h"
#include "shared/segment.h"
#include "upkeep/run_rows.h"

#define BATCH 1000

/* However low asyncpool.history_max_jobs is, this many rows may stay. */
#define MIN_ROWS 1000

/* The jobs of one run that this transaction has deleted */
typedef struct Fold
{
	ApKey key;
	ApRunName name;
	ApRunCounts counts;
} Fold;

/* Returns an empty set of folds, in the current memory context. */
HTAB *
ap_folds_create(void)
{
	HASHCTL options = {.keysize = sizeof(ApKey),
					   .entrysize = sizeof(Fold),
					   .hcxt = CurrentMemoryContext};

	return hash_create("asyncpool folds", 16, &options,
					   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

/* Notes that the job with this row is being deleted. */
void
ap_folds_add(HTAB *folds, const ApRow *row, const ApFinished *job)
{
	ApRunName name;
	ApKey key;
	Fold *fold;
	bool found;

	if (!ap_row_has(row, JOB_TASK) || job->removed)
		return;
	name = ap_run_name_of(row);
	key = ap_run_key(&name);
	fold = hash_search(folds, &key, HASH_ENTER, &found);
	if (!found)
		*fold = (Fold){key, name, AP_NO_COUNTS};
	ap_run_counts_add(&fold->counts, row, ap_tally_of(job->state, true),
					  job->finished_at);
}

static bool
has_jobs(const ApRunName *name)
{
	ApScan scan;
	ApRow row;
	bool found;

	/* The index entries of deleted jobs tend to come first. */
	ap_run_scan_init(&scan, AP_TABLE_JOB, name);
	scan.backward = true;
	found = ap_scan_next(&scan, &row);
	ap_scan_end(&scan);
	return found;
}

/* If nothing needs the run any more, drops its record and returns true. */
static bool
let_go(const ApRunName *name)
{
	ApKey key = ap_run_key(name);
	ApPass *pass;
	ApRun *run;
	bool unused;

	if (has_jobs(name) ||
		(ap_table_exists(AP_TABLE_RUN) &&
		 ap_cron_needs_run(name->task, name->role, name->number)))
		return false;

	pass = ap_lock();
	run = ap_run_find(ap_db, key);
	unused = run == NULL || run->members == 0;
	if (run && unused)
		ap_run_drop(pass, ap_db, run);
	ap_unlock();
	return unused;
}

/* Fetches this database's own row for a run, and returns whether it has one. */
static bool
fetch_own_row(const ApRunName *name, ApRow *row)
{
	bool found = false;
	ApScan scan;

	ap_run_scan_init(&scan, AP_TABLE_RUN, name);
	scan.backward = true;
	while (!found && ap_scan_next(&scan, row))
		found = !ap_row_is_foreign(row);
	if (found)
		ap_scan_keep(&scan, row);
	ap_scan_end(&scan);
	return found;
}

/* Makes a row for a run, with no jobs counted yet. */
static void
init_row(ApRow *row, const Fold *fold)
{
	ap_lock();
	ap_db->run_rows++;
	ap_unlock();

	ap_row_init(row, AP_TABLE_RUN);
	ap_row_set_int64(row, RUN_ID, ap_hidden_id_take());
	ap_row_make_ours(row);
	ap_row_set_text(row, RUN_TASK, fold->name.task);
	ap_row_set(row, RUN_OWNER, ObjectIdGetDatum(fold->name.role));
	ap_row_set_int64(row, RUN_NUMBER, fold->name.number);
	ap_row_set_int64(row, RUN_SUBMITTED_AT, fold->counts.submitted_at);
}

static void
add_to_column(ApRow *row, int column, int64 count)
{
	ap_row_set_int64(row, column, ap_row_int64(row, column) + count);
}

static void
write_fold(const Fold *fold)
{
	const ApRunCounts *counts = &fold->counts;
	ApRow row;

	if (!fetch_own_row(&fold->name, &row))
	{
		/* A run that expires all at once never needs a row. */
		if (ap_is_past_retention(counts->finished_at) && let_go(&fold->name))
			return;
		init_row(&row, fold);
	}

	add_to_column(&row, RUN_SUCCEEDED, counts->jobs[AP_TALLY_OK]);
	add_to_column(&row, RUN_FAILED, counts->jobs[AP_TALLY_FAILED]);
	add_to_column(&row, RUN_CANCELED, counts->jobs[AP_TALLY_CANCELED]);
	add_to_column(&row, RUN_SKIPPED, counts->jobs[AP_TALLY_SKIPPED]);
	if (counts->submitted_at < ap_row_int64(&row, RUN_SUBMITTED_AT))
		ap_row_set_int64(&row, RUN_SUBMITTED_AT, counts->submitted_at);
	if (counts->finished_at >= ap_row_int64(&row, RUN_FINISHED_AT))
		ap_row_set_int64(&row, RUN_FINISHED_AT, counts->finished_at);
	if (counts->logical_time != AP_NO_LOGICAL_TIME)
		ap_row_set_int64(&row, RUN_LOGICAL_TIME, counts->logical_time);
	ap_row_replace(&row);
}

/*
 * Adds the folds to table run, once their jobs have been deleted.  Version 1.0
 * has no such table, so there only a run's record remembers the jobs.
 */
void
ap_folds_write(HTAB *folds)
{
	HASH_SEQ_STATUS iterator;
	Fold *fold;

	hash_seq_init(&iterator, folds);
	while ((fold = hash_seq_search(&iterator)) != NULL)
	{
		if (ap_table_exists(AP_TABLE_RUN))
			write_fold(fold);
		else
			(void) let_go(&fold->name);
	}
}

static int64
most_rows(void)
{
	return Max(ap_history_max_jobs, MIN_ROWS);
}

/* Returns whether table run is far enough over its limit to be swept. */
bool
ap_run_rows_need_sweeping(void)
{
	return ap_db->run_rows > most_rows() + most_rows() / 4;
}

/*
 * Takes a trip over table run, newest row first, one batch further.  It deletes
 * the rows that are due.  Returns false when the trip is over.
 */
bool
ap_run_rows_sweep(ApPruning *pruning)
{
	bool subscribed = ap_journal_is_subscribed();
	int64 kept = pruning->sweeping ? ap_db->run_rows : 0;
	int seen = 0;
	ApScan scan;
	ApRow row;

	if (!ap_table_exists(AP_TABLE_RUN))
		return false;

	ap_scan_init(&scan, AP_TABLE_RUN, AP_INDEX_PRIMARY);
	scan.writing = scan.backward = true;
	if (pruning->sweeping)
		ap_scan_before(&scan, RUN_ID, pruning->cursor);
	for (; seen < BATCH && ap_scan_next(&scan, &row); seen++)
	{
		int64 finished_at = ap_row_int64(&row, RUN_FINISHED_AT);
		ApRunName name = ap_run_name_of(&row);

		pruning->cursor = ap_row_int64(&row, RUN_ID);
		if (subscribed && ap_row_is_foreign(&row))
			continue;
		if (kept < most_rows() && !ap_is_past_retention(finished_at))
		{
			pruning->oldest_at = Min(pruning->oldest_at, finished_at);
			kept++;
		}
		else if (let_go(&name))
			ap_scan_delete(&scan);
	}
	ap_scan_end(&scan);

	ap_lock();
	ap_db->run_rows = kept;
	ap_unlock();
	pruning->sweeping = true;
	return seen == BATCH;
}
