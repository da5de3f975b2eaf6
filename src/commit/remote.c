/*-------------------------------------------------------------------------
 *
 * remote.c
 *	  Telling whether a transaction may involve other servers.
 *
 * A crash may lose a job's commit only if it loses all that the job did.  That
 * is not so if another server keeps a part.  Citus, for one, commits on the
 * shards as soon as the commit here returns, and takes that to be durable.
 *
 * Citus does not say which transactions it has spread, so all in its databases
 * count.  A foreign table counts if the transaction has a lock on it.  What the
 * catalogs say of both is cached, so that other jobs pay next to nothing.
 *
 * Everything here is local to the process, and needs none of our locks.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "base/compat.h"
#include "catalog/pg_foreign_table.h"
#include "commands/extension.h"
#include "commit/remote.h"
#include "journal/catalog.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

/* In a database with more foreign tables than this, every job counts. */
#define MAX_FOREIGN_TABLES 64

static bool cache_is_valid = false;
static bool citus_is_loaded;
static int table_count;
static Oid tables[MAX_FOREIGN_TABLES + 1];

static void
invalidate(Datum arg, int cache, uint32 hash)
{
	cache_is_valid = false;
}

/* Lists the foreign tables, but for our own, which reaches no other server. */
static void
list_foreign_tables(void)
{
	Oid our_schema = get_rel_namespace(ap_journal()->tables[AP_TABLE_JOB]);
	Relation catalog = table_open(ForeignTableRelationId, AccessShareLock);
	SysScanDesc scan =
		systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	HeapTuple tuple;

	table_count = 0;
	while (table_count <= MAX_FOREIGN_TABLES &&
		   (tuple = systable_getnext(scan)) != NULL)
	{
		Oid table = ((Form_pg_foreign_table) GETSTRUCT(tuple))->ftrelid;

		if (get_rel_namespace(table) != our_schema)
			tables[table_count++] = table;
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}

static void
fill_cache(void)
{
	static bool registered = false;

	if (!registered)
		CacheRegisterSyscacheCallback(FOREIGNTABLEREL, invalidate, (Datum) 0);
	registered = true;

	/* Citus can only be preloaded, so this does not change. */
	citus_is_loaded = GetConfigOption("citus.version", true, false) != NULL;

	/* An invalidation during the scan must stand, and so must an error. */
	cache_is_valid = true;
	PG_TRY();
	{
		list_foreign_tables();
	}
	PG_CATCH();
	{
		cache_is_valid = false;
		PG_RE_THROW();
	}
	PG_END_TRY();
}

/*
 * Returns whether the current transaction may have done work on another server,
 * through Citus or a foreign table.  The caller must not hold the lock.
 */
bool
ap_may_involve_other_servers(void)
{
	if (!cache_is_valid)
		fill_cache();
	if (table_count > MAX_FOREIGN_TABLES)
		return true;
	for (int i = 0; i < table_count; i++)
	{
		LOCKTAG tag;

		SET_LOCKTAG_RELATION(tag, MyDatabaseId, tables[i]);
		if (ap_has_used_table(&tag))
			return true;
	}
	return citus_is_loaded && OidIsValid(get_extension_oid("citus", true));
}
