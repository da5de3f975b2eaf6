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
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "shared/blob.h"
#include "shared/segment.h"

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
