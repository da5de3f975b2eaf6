/*-------------------------------------------------------------------------
 *
 * run_status.c
 *	  How a run stands.
 *
 * The extern functions take the scheduler's lock themselves, and check no
 * rights.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/scratch.h"
#include "commit/database.h"
#include "lookup/lookup.h"
#include "lookup/run_count.h"
#include "lookup/run_status.h"
#include "miscadmin.h"

/* Jobs visited in each pass */
#define BATCH 256

/* Counts a run by looking at each of its jobs.  Returns how many are inert. */
static int64
count_one_by_one(const ApRunName *name, ApRunStatus *status)
{
	MemoryContext outer = ap_scratch_begin();
	MemoryContext scratch = ap_scratch_create();
	ApRunCounts *counts = &status->record.counts;
	int64 pruned;
	int64 inert;

	do
	{
		MemoryContext caller;
		ApIds members;

		status->record = (ApRun){.counts = ap_run_count_pruned(name)};
		pruned = counts->scheduled;
		inert = 0;
		members = ap_run_members(name);
		caller = MemoryContextSwitchTo(scratch);
		for (int i = 0; i < members.count; i++)
		{
			ApJobInfo info;

			CHECK_FOR_INTERRUPTS();
			MemoryContextReset(scratch);
			if (!ap_job_inspect(members.ids[i], AP_INSPECT_ROW, &info))
				continue;
			ap_run_counts_add(counts, &info.row,
							  info.state == AP_JOB_NEW ?
								  AP_TALLY_BLOCKED :
								  ap_tally_of(info.state, info.has_started),
							  info.finished_at);
			inert += info.inert;
			if (info.inert)
				status->inert_id = info.id;
		}
		MemoryContextSwitchTo(caller);
	} while (ap_run_count_pruned(name).scheduled != pruned);
	ap_scratch_end(outer);
	return inert;
}

/* Counts as blocked those of the new jobs that are this transaction's. */
static void
count_own_jobs(ApRun *copy)
{
	ApSavepoint cursor = 0;
	ApJob *job;

	/* Only their holder changes the jobs that we hold. */
	while (copy->counts.jobs[AP_TALLY_NEW] > 0 &&
		   (job = ap_actions_next_job(&cursor, AP_ACTION_HOLD)) != NULL)
	{
		if (job->run == ap_ref(copy) && job->state == AP_JOB_NEW)
			copy->counts.jobs[AP_TALLY_BLOCKED]++;
	}
	copy->counts.jobs[AP_TALLY_NEW] = 0;
}

/* Memory has a job's end a moment later than its state row does. */
static int64
time_of_last_end(const ApRunCounts *counts)
{
	MemoryContext scratch = ap_scratch_begin();
	int64 stored = 0;
	ApJobInfo info;

	if (counts->last_id != 0 &&
		ap_job_inspect(counts->last_id, AP_INSPECT_OUTCOME, &info))
		stored = ap_row_int64(&info.outcome, STATE_FINISHED_AT);
	ap_scratch_end(scratch);
	return stored != 0 ? stored : counts->finished_at;
}

/*
 * Fills in "status" for a run.  Returns false if the run has no jobs, and none
 * that has left the history.
 */
bool
ap_run_status(const ApRunName *name, ApRunStatus *status)
{
	const ApRunCounts *counts = &status->record.counts;
	const int64 *jobs = counts->jobs;
	int64 inert = 0;

	*status = (ApRunStatus){0};
	if (ap_run_count(name, &status->record))
		count_own_jobs(&status->record);
	else
		inert = count_one_by_one(name, status);

	status->unfinished = ap_run_unfinished(counts);
	status->finished_at = time_of_last_end(counts);
	status->has_logical_time = counts->logical_time != AP_NO_LOGICAL_TIME;
	status->logical_time = counts->logical_time;

	/* If nothing else is going on, blocked jobs wait for the delayed ones. */
	status->busy = jobs[AP_TALLY_LATER] > 0 ?
					   jobs[AP_TALLY_DUE] + jobs[AP_TALLY_RUNNING] +
							   jobs[AP_TALLY_WAITING] >
						   0 :
					   status->unfinished > inert;
	status->state_so_far = jobs[AP_TALLY_FAILED] > 0   ? AP_JOB_FAILED :
						   status->busy				   ? AP_JOB_RUNNING :
						   jobs[AP_TALLY_CANCELED] > 0 ? AP_JOB_CANCELED :
														 AP_JOB_OK;
	status->state = status->unfinished > 0 && jobs[AP_TALLY_FAILED] == 0 ?
						AP_JOB_RUNNING :
						status->state_so_far;
	return status->unfinished + ap_run_ended(counts) > 0;
}

