/*-------------------------------------------------------------------------
 *
 * pool.h
 *	  Databases, pools and lanes: finding, making and freeing them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SCHEDULER_POOL_H
#define AP_SCHEDULER_POOL_H

#include "scheduler/records.h"

/* Keeps a database's record in memory.  The caller holds the lock. */
static inline void
ap_database_retain(ApDatabase *database)
{
	Assert(ap_lock_is_held());
	database->references++;
}

/* Gives back such a reference.  The caller holds the lock. */
static inline void
ap_database_unreference(ApDatabase *database)
{
	Assert(ap_lock_is_held() && database->references > 0);
	database->references--;
}

/* Keeps a pool's record in memory.  The caller holds the lock. */
static inline void
ap_pool_retain(ApPool *pool)
{
	Assert(ap_lock_is_held());
	pool->references++;
}

/* Gives back such a reference.  The caller holds the lock. */
static inline void
ap_pool_unreference(ApPool *pool)
{
	Assert(ap_lock_is_held() && pool->references > 0);
	pool->references--;
}

extern ApDatabase *ap_database_open(ApPass *pass, ApKey key);
extern void ap_database_call_maintainer(ApPass *pass, ApDatabase *database);
extern bool ap_database_sweep(ApPass *pass, ApDatabase *database,
							  int64 *cursor);
extern bool ap_database_tidy(ApPass *pass, ApDatabase *database);
extern void ap_launcher_call_by(ApPass *pass, int64 time);

extern ApPool *ap_pool_find(ApDatabase *database, const char *name);
extern ApPool *ap_pool_open(ApPass *pass, ApDatabase *database,
							const char *name);
extern const ApPoolConfig *ap_pool_config(const ApPool *pool, int proc);
extern void ap_pool_configure(ApPass *pass, ApPool *pool,
							  const ApPoolConfig *config);
extern void ap_pool_set_target(ApPass *pass, ApPool *pool, int target);
extern bool ap_pool_is_stopped(const ApPool *pool);
extern bool ap_pool_has_jobs(const ApPool *pool);
extern bool ap_pool_is_drained(const ApPool *pool);

extern ApLane *ap_lane_for_job(ApPass *pass, ApPool *pool, uint32 role,
							   const ApJob *job);
extern void ap_lane_set_suspect(ApLane *lane, bool suspect);

#endif /* AP_SCHEDULER_POOL_H */
