/*-------------------------------------------------------------------------
 *
 * module.c
 *	  asyncpool: a pool of background workers for durable graphs of SQL jobs.
 *
 * docs/architecture.md describes the design.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/defaults.h"
#include "base/settings.h"
#include "callbacks.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "shared/launch.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

/*
 * Runs when the library is loaded, by a session or by the postmaster.  Defines
 * the settings and registers the callbacks; if preloaded, also has
 * the launcher start with the server.  Shared memory is not touched until its
 * first use.
 */
void
_PG_init(void)
{
	ap_settings_define();
	ap_commit_register_callbacks();
	ap_defaults_init();

	ap_preloaded = process_shared_preload_libraries_in_progress;
	if (ap_preloaded && !IsBinaryUpgrade)
		ap_launch_launcher_at_startup();
}
