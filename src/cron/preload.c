/*-------------------------------------------------------------------------
 *
 * preload.c
 *	  Making sure that cron entries will fire after a restart.
 *
 * This reads files and raises errors, so the caller must not hold the lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/compat.h"
#include "base/settings.h"
#include "catalog/pg_authid.h"
#include "cron/preload.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/varlena.h"

#define SETTING "shared_preload_libraries"

/* The server's command line overrides its configuration files. */
static bool
is_on_command_line(void)
{
	return ap_find_setting(SETTING)->source == PGC_S_ARGV;
}

/*
 * Returns the names of the libraries that the next start will preload.  The
 * files are read afresh, so ALTER SYSTEM counts without a reload.
 */
static List *
next_libraries(void)
{
	const char *value = shared_preload_libraries_string;
	ConfigVariable *head = NULL;
	ConfigVariable *tail = NULL;
	List *libraries;

	if (!is_on_command_line() &&
		ParseConfigFile(ConfigFileName, true, NULL, 0, 0, DEBUG3, &head,
						&tail) &&
		ParseConfigFile(PG_AUTOCONF_FILENAME, false, NULL, 0, 0, DEBUG3, &head,
						&tail))
	{
		value = "";
		for (ConfigVariable *item = head; item; item = item->next)
		{
			if (item->name && pg_strcasecmp(item->name, SETTING) == 0)
				value = item->value;
		}
	}
	return SplitDirectoriesString(pstrdup(value), ',', &libraries) ? libraries :
																	 NIL;
}

/*
 * Returns true if the library is preloaded, or the configuration lists it for
 * the next start.  The caller must not hold the lock.
 */
static bool
preload_is_arranged(void)
{
	List *libraries;
	ListCell *cell;

	if (ap_preloaded)
		return true;
	libraries = next_libraries();
	foreach(cell, libraries)
	{
		const char *folder_end = last_dir_separator(lfirst(cell));
		const char *name = folder_end ? folder_end + 1 : lfirst(cell);

		if (strcmp(name, "asyncpool") == 0 ||
			strcmp(name, "asyncpool" DLSUFFIX) == 0)
			return true;
	}
	return false;
}

static int
errhint_preload(void)
{
	List *libraries = next_libraries();
	StringInfoData others;
	ListCell *cell;

	if (is_on_command_line())
		return errhint(
			"Add asyncpool to shared_preload_libraries on the server's command line.");

	/* The server shows this setting to few, so neither do we. */
	if (libraries != NIL &&
		!has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_SETTINGS))
		return errhint(
			"Ask a superuser to add asyncpool to shared_preload_libraries with ALTER SYSTEM.");

	initStringInfo(&others);
	foreach(cell, libraries)
		appendStringInfo(&others, "%s, ", quote_literal_cstr(lfirst(cell)));
	return errhint("ALTER SYSTEM SET shared_preload_libraries = %s'asyncpool';",
				   others.data);
}

/*
 * Fails if an active entry would fall silent at the next restart, unless
 * asyncpool.require_preload is off.  The caller must not hold the lock.
 */
void
ap_cron_check_preload(void)
{
	if (ap_require_preload && !preload_is_arranged())
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cron entry would not fire after a restart, because asyncpool is not in shared_preload_libraries"),
				errdetail("Listing it there is enough; no restart is needed now. To do without, set asyncpool.require_preload to off."),
				errhint_preload());
}

/*
 * Sends a notice unless the library is preloaded, or will be.  The caller must
 * not hold the lock.
 */
void
ap_advise_preloading(void)
{
	if (!IsBinaryUpgrade && !preload_is_arranged())
		ereport(NOTICE,
				errmsg("asyncpool is not in shared_preload_libraries"),
				errdetail("After a restart, pending and recurring jobs resume only at this database's first asyncpool call."),
				errhint("Everything but cron entries works without it. In production, add it before the next restart."));
}
