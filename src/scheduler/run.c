/*-------------------------------------------------------------------------
 *
 * run.c
 *	  Counting the jobs of a run.
 *
 * A run's record counts all of its jobs, including those that have left memory
 * or the history.  A job joins it before any of the job's rows are written, so
 * the journal's account of a run that has no record does not change, and a
 * record can be made from it; see lookup/run_count.c.
 *
 * A record goes with the last of its jobs to leave memory, unless the run is
 * large.  That of a large run stays until the run leaves the history.
 *
 * Everything here runs under the scheduler's lock, unless it says otherwise.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "scheduler/run.h"

/* Returns how a job in this state counts.  Needs no lock. */
ApTally
ap_tally_of(ApJobState state, bool has_started)
{
	switch (state)
	{
		case AP_JOB_NEW:
			return AP_TALLY_NEW;
		case AP_JOB_BLOCKED:
			return AP_TALLY_BLOCKED;
		case AP_JOB_DELAYED:
			return has_started ? AP_TALLY_DUE : AP_TALLY_LATER;
		case AP_JOB_READY:
		case AP_JOB_PARKED:
			return AP_TALLY_DUE;
		case AP_JOB_RUNNING:
		case AP_JOB_CUT_OFF:
			return AP_TALLY_RUNNING;
		case AP_JOB_WAITING:
			return AP_TALLY_WAITING;
		case AP_JOB_OK:
			return AP_TALLY_OK;
		case AP_JOB_FAILED:
			return AP_TALLY_FAILED;
		case AP_JOB_CANCELED:
			return AP_TALLY_CANCELED;
		case AP_JOB_SKIPPED:
			return AP_TALLY_SKIPPED;
	}
	pg_unreachable();
}

/* Returns how many committed jobs have not ended.  Needs no lock. */
int64
ap_run_unfinished(const ApRunCounts *counts)
{
	return counts->jobs[AP_TALLY_BLOCKED] + counts->jobs[AP_TALLY_LATER] +
		   counts->jobs[AP_TALLY_DUE] + counts->jobs[AP_TALLY_RUNNING] +
		   counts->jobs[AP_TALLY_WAITING];
}

/* Returns how many jobs have ended.  Needs no lock. */
int64
ap_run_ended(const ApRunCounts *counts)
{
	return counts->jobs[AP_TALLY_OK] + counts->jobs[AP_TALLY_FAILED] +
		   counts->jobs[AP_TALLY_CANCELED] + counts->jobs[AP_TALLY_SKIPPED];
}

/* Returns a run's record, or NULL.  The caller holds the lock. */
ApRun *
ap_run_find(ApDatabase *database, ApKey key)
{
	return ap_tree_find(&database->runs, key);
}

static int
drop_counter(ApKey key)
{
	return (int) (((uint64) key.major + (uint64) key.minor) % AP_DROP_COUNTERS);
}

/*
 * Returns a number that changes whenever the run's record is dropped, and
 * sometimes when another's is.  The caller holds the lock.
 */
uint32
ap_run_drops(const ApDatabase *database, ApKey key)
{
	return database->run_drops[drop_counter(key)];
}

/*
 * Makes and returns the record of a run that has none, given the counts of its
 * finished jobs.  Unless the run is large, a job must join it in the same pass.
 * The caller has taken the lock in a way that allows allocating.
 */
ApRun *
ap_run_create(ApPass *pass, ApDatabase *database, ApKey key,
			  const ApRunCounts *counts)
{
	ApRun *run = ap_new(pass, ApRun);

	run->counts = *counts;
	run->epoch = database->run_epoch;
	ap_tree_insert(&database->runs, &run->node, key);
	return run;
}

/* Frees a record that no job has ever joined.  The caller holds the lock. */
void
ap_run_discard(ApPass *pass, ApDatabase *database, ApRun *run)
{
	Assert(run->members == 0);
	ap_tree_remove(&database->runs, &run->node);
	ap_delete(pass, run);
}

/* Frees a record that has no members.  The caller holds the lock. */
void
ap_run_drop(ApPass *pass, ApDatabase *database, ApRun *run)
{
	database->run_drops[drop_counter(run->node.key)]++;
	ap_run_discard(pass, database, run);
}

/*
 * Makes a job that has no run a member of this one.  "counted" says that the
 * record includes the job already, as it does a stand-in.  The caller holds the
 * lock.
 */
void
ap_run_join(ApPass *pass, ApRun *run, ApJob *job, bool counted)
{
	Assert(job->run == 0);
	job->run = ap_ref(run);
	job->tally = counted ? ap_tally_of(job->state, true) : AP_TALLY_NONE;
	run->members++;
	ap_run_track(pass, job);
}

static void
replace_reporter(ApRun *run, int64 old_id, int64 new_id)
{
	for (int i = 0; i < AP_RUN_REPORTERS; i++)
	{
		if (run->reporters[i] == old_id)
		{
			run->reporters[i] = new_id;
			return;
		}
	}
}

static void
count(ApRun *run, const ApJob *job, int change)
{
	if (job->tally == AP_TALLY_NONE)
		return;
	run->counts.jobs[job->tally] += change;
	if (!job->spawn)
		run->counts.scheduled += change;
	if (job->tally == AP_TALLY_WAITING)
		replace_reporter(run, change > 0 ? 0 : ap_job_id(job),
						 change > 0 ? ap_job_id(job) : 0);
}

/*
 * Brings a member's run up to date with the member.  ap_job_settle() calls
 * this, under the lock.
 */
void
ap_run_track(ApPass *pass, ApJob *job)
{
	ApRun *run = ap_at_nonnull(job->run);
	ApTally tally = ap_tally_of(job->state, ap_job_has_started(job));

	if (job->removed)
		tally = AP_TALLY_NONE;
	if (tally == job->tally)
		return;
	count(run, job, -1);
	job->tally = tally;
	count(run, job, 1);

	if (tally == AP_TALLY_RUNNING && run->active_since == 0)
	{
		run->active_since = pass->now;
		run->ended_before = ap_run_ended(&run->counts);
	}
	if (!ap_state_is_final(job->state))
		return;
	if (!job->removed && job->changed_at >= run->counts.finished_at)
	{
		run->counts.finished_at = job->changed_at;
		run->counts.last_id = ap_job_id(job);
	}
	if (ap_run_unfinished(&run->counts) == 0)
		run->active_since = 0;
}

/*
 * Takes a job that is about to be freed, or is changing hands, out of its run.
 * The run goes on counting it if it has ended.  The caller holds the lock.
 */
void
ap_run_leave(ApPass *pass, ApJob *job)
{
	ApRun *run = ap_at_nonnull(job->run);

	if (!ap_state_is_final(job->state))
		count(run, job, -1);
	job->run = 0;
	if (--run->members == 0 && run->counts.scheduled < AP_LARGE_RUN)
		ap_run_drop(pass, ap_job_database(job), run);
}
