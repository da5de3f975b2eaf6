/*-------------------------------------------------------------------------
 *
 * launch.c
 *	  Asking the postmaster for our background processes.
 *
 * The scheduler's lock guards launcher_due_tick, which keeps several backends
 * from asking for a launcher at once.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/settings.h"
#include "miscadmin.h"
#include "shared/launch.h"
#include "shared/segment.h"

#define RESTART_SECONDS 1

/* How long to wait before asking again, if a launcher was granted or refused */
#define GRANTED_PATIENCE (5 * USECS_PER_SEC)
#define REFUSED_PATIENCE (USECS_PER_SEC / 20)

static BackgroundWorker
describe(const char *kind, ApLaunch launch)
{
	BackgroundWorker worker = {0};

	worker.bgw_flags =
		BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
	worker.bgw_start_time = BgWorkerStart_ConsistentState;
	worker.bgw_restart_time = RESTART_SECONDS;
	strlcpy(worker.bgw_library_name, "asyncpool",
			sizeof(worker.bgw_library_name));
	snprintf(worker.bgw_function_name, BGW_MAXLEN, "asyncpool_%s_main", kind);
	snprintf(worker.bgw_type, BGW_MAXLEN, "asyncpool %s", kind);
	strlcpy(worker.bgw_name, worker.bgw_type, BGW_MAXLEN);
	memcpy(worker.bgw_extra, &launch, sizeof(launch));
	return worker;
}

/*
 * Registers the launcher with the postmaster, while the library is being
 * preloaded.  Needs no lock.
 */
void
ap_launch_launcher_at_startup(void)
{
	BackgroundWorker worker = describe("launcher", (ApLaunch){0});

	RegisterBackgroundWorker(&worker);
}

/*
 * Asks for a launcher if the library was not preloaded and there is none.  The
 * postmaster restarts it from then on, after a crash too; one that finds
 * another already at work exits for good.  If no slot is free, this warns once
 * in each session.  The caller must not hold the lock.
 */
void
ap_launch_launcher_if_missing(void)
{
	static bool warned = false;
	BackgroundWorker worker;
	int64 tick;
	bool due;

	if (ap_preloaded || ap_shared->launcher_pid != 0)
		return;

	tick = ap_tick();
	ap_lock_header();
	due = ap_shared->launcher_pid == 0 && tick >= ap_shared->launcher_due_tick;
	if (due)
		ap_shared->launcher_due_tick = tick + GRANTED_PATIENCE;
	ap_unlock_header(false);
	if (!due)
		return;

	worker = describe("launcher", (ApLaunch){.segment = ap_shared->created_at});
	if (RegisterDynamicBackgroundWorker(&worker, NULL))
		return;

	ap_lock_header();
	ap_shared->launcher_due_tick = tick + REFUSED_PATIENCE;
	ap_shared->scheduler.start_failures++;
	ap_unlock_header(false);
	if (!warned)
	{
		warned = true;
		ereport(WARNING,
				errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("could not start the asyncpool launcher: out of background worker slots"),
				errdetail("Jobs will wait until a call of an asyncpool function finds a free slot."),
				errhint("Increase max_worker_processes, or add asyncpool to shared_preload_libraries."));
	}
}

/*
 * Asks the postmaster for a process, on behalf of the launcher.  Its kind is
 * "worker", "maintenance" or "checker".  Returns a palloc'd handle, or NULL if
 * the server has no free slot.  The caller must not hold the lock.
 */
BackgroundWorkerHandle *
ap_launch_process(ApLaunch launch, const char *kind)
{
	BackgroundWorker worker = describe(kind, launch);
	BackgroundWorkerHandle *handle;

	worker.bgw_restart_time = BGW_NEVER_RESTART;
	worker.bgw_notify_pid = MyProcPid;
	return RegisterDynamicBackgroundWorker(&worker, &handle) ? handle : NULL;
}

/*
 * Returns what this background process was told at its start.  Needs no lock.
 */
ApLaunch
ap_my_launch(void)
{
	ApLaunch launch;

	memcpy(&launch, MyBgworkerEntry->bgw_extra, sizeof(launch));
	return launch;
}
