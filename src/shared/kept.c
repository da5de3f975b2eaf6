/*-------------------------------------------------------------------------
 *
 * kept.c
 *	  Forgetting finished spawned jobs, and freeing their rows.
 *
 * Finished spawned jobs that nothing refers to are "kept", within a quarter of
 * asyncpool.max_memory.  Those that a session has just waited for are instead
 * "promised" for a short while, so that it can fetch their results.  They go
 * only when the memory is needed, and after all the kept ones.
 *
 * Jobs are forgotten under the scheduler's lock, and their rows freed without
 * it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/settings.h"
#include "scheduler/job.h"
#include "shared/blob.h"
#include "shared/kept.h"
#include "shared/segment.h"

/* Spawned jobs freed for each pass */
#define COLLECT_BATCH 32

/* Returns the number of bytes that kept jobs may fill.  Needs no lock. */
int64
ap_kept_share(void)
{
	return ap_max_memory() / 4;
}

/*
 * Returns true if the kept jobs fill more than their share of memory.  The
 * caller holds the lock.
 */
static bool
keep_too_much(const ApPass *pass)
{
	return pass->scheduler->kept_bytes > ap_kept_share();
}

static ApJob *
first_of(const ApTree *tree)
{
	return ap_queued_job(ap_tree_first(tree));
}

static bool
has_expired(const ApPass *pass, const ApJob *job)
{
	return job && pass->now - job->changed_at >= ap_history_retention();
}

/* Forgets one job that is past keeping; returns false if there is none. */
static bool
forget_oldest_relocking(ApPass *pass)
{
	ApJob *job;

	while ((job = first_of(&pass->scheduler->promised)) != NULL &&
		   (ap_job_spawn(job)->promised_until <= pass->tick ||
			has_expired(pass, job)))
	{
		ap_job_promise(pass, job, 0);
		ap_relock_if_due(true);
	}

	job = first_of(&pass->scheduler->kept);
	if (!keep_too_much(pass) && !has_expired(pass, job))
		return false;
	ap_job_forget(pass, job);
	return true;
}

/*
 * Forgets the oldest finished spawned jobs that take up that many bytes, and
 * frees them.  Promised jobs go last, and only if the caller allows.  Returns
 * false if there are not enough, in which case none is forgotten.  The caller
 * must not hold the lock.
 */
bool
ap_kept_evict(int64 bytes, bool even_promised)
{
	ApPass *pass = ap_lock();
	ApScheduler *scheduler = pass->scheduler;
	bool enough = bytes <= scheduler->kept_bytes +
							   (even_promised ? scheduler->promised_bytes : 0);

	while (enough && bytes > 0)
	{
		int64 before = scheduler->kept_bytes + scheduler->promised_bytes;
		ApJob *job = first_of(&scheduler->kept);

		if (job == NULL && even_promised)
			job = first_of(&scheduler->promised);
		if (job == NULL)
			break;
		ap_job_forget(pass, job);
		bytes -= before - scheduler->kept_bytes - scheduler->promised_bytes;
		ap_relock_if_due(true);
	}
	ap_unlock();
	ap_kept_collect();
	return enough;
}

/*
 * Forgets the spawned jobs that are past keeping, and frees the rows of all
 * that have been forgotten.  The caller must not hold the lock.
 */
void
ap_kept_collect(void)
{
	int count;

	do
	{
		ApPass *pass = ap_lock();
		ApList *trash = &pass->scheduler->trash;
		dsa_pointer blobs[2 * COLLECT_BATCH];

		count = 0;
		while (count < (int) lengthof(blobs) &&
			   (*trash || forget_oldest_relocking(pass)))
		{
			ApSpawn *spawn = ap_at(*trash);

			blobs[count++] = spawn->payload;
			blobs[count++] = spawn->outcome;
			pass->scheduler->outcome_bytes -= spawn->outcome_bytes;
			ap_list_remove(trash, spawn, link);
			ap_delete(pass, spawn);
		}
		ap_unlock();

		for (int i = 0; i < count; i++)
			ap_blob_free(blobs[i]);
	} while (count == 2 * COLLECT_BATCH);
}
