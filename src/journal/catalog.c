/*-------------------------------------------------------------------------
 *
 * catalog.c
 *	  Finding the journal in the current database, and locking its tables.
 *
 * What is found is kept, in this process, until an invalidation names one of
 * the relations.
 *
 * Everything here reads the catalogs or takes heavyweight locks, so it needs a
 * transaction, and the caller must not hold the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/pg_extension.h"
#include "journal/catalog.h"
#include "journal/origin.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"

void (*ap_journal_wait_hook)(const LOCKTAG *tag, LOCKMODE mode) = NULL;

static ApJournal journal;

/* Counts invalidations.  "journal" is current while its version equals this. */
static uint64 changes = 1;

static void
note_change(Datum arg, Oid relation)
{
	bool ours = !OidIsValid(relation) || journal.version != changes;

	/* While we lack a table, any new relation could be that one. */
	for (int table = 0; table < AP_TABLES; table++)
		ours |= relation == journal.tables[table] ||
				!OidIsValid(journal.tables[table]);
	changes += ours;
}

static bool
find_extension(Oid *extension, Oid *schema)
{
	Relation catalog = table_open(ExtensionRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber,
				F_NAMEEQ, CStringGetDatum("asyncpool"));
	scan =
		systable_beginscan(catalog, ExtensionNameIndexId, true, NULL, 1, &key);
	tuple = systable_getnext(scan);
	if (tuple)
	{
		*extension = ((Form_pg_extension) GETSTRUCT(tuple))->oid;
		*schema = ((Form_pg_extension) GETSTRUCT(tuple))->extnamespace;
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return tuple != NULL;
}

/*
 * Returns the OID of the relation of that name if it belongs to the extension,
 * and otherwise InvalidOid.  Without that check, anyone who could create a
 * table of the same name could run jobs as any role.
 */
static Oid
find_member(const char *name, Oid extension, Oid schema)
{
	Oid relation = get_relname_relid(name, schema);

	return OidIsValid(relation) && getExtensionOfObject(RelationRelationId,
														relation) == extension ?
			   relation :
			   InvalidOid;
}

/* Fills in "journal" from the catalogs.  Returns false if there is none. */
static bool
look_up(void)
{
	ApJournal found = journal;
	Oid extension;
	Oid schema;

	if (!find_extension(&extension, &schema))
		return false;
	for (int table = 0; table < AP_TABLES; table++)
		found.tables[table] =
			find_member(ap_tables[table].name, extension, schema);
	found.id_limit = find_member("id_limit", extension, schema);
	found.origin_seed = find_member("origin_seed", extension, schema);
	if (!OidIsValid(found.tables[AP_TABLE_JOB]))
		return false;
	if (found.origin_seed != journal.origin_seed &&
		!ap_origin_read(found.origin_seed, &found.origin))
		return false;

	journal = found;
	return true;
}

/*
 * Returns the current database's journal, or NULL if the extension is not
 * installed.  This does not fix the transaction's snapshot, and locks none of
 * the journal's tables.  The next call may change what the result points to.
 */
const ApJournal *
ap_journal_if_installed(void)
{
	static bool listening = false;

	if (!listening)
	{
		CacheRegisterRelcacheCallback(note_change, 0);
		listening = true;
	}

	while (journal.version != changes)
	{
		uint64 version = changes;

		if (look_up())
			journal.version = version;
		else if (version == changes)
			return NULL;
	}
	return &journal;
}

/* Raises the error that says that the extension was dropped while in use. */
void
ap_report_extension_dropped(void)
{
	ereport(ERROR,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("extension \"asyncpool\" has been dropped"));
}

/* Like ap_journal_if_installed(), but fails instead of returning NULL. */
const ApJournal *
ap_journal(void)
{
	if (ap_journal_if_installed() == NULL)
		ap_report_extension_dropped();
	return &journal;
}

/* Returns false for a table that only an update of the extension will add. */
bool
ap_table_exists(ApTable table)
{
	return OidIsValid(ap_journal()->tables[table]);
}

/* Returns true if the extension in this database has yet to be updated. */
bool
ap_journal_is_at_1_0(void)
{
	return !ap_table_exists(AP_TABLE_RUN);
}

/*
 * Returns the lock to take on a table of the journal.  Our background processes
 * take a writer's lock even to read.  During a REINDEX they then wait for the
 * table, which they do through ap_journal_wait_hook, and not for an index,
 * where the hook would not be called.
 */
static LOCKMODE
lock_mode(bool writing)
{
	return writing || ap_journal_wait_hook ? RowExclusiveLock : AccessShareLock;
}

/*
 * Locks and opens a table of the journal that was last found, and fails if
 * that has been dropped, even if a new one has been installed since.  A caller
 * that may write must say so here: taking the stronger lock while it has an
 * index open would deadlock with REINDEX.
 */
Relation
ap_table_open(ApTable table, bool writing)
{
	Oid identity = journal.tables[AP_TABLE_JOB];
	Oid oid = journal.tables[table];
	LOCKMODE mode = lock_mode(writing);

	if (ap_journal_wait_hook == NULL)
		LockRelationOid(oid, mode);
	else if (!ConditionalLockRelationOid(oid, mode))
	{
		LOCKTAG tag;

		SET_LOCKTAG_RELATION(tag, MyDatabaseId, oid);
		ap_journal_wait_hook(&tag, mode);
		AcceptInvalidationMessages();
	}

	if (ap_journal()->tables[AP_TABLE_JOB] != identity)
		ap_report_extension_dropped();
	if (!OidIsValid(oid) || journal.tables[table] != oid)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("table asyncpool.%s is missing", ap_tables[table].name),
				errhint("Run ALTER EXTENSION asyncpool UPDATE or, if the table was renamed, give it its name back."));
	return table_open(oid, NoLock);
}

/*
 * Closes what ap_table_open() returned, given the same flag.  A writer keeps
 * its lock until the transaction ends, and a reader gives it up now.
 */
void
ap_table_close(Relation heap, bool writing)
{
	table_close(heap, writing ? NoLock : lock_mode(false));
}
