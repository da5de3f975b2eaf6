/*-------------------------------------------------------------------------
 *
 * pool_funcs.c
 *	  The functions that manage pools.
 *
 * This file takes no lock itself; the functions that it calls do.  A change to
 * a pool is part of the caller's transaction, and first waits for any other
 * transaction that is changing it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "admission/limits.h"
#include "admission/pool_config.h"
#include "api/arguments.h"
#include "base/errors.h"
#include "base/rights.h"
#include "catalog/pg_type.h"
#include "cron/entry_pool.h"
#include "exec/syntax.h"
#include "journal/state.h"
#include "miscadmin.h"
#include "operations/stat_reset.h"
#include "parser/parser.h"
#include "upkeep/enter.h"
#include "utils/acl.h"
#include "waiting/wait.h"

/* The most that max_worker_processes can be */
#define MAX_POOL_WORKERS 262143

/*
 * The other arguments of create_pool() and alter_pool() are settings; see
 * admission/pool_config.c.
 */
#define ARG_NAME 0
#define ARG_IF_NOT_EXISTS 8
#define ARG_CREATE_RUN_WHILE 10
#define ARG_ALTER_RUN_WHILE 9

/* The arguments of limit_group() and limit_role(), after the pool's name */
#define ARG_LIMITED 1
#define ARG_MAX_RUNNING 2
#define ARG_MAX_QUEUED 3
#define ARG_RATE_LIMIT 4
#define ARG_MAX_PRIORITY 5

#define MAX_CONDITION_BYTES 65536

/*
 * Makes this transaction the pool's editor, and returns the pool's settings.
 * Fails if we may not write, or if the pool must exist and does not.
 */
static ApPoolConfig
begin_edit(const char *function, const char *name, bool must_exist)
{
	ApPoolConfig config;

	PreventCommandIfReadOnly(function);
	ap_database_enter();
	config = ap_pool_begin_edit(name);
	if (must_exist && !config.exists)
		ap_report_unknown_pool(name);
	return config;
}

/* Fails if the value is below the setting's minimum, or is not finite. */
static void
check_setting(const ApPoolSetting *setting, Datum value)
{
	const ApColumnDefinition *column =
		&ap_tables[AP_TABLE_POOL].columns[setting->column];

	if (column->type == INT4OID)
		ap_check_at_least(column->name, DatumGetInt32(value), setting->minimum);
	if (column->type == INTERVALOID &&
		ap_read_duration(value, column->name, setting->minimum == 0) <
			setting->minimum)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be at least %d ms", column->name,
					   (int) (setting->minimum / 1000)));
	if (column->type == FLOAT8OID &&
		(!isfinite(DatumGetFloat8(value)) || DatumGetFloat8(value) < 0))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be a finite number, and not negative",
					   column->name));
}

/* Applies the arguments that are not null, and checks all the settings. */
static void
read_settings(FunctionCallInfo fcinfo, bool creating, ApPoolConfig *config)
{
	bool given[POOL_COLUMNS] = {0};

	for (int i = 0; i < ap_pool_setting_count; i++)
	{
		const ApPoolSetting *setting = &ap_pool_settings[i];
		int position =
			creating ? setting->create_position : setting->alter_position;
		NullableDatum argument = ap_arg(fcinfo, position - 1);

		given[setting->column] = !argument.isnull;
		if (!argument.isnull)
			ap_pool_setting_set(setting, config, argument.value);
		check_setting(setting, ap_pool_setting_get(setting, config));
	}

	/* A bound that is left out moves as far as the other one requires. */
	if (!given[POOL_MAX_WORKERS])
		config->max_workers = Max(config->max_workers, config->min_workers);
	if (!given[POOL_MIN_WORKERS])
		config->min_workers = Min(config->min_workers, config->max_workers);
	if (config->min_workers > config->max_workers)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("min_workers must not exceed max_workers"));
	if (config->max_workers > MAX_POOL_WORKERS)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("min_workers and max_workers must be at most %d",
					   MAX_POOL_WORKERS));
}

