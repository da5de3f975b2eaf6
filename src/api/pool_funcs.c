/*-------------------------------------------------------------------------
 *
 * pool_funcs.c
 *	  The functions that manage pools.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "admission/pool_config.h"
#include "api/arguments.h"
#include "commit/database.h"
#include "cron/entry_pool.h"
#include "journal/state.h"
#include "miscadmin.h"
#include "upkeep/enter.h"
#include "waiting/wait.h"
#include "scheduler/pool.h"

#define MIN_SAMPLE_INTERVAL 1000

/* The most that max_worker_processes can be */
#define MAX_POOL_WORKERS 262143

enum
{
	ARG_NAME,
	ARG_MIN_WORKERS,
	ARG_MAX_WORKERS,
	ARG_QUEUE_CAPACITY,
	ARG_IDLE_TIMEOUT,
	ARG_SAMPLE_INTERVAL,
	ARG_COOLDOWN,
	ARG_RATE_LIMIT,
	ARG_IF_NOT_EXISTS
};

static ApPoolConfig
begin_edit(const char *function, const char *name)
{
	PreventCommandIfReadOnly(function);
	ap_database_enter();
	return ap_pool_begin_edit(name);
}

static ApPoolConfig
begin_edit_of_existing(const char *function, const char *name)
{
	ApPoolConfig config = begin_edit(function, name);

	if (!config.exists)
		ap_report_unknown_pool(name);
	return config;
}

/* A bound that is left out follows the other. */
static void
read_sizes(FunctionCallInfo fcinfo, ApPoolConfig *config)
{
	if (!PG_ARGISNULL(ARG_MIN_WORKERS))
		config->min_workers = PG_GETARG_INT32(ARG_MIN_WORKERS);
	config->max_workers = PG_ARGISNULL(ARG_MAX_WORKERS) ?
							  Max(config->max_workers, config->min_workers) :
							  PG_GETARG_INT32(ARG_MAX_WORKERS);
	ap_check_at_least("max_workers", config->max_workers, 1);
	if (PG_ARGISNULL(ARG_MIN_WORKERS))
		config->min_workers = Min(config->min_workers, config->max_workers);
	ap_check_at_least("min_workers", config->min_workers, 0);
	if (config->min_workers > config->max_workers)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("min_workers must not exceed max_workers"));
	if (config->max_workers > MAX_POOL_WORKERS)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("min_workers and max_workers must be at most %d",
					   MAX_POOL_WORKERS));

	if (!PG_ARGISNULL(ARG_QUEUE_CAPACITY))
		config->capacity = PG_GETARG_INT32(ARG_QUEUE_CAPACITY);
	ap_check_at_least("queue_capacity", config->capacity, 1);
}

static void
read_settings(FunctionCallInfo fcinfo, ApPoolConfig *config)
{
	read_sizes(fcinfo, config);
	if (!PG_ARGISNULL(ARG_IDLE_TIMEOUT))
		config->idle_timeout = ap_read_duration(
			PG_GETARG_DATUM(ARG_IDLE_TIMEOUT), "idle_timeout", true);
	if (!PG_ARGISNULL(ARG_SAMPLE_INTERVAL))
		config->sample_interval = ap_read_duration(
			PG_GETARG_DATUM(ARG_SAMPLE_INTERVAL), "sample_interval", false);
	if (config->sample_interval < MIN_SAMPLE_INTERVAL)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("sample_interval must be at least 1 ms"));
	if (!PG_ARGISNULL(ARG_COOLDOWN))
		config->cooldown =
			ap_read_duration(PG_GETARG_DATUM(ARG_COOLDOWN), "cooldown", true);
	if (!PG_ARGISNULL(ARG_RATE_LIMIT))
		config->rate_limit = PG_GETARG_FLOAT8(ARG_RATE_LIMIT);
	if (!isfinite(config->rate_limit) || config->rate_limit < 0)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("rate_limit must be a finite number, and not negative"));
}

