/*-------------------------------------------------------------------------
 *
 * run_count.c
 *	  Counting a run from the journal, and keeping it counted in memory.
 *
 * While a run has no record (scheduler/run.c), nobody but the maintainer writes
 * its rows, so they can be counted without a lock.  The count is good if no
 * record came or went meanwhile, and no job was pruned.  It is short work, for
 * a large run always has a record: it keeps the one with which it grew, and
 * loading makes one.
 *
 * A record knows nothing of rows that a restore, a subscription or reassign()
 * writes.  It is then out of date until it has no members, and can be made
 * anew.
 *
 * The extern functions take the scheduler's lock themselves, unless they say
 * otherwise.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/scratch.h"
#include "commit/database.h"
#include "journal/foreign.h"
#include "journal/read.h"
#include "journal/state.h"
#include "lookup/run_count.h"
#include "shared/segment.h"
#include "utils/datum.h"

/* It is faster to read this many state rows than to seek past them. */
#define NEAR 16

/* What the journal says of a run that has no record */
typedef struct Census
{
	ApRunCounts counts; /* of the finished jobs */
	bool has_strays; /* unfinished jobs that are not going to join a record */
} Census;

/* Reads the state rows of jobs whose ids tend to ascend. */
typedef struct StateReader
{
	ApScan scan;
	ApRow row;
	int64 from; /* there is no row from this id up to "at" */
	int64 at;	/* the id in "row", or AP_NEVER at the end */
} StateReader;

static void
advance(StateReader *reader)
{
	reader->at = ap_scan_next(&reader->scan, &reader->row) ?
					 ap_row_int64(&reader->row, STATE_ID) :
					 AP_NEVER;
}

/* Returns whether the job has a state row, which is then in reader->row. */
static bool
read_state(StateReader *reader, int64 id)
{
	if (id < reader->from || id - NEAR > reader->at)
	{
		ap_scan_end(&reader->scan);
		ap_scan_init(&reader->scan, AP_TABLE_STATE, AP_INDEX_PRIMARY);
		ap_scan_from(&reader->scan, STATE_ID, id);
		advance(reader);
	}
	while (reader->at < id)
		advance(reader);
	reader->from = id;
	return reader->at == id;
}

static int64
earlier_of(int64 a, int64 b)
{
	return a == 0 || (b != 0 && b < a) ? b : a;
}

/*
 * Is this a job that a cron entry fired?  Its descendants have its logical time
 * too, but must not give that to a run of another task.
 */
static bool
was_fired(const ApRow *row)
{
	return ap_row_has(row, JOB_LOGICAL_TIME) && ap_row_has(row, JOB_NAME) &&
		   datum_image_eq(row->values[JOB_NAME], row->values[JOB_TASK], false,
						  -1);
}

static void
note_submission(ApRunCounts *counts, const ApRow *row, bool is_fired)
{
	counts->submitted_at =
		earlier_of(counts->submitted_at, ap_row_int64(row, JOB_SUBMITTED_AT));
	if (counts->logical_time == AP_NO_LOGICAL_TIME && is_fired)
		counts->logical_time = ap_row_int64(row, JOB_LOGICAL_TIME);
}

/*
 * Adds the job with this row to a private set of counts.  "finished_at" is 0 if
 * it has not ended.  Needs no lock.
 */
void
ap_run_counts_add(ApRunCounts *counts, const ApRow *row, ApTally tally,
				  int64 finished_at)
{
	counts->jobs[tally]++;
	counts->scheduled += !ap_id_is_spawned(ap_row_int64(row, JOB_ID));
	note_submission(counts, row, was_fired(row));
	if (finished_at > counts->finished_at)
	{
		counts->finished_at = finished_at;
		counts->last_id = ap_row_int64(row, JOB_ID);
	}
}

