/*-------------------------------------------------------------------------
 *
 * digest.c
 *	  Hashes for which nobody can find a collision.
 *
 * This allocates and can fail, so the caller must not hold the lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/digest.h"
#include "common/cryptohash.h"

/* Returns the SHA-256 digest of a prefix and the bytes that follow it. */
ApDigest
ap_digest(const void *prefix, size_t prefix_length, const void *bytes,
		  size_t length)
{
	pg_cryptohash_ctx *hash = pg_cryptohash_create(PG_SHA256);
	ApDigest digest;

	if (pg_cryptohash_init(hash) < 0 ||
		pg_cryptohash_update(hash, prefix, prefix_length) < 0 ||
		pg_cryptohash_update(hash, bytes, length) < 0 ||
		pg_cryptohash_final(hash, digest.bytes, sizeof(digest.bytes)) < 0)
		elog(ERROR, "could not compute a digest: %s",
			 pg_cryptohash_error(hash));
	pg_cryptohash_free(hash);
	return digest;
}
