/*-------------------------------------------------------------------------
 *
 * pool_config.c
 *	  The settings of pools, in the journal and in memory.
 *
 * A transaction that changes a pool takes a heavyweight lock on its name and
 * becomes its editor: it alone sees the new settings, until its commit makes
 * them the pool's.  The heavyweight lock comes before the scheduler's lock,
 * which guards the settings in memory.  The text of a pool's condition is kept
 * only in its row; memory has a hash of it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "admission/pool_config.h"
#include "base/clock.h"
#include "catalog/pg_type.h"
#include "commit/actions.h"
#include "commit/database.h"
#include "commit/locks.h"
#include "common/hashfn.h"
#include "journal/catalog.h"
#include "journal/state.h"
#include "journal/write.h"
#include "miscadmin.h"
#include "scheduler/condition.h"
#include "scheduler/pool.h"
#include "shared/segment.h"

#define FIELD(name) offsetof(ApPoolConfig, name)

/*
 * Every setting of a pool: its column and its field; its position among the
 * arguments of create_pool() and alter_pool(); whether stat_pools shows it
 * just after target_workers; its minimum; and its default.
 *
 * To add one, add its field to ApPoolConfig, its column to the list in
 * journal/columns.h, and a row at the end here.  In the update script, add the
 * column, the last argument of both functions, and the last column of
 * stat_pools, which views/stats.c must then fill.  Settings may be integers,
 * intervals, doubles or booleans; run_while is dealt with apart.
 */
const ApPoolSetting ap_pool_settings[] = {
	{POOL_MAX_WORKERS, FIELD(max_workers), 3, 3, false, 1, 64},
	{POOL_MIN_WORKERS, FIELD(min_workers), 2, 2, false, 0, 1},
	{POOL_QUEUE_CAPACITY, FIELD(capacity), 4, 4, false, 1, 1000000},
	{POOL_IDLE_TIMEOUT, FIELD(idle_timeout), 5, 5, true, 0, 5000000},
	{POOL_SAMPLE_INTERVAL, FIELD(sample_interval), 6, 6, true, 1000, 100000},
	{POOL_COOLDOWN, FIELD(cooldown), 7, 7, true, 0, 200000},
	{POOL_RATE_LIMIT, FIELD(rate_limit), 8, 8, true, 0, 0},
	{POOL_STOPPED, FIELD(stopped), 0, 0, false, 0, false},
	{POOL_YIELD_TO_CLIENTS, FIELD(yield_to_clients), 10, 9, false, 0, true},
};

const int ap_pool_setting_count = lengthof(ap_pool_settings);

static Oid
type_of(const ApPoolSetting *setting)
{
	return ap_tables[AP_TABLE_POOL].columns[setting->column].type;
}

/*
 * Returns a setting's value as a datum of its column's type.  It may allocate,
 * so the caller must not hold the lock.
 */
Datum
ap_pool_setting_get(const ApPoolSetting *setting, const ApPoolConfig *config)
{
	const void *field = (const char *) config + setting->offset;

	if (type_of(setting) == INTERVALOID)
		return ap_interval(*(const int64 *) field);
	if (type_of(setting) == FLOAT8OID)
		return Float8GetDatum(*(const double *) field);
	if (type_of(setting) == BOOLOID)
		return BoolGetDatum(*(const bool *) field);
	return Int32GetDatum(*(const int32 *) field);
}

/*
 * Stores a datum of the column's type, unchecked, in a private copy of a pool's
 * settings.  It needs no lock.
 */
void
ap_pool_setting_set(const ApPoolSetting *setting, ApPoolConfig *config,
					Datum value)
{
	void *field = (char *) config + setting->offset;

	if (type_of(setting) == INTERVALOID)
		*(int64 *) field = ap_duration(value);
	else if (type_of(setting) == FLOAT8OID)
		*(double *) field = DatumGetFloat8(value);
	else if (type_of(setting) == BOOLOID)
		*(bool *) field = DatumGetBool(value);
	else
		*(int32 *) field = DatumGetInt32(value);
}

/* Makes the settings stand for the condition in a row of table pool. */
static void
read_condition(const ApRow *row, ApPoolConfig *config)
{
	const char *query = ap_row_text(row, POOL_RUN_WHILE);

	config->condition = 0;
	config->condition_role = InvalidOid;
	if (query == NULL)
		return;
	config->condition =
		hash_bytes((const unsigned char *) query, (int) strlen(query)) | 1;
	if (ap_row_has(row, POOL_RUN_WHILE_OWNER))
		config->condition_role = ap_row_oid(row, POOL_RUN_WHILE_OWNER);
}