/* Returns the counts of those jobs of a run that have left the history. */
ApRunCounts
ap_run_count_pruned(const ApRunName *name)
{
	ApRunCounts counts = AP_NO_COUNTS;
	ApScan scan;
	ApRow row;

	if (!ap_table_exists(AP_TABLE_RUN))
		return counts;

	/* A copy of a database may have the original's row beside its own. */
	ap_run_scan_init(&scan, AP_TABLE_RUN, name);
	scan.consistent = !IsInParallelMode();
	while (ap_scan_next(&scan, &row))
	{
		counts.jobs[AP_TALLY_OK] += ap_row_int64(&row, RUN_SUCCEEDED);
		counts.jobs[AP_TALLY_FAILED] += ap_row_int64(&row, RUN_FAILED);
		counts.jobs[AP_TALLY_CANCELED] += ap_row_int64(&row, RUN_CANCELED);
		counts.jobs[AP_TALLY_SKIPPED] += ap_row_int64(&row, RUN_SKIPPED);
		counts.submitted_at = earlier_of(counts.submitted_at,
										 ap_row_int64(&row, RUN_SUBMITTED_AT));
		counts.finished_at =
			Max(counts.finished_at, ap_row_int64(&row, RUN_FINISHED_AT));
		if (ap_row_has(&row, RUN_LOGICAL_TIME))
			counts.logical_time = ap_row_int64(&row, RUN_LOGICAL_TIME);
	}
	ap_scan_end(&scan);
	counts.scheduled = ap_run_ended(&counts);
	return counts;
}

/* Counts a run's rows.  Returns false if some were pruned meanwhile. */
static bool
take_census(const ApRunName *name, Census *census)
{
	StateReader states = {.from = AP_NEVER};
	int64 pruned;
	ApScan scan;
	ApRow row;

	*census = (Census){ap_run_count_pruned(name)};
	pruned = census->counts.scheduled;

	ap_run_scan_init(&scan, AP_TABLE_JOB, name);
	while (ap_scan_next(&scan, &row))
	{
		ApJobState state = read_state(&states, ap_row_int64(&row, JOB_ID)) ?
							   ap_state_row_status(&states.row) :
							   AP_JOB_BLOCKED;

		if (!ap_state_is_final(state))
		{
			bool is_stray = ap_db->loaded || ap_row_is_foreign(&row);

			census->has_strays |= is_stray;
			census->counts.scheduled += is_stray;
		}
		else if (!ap_row_bool(&states.row, STATE_REMOVED))
			ap_run_counts_add(&census->counts, &row, ap_tally_of(state, true),
							  ap_row_int64(&states.row, STATE_FINISHED_AT));
	}
	ap_scan_end(&states.scan);
	ap_scan_end(&scan);
	return ap_run_count_pruned(name).scheduled == pruned;
}

/* Returns whether a record has come to be wrong.  The caller holds the lock. */
bool
ap_run_is_out_of_date(const ApRun *run)
{
	return run->epoch != ap_db->run_epoch;
}

/*
 * Returns the run's record, making one if there is none.  The caller holds the
 * lock, and must see to it that a new one is joined or dropped unless it is
 * large.
 */
static ApRun *
open_relocking(ApPass *pass, const ApRunName *name, ApKey key)
{
	ApRun *run;

	while ((run = ap_run_find(ap_db, key)) == NULL)
	{
		uint32 drops = ap_run_drops(ap_db, key);
		uint32 epoch = ap_db->run_epoch;
		bool arriving = ap_db->arrivals.count > 0;
		MemoryContext scratch;
		Census census;
		bool steady;

		ap_unlock();
		scratch = ap_scratch_begin();
		steady = take_census(name, &census);
		ap_scratch_end(scratch);
		ap_lock_to_allocate();

		if (steady && drops == ap_run_drops(ap_db, key) &&
			ap_run_find(ap_db, key) == NULL)
		{
			run = ap_run_create(pass, ap_db, key, &census.counts);
			run->epoch = arriving || census.has_strays ? epoch - 1 : epoch;
			break;
		}
	}
	return run;
}

/* A small run keeps its record only for as long as that has members. */
static void
discard_if_unneeded(ApPass *pass, ApRun *run)
{
	if (run->members == 0 && run->counts.scheduled < AP_LARGE_RUN)
		ap_run_discard(pass, ap_db, run);
}