/*
 * Returns whether the run exists.  If its number is AP_NEVER, that is first
 * replaced by the number of the task's latest run.
 */
bool
ap_run_resolve(ApRunName *name)
{
	ApRunStatus status;

	if (name->number != AP_NEVER)
		return ap_run_status(name, &status);

	/* A run whose jobs have all been removed is no run. */
	while ((name->number =
				ap_task_run_before(name->task, name->role, name->number)) != 0)
	{
		if (ap_run_status(name, &status))
			return true;
	}
	return false;
}

/* Is the job unfinished, as far as we know?  The caller holds the lock. */
static bool
is_unfinished(const ApJob *job)
{
	if (job->removed)
		return false;
	if (job->state == AP_JOB_NEW)
		return job->holder == ap_my_proc();
	return !ap_state_is_final(job->state) || ap_job_is_retried_by_us(job);
}

static bool
is_wanted(const ApJob *job, const ApRunName *name, bool with_run_if)
{
	return job->role == name->role && is_unfinished(job) &&
		   (with_run_if || job->run_if == AP_RUN_IF_OK);
}

/* Does ap_run_add_unfinished() for a run whose record cannot be relied on. */
static void
add_from_journal(ApIds *ids, const ApRunName *name, const ApTree *jobs,
				 int64 *cursor, bool with_run_if)
{
	ApIds members = ap_run_members(name);

	for (int i = 0; i < members.count; i++)
	{
		int64 id = members.ids[i];
		ApJob *job;
		bool wanted;

		if (id < *cursor)
			continue;
		ap_lock();
		job = ap_tree_find(jobs, ap_key(id, 0));
		wanted = job && is_wanted(job, name, with_run_if);
		ap_unlock();
		if (wanted)
		{
			ap_ids_add(ids, id);
			*cursor = id + 1;
		}
	}
	if (members.ids)
		pfree(members.ids);
}

/*
 * Appends the ids of the run's unfinished jobs in ap_db->scheduled or
 * ap_db->spawned, from the cursor on, and moves the cursor past them.  Jobs
 * with a run_if are left out unless "with_run_if".
 */
void
ap_run_add_unfinished(ApIds *ids, const ApRunName *name, const ApTree *jobs,
					  int64 *cursor, bool with_run_if)
{
	ApKey key = ap_run_key(name);
	ApJob *job;

	do
	{
		int64 found[BATCH];
		int count = 0;
		ApRun *run;

		CHECK_FOR_INTERRUPTS();
		ap_lock();
		run = ap_run_find(ap_db, key);
		if (run == NULL || ap_run_is_out_of_date(run))
		{
			ap_unlock();
			add_from_journal(ids, name, jobs, cursor, with_run_if);
			return;
		}
		job = run->members > 0 ? ap_tree_seek(jobs, ap_key(*cursor, 0)) : NULL;
		for (int i = 0; job && i < BATCH; i++, job = ap_tree_next(&job->by_id))
		{
			if (job->run == ap_ref(run) && is_wanted(job, name, with_run_if))
				found[count++] = ap_job_id(job);
			*cursor = ap_job_id(job) + 1;
		}
		ap_unlock();

		ap_ids_add_all(ids, found, count);
	} while (job != NULL);
}

/*
 * Returns the sorted ids of the run's jobs that are in a final state.  Sets
 * *first_id to the one that ended first, or to 0.
 */
ApIds
ap_run_members_in_state(const ApRunName *name, ApJobState state,
						int64 *first_id)
{
	ApIds members = ap_run_members(name);
	MemoryContext scratch = ap_scratch_begin();
	int64 first_at = AP_NEVER;
	int kept = 0;

	*first_id = 0;
	for (int i = 0; i < members.count; i++)
	{
		ApJobInfo info;

		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(scratch);
		if (!ap_job_inspect(members.ids[i], 0, &info) || info.state != state)
			continue;
		members.ids[kept++] = info.id;
		if (info.finished_at < first_at)
		{
			*first_id = info.id;
			first_at = info.finished_at;
		}
	}
	members.count = kept;
	ap_scratch_end(scratch);
	return members;
}
