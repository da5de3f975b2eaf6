/*-------------------------------------------------------------------------
 *
 * maintenance.c
 *	  A database's maintainer, which writes what no job's own transaction can.
 *
 * It is started on demand and leaves when it has nothing to do.  It runs as a
 * superuser, so it runs no SQL, and never reads a user's value as its type.
 * An error ends it; the launcher starts another after a pause.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/clock.h"
#include "base/errors.h"
#include "commit/database.h"
#include "cron/entries.h"
#include "journal/catalog.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "process/child.h"
#include "process/maintenance.h"
#include "process/overrides.h"
#include "process/refusal.h"
#include "scheduler/job.h"
#include "scheduler/pool.h"
#include "scheduler/worker.h"
#include "upkeep/enter.h"
#include "upkeep/history.h"
#include "utils/memutils.h"

/* Short, since a cron entry that fires every second must not hold a slot. */
#define LINGER (USECS_PER_SEC / 5)

/* While another database waits for a maintainer */
#define LONGEST_STAY USECS_PER_SEC

/* How often a database that is read-only is tried again */
#define READ_ONLY_INTERVAL (2 * USECS_PER_SEC)

/* After an error in firing a cron entry */
#define CRON_ERROR_PAUSE (10 * USECS_PER_SEC)

PGDLLEXPORT void asyncpool_maintenance_main(Datum arg);

static MemoryContext per_turn;

static bool
may_write(const ApPass *pass, const ApDatabase *database)
{
	return pass->tick >= database->writable_tick;
}

/* Under the lock */
bool
ap_maintenance_is_due(const ApPass *pass, ApDatabase *database)
{
	if (database->dropped)
		return false;
	if (database->suspect || database->unrecorded.count > 0 ||
		database->cut_off.count > 0)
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
	MemoryContextSwitchTo(per_turn);
}

static void
commit(void)
{
	CommitTransactionCommand();
	MemoryContextSwitchTo(per_turn);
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
	else if (cutoff != AP_CUTOFF_LOST)
		error = ap_refusal_error(attempt->job);
	ap_attempt_record_end(attempt, order, &error);
}

/* Ends one attempt that was cut off; false if we may end none. */
static bool
write_off_attempt(ApAttempt *attempt)
{
	ApPass *pass = ap_lock();
	ApJob *job = ap_worker_take_cut_off(pass, ap_own_worker());

	if (job)
		ap_attempt_begin(attempt, job);
	ap_unlock();
	if (job == NULL)
		return false;

	record_cutoff(attempt, job->cutoff);
	pass = ap_lock();
	ap_attempt_publish(pass, job, attempt->ending);
	attempt->job = NULL;
	ap_unlock();
	return true;
}

static void
unpark(void)
{
	ApPass *pass = ap_lock();

	/* Makes the workers look at their settings again. */
	ap_db->submissions++;
	for (int count = ap_db->parked.count;
		 count > 0 && ap_job_unpark(pass, ap_db); count--)
	{
		ap_finish_chores_relocking(true);
		ap_relock_if_due(true);
	}

	/* Our own settings may be out of date, too. */
	ap_db->writable_tick = pass->tick + LINGER * 2;
	ap_unlock();
}

/* One entry's trouble must not keep the others from firing. */
static void
fire_entry(const ApRow *entry)
{
	PG_TRY();
	{
		begin();
		ap_cron_fire_if_due(entry);
		commit();
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		EmitErrorReport();
		FlushErrorState();
		AbortOutOfAnyTransaction();
		MemoryContextSwitchTo(per_turn);
		RESUME_INTERRUPTS();
		ap_cron_revisit(GetCurrentTimestamp() + CRON_ERROR_PAUSE);
	}
	PG_END_TRY();
}

static void
fire_cron(void)
{
	List *entries;
	ListCell *cell;

	begin();
	entries = ap_cron_due_entries();
	commit();
	foreach(cell, entries)
		fire_entry(lfirst(cell));
}

static bool
prepare(bool *read_only)
{
	bool installed;

	begin();
	installed = ap_database_verify();
	if (installed)
	{
		ap_database_enter();
		ap_refusal_examine_lanes();
		*read_only = ap_overrides_database_is_read_only();
	}
	commit();
	return installed;
}

/* Does a share of each kind of work; false if a new process must go on. */
static bool
take_turn(ApAttempt *attempt, bool read_only)
{
	ApPass *pass = ap_lock();
	bool writable = !read_only && may_write(pass, ap_db);
	bool record = ap_db->unrecorded.count > 0;
	bool cut_off = ap_db->cut_off.count > 0;
	bool parked = writable && ap_db->parked.count > 0;
	bool cron = writable && ap_db->cron_at <= pass->now;
	bool prune = writable && ap_history_needs_pruning(pass, ap_db);

	if (read_only)
		ap_db->writable_tick = pass->tick + READ_ONLY_INTERVAL;
	ap_unlock();

	if (cron)
		fire_cron();
	if (parked)
		unpark();
	if (record || prune)
	{
		begin();
		if (record)
			ap_history_record_batch();
		else
			ap_history_prune_batch();
		commit();
	}
	return !cut_off || write_off_attempt(attempt) || ap_db->cut_off.count == 0;
}

static void
maintain(ApAttempt *attempt)
{
	int64 began_tick = ap_tick();
	int64 leave_tick = 0;
	bool read_only = false;

	/* After a reload, only a new process can tell if the server is read-only.
	 */
	while (!ConfigReloadPending && prepare(&read_only) &&
		   take_turn(attempt, read_only))
	{
		ApPass *pass = ap_lock();
		bool busy = ap_maintenance_is_due(pass, ap_db);
		bool others_wait = pass->scheduler->maintainer_wanted;
		int64 tick = pass->tick;

		ap_db->start_failures = 0;
		ap_unlock();

		MemoryContextSwitchTo(per_turn);
		MemoryContextReset(per_turn);
		pgstat_report_stat(false);
		if (busy || leave_tick == 0)
			leave_tick = tick + LINGER;
		if (tick >= leave_tick ||
			(others_wait && (!busy || tick - began_tick >= LONGEST_STAY)) ||
			ap_child_is_in_the_way())
			return;

		ap_child_serve_interrupts();
		if (!busy)
			ap_child_idle(leave_tick - tick);
	}
}

void
asyncpool_maintenance_main(Datum arg)
{
	static ApAttempt attempt;

	ap_overrides_apply();
	if (!ap_child_start(&attempt))
		return;

	per_turn = AllocSetContextCreate(TopMemoryContext, "asyncpool maintenance",
									 ALLOCSET_DEFAULT_SIZES);

	if (ap_own_worker())
		maintain(&attempt);
	else
	{
		/* Sent only to resume the database's jobs, if it has any */
		begin();
		if (ap_journal_if_installed())
			ap_database_enter();
		commit();

		ap_lock();
		ap_shared->discoveries++;
		ap_unlock();
	}
}
