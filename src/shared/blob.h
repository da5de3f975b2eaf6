/*-------------------------------------------------------------------------
 *
 * blob.h
 *	  Values of any size in shared memory: the rows of spawned jobs.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SHARED_BLOB_H
#define AP_SHARED_BLOB_H

#include "scheduler/records.h"
#include "utils/dsa.h"

extern void ap_memory_reserve(int64 bytes);
extern void ap_memory_unreserve(void);

extern dsa_pointer ap_blob_store(const void *data, Size size);
extern Size ap_blob_size(dsa_pointer blob);
extern void *ap_blob_copy(dsa_pointer blob);
extern void ap_blob_free(dsa_pointer blob);

extern void ap_blobs_lock(void);
extern void ap_blobs_unlock(void);

#endif /* AP_SHARED_BLOB_H */
