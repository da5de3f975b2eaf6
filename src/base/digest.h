/*-------------------------------------------------------------------------
 *
 * digest.h
 *	  Hashes for which nobody can find a collision.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_BASE_DIGEST_H
#define AP_BASE_DIGEST_H

#include "common/sha2.h"

typedef struct ApDigest
{
	uint8 bytes[PG_SHA256_DIGEST_LENGTH];
} ApDigest;

extern ApDigest ap_digest(const void *prefix, size_t prefix_length,
						  const void *bytes, size_t length);

#endif /* AP_BASE_DIGEST_H */
