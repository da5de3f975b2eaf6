/*-------------------------------------------------------------------------
 *
 * maintenance.c
 *	  A database's maintainer, which writes what no job's own transaction can.
 *
 * It is started on demand and leaves when it has nothing to do.  It runs as a
 * superuser, so it runs no SQL, and never reads a user's value as its type.
 * An error ends it; the launcher starts another after a pause.
 *
 * The main loop owns the ApAttempt with which it writes off attempts that were
 * cut off.  It takes the scheduler's lock to see what is due, and does the work
 * without it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/clock.h"
#include "base/errors.h"
#include "commit/database.h"
#include "commit/own_attempt.h"
#include "commit/tally.h"
#include "cron/due.h"
#include "journal/catalog.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "process/child.h"
#include "process/maintenance.h"
#include "process/overrides.h"
#include "process/refusal.h"
#include "scheduler/job.h"
#include "scheduler/worker.h"
#include "upkeep/ending.h"
#include "upkeep/enter.h"
#include "upkeep/history.h"
#include "utils/memutils.h"

/*
 * How long it stays with nothing to do.  This is short, so that a cron entry
 * that fires every second does not keep a slot occupied.
 */
#define LINGER (USECS_PER_SEC / 5)

/* How long it stays while another database waits for a maintainer */
#define LONGEST_STAY USECS_PER_SEC

/* How often a database that is read-only is tried again */
#define READ_ONLY_INTERVAL (2 * USECS_PER_SEC)

PGDLLEXPORT void asyncpool_maintenance_main(Datum arg);

static MemoryContext per_cycle;

static bool
may_write(const ApPass *pass, const ApDatabase *database)
{
	return pass->tick >= database->writable_tick;
}

/*
 * Returns true if the database has work that a maintainer could do now.  The
 * caller holds the lock.
 */
bool
ap_maintenance_is_due(const ApPass *pass, ApDatabase *database)
{
	if (database->dropped)
		return false;
	if (database->suspect || database->unrecorded.count > 0 ||
		database->cut_off.count > 0 || database->ending.count > 0)
		return true;
	return may_write(pass, database) &&
		   (database->parked.count > 0 || database->cron_at <= pass->now ||
			ap_history_needs_pruning(pass, database));
}

static void
begin(void)
{
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	MemoryContextSwitchTo(per_cycle);
}

static void
commit(void)
{
	CommitTransactionCommand();
	MemoryContextSwitchTo(per_cycle);
}

static void
record_cutoff(ApAttempt *attempt, ApCutoff cutoff)
{
	ApOrder order = AP_ORDER_NONE;
	ErrorData error = {
		.sqlerrcode = ERRCODE_AP_CUT_OFF,
		.message = "job was cut off",
		.detail =
			"Its worker was terminated, or the server stopped after the job had committed part of its work."};

	if (cutoff == AP_CUTOFF_CANCELED)
		order = AP_ORDER_CANCEL;
	else if (cutoff == AP_CUTOFF_TIMED_OUT)
		order = AP_ORDER_TIME_OUT;
	else if (cutoff == AP_CUTOFF_LAPSED)
		error.detail = "Its lease ran out.";
	else if (cutoff != AP_CUTOFF_LOST)
		error = ap_refusal_error(attempt->job);
	ap_attempt_record_end(attempt, order, &error);
}

/*
 * Records and publishes the end of one attempt that was cut off.  Returns false
 * if there is none that this process may end; see ap_worker_take_cut_off().
 */
static bool
write_off_attempt(ApAttempt *attempt)
{
	ApPass *pass = ap_lock();
	ApJob *job = ap_worker_take_cut_off(pass, ap_own_worker());
	ApKindName kind;

	if (job)
		ap_attempt_begin(attempt, job);
	ap_unlock();
	if (job == NULL)
		return false;

	record_cutoff(attempt, job->cutoff);
	ap_tally_name(attempt, &kind);
	pass = ap_lock();
	ap_tally(pass, attempt, &kind);
	ap_attempt_publish(pass, job, attempt->ending);
	attempt->job = NULL;
	ap_unlock();
	elog(DEBUG1, "asyncpool maintainer wrote off attempt %d of job %lld",
		 attempt->number, (long long) attempt->id);
	return true;
}