/*
 * Returns the argument run_while, or "otherwise" if it is null.  Fails if it is
 * neither empty nor one query, or if the current user could not run it.
 */
static const char *
read_run_while(FunctionCallInfo fcinfo, int argno, const char *otherwise)
{
	const char *query;
	List *statements;
	int parameters;

	if (ap_arg(fcinfo, argno).isnull)
		return otherwise;
	query = ap_arg_text(fcinfo, argno, "run_while");
	if (query[0] == '\0')
		return query;

	ap_check_size("run_while", (int64) strlen(query), MAX_CONDITION_BYTES);
	parameters = ap_check_command(query);
	statements = raw_parser(query, RAW_PARSE_DEFAULT);
	if (parameters > 0 || list_length(statements) != 1 ||
		!IsA(linitial_node(RawStmt, statements)->stmt, SelectStmt))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("run_while must be one query, without parameters"),
				errhint("Write a SELECT that gives one boolean."));

	if (!ap_role_can_run(GetUserId(), true, false))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("cannot set run_while as role \"%s\", which cannot connect to this database",
					   GetUserNameFromId(GetUserId(), false)),
				errhint("The query runs in a session of the role that sets it. Give the role LOGIN and CONNECT; it needs no password."));
	return query;
}

/*
 * create_pool() creates a pool.  It fails if a setting is invalid, or if the
 * pool exists and if_not_exists is not set.
 */
AP_SQL_FUNCTION(asyncpool_create_pool)
{
	const char *name = ap_arg_text(fcinfo, ARG_NAME, "name");
	const char *run_while = read_run_while(fcinfo, ARG_CREATE_RUN_WHILE, "");
	ApPoolConfig config = ap_pool_default_config();

	ap_check_label("name", PG_GETARG_DATUM(ARG_NAME), AP_POOL_NAME_SIZE - 1);
	read_settings(fcinfo, true, &config);
	if (!begin_edit("asyncpool.create_pool()", name, false).exists)
		ap_pool_finish_edit(name, &config, run_while);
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

/*
 * alter_pool() changes the settings that are given.  It fails if one is
 * invalid, or if the pool does not exist.
 */
AP_SQL_FUNCTION(asyncpool_alter_pool)
{
	const char *name = ap_arg_text(fcinfo, ARG_NAME, "name");
	const char *run_while = read_run_while(fcinfo, ARG_ALTER_RUN_WHILE, NULL);
	ApPoolConfig config = begin_edit("asyncpool.alter_pool()", name, true);

	read_settings(fcinfo, false, &config);
	ap_pool_finish_edit(name, &config, run_while);
	PG_RETURN_VOID();
}

/*
 * drop_pool() drops a pool.  It fails for the default pool, for one that has
 * unfinished jobs or cron entries, and, without if_exists, for an unknown one.
 */
AP_SQL_FUNCTION(asyncpool_drop_pool)
{
	const char *name = ap_arg_text(fcinfo, ARG_NAME, "name");
	bool if_exists = ap_arg_bool(fcinfo, 1, false);

	if (strcmp(name, AP_DEFAULT_POOL) == 0)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot drop the default pool"));
	if (begin_edit("asyncpool.drop_pool()", name, !if_exists).exists)
	{
		ap_pool_finish_edit(name, &(ApPoolConfig){0}, "");
		ap_cron_check_pool_unused(name);
		ap_limits_drop(name);
	}
	else
		ereport(NOTICE, errmsg("pool \"%s\" does not exist, skipping", name));
	PG_RETURN_VOID();
}

/* Overwrites a limit with that argument, unless it is null. */
static void
read_limit(FunctionCallInfo fcinfo, int argno, const char *name, int32 *limit)
{
	NullableDatum argument = ap_arg(fcinfo, argno);

	if (argument.isnull)
		return;
	*limit = DatumGetInt32(argument.value);
	ap_check_at_least(name, *limit, AP_UNSET);
}

/* Applies the arguments that limit_group() and limit_role() have in common. */
static void
change_limits(FunctionCallInfo fcinfo, const char *function,
			  const ApLimited *limited)
{
	ApLimits limits;

	(void) begin_edit(function, limited->pool, true);
	limits = ap_limits_get(limited);
	read_limit(fcinfo, ARG_MAX_RUNNING, "max_running", &limits.max_running);
	read_limit(fcinfo, ARG_MAX_QUEUED, "max_queued", &limits.max_queued);
	read_limit(fcinfo, ARG_MAX_PRIORITY, "max_priority", &limits.max_priority);
	if (!PG_ARGISNULL(ARG_RATE_LIMIT))
		limits.rate_limit = PG_GETARG_FLOAT8(ARG_RATE_LIMIT);
	if (!isfinite(limits.rate_limit) ||
		(limits.rate_limit < 0 && limits.rate_limit != AP_UNSET))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("rate_limit must be a finite number that is not negative, or -1"));
	ap_limits_put(limited, limits);
}