AP_SQL_FUNCTION(asyncpool_create_pool)
{
	const char *name = ap_arg_text(fcinfo, ARG_NAME, "name");
	ApPoolConfig config = ap_default_pool_config;

	ap_check_label("name", PG_GETARG_DATUM(ARG_NAME), AP_POOL_NAME_SIZE - 1);
	read_settings(fcinfo, &config);
	if (!begin_edit("asyncpool.create_pool()", name).exists)
		ap_pool_finish_edit(name, &config);
	else if (ap_arg_bool(fcinfo, ARG_IF_NOT_EXISTS, false))
		ereport(NOTICE,
				errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("pool \"%s\" already exists, skipping", name));
	else
		ereport(ERROR,
				errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("pool \"%s\" already exists", name));
	PG_RETURN_VOID();
}

AP_SQL_FUNCTION(asyncpool_alter_pool)
{
	const char *name = ap_arg_text(fcinfo, ARG_NAME, "name");
	ApPoolConfig config =
		begin_edit_of_existing("asyncpool.alter_pool()", name);

	read_settings(fcinfo, &config);
	ap_pool_finish_edit(name, &config);
	PG_RETURN_VOID();
}

AP_SQL_FUNCTION(asyncpool_drop_pool)
{
	const char *name = ap_arg_text(fcinfo, ARG_NAME, "name");

	if (strcmp(name, AP_DEFAULT_POOL) == 0)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot drop the default pool"));
	if (begin_edit("asyncpool.drop_pool()", name).exists)
	{
		ap_pool_finish_edit(name, &(ApPoolConfig){0});
		ap_cron_check_pool_unused(name);
	}
	else if (ap_arg_bool(fcinfo, 1, false))
		ereport(NOTICE, errmsg("pool \"%s\" does not exist, skipping", name));
	else
		ap_report_unknown_pool(name);
	PG_RETURN_VOID();
}

static void
set_stopped(const char *function, const char *name, bool stopped)
{
	ApPoolConfig config = begin_edit_of_existing(function, name);

	config.stopped = stopped;
	ap_pool_finish_edit(name, &config);
}

AP_SQL_FUNCTION(asyncpool_stop)
{
	const char *name = ap_arg_pool(fcinfo, 0);
	bool wait = ap_arg_bool(fcinfo, 1, true);

	if (wait)
		ap_refuse_own_pool(name);
	set_stopped("asyncpool.stop()", name, true);
	if (wait)
		ap_wait_for_pool(name, AP_WAIT_STOP, AP_NEVER);
	PG_RETURN_VOID();
}

AP_SQL_FUNCTION(asyncpool_start)
{
	set_stopped("asyncpool.start()", ap_arg_pool(fcinfo, 0), false);
	PG_RETURN_VOID();
}

AP_SQL_FUNCTION(asyncpool_drain)
{
	const char *name = ap_arg_pool(fcinfo, 0);
	int64 deadline = ap_arg_deadline(fcinfo, 1, "timeout", AP_NEVER);

	ap_database_enter();
	ap_refuse_own_pool(name);
	PG_RETURN_BOOL(ap_wait_for_pool(name, AP_WAIT_DRAIN, deadline));
}

AP_SQL_FUNCTION(asyncpool_stat_reset)
{
	const char *name = PG_ARGISNULL(0) ? NULL : ap_arg_pool(fcinfo, 0);
	ApPass *pass;
	ApPool *only;

	ap_database_enter();
	pass = ap_lock();
	only = name ? ap_pool_require_or_unlock(name) : NULL;
	for (ApPool *pool = only ? only : ap_tree_first(&ap_db->pools); pool;
		 pool = only ? NULL : ap_tree_next(&pool->node))
	{
		pool->stats = (ApPoolStats){.reset_at = pass->now};
		ap_pool_retain(pool);
		ap_relock_if_due(true);
		ap_pool_unreference(pool);
	}
	ap_unlock();
	PG_RETURN_VOID();
}