/*
 * Copies the run's record, or what it would be.  Returns false if those counts
 * cannot be relied on, as when some of the jobs are inert.
 */
bool
ap_run_count(const ApRunName *name, ApRun *copy)
{
	ApKey key = ap_run_key(name);
	ApPass *pass = ap_lock();
	ApRun *run = ap_run_find(ap_db, key);
	bool reliable;

	if (!ap_db->loaded)
	{
		ap_unlock();
		return false;
	}

	if (run && run->members == 0 && ap_run_is_out_of_date(run))
		ap_run_drop(pass, ap_db, run);
	run = open_relocking(pass, name, key);
	*copy = *run;
	reliable = !ap_run_is_out_of_date(run);
	discard_if_unneeded(pass, run);
	ap_unlock();
	return reliable;
}

/*
 * Has a job counted in the run that its row names, if it has one and is not
 * counted yet.  The caller holds the job, and has yet to write its rows.
 */
void
ap_run_enroll(ApJob *job, const ApRow *row)
{
	ApRunName name;
	ApPass *pass;
	ApRun *run;
	ApKey key;
	bool is_fired;

	if (job->run != 0 || !ap_row_has(row, JOB_TASK))
		return;
	name = ap_run_name_of(row);
	key = ap_run_key(&name);
	is_fired = was_fired(row);

	pass = ap_lock();
	run = open_relocking(pass, &name, key);
	ap_run_join(pass, run, job,
				ap_state_is_final(job->state) && !job->recovered);
	note_submission(&run->counts, row, is_fired);

	/* An adoption may roll back, and a standby's journal changes by itself. */
	if (job->recovered == ap_db->loaded)
		run->epoch = ap_db->run_epoch - 1;
	ap_unlock();
	pfree((char *) name.task);
}

/* Like ap_run_enroll(), for a held job whose row the caller does not have. */
void
ap_run_enroll_stand_in(ApJob *job)
{
	ApRow row;

	if (job->run == 0 && !job->spawn &&
		ap_row_fetch(&row, AP_TABLE_JOB, ap_job_id(job), JOB_ID + 1))
		ap_run_enroll(job, &row);
}

static void
load_run(const ApRunName *name)
{
	ApKey key = ap_run_key(name);
	ApPass *pass = ap_lock();

	discard_if_unneeded(pass, open_relocking(pass, name, key));
	ap_unlock();
}

/* Makes a record for each run that has many rows in table job. */
static void
load_large_runs(void)
{
	MemoryContext scratch = ap_scratch_create();
	ApRunName name = {0};
	int count = 0;
	ApScan scan;
	ApRow row;

	ap_scan_init(&scan, AP_TABLE_JOB, AP_INDEX_JOB_TASK);
	while (ap_scan_next(&scan, &row))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		if (name.task == NULL || !ap_run_has_row(&name, &row))
		{
			MemoryContextReset(scratch);
			name = ap_run_name_of(&row);
			count = 0;
		}
		if (count < AP_LARGE_RUN && ++count == AP_LARGE_RUN)
			load_run(&name);
		MemoryContextSwitchTo(caller);
	}
	ap_scan_end(&scan);
	MemoryContextDelete(scratch);
}

/*
 * Makes the records of large runs, and has table run looked at by the next
 * pruning.  The caller holds AP_LOCK_LOAD, and has restored the unfinished
 * jobs.
 */
void
ap_runs_load(void)
{
	int64 oldest_at = AP_NEVER;
	int64 count = 0;
	ApScan scan;
	ApRow row;

	load_large_runs();
	if (!ap_table_exists(AP_TABLE_RUN))
		return;

	ap_scan_init(&scan, AP_TABLE_RUN, AP_INDEX_PRIMARY);
	for (; ap_scan_next(&scan, &row); count++)
		oldest_at = Min(oldest_at, ap_row_int64(&row, RUN_FINISHED_AT));
	ap_scan_end(&scan);

	ap_lock();
	ap_db->run_rows = count;
	ap_db->oldest_at = Min(ap_db->oldest_at, oldest_at);
	ap_unlock();
}