/*
 * limit_group() changes the limits that are given, of one group or by default
 * of each.  It fails if one is invalid, or if the pool does not exist.
 */
AP_SQL_FUNCTION(asyncpool_limit_group)
{
	const char *key = PG_ARGISNULL(ARG_LIMITED) ?
						  AP_EACH_GROUP :
						  ap_arg_text(fcinfo, ARG_LIMITED, "group_key");

	ap_check_size("group_key", (int64) strlen(key), AP_MAX_GROUP_KEY_BYTES);
	change_limits(fcinfo, "asyncpool.limit_group()",
				  &(ApLimited){ap_arg_pool(fcinfo, ARG_NAME), AP_BY_GROUP, key,
							   AP_EACH_ROLE});
	PG_RETURN_VOID();
}

/* limit_role() does likewise for roles.  It also fails for an unknown role. */
AP_SQL_FUNCTION(asyncpool_limit_role)
{
	Oid role =
		PG_ARGISNULL(ARG_LIMITED) ?
			AP_EACH_ROLE :
			get_role_oid_or_public(ap_arg_text(fcinfo, ARG_LIMITED, "role"));

	StaticAssertStmt(ACL_ID_PUBLIC == AP_EACH_ROLE,
					 "public must stand for each role");
	change_limits(fcinfo, "asyncpool.limit_role()",
				  &(ApLimited){ap_arg_pool(fcinfo, ARG_NAME), AP_BY_ROLE,
							   AP_EACH_GROUP, role});
	PG_RETURN_VOID();
}

static void
set_stopped(const char *function, const char *name, bool stopped)
{
	ApPoolConfig config = begin_edit(function, name, true);

	config.stopped = stopped;
	ap_pool_finish_edit(name, &config, NULL);
}

/*
 * stop() keeps a pool from starting jobs, with effect at once, and by default
 * waits for those that are running.  It fails if the pool does not exist, or if
 * a job would wait for its own pool.
 */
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

/*
 * start() lets a pool start jobs again, but only once this transaction commits.
 * It fails if the pool does not exist.
 */
AP_SQL_FUNCTION(asyncpool_start)
{
	set_stopped("asyncpool.start()", ap_arg_pool(fcinfo, 0), false);
	PG_RETURN_VOID();
}

/*
 * drain() waits until no job of a pool is ready, running or due to be retried,
 * and returns false on timeout.  It fails if the pool does not exist, is the
 * calling job's own, or is stopped and has ready jobs.
 */
AP_SQL_FUNCTION(asyncpool_drain)
{
	const char *name = ap_arg_pool(fcinfo, 0);
	int64 deadline = ap_read_deadline(ap_arg(fcinfo, 1), "timeout", AP_NEVER);

	ap_database_enter();
	ap_refuse_own_pool(name);
	PG_RETURN_BOOL(ap_wait_for_pool(name, AP_WAIT_DRAIN, deadline));
}

/*
 * stat_reset() zeroes the counters of one pool, or of all, at once and for
 * good.  It fails if the pool does not exist.
 */
AP_SQL_FUNCTION(asyncpool_stat_reset)
{
	ap_database_enter();
	ap_pools_reset_stats(PG_ARGISNULL(0) ? NULL : ap_arg_pool(fcinfo, 0));
	PG_RETURN_VOID();
}
