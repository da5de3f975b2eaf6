/*-------------------------------------------------------------------------
 *
 * enter.c
 *	  Making the current database ready for use.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "admission/load.h"
#include "commit/database.h"
#include "commit/prepared.h"
#include "miscadmin.h"
#include "shared/launch.h"
#include "upkeep/arrival.h"
#include "upkeep/enter.h"

/*
 * Makes the current database ready for use, as the first step of an SQL
 * function.  Afterwards ap_db is set and, except on a standby, the journal is
 * loaded; this may wait for another process that is loading it.  Fails if the
 * extension is not installed.  A session's first call warns if the database has
 * foreign jobs that await adoption.
 *
 * The caller must not hold the scheduler's lock.
 */
void
ap_database_enter(void)
{
	static int64 entered = 0; /* the number of the database last entered */

	ap_database_attach();
	if (!ap_db->loaded)
		ap_load();
	ap_arrivals_apply_limits();
	ap_prepared_settle_here();
	ap_launch_launcher_if_missing();

	if (entered != ap_db->number && MyBackendType == B_BACKEND && ap_db->loaded)
	{
		entered = ap_db->number;
		ap_arrivals_survey();
		if (ap_db->awaits_adoption)
			ereport(WARNING,
					errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("this database is a copy, and the original's unfinished jobs and cron entries do not run here"),
					errhint("If the original will not run them, call asyncpool.adopt()."));
	}
}
