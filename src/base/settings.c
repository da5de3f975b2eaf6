/*-------------------------------------------------------------------------
 *
 * settings.c
 *	  The asyncpool.* settings.
 *
 * The library may be loaded at any time, so none can need a restart.  Each
 * process has its own copy of the values, and reading them needs no lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/settings.h"
#include "datatype/timestamp.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/varlena.h"

#define KB_PER_MB 1024
#define KB_PER_GB (1024 * KB_PER_MB)

/*
 * By default, this many worker slots are left for our launcher and maintainer,
 * and for the server's own workers.
 */
#define SLOTS_LEFT_FREE 4

bool ap_preloaded = false;
char *ap_inherit_settings = NULL;
int ap_history_max_jobs = 1000000;
bool ap_log_failures = true;
bool ap_require_preload = true;

static int max_workers = -1;
static int max_memory_kb = KB_PER_GB;
static int max_result_kb = 16 * KB_PER_MB;
static int retention_seconds = 7 * SECS_PER_DAY;

static bool
check_inherit_settings(char **value, void **extra, GucSource source)
{
	char *copy = pstrdup(*value);
	List *names;
	bool valid = SplitIdentifierString(copy, ',', &names);

	if (!valid)
		GUC_check_errdetail("List syntax is invalid.");
	list_free(names);
	pfree(copy);
	return valid;
}

/* Defines the settings. _PG_init() calls this once. */
void
ap_settings_define(void)
{
	DefineCustomIntVariable(
		"asyncpool.max_workers",
		"Sets the maximum number of workers in the whole server.",
		"-1 means max_worker_processes less 4, and at least 1.", &max_workers,
		max_workers, -1, PG_INT32_MAX, PGC_SIGHUP, 0, NULL, NULL, NULL);

	/* The arena can address 16 GB. */
	DefineCustomIntVariable(
		"asyncpool.max_memory",
		"Sets the maximum amount of shared memory for jobs.", NULL,
		&max_memory_kb, max_memory_kb, KB_PER_MB, 12 * KB_PER_GB, PGC_SIGHUP,
		GUC_UNIT_KB, NULL, NULL, NULL);

	DefineCustomStringVariable(
		"asyncpool.inherit_settings",
		"Lists further settings that jobs take from the session that submits them.",
		"A trailing * makes a name a prefix; a leading - says that jobs do not need it.",
		&ap_inherit_settings, "", PGC_USERSET, GUC_LIST_INPUT,
		check_inherit_settings, NULL, NULL);

	DefineCustomIntVariable("asyncpool.max_result_size",
							"Sets the size of the largest result that is kept.",
							NULL, &max_result_kb, max_result_kb, 0,
							256 * KB_PER_MB, PGC_SUSET, GUC_UNIT_KB, NULL, NULL,
							NULL);

	DefineCustomIntVariable(
		"asyncpool.history_retention", "Sets how long finished jobs are kept.",
		NULL, &retention_seconds, retention_seconds, 0, PG_INT32_MAX,
		PGC_SIGHUP, GUC_UNIT_S, NULL, NULL, NULL);

	DefineCustomIntVariable(
		"asyncpool.history_max_jobs",
		"Sets roughly how many finished jobs each database keeps.", NULL,
		&ap_history_max_jobs, ap_history_max_jobs, 0, PG_INT32_MAX, PGC_SIGHUP,
		0, NULL, NULL, NULL);

	DefineCustomBoolVariable(
		"asyncpool.log_failures", "Writes failed jobs to the server log.", NULL,
		&ap_log_failures, ap_log_failures, PGC_SUSET, 0, NULL, NULL, NULL);

	DefineCustomBoolVariable(
		"asyncpool.require_preload",
		"Refuses cron entries that would not fire after a restart.", NULL,
		&ap_require_preload, ap_require_preload, PGC_USERSET, 0, NULL, NULL,
		NULL);

	MarkGUCPrefixReserved("asyncpool");
}

/* Returns asyncpool.max_workers, working out what -1 stands for. */
int
ap_max_workers(void)
{
	return max_workers >= 0 ? max_workers :
							  Max(max_worker_processes - SLOTS_LEFT_FREE, 1);
}

/* Returns asyncpool.max_memory, in bytes. */
int64
ap_max_memory(void)
{
	return (int64) max_memory_kb * 1024;
}

/* Returns asyncpool.max_result_size, in bytes. */
int64
ap_max_result_size(void)
{
	return (int64) max_result_kb * 1024;
}

/* Returns asyncpool.history_retention, in microseconds. */
int64
ap_history_retention(void)
{
	return retention_seconds * USECS_PER_SEC;
}
