/*-------------------------------------------------------------------------
 *
 * entry_pool.c
 *	  Keeping a pool from being dropped while a cron entry uses it.
 *
 * No lock is held between a definition and a drop.  Each side first makes its
 * own change visible, and then looks for the other's.
 *
 * The caller must not hold the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "admission/pool_config.h"
#include "base/rights.h"
#include "cron/entry_pool.h"
#include "journal/read.h"
#include "journal/state.h"
#include "miscadmin.h"
#include "shared/segment.h"

/* Returns the name of the pool that an entry's jobs go to. */
const char *
ap_cron_pool(const ApRow *entry)
{
	ApRow job;

	ap_row_from_datum(&job, AP_TABLE_JOB, entry->values[CRON_TEMPLATE]);
	return ap_job_row_pool(&job);
}

/*
 * Raises an error unless the pool exists, first waiting for any transaction
 * that is dropping it.  The entry must be written before this is called: then
 * either we see that the pool is being dropped, or ap_cron_check_pool_unused()
 * sees the entry.  Takes the scheduler's lock.
 */
void
ap_cron_require_pool(const char *name)
{
	for (;;)
	{
		ApPool *pool;

		ap_lock();
		pool = ap_pool_require_or_unlock(name);
		if (!pool->dropping || pool->editor == ap_my_proc())
			break;
		ap_pool_unlock_and_await_editor(pool);
	}
	ap_unlock();
}

static void
refuse_entries_in_pool(ApScan *scan, const char *pool)
{
	ApRow entry;

	while (ap_scan_next(scan, &entry))
	{
		Oid owner = ap_row_oid(&entry, CRON_OWNER);
		const char *owner_name;

		/* An entry whose owner has been dropped will never fire again. */
		if (strcmp(ap_cron_pool(&entry), pool) != 0 ||
			(owner_name = GetUserNameFromId(owner, true)) == NULL)
			continue;
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot drop pool \"%s\" because a cron entry uses it",
					   pool),
				ap_may_see(owner) ?
				errdetail("Entry \"%s\" of role \"%s\" is one.",
						  ap_row_text(&entry, CRON_NAME), owner_name) :
				0,
				errhint("Give the entry another pool, or delete it with asyncpool.uncron()."));
	}
	ap_scan_end(scan);
}

/*
 * Raises an error if any entry, committed or not, uses the pool.  The caller
 * must already have marked the pool as being dropped, which holds up new
 * definitions.
 */
void
ap_cron_check_pool_unused(const char *pool)
{
	ApScan scan;

	ap_scan_init(&scan, AP_TABLE_CRON, AP_INDEX_PRIMARY);
	scan.uncommitted = true;
	refuse_entries_in_pool(&scan, pool);

	/* That scan can miss both versions of an entry that fires meanwhile. */
	ap_scan_init(&scan, AP_TABLE_CRON, AP_INDEX_PRIMARY);
	scan.consistent = true;
	refuse_entries_in_pool(&scan, pool);
}
