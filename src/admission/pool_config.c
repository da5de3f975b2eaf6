/*-------------------------------------------------------------------------
 *
 * pool_config.c
 *	  The settings of pools, in the journal and in memory.
 *
 * A transaction that changes a pool locks its name and becomes its editor: it
 * alone sees the new settings, until its commit makes them the pool's.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "access/xlogrecovery.h"
#include "admission/pool_config.h"
#include "base/clock.h"
#include "commit/actions.h"
#include "commit/database.h"
#include "commit/locks.h"
#include "common/hashfn.h"
#include "journal/catalog.h"
#include "journal/state.h"
#include "journal/write.h"
#include "scheduler/pool.h"
#include "shared/segment.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"

const ApPoolConfig ap_default_pool_config = {
	.exists = true,
	.min_workers = 2,
	.max_workers = 64,
	.capacity = 1000000,
	.idle_timeout = 5 * USECS_PER_SEC,
	.sample_interval = USECS_PER_SEC / 10,
	.cooldown = USECS_PER_SEC / 5,
};

ApPool *
ap_pool_visible(const char *name)
{
	ApPool *pool = ap_pool_find(ap_db, name);

	return pool && ap_pool_config(pool, ap_my_proc())->exists ? pool : NULL;
}

void
ap_report_unknown_pool(const char *name)
{
	ereport(ERROR,
			errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("pool \"%s\" does not exist", name));
}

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

void
ap_pool_unlock_and_await_editor(const ApPool *pool)
{
	char name[AP_POOL_NAME_SIZE];

	strlcpy(name, pool->name, sizeof(name));
	ap_unlock();
	ap_heavy_lock(AP_LOCK_POOL, name, InvalidOid, true);
	ap_heavy_unlock(AP_LOCK_POOL, name, InvalidOid);
}

/* Waits for any other editor, and returns the settings to start from. */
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

static void
write_pool(const char *name, const ApPoolConfig *config)
{
	ApRow row;

	ap_row_init(&row, AP_TABLE_POOL);
	ap_row_set_text(&row, POOL_NAME, name);
	ap_row_delete(&row);
	if (!config->exists)
		return;

	ap_row_set(&row, POOL_MIN_WORKERS, Int32GetDatum(config->min_workers));
	ap_row_set(&row, POOL_MAX_WORKERS, Int32GetDatum(config->max_workers));
	ap_row_set(&row, POOL_QUEUE_CAPACITY, Int32GetDatum(config->capacity));
	ap_row_set(&row, POOL_IDLE_TIMEOUT, ap_interval(config->idle_timeout));
	ap_row_set(&row, POOL_SAMPLE_INTERVAL,
			   ap_interval(config->sample_interval));
	ap_row_set(&row, POOL_COOLDOWN, ap_interval(config->cooldown));
	ap_row_set(&row, POOL_RATE_LIMIT, Float8GetDatum(config->rate_limit));
	ap_row_set(&row, POOL_STOPPED, BoolGetDatum(config->stopped));
	ap_row_insert(&row);
}

static ApPoolConfig
read_pool(const ApRow *row)
{
	return (ApPoolConfig){
		.exists = true,
		.stopped = ap_row_bool(row, POOL_STOPPED),
		.min_workers = DatumGetInt32(row->values[POOL_MIN_WORKERS]),
		.max_workers = DatumGetInt32(row->values[POOL_MAX_WORKERS]),
		.capacity = DatumGetInt32(row->values[POOL_QUEUE_CAPACITY]),
		.idle_timeout = ap_duration(row->values[POOL_IDLE_TIMEOUT]),
		.sample_interval = ap_duration(row->values[POOL_SAMPLE_INTERVAL]),
		.cooldown = ap_duration(row->values[POOL_COOLDOWN]),
		.rate_limit = DatumGetFloat8(row->values[POOL_RATE_LIMIT]),
	};
}

/* Creates, changes or, if the settings say that it does not exist, drops. */
void
ap_pool_finish_edit(const char *name, const ApPoolConfig *config)
{
	ApPool *pool;
	bool in_use;

	ap_actions_reserve(1);
	pool = ap_pool_open(ap_lock_to_allocate(), ap_db, name);
	in_use = !config->exists && ap_pool_has_jobs(pool);
	if (!in_use)
		ap_action_edit_pool(pool, config);
	ap_unlock();

	if (in_use)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot drop pool \"%s\" because it has unfinished jobs",
					   name),
				errhint("Wait for them, or cancel them."));
	write_pool(name, config);
}

