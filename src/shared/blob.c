/*-------------------------------------------------------------------------
 *
 * blob.c
 *	  Values of any size in shared memory: the rows of spawned jobs.
 *
 * Touching a blob can map a segment, so it cannot be done under the
 * scheduler's lock.  A reader that does not own the blob calls ap_blobs_lock()
 * before it fetches the pointer under that lock, and unlocks after copying.
 * Whoever frees a blob first makes it unreachable, then waits for the readers.
 *
 * Finished spawned jobs that nothing refers to are "kept", within a quarter of
 * asyncpool.max_memory.  Those that a session has just waited for are instead
 * "promised" for a short while, so that it can fetch their results.  They go
 * only when the memory is needed, and after all the kept ones.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/settings.h"
#include "scheduler/job.h"
#include "shared/blob.h"
#include "shared/segment.h"

/* Spawned jobs freed for each pass */
#define COLLECT_BATCH 32

typedef struct Blob
{
	Size size;
	char data[FLEXIBLE_ARRAY_MEMBER];
} Blob;

/* What this process has counted as in use, and has yet to allocate */
static int64 reserved = 0;

/*
 * Counts memory as in use before it is allocated, so that others cannot count
 * on the same room.  The caller has found that room during this pass, and holds
 * the lock.  ap_blob_store() or ap_memory_unreserve() ends the reservation.
 */
void
ap_memory_reserve(int64 bytes)
{
	Assert(ap_lock_is_held());
	if (bytes == 0)
		return;
	reserved += bytes;
	pg_atomic_add_fetch_u64(&ap_shared->blob_bytes, bytes);
}

/* Ends this process's reservation, if it has one.  Needs no lock. */
void
ap_memory_unreserve(void)
{
	if (reserved == 0)
		return;
	pg_atomic_sub_fetch_u64(&ap_shared->blob_bytes, reserved);
	reserved = 0;
}

/*
 * Copies a value into shared memory, ends this process's reservation, and
 * returns the blob.  Fails if the system has no memory.  The caller must not
 * hold the lock.
 */
dsa_pointer
ap_blob_store(const void *data, Size size)
{
	dsa_pointer pointer = dsa_allocate(ap_area, offsetof(Blob, data) + size);
	Blob *blob = dsa_get_address(ap_area, pointer);

	blob->size = size;
	memcpy(blob->data, data, size);
	pg_atomic_add_fetch_u64(&ap_shared->blob_bytes, (int64) size - reserved);
	reserved = 0;
	return pointer;
}

/*
 * Returns the size of a blob, or 0 for an invalid pointer.  Fails if the blob
 * cannot be mapped.  The caller must keep it from being freed, and not hold the
 * lock.
 */
Size
ap_blob_size(dsa_pointer blob)
{
	return DsaPointerIsValid(blob) ?
			   ((Blob *) dsa_get_address(ap_area, blob))->size :
			   0;
}

/*
 * Returns a palloc'd copy of a blob.  Fails if the blob cannot be mapped.  The
 * caller must keep it from being freed, and not hold the lock.
 */
void *
ap_blob_copy(dsa_pointer blob)
{
	Blob *source = dsa_get_address(ap_area, blob);

	return memcpy(palloc(source->size), source->data, source->size);
}

/*
 * Frees a blob that nothing points to any longer, after waiting for those who
 * may still be reading it.  An invalid pointer is ignored.  The caller must
 * hold neither the scheduler's lock nor blob_lock.
 */
void
ap_blob_free(dsa_pointer blob)
{
	if (!DsaPointerIsValid(blob))
		return;
	LWLockAcquire(&ap_shared->blob_lock, LW_EXCLUSIVE);
	LWLockRelease(&ap_shared->blob_lock);
	pg_atomic_sub_fetch_u64(&ap_shared->blob_bytes, (int64) ap_blob_size(blob));
	dsa_free(ap_area, blob);
}

/*
 * Keeps all blobs from being freed, by taking blob_lock in shared mode.  It
 * must be taken before the scheduler's lock.
 */
void
ap_blobs_lock(void)
{
	LWLockAcquire(&ap_shared->blob_lock, LW_SHARED);
}

/* Releases blob_lock, so that blobs can be freed again. */
void
ap_blobs_unlock(void)
{
	LWLockRelease(&ap_shared->blob_lock);
}

/* Returns the number of bytes that kept jobs may fill.  Needs no lock. */
int64
ap_blobs_share(void)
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
	return pass->scheduler->kept_bytes > ap_blobs_share();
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
ap_blobs_evict(int64 bytes, bool even_promised)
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
	ap_blobs_collect();
	return enough;
}

/*
 * Forgets the spawned jobs that are past keeping, and frees the rows of all
 * that have been forgotten.  The caller must not hold the lock.
 */
void
ap_blobs_collect(void)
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
