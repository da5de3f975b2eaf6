/*-------------------------------------------------------------------------
 *
 * blob.c
 *	  Values of any size in shared memory: the rows of spawned jobs.
 *
 * Touching a blob can map a segment, so it cannot be done under the
 * scheduler's lock.  A reader that does not own the blob calls ap_blobs_pin()
 * before it fetches the pointer under that lock, and unpins after copying.
 * Whoever frees a blob first makes it unreachable, then waits for the pins.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/settings.h"
#include "core/job.h"
#include "shared/blob.h"
#include "shared/segment.h"

/* Spawned jobs freed for each stay under the lock */
#define COLLECT_BATCH 32

typedef struct Blob
{
	Size size;
	char data[FLEXIBLE_ARRAY_MEMBER];
} Blob;

dsa_pointer
ap_blob_store(const void *data, Size size)
{
	dsa_pointer pointer = dsa_allocate(ap_area, offsetof(Blob, data) + size);
	Blob *blob = dsa_get_address(ap_area, pointer);

	blob->size = size;
	memcpy(blob->data, data, size);
	pg_atomic_add_fetch_u64(&ap_shared->blob_bytes, (int64) size);
	return pointer;
}

Size
ap_blob_size(dsa_pointer blob)
{
	return DsaPointerIsValid(blob) ?
			   ((Blob *) dsa_get_address(ap_area, blob))->size :
			   0;
}

void *
ap_blob_copy(dsa_pointer blob)
{
	Blob *source = dsa_get_address(ap_area, blob);

	return memcpy(palloc(source->size), source->data, source->size);
}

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

void
ap_blobs_pin(void)
{
	LWLockAcquire(&ap_shared->blob_lock, LW_SHARED);
}

void
ap_blobs_unpin(void)
{
	LWLockRelease(&ap_shared->blob_lock);
}

/* Under the lock: are finished spawned jobs beyond their share of memory? */
bool
ap_blobs_keep_too_much(const ApPass *pass)
{
	return pass->scheduler->kept_bytes > ap_max_memory() / 4;
}

static bool
forget_oldest_if_due(ApPass *pass)
{
	ApJob *oldest = ap_queued_job(ap_tree_first(&pass->scheduler->kept));

	if (oldest == NULL ||
		(!ap_blobs_keep_too_much(pass) &&
		 pass->now - oldest->changed_at < ap_history_retention()))
		return false;
	ap_job_forget(pass, oldest);
	return true;
}

/* Forgets spawned jobs that are past keeping; frees forgotten ones' rows. */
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
			   (*trash || forget_oldest_if_due(pass)))
		{
			ApSpawn *spawn = ap_at(*trash);

			blobs[count++] = spawn->payload;
			blobs[count++] = spawn->outcome;
			ap_list_remove(trash, spawn, in_trash);
			ap_delete(pass, spawn);
		}
		ap_unlock();

		for (int i = 0; i < count; i++)
			ap_blob_free(blobs[i]);
	} while (count == 2 * COLLECT_BATCH);
}
