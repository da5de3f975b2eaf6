/*-------------------------------------------------------------------------
 *
 * stat_reset.c
 *	  Zeroing the counters of pools.
 *
 * They are kept only in memory, under the scheduler's lock, so no rollback
 * brings them back.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "admission/pool_config.h"
#include "commit/database.h"
#include "operations/stat_reset.h"
#include "scheduler/pool.h"
#include "shared/segment.h"

/*
 * Zeroes the counters of the named pool or, for NULL, of all pools of this
 * database.  Fails if the pool does not exist.  Takes the lock, and lets go of
 * it now and then.
 */
void
ap_pools_reset_stats(const char *name)
{
	ApPass *pass = ap_lock();
	ApPool *only = name ? ap_pool_require_or_unlock(name) : NULL;

	for (ApPool *pool = only ? only : ap_tree_first(&ap_db->pools); pool;
		 pool = only ? NULL : ap_tree_next(&pool->node))
	{
		pool->stats = (ApPoolStats){.reset_at = pass->now};
		ap_pool_retain(pool);
		ap_relock_if_due(true);
		ap_pool_unreference(pool);
	}
	ap_unlock();
}