/* Lets the parked jobs be tried again, since the database seems writable. */
static void
unpark_jobs(void)
{
	ApPass *pass = ap_lock();

	for (int count = ap_db->parked.count;
		 count > 0 && ap_job_unpark(pass, ap_db); count--)
	{
		ap_finish_chores_relocking(true);
		ap_relock_if_due(true);
	}

	/* Ours may be out of date too, so leave the next try to a new process. */
	ap_db->writable_tick = pass->tick + LINGER * 2;
	ap_unlock();
}

/*
 * Loads the database, examines its lanes that have lost workers, and sets
 * *read_only.  Returns false if the extension has been dropped.
 */
static bool
check_database(bool *read_only)
{
	bool installed;

	begin();
	installed = ap_database_verify();
	if (installed)
	{
		ap_database_enter();
		while (ap_refusal_examine_lane())
			;
		*read_only = ap_overrides_database_is_read_only();
	}
	commit();
	return installed;
}

/*
 * Does a batch of each kind of work that is due.  Returns false if an attempt
 * is left that only a newer maintainer may write off.
 */
static bool
do_due_work(ApAttempt *attempt, bool read_only)
{
	ApPass *pass = ap_lock();
	bool writable = !read_only && may_write(pass, ap_db);
	bool record = ap_db->unrecorded.count > 0;
	bool ending = ap_db->ending.count > 0;
	bool cut_off = ap_db->cut_off.count > 0;
	bool parked = writable && ap_db->parked.count > 0;
	bool cron = writable && ap_db->cron_at <= pass->now;
	bool prune = writable && ap_history_needs_pruning(pass, ap_db);

	if (read_only)
		ap_db->writable_tick = pass->tick + READ_ONLY_INTERVAL;
	ap_unlock();

	if (cron)
		ap_cron_fire_batch();
	if (parked)
		unpark_jobs();
	if (ending)
	{
		begin();
		ap_ending_write_batch();
		commit();
	}
	if (record)
	{
		begin();
		ap_ending_record_batch();
		commit();
	}
	else if (prune)
	{
		begin();
		ap_history_prune_batch();
		commit();
		if (!ap_db->pruning.active)
			elog(DEBUG1,
				 "asyncpool maintainer pruned the history (jobs deleted: %lld)",
				 (long long) ap_db->pruning.deleted);
	}
	return !cut_off || write_off_attempt(attempt) || ap_db->cut_off.count == 0;
}

/* Works until it is time to leave, and returns the reason for leaving. */
static const char *
main_loop(ApAttempt *attempt)
{
	int64 began_tick = ap_tick();
	int64 leave_tick = 0;
	bool read_only = false;

	/* After a reload, only a new process sees if the server is read-only. */
	while (!ConfigReloadPending && check_database(&read_only) &&
		   do_due_work(attempt, read_only))
	{
		ApPass *pass = ap_lock();
		bool busy = ap_maintenance_is_due(pass, ap_db);
		bool others_wait = pass->scheduler->maintainer_wanted;
		int64 tick = pass->tick;

		ap_db->start_failures = 0;
		ap_unlock();

		MemoryContextSwitchTo(per_cycle);
		MemoryContextReset(per_cycle);
		pgstat_report_stat(false);
		if (busy || leave_tick == 0)
			leave_tick = tick + LINGER;
		if (tick >= leave_tick)
			return "it has nothing to do";
		if (others_wait && (!busy || tick - began_tick >= LONGEST_STAY))
			return "another database needs a maintainer";
		if (ap_child_is_in_the_way())
			return "a command needs the database to itself";

		ap_child_serve_interrupts();
		if (!busy)
			ap_child_idle(leave_tick - tick);
	}
	return ap_db->dropped ? "the extension was dropped" :
							"the rest of its work needs a new process";
}

/*
 * The entry point of a maintainer.  It returns when the process is no longer
 * needed, and is called without the lock.
 */
void
asyncpool_maintenance_main(Datum arg)
{
	static ApAttempt attempt;

	ap_overrides_apply();
	if (!ap_child_start(&attempt))
		return;

	per_cycle = AllocSetContextCreate(TopMemoryContext, "asyncpool maintenance",
									  ALLOCSET_DEFAULT_SIZES);

	if (ap_own_worker())
	{
		const char *reason = main_loop(&attempt);

		elog(DEBUG1, "asyncpool maintainer is leaving: %s", reason);
	}
	else
	{
		/* This process was started only to load the database's jobs, if any. */
		begin();
		if (ap_journal_if_installed())
			ap_database_enter();
		commit();

		ap_lock();
		ap_shared->discoveries++;
		ap_unlock();
	}
}
