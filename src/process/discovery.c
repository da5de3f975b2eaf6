/*-------------------------------------------------------------------------
 *
 * discovery.c
 *	  Finding the databases that may have jobs, and those that are gone.
 *
 * All of this runs in the launcher.  staffing.c starts the maintainers that
 * make the visits.  Each function says whether it takes the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "base/clock.h"
#include "catalog/pg_database.h"
#include "commit/database.h"
#include "process/discovery.h"
#include "shared/segment.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#define EXISTENCE_INTERVAL USECS_PER_MINUTE
#define MAX_REDISCOVER_PAUSE (10 * USECS_PER_MINUTE)

/* The databases that may have jobs to resume, in TopMemoryContext */
static List *undiscovered = NIL;

/* While ApShared.discoveries is below this, some database has been missed. */
static int64 discoveries_due = 0;
static int64 rediscover_tick = 0;
static int64 rediscover_pause = USECS_PER_SEC;

/*
 * Returns the OIDs of all databases, or of those that allow connections, in the
 * caller's memory context.
 */
static List *
list_databases(bool connectable)
{
	MemoryContext caller = CurrentMemoryContext;
	List *databases = NIL;
	TableScanDesc scan;
	Relation catalog;
	HeapTuple tuple;

	StartTransactionCommand();
	(void) GetTransactionSnapshot();
	MemoryContextSwitchTo(caller);
	catalog = table_open(DatabaseRelationId, AccessShareLock);
	scan = table_beginscan_catalog(catalog, 0, NULL);
	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database database = (Form_pg_database) GETSTRUCT(tuple);

		if (!database_is_invalid_form(database) &&
			(database->datallowconn || !connectable))
			databases = lappend_oid(databases, database->oid);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	return databases;
}

/*
 * Arranges for a maintainer to visit each database, and load any jobs that a
 * restart interrupted.  The caller must not be in a transaction.  Takes the
 * lock.
 */
void
ap_discovery_begin(void)
{
	List *databases = list_databases(true);
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	list_free(undiscovered);
	undiscovered = list_copy(databases);
	MemoryContextSwitchTo(caller);

	ap_lock();
	discoveries_due = ap_shared->discoveries + list_length(databases);
	ap_unlock();
	rediscover_tick = ap_tick() + rediscover_pause;
	rediscover_pause = Min(rediscover_pause * 2, MAX_REDISCOVER_PAUSE);
}

/*
 * Starts the visits over if some of them failed.  Call it when none is under
 * way, outside a transaction.  Takes the lock.
 */
void
ap_discovery_repeat_if_incomplete(void)
{
	bool incomplete;

	ap_lock();
	incomplete = ap_tick() >= rediscover_tick &&
				 ap_shared->discoveries < discoveries_due;
	ap_unlock();
	if (incomplete && undiscovered == NIL)
		ap_discovery_begin();
}

/* Returns the next database to visit, or InvalidOid.  Needs no lock. */
Oid
ap_discovery_next(void)
{
	return undiscovered != NIL ? linitial_oid(undiscovered) : InvalidOid;
}

/* Notes that a maintainer is on its way to that database.  Needs no lock. */
void
ap_discovery_advance(void)
{
	undiscovered = list_delete_first(undiscovered);
}

/*
 * Notices dropped databases: now and then, and when a process cannot start.
 * The caller must not be in a transaction.  Takes the lock.
 */
void
ap_discovery_notice_drops(void)
{
	static int64 check_tick = 0;
	ApPass *pass = ap_lock();
	int64 known = pass->scheduler->counter;
	bool any = pass->tick >= check_tick;
	List *existing;

	ap_tree_foreach(ApDatabase, database, &pass->scheduler->databases)
		any |= database->suspect && !database->dropped &&
			   !database->maintainer && database->maintain_tick <= pass->tick;
	ap_unlock();
	if (!any)
		return;

	check_tick = ap_tick() + EXISTENCE_INTERVAL;
	existing = list_databases(false);
	pass = ap_lock();
	ap_tree_foreach(ApDatabase, database, &pass->scheduler->databases)
	{
		if (database->number <= known &&
			!list_member_oid(existing, ap_database_oid(database)))
			database->dropped = true;
		ap_relock_if_due(true);
	}
	ap_unlock();
}