/* Reads the pool's row.  If it has none, returns false and a row of nulls. */
static bool
fetch_pool(const char *name, ApRow *row)
{
	ApScan scan;

	ap_scan_init(&scan, AP_TABLE_POOL, AP_INDEX_PRIMARY);
	ap_scan_where(&scan, POOL_NAME, CStringGetTextDatum(name));
	return ap_scan_one(&scan, row);
}

/*
 * Returns the text of the condition that the settings stand for, or NULL if
 * they have none, or if the pool's row now has another.  Needs a transaction.
 * The caller must not hold the lock.
 */
char *
ap_pool_condition_text(const char *name, const ApPoolConfig *config)
{
	ApPoolConfig stored;
	ApRow row;

	if (config->condition == 0)
		return NULL;
	fetch_pool(name, &row);
	read_condition(&row, &stored);
	return ap_same_condition(&stored, config) ?
			   ap_row_text(&row, POOL_RUN_WHILE) :
			   NULL;
}

/*
 * Returns the settings in a row of table pool.  A column that is null, or that
 * this database lacks, gives the default.
 */
static ApPoolConfig
read_pool(const ApRow *row)
{
	ApPoolConfig config = {.exists = true};

	for (int i = 0; i < ap_pool_setting_count; i++)
	{
		const ApPoolSetting *setting = &ap_pool_settings[i];
		Datum value = Int32GetDatum((int32) setting->initial);

		if (ap_row_has(row, setting->column))
			value = row->values[setting->column];
		else if (type_of(setting) == INTERVALOID)
			value = ap_interval(setting->initial);
		else if (type_of(setting) == FLOAT8OID)
			value = Float8GetDatum((double) setting->initial);
		ap_pool_setting_set(setting, &config, value);
	}
	read_condition(row, &config);
	return config;
}

/*
 * Returns the settings of a new pool.  It allocates, so the caller must not
 * hold the lock.
 */
ApPoolConfig
ap_pool_default_config(void)
{
	ApRow row;

	ap_row_init(&row, AP_TABLE_POOL);
	return read_pool(&row);
}

/*
 * Returns the pool of that name, or NULL if for this transaction it does not
 * exist.  The caller holds the lock.
 */
ApPool *
ap_pool_visible(const char *name)
{
	ApPool *pool = ap_pool_find(ap_db, name);

	Assert(ap_lock_is_held());
	return pool && ap_pool_config(pool, ap_my_proc())->exists ? pool : NULL;
}

/* Fails because no such pool exists.  The caller must not hold the lock. */
void
ap_report_unknown_pool(const char *name)
{
	ereport(ERROR,
			errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("pool \"%s\" does not exist", name));
}

/*
 * Returns the pool of that name.  The caller holds the lock, and still does on
 * return.  If the pool does not exist, this releases the lock and fails.
 */
ApPool *
ap_pool_require_or_unlock(const char *name)
{
	ApPool *pool = ap_pool_visible(name);

	if (pool == NULL)
	{
		ap_unlock();
		ap_report_unknown_pool(name);
	}
	return pool;
}

/*
 * Releases the lock, which the caller holds, and waits for the transaction that
 * is editing the pool to end.  The pool may be gone by then, so the caller must
 * look it up again.  The wait can fail, as on a deadlock.
 */
void
ap_pool_unlock_and_await_editor(const ApPool *pool)
{
	char name[AP_POOL_NAME_SIZE];

	Assert(ap_lock_is_held());
	strlcpy(name, pool->name, sizeof(name));
	ap_unlock();
	ap_heavy_lock(AP_LOCK_POOL, name, InvalidOid, true);
	ap_heavy_unlock(AP_LOCK_POOL, name, InvalidOid);
}

/*
 * Waits for any other editor, locks the pool's name until this transaction
 * ends, and returns the settings to start from; they say whether the pool
 * exists.  Takes the lock.
 */
ApPoolConfig
ap_pool_begin_edit(const char *name)
{
	ApPoolConfig config = {0};
	ApPool *pool;

	ap_heavy_lock(AP_LOCK_POOL, name, InvalidOid, true);
	ap_lock();
	pool = ap_pool_visible(name);
	if (pool)
		config = *ap_pool_config(pool, ap_my_proc());
	ap_unlock();
	return config;
}

