/*-------------------------------------------------------------------------
 *
 * catalog.c
 *	  Finding the journal in the current database.
 *
 * What is found is kept until an invalidation names one of the relations.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_sequence.h"
#include "common/hashfn.h"
#include "journal/catalog.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

static const struct
{
	const char *name;
	int columns;
	const char *indexes[2];
} definitions[AP_TABLES] = {
	[AP_TABLE_JOB] = {"job", JOB_COLUMNS, {"job_pkey", "job_task_idx"}},
	[AP_TABLE_STATE] = {"job_state",
						STATE_COLUMNS,
						{"job_state_pkey", "job_state_cause_idx"}},
	[AP_TABLE_POOL] = {"pool", POOL_COLUMNS, {"pool_pkey"}},
	[AP_TABLE_CRON] = {"cron_entry",
					   CRON_COLUMNS,
					   {"cron_entry_pkey", "cron_entry_name_idx"}},
};

static ApJournal journal;
static uint64 changes = 1; /* "journal" holds if this is its version */

static void
note_change(Datum arg, Oid relation)
{
	bool ours = !OidIsValid(relation) || journal.version != changes;

	for (int table = 0; table < AP_TABLES; table++)
		ours |= relation == journal.tables[table];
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

/* Anyone who can create a look-alike could otherwise run jobs as any role. */
static Oid
find_member(const char *name, Oid extension, Oid schema)
{
	Oid relation = get_relname_relid(name, schema);

	return OidIsValid(relation) && getExtensionOfObject(RelationRelationId,
														relation) == extension ?
			   relation :
			   InvalidOid;
}

static bool
describe_table(ApTable table, Oid oid)
{
	Relation relation = try_table_open(oid, AccessShareLock);
	MemoryContext caller;

	if (relation == NULL)
		return false;
	if (RelationGetNumberOfAttributes(relation) != definitions[table].columns)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("table asyncpool.%s does not match the asyncpool library",
				   definitions[table].name));

	/* The one that this replaces may still be in use, and is small. */
	caller = MemoryContextSwitchTo(TopMemoryContext);
	journal.descriptors[table] =
		CreateTupleDescCopy(RelationGetDescr(relation));
	MemoryContextSwitchTo(caller);
	journal.tables[table] = oid;
	journal.owner = relation->rd_rel->relowner;
	table_close(relation, AccessShareLock);
	return true;
}

static bool
look_up(void)
{
	Oid extension;
	Oid schema;
	HeapTuple seed;

	if (!find_extension(&extension, &schema))
		return false;

	for (int table = 0; table < AP_TABLES; table++)
	{
		Oid oid = find_member(definitions[table].name, extension, schema);

		if (!OidIsValid(oid) ||
			(oid != journal.tables[table] && !describe_table(table, oid)))
			return false;
		for (int i = 0; i < 2 && definitions[table].indexes[i]; i++)
			journal.indexes[table][i] =
				get_relname_relid(definitions[table].indexes[i], schema);
	}
	journal.id_limit = find_member("id_limit", extension, schema);

	/* A copy made with TEMPLATE has the same seed, but not the same OID. */
	seed = SearchSysCache1(SEQRELID, ObjectIdGetDatum(find_member(
										 "origin_seed", extension, schema)));
	if (!HeapTupleIsValid(seed))
		return false;
	journal.origin =
		((Form_pg_sequence) GETSTRUCT(seed))->seqstart ^ MyDatabaseId;
	ReleaseSysCache(seed);
	return true;
}

/* Needs a transaction, but takes none of its snapshots. */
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

void
ap_report_extension_dropped(void)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("extension \"asyncpool\" has been dropped"));
}

const ApJournal *
ap_journal(void)
{
	if (ap_journal_if_installed() == NULL)
		ap_report_extension_dropped();
	return &journal;
}

/* Once the journal has been found, this needs no transaction. */
TupleDesc
ap_table_descriptor(ApTable table)
{
	return journal.descriptors[table];
}

/* Opens a table of the journal that was last found, never of a newer one. */
Relation
ap_table_open(ApTable table, LOCKMODE mode)
{
	Oid oid = journal.tables[table];

	LockRelationOid(oid, mode);
	if (ap_journal()->tables[table] != oid)
		ap_report_extension_dropped();
	return table_open(oid, NoLock);
}
