/*-------------------------------------------------------------------------
 *
 * headway.c
 *	  How far jobs and runs have come.
 *
 * Each job is an equal part of its run, and one that is running counts for as
 * much as it has reported.  But the number of jobs says little while a parent
 * is still making them, so if waiting jobs have reported work that remains,
 * they speak for the whole run.
 *
 * The extern functions take the scheduler's lock themselves.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/scratch.h"
#include "lookup/batch.h"
#include "lookup/headway.h"
#include "lookup/lookup.h"
#include "miscadmin.h"
#include "utils/timestamp.h"

/* An estimate beyond this is not worth giving, and might overflow. */
#define LONGEST_ESTIMATE (100.0 * DAYS_PER_YEAR * USECS_PER_DAY)

/*
 * Returns the share of its work that a running or waiting job has reported as
 * done, or -1 if there is no such report.  Sets *started_at, unless that is
 * NULL, to the start of its attempt.
 */
double
ap_job_share_done(int64 id, int64 *started_at)
{
	MemoryContext scratch = ap_scratch_begin();
	int64 done = 0;
	int64 total = 0;
	ApJobInfo info;

	if (ap_job_inspect(id, AP_INSPECT_ROW | AP_INSPECT_OUTCOME, &info))
	{
		if (info.state == AP_JOB_RUNNING && info.progress.reported &&
			info.progress.has_total)
		{
			done = info.progress.done;
			total = info.progress.total;
		}
		else if (info.state == AP_JOB_WAITING)
		{
			ap_batches_progress(&info, &info.outcome);
			done = ap_row_int64(&info.outcome, STATE_PROGRESS_DONE);
			total = ap_row_int64(&info.outcome, STATE_PROGRESS_TOTAL);
			info.started_at = ap_row_int64(&info.outcome, STATE_STARTED_AT);
		}
	}
	if (started_at)
		*started_at = info.started_at;
	ap_scratch_end(scratch);
	return total > 0 ? (double) Max(Min(done, total), 0) / (double) total : -1;
}

/*
 * Returns how long the rest of some work will take, given how far it has come
 * in the time elapsed, or -1 if there is no telling.  Needs no lock.
 */
int64
ap_time_left(int64 elapsed, double share_before, double share)
{
	double left;

	if (share <= share_before || elapsed < 0)
		return -1;
	left = (double) elapsed * (1 - share) / (share - share_before);
	return left < LONGEST_ESTIMATE ? (int64) left : -1;
}

/* Returns the sum of the shares that the run's running jobs have reported. */
static double
shares_of_running_jobs(const ApRun *record)
{
	int64 *ids;
	int count = 0;
	double sum = 0;
	ApPass *pass;

	if (ap_ref(record) == 0 || record->counts.jobs[AP_TALLY_RUNNING] == 0)
		return 0;

	ids = palloc(sizeof(int64) * MaxBackends);
	pass = ap_lock();
	ap_tree_foreach(ApWorker, worker, &pass->scheduler->workers)
	{
		ApJob *job = ap_at(worker->job);

		if (job && job->run == ap_ref(record) && count < MaxBackends)
			ids[count++] = ap_job_id(job);
	}
	ap_unlock();

	for (int i = 0; i < count; i++)
	{
		double share = ap_job_share_done(ids[i], NULL);

		sum += Max(share, 0);
	}
	pfree(ids);
	return sum;
}

/* Goes by the run's waiting jobs.  Returns false if none can say. */
static bool
ask_waiting_jobs(const ApRun *record, ApHeadway *headway)
{
	int count = 0;

	*headway = (ApHeadway){.reported = true, .time_left = -1};
	for (int i = 0; i < AP_RUN_REPORTERS; i++)
	{
		int64 started_at = 0;
		int64 left;
		double share = record->reporters[i] == 0 ?
						   -1 :
						   ap_job_share_done(record->reporters[i], &started_at);

		if (share < 0 || share >= 1)
			continue;
		left = started_at == 0 ?
				   -1 :
				   ap_time_left(GetCurrentTimestamp() - started_at, 0, share);
		headway->time_left = Max(headway->time_left, left);
		headway->share += share;
		count++;
	}
	headway->share /= Max(count, 1);
	return count > 0;
}

/* Returns how far a run that has jobs has come. */
ApHeadway
ap_run_headway(const ApRunStatus *status)
{
	const ApRun *record = &status->record;
	double ended = (double) ap_run_ended(&record->counts);
	double total = ended + (double) status->unfinished;
	ApHeadway headway;
	double partial;

	if (status->unfinished == 0)
		return (ApHeadway){.share = 1, .time_left = -1};
	if (ask_waiting_jobs(record, &headway))
		return headway;

	partial = shares_of_running_jobs(record);
	headway = (ApHeadway){Min((ended + partial) / total, 1), partial > 0, -1};
	if (record->active_since != 0 && status->busy)
		headway.time_left =
			ap_time_left(GetCurrentTimestamp() - record->active_since,
						 (double) record->ended_before / total, headway.share);
	return headway;
}