static bool
same_config(const ApPoolConfig *a, const ApPoolConfig *b)
{
	return a->exists == b->exists && a->stopped == b->stopped &&
		   a->min_workers == b->min_workers &&
		   a->max_workers == b->max_workers && a->capacity == b->capacity &&
		   a->idle_timeout == b->idle_timeout &&
		   a->sample_interval == b->sample_interval &&
		   a->cooldown == b->cooldown && a->rate_limit == b->rate_limit;
}

/* Makes memory agree with the pool's row, unless someone is changing both. */
static void
load_pool(const char *name)
{
	ApPoolConfig config = {0};
	ApPass *pass;
	ApPool *pool;
	ApScan scan;
	ApRow row;

	if (!ap_heavy_lock(AP_LOCK_POOL, name, InvalidOid, !ap_db->loaded))
		return;
	ap_scan_init(&scan, AP_TABLE_POOL, AP_INDEX_PRIMARY);
	ap_scan_where(&scan, POOL_NAME, CStringGetTextDatum(name));
	if (ap_scan_one(&scan, &row))
		config = read_pool(&row);
	else if (strcmp(name, AP_DEFAULT_POOL) == 0)
		config = ap_default_pool_config;

	/* A pool that has lost its row goes on for the jobs that it still has. */
	pass = ap_lock_to_allocate();
	pool = ap_pool_open(pass, ap_db, name);
	if (pool->editor == AP_NO_PROC && !same_config(&pool->config, &config) &&
		(config.exists || !ap_pool_has_jobs(pool)))
		ap_pool_configure(pass, pool, &config);
	ap_unlock();
	ap_heavy_unlock(AP_LOCK_POOL, name, InvalidOid);
}

/* Also for rows that a restore, a subscription or replay has changed */
void
ap_pools_load(void)
{
	char name[AP_POOL_NAME_SIZE];
	ApScan scan;
	ApRow row;

	load_pool(AP_DEFAULT_POOL);
	ap_scan_init(&scan, AP_TABLE_POOL, AP_INDEX_PRIMARY);
	while (ap_scan_next(&scan, &row))
		load_pool(ap_row_text(&row, POOL_NAME));
	ap_scan_end(&scan);

	for (int64 cursor = 0; !ap_db->loaded && cursor != AP_NEVER;)
	{
		ApPool *pool;

		ap_lock();
		pool = ap_tree_seek(&ap_db->pools, ap_key(cursor, 0));
		cursor = pool ? pool->node.key.major + 1 : AP_NEVER;
		strlcpy(name, pool ? pool->name : AP_DEFAULT_POOL, sizeof(name));
		ap_unlock();
		load_pool(name);
	}
}

/* Returns a number that changes whenever replay changes the table of pools. */
static uint64
table_stamp(void)
{
	Relation heap = ap_table_open(AP_TABLE_POOL, false);
	BlockNumber blocks = RelationGetNumberOfBlocks(heap);
	uint64 stamp = 1;

	for (BlockNumber block = 0; block < blocks; block++)
	{
		Buffer buffer = ReadBuffer(heap, block);

		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		stamp = hash_combine64(stamp, BufferGetLSNAtomic(buffer));
		UnlockReleaseBuffer(buffer);
	}
	ap_table_close(heap, false);
	return stamp;
}

/*
 * Brings memory up to date on a standby, where nothing is published and replay
 * changes the rows.  Every call of an SQL function comes here, so the rows are
 * read only if their pages have changed, or if a transaction that wrote to them
 * may have ended since.  The caller must not hold the lock.
 */
void
ap_pools_follow_primary(void)
{
	ApPoolsRead *last = &ap_db->pools_read;
	XLogRecPtr replayed = GetXLogReplayRecPtr(NULL);
	ApPoolsRead now;
	uint64 stamp;

	ap_lock();
	now = *last;
	ap_unlock();
	if (now.stamp != 0 && now.replayed >= replayed)
		return;

	stamp = table_stamp();
	if (stamp != now.stamp)
		now =
			(ApPoolsRead){.stamp = stamp, .next_xid = ReadNextTransactionId()};
	if (!now.settled)
	{
		now.settled = TransactionIdFollowsOrEquals(
			GetOldestNonRemovableTransactionId(NULL), now.next_xid);
		ap_pools_load();
	}
	now.replayed = replayed;

	ap_lock();
	if (replayed >= last->replayed)
		*last = now;
	ap_unlock();
}
