/*-------------------------------------------------------------------------
 *
 * blob.h
 *	  Values of any size in shared memory: the rows of spawned jobs.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SHARED_BLOB_H
#define AP_SHARED_BLOB_H

#include "core/records.h"
#include "utils/dsa.h"

extern dsa_pointer ap_blob_store(const void *data, Size size);
extern Size ap_blob_size(dsa_pointer blob);
extern void *ap_blob_copy(dsa_pointer blob);
extern void ap_blob_free(dsa_pointer blob);

extern void ap_blobs_pin(void);
extern void ap_blobs_unpin(void);
extern bool ap_blobs_keep_too_much(const ApPass *pass);
extern void ap_blobs_collect(void);

#endif /* AP_SHARED_BLOB_H */
