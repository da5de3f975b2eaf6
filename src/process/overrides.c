/*-------------------------------------------------------------------------
 *
 * overrides.c
 *	  Keeping the settings meant for sessions away from our own processes.
 *
 * The launcher and the maintainers get their settings as any session does: from
 * the configuration files and, in a database, from what its owner has stored
 * for it and what is stored for the bootstrap superuser.  Like autovacuum, they
 * override those that could stop or subvert them.  Workers do not, since a job
 * is to run as its role's session would.
 *
 * Nothing here takes the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_db_role_setting.h"
#include "miscadmin.h"
#include "process/overrides.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/rel.h"

#define READ_ONLY_SETTING "default_transaction_read_only"

static const struct
{
	const char *name;
	const char *value;
} overrides[] = {
	/* Code in an index on the journal must not be redirected. */
	{"search_path", ""},
	{"role", "none"},
	{"zero_damaged_pages", "off"},
	{"exit_on_error", "off"},
	{"statement_timeout", "0"},
	{"lock_timeout", "0"},
	{"transaction_timeout", "0"},
	{"idle_in_transaction_session_timeout", "0"},
	{"default_transaction_isolation", "read committed"},
	{"default_transaction_deferrable", "off"},
	{READ_ONLY_SETTING, "off"},

	/* What a crash loses of a maintainer's work is derived again. */
	{"synchronous_commit", "off"},
};

/* What the configuration files said when this process started */
static bool server_is_read_only;

/*
 * Overrides the settings for the life of the process.  It is called once,
 * before connecting, because connecting already runs a transaction.
 */
void
ap_overrides_apply(void)
{
	server_is_read_only = DefaultXactReadOnly;
	for (int i = 0; i < (int) lengthof(overrides); i++)
	{
		/* Older servers lack some. */
		if (GetConfigOption(overrides[i].name, true, false) != NULL)
			SetConfigOption(overrides[i].name, overrides[i].value, PGC_SUSET,
							PGC_S_OVERRIDE);
	}
}

/*
 * Updates *read_only if the setting is stored for all roles of that database.
 * InvalidOid asks for what is stored for all databases.
 */
static void
read_stored_setting(Relation catalog, Oid database, bool *read_only)
{
	static const char prefix[] = READ_ONLY_SETTING "=";
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;
	Datum array = (Datum) 0;
	Datum *items = NULL;
	bool isnull = true;
	int count = 0;

	ScanKeyInit(&keys[0], Anum_pg_db_role_setting_setdatabase,
				BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(database));
	ScanKeyInit(&keys[1], Anum_pg_db_role_setting_setrole,
				BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(InvalidOid));
	scan = systable_beginscan(catalog, DbRoleSettingDatidRolidIndexId, true,
							  NULL, lengthof(keys), keys);
	tuple = systable_getnext(scan);
	if (tuple)
		array = heap_getattr(tuple, Anum_pg_db_role_setting_setconfig,
							 RelationGetDescr(catalog), &isnull);
	if (!isnull)
		deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false,
						  TYPALIGN_INT, &items, NULL, &count);

	for (int i = 0; i < count; i++)
	{
		const char *item = TextDatumGetCString(items[i]);

		if (strncmp(item, prefix, strlen(prefix)) == 0)
			(void) parse_bool(item + strlen(prefix), read_only);
	}
	systable_endscan(scan);
}

/*
 * Tells whether the server or this database is read-only for everyone, which
 * the override hides.  What is stored for single roles does not count.  The
 * caller must be in a transaction.
 */
bool
ap_overrides_database_is_read_only(void)
{
	Relation catalog = table_open(DbRoleSettingRelationId, AccessShareLock);
	bool read_only = server_is_read_only;

	read_stored_setting(catalog, InvalidOid, &read_only);
	read_stored_setting(catalog, MyDatabaseId, &read_only);
	table_close(catalog, AccessShareLock);
	return read_only;
}