/* Makes the pool's new row; the arguments are ap_pool_finish_edit()'s. */
static void
build_row(ApRow *row, const char *name, const ApPoolConfig *config,
		  const char *run_while)
{
	if (run_while == NULL)
		fetch_pool(name, row);
	else
		ap_row_init(row, AP_TABLE_POOL);
	if (run_while != NULL && run_while[0] != '\0')
	{
		ap_row_set_text(row, POOL_RUN_WHILE, run_while);
		ap_row_set(row, POOL_RUN_WHILE_OWNER, ObjectIdGetDatum(GetUserId()));
	}

	ap_row_set_text(row, POOL_NAME, name);
	for (int i = 0; i < ap_pool_setting_count; i++)
		ap_row_set(row, ap_pool_settings[i].column,
				   ap_pool_setting_get(&ap_pool_settings[i], config));
}

/*
 * Gives a pool new settings, after ap_pool_begin_edit(): writes its row and
 * logs the action.  This creates the pool if need be, and drops it if the
 * settings say that it does not exist.  "run_while" becomes its condition, to
 * be run as the current user; NULL keeps the present one, and "" removes it.
 * Fails if a pool to be dropped has unfinished jobs.  Takes the lock.
 */
void
ap_pool_finish_edit(const char *name, const ApPoolConfig *config,
					const char *run_while)
{
	ApPoolConfig edited = *config;
	ApPass *pass;
	ApPool *pool;
	bool in_use;
	ApRow row;

	build_row(&row, name, config, run_while);
	read_condition(&row, &edited);

	ap_actions_reserve(1);
	pass = ap_lock_to_allocate();
	pool = ap_pool_open(pass, ap_db, name);
	if (edited.condition != 0)
		ap_condition_reserve(pass, pool);
	in_use = !edited.exists && ap_pool_has_jobs(pool);
	if (!in_use)
		ap_action_edit_pool(pool, &edited);
	ap_unlock();

	if (in_use)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot drop pool \"%s\" because it has unfinished jobs",
					   name),
				errhint("Wait for them, or cancel them."));
	ap_row_delete(&row);
	if (edited.exists)
		ap_row_insert(&row);
}

static bool
same_config(const ApPoolConfig *a, const ApPoolConfig *b)
{
	for (int i = 0; i < ap_pool_setting_count; i++)
	{
		size_t offset = ap_pool_settings[i].offset;
		Oid type = type_of(&ap_pool_settings[i]);
		size_t size = type == BOOLOID ? sizeof(bool) :
					  type == INT4OID ? sizeof(int32) :
										sizeof(int64);

		if (memcmp((const char *) a + offset, (const char *) b + offset,
				   size) != 0)
			return false;
	}
	return a->exists == b->exists && ap_same_condition(a, b);
}

/*
 * Makes memory agree with the pool's row, unless someone is changing both.
 * Needs a transaction, and takes the lock.
 */
void
ap_pool_load(const char *name)
{
	ApPoolConfig config = {0};
	ApPass *pass;
	ApPool *pool;
	ApRow row;

	if (!ap_heavy_lock(AP_LOCK_POOL, name, InvalidOid, !ap_db->loaded))
		return;
	if (fetch_pool(name, &row))
		config = read_pool(&row);
	else if (strcmp(name, AP_DEFAULT_POOL) == 0)
		config = ap_pool_default_config();

	/* A pool that has lost its row goes on for the jobs that it still has. */
	pass = ap_lock_to_allocate();
	pool = ap_pool_open(pass, ap_db, name);
	if (config.condition != 0)
		ap_condition_reserve(pass, pool);
	if (pool->editor == AP_NO_PROC && !same_config(&pool->config, &config) &&
		(config.exists || !ap_pool_has_jobs(pool)))
		ap_pool_configure(pass, pool, &config);
	ap_unlock();
	ap_heavy_unlock(AP_LOCK_POOL, name, InvalidOid);
}

/*
 * Makes memory agree with table pool, when the database is loaded and after a
 * restore, a subscription or replay has changed the rows.  Needs a transaction,
 * and takes the lock.
 */
void
ap_pools_load(void)
{
	char name[AP_POOL_NAME_SIZE];
	ApScan scan;
	ApRow row;

	ap_pool_load(AP_DEFAULT_POOL);
	ap_scan_init(&scan, AP_TABLE_POOL, AP_INDEX_PRIMARY);
	while (ap_scan_next(&scan, &row))
		ap_pool_load(ap_row_text(&row, POOL_NAME));
	ap_scan_end(&scan);

	/* While the database is being loaded, visit the pools in memory too. */
	for (int64 cursor = 0; !ap_db->loaded && cursor != AP_NEVER;)
	{
		ApPool *pool;

		ap_lock();
		pool = ap_tree_seek(&ap_db->pools, ap_key(cursor, 0));
		cursor = pool ? ap_pool_number(pool) + 1 : AP_NEVER;
		strlcpy(name, pool ? pool->name : AP_DEFAULT_POOL, sizeof(name));
		ap_unlock();
		ap_pool_load(name);
	}
}
