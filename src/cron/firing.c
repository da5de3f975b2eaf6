/*-------------------------------------------------------------------------
 *
 * firing.c
 *	  Firing one cron entry.
 *
 * A firing submits a copy of the entry's template and moves next_run_at in one
 * transaction, so a crash neither loses nor doubles it.
 *
 * All of this needs a transaction and ap_db.  The caller must not hold the
 * scheduler's lock, which is taken here briefly.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "admission/pool_config.h"
#include "base/rights.h"
#include "calendar/recurrence.h"
#include "commit/database.h"
#include "commit/locks.h"
#include "cron/entries.h"
#include "cron/entry_pool.h"
#include "cron/firing.h"
#include "cron/last_run.h"
#include "journal/foreign.h"
#include "journal/read.h"
#include "journal/write.h"
#include "operations/submit.h"
#include "scheduler/pool.h"
#include "shared/segment.h"
#include "utils/timestamp.h"

/* Has the maintainer look at the entries by "time".  Takes the lock. */
void
ap_cron_revisit(int64 time)
{
	ApPass *pass = ap_lock();

	ap_db->cron_at = Min(ap_db->cron_at, time);
	ap_launcher_call_by(pass, time);
	ap_unlock();
}

/* Returns when an entry is to fire here, or AP_NEVER.  Needs no lock. */
int64
ap_cron_due_at(const ApRow *entry)
{
	return ap_row_has(entry, CRON_NEXT_RUN_AT) && !ap_row_is_foreign(entry) ?
			   ap_row_int64(entry, CRON_NEXT_RUN_AT) :
			   AP_NEVER;
}

static void
read_schedule(const ApRow *entry, ApSchedule *schedule)
{
	ap_schedule_read(schedule, ap_row_text(entry, CRON_SCHEDULE),
					 ap_row_text(entry, CRON_TIME_ZONE));
}

/* Returns when an entry that is due fires next.  Missed firings become one. */
static TimestampTz
following_firing(const ApRow *entry, TimestampTz now)
{
	TimestampTz due = ap_row_int64(entry, CRON_NEXT_RUN_AT);
	ApSchedule schedule;
	TimestampTz next;

	read_schedule(entry, &schedule);
	if (ap_row_has(entry, CRON_ANCHOR_AT))
		return ap_recurrence_next(
			&schedule, ap_row_int64(entry, CRON_ANCHOR_AT), Max(now, due));

	/* Version 1.0 stored no anchor, and counted from the previous firing. */
	next = ap_recurrence_next(&schedule, due, due);
	return next > now ? next : ap_recurrence_next(&schedule, now, now);
}

/*
 * Submits the entry's job in a new run and returns its id, or 0 if the queue is
 * full and "how" allows a refusal.  That run becomes the entry's last, if the
 * caller writes the entry.
 */
static int64
fire(ApRow *entry, TimestampTz logical_time, ApSubmission *how)
{
	const char *name = ap_row_text(entry, CRON_NAME);
	ApRow job;
	int64 id;

	ap_row_from_datum(&job, AP_TABLE_JOB, entry->values[CRON_TEMPLATE]);
	ap_row_set(&job, JOB_OWNER, entry->values[CRON_OWNER]);
	ap_row_set_text(&job, JOB_NAME, name);
	ap_row_set_text(&job, JOB_TASK, name);
	ap_row_set_int64(&job, JOB_LOGICAL_TIME, logical_time);
	how->in_new_run = how->in_own_run = true;
	id = ap_submit(&job, how);
	if (id != 0)
	{
		ap_row_set_int64(entry, CRON_LAST_JOB_ID, id);
		ap_row_set(entry, CRON_LAST_RUN, job.values[JOB_RUN]);
		entry->nulls[CRON_LAST_ERROR] = true;
		entry->nulls[CRON_LAST_IS_RERUN] = true;
	}
	return id;
}

/* Has the entry's schedule come round again between "time" and "now"? */
static bool
is_superseded(const ApRow *entry, TimestampTz time, TimestampTz now)
{
	ApSchedule schedule;

	if (time >= now)
		return false;
	read_schedule(entry, &schedule);
	return ap_recurrence_next(&schedule, time, time) <= now;
}

/*
 * Fires an entry that the caller has locked, without moving its next firing,
 * and returns the job's id.  A rerun of the past neither takes the place of a
 * run for a later time, nor hides a lost firing, nor holds up the next.  Waits
 * for room in the queue.  Fails if the entry is foreign, or its owner cannot
 * run jobs.
 */
int64
ap_cron_fire_now(ApRow *entry, TimestampTz logical_time)
{
	TimestampTz now = GetCurrentTransactionStartTimestamp();
	ApLastRun last;
	ApRow fired;
	int64 id;

	if (ap_row_is_foreign(entry))
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cron entry \"%s\" belongs to the database that this one was copied from",
					   ap_row_text(entry, CRON_NAME)),
				errhint("Call asyncpool.adopt() first."));
	if (ap_row_oid(entry, CRON_OWNER) != GetUserId())
		ap_role_can_run(ap_row_oid(entry, CRON_OWNER), false, true);

	last = ap_cron_last_run(entry);
	fired = *entry;
	id = fire(&fired, logical_time, &(ApSubmission){.deadline_tick = AP_NEVER});
	if (last.number != 0 && logical_time < Min(last.logical_time, now))
		return id;

	if (is_superseded(entry, logical_time, now))
	{
		/* An unfinished firing must go on holding up the next. */
		if (last.busy)
			return id;
		ap_row_set(&fired, CRON_LAST_IS_RERUN, BoolGetDatum(true));
		fired.nulls[CRON_LAST_ERROR] = entry->nulls[CRON_LAST_ERROR];
	}
	ap_cron_write(&fired);
	return id;
}

/*
 * Locks and reads the entry with this id, and locks its task.  Returns false if
 * the entry is gone or busy.  A busy one is looked at again later, since
 * waiting for a user's transaction would hold up all other maintenance.
 */
static bool
try_lock(ApRow *entry, int64 id)
{
	const char *name;
	Oid owner;

	if (ap_row_fetch(entry, AP_TABLE_CRON, id, CRON_TEMPLATE))
	{
		name = ap_row_text(entry, CRON_NAME);
		owner = ap_row_oid(entry, CRON_OWNER);
		if (ap_cron_lock(entry, name, owner, false) &&
			ap_heavy_lock(AP_LOCK_TASK, name, owner, false))
			return ap_row_has(entry, CRON_ID);
	}
	ap_cron_revisit(GetCurrentTimestamp() + AP_CRON_RETRY);
	return false;
}

/* Writes why a locked entry cannot fire, unless it says so already. */
static void
write_failure(ApRow *entry, const char *reason)
{
	const char *known = ap_row_text(entry, CRON_LAST_ERROR);

	/* A database that is at version 1.0 has nowhere to keep the reason. */
	if (ap_journal_is_at_1_0() || (known != NULL && strcmp(known, reason) == 0))
		return;
	ap_row_set_text(entry, CRON_LAST_ERROR, reason);
	ap_row_replace(entry);
}

/*
 * Records why the entry with this id could not be fired, unless it is busy.
 * Needs a transaction of its own, whose end releases the locks.
 */
void
ap_cron_note_failure(int64 id, const char *reason)
{
	ApRow entry;

	if (try_lock(&entry, id))
		write_failure(&entry, reason);
}

static bool
has_pool(const ApRow *entry)
{
	const char *pool = ap_cron_pool(entry);
	bool exists;

	ap_lock();
	exists = ap_pool_visible(pool) != NULL;
	ap_unlock();
	return exists;
}

/*
 * Fires the entry with this id if it is still due, and returns whether its next
 * firing has moved.  Never waits: an entry that is busy is tried again later.
 * Needs a transaction of its own, whose end releases the locks.
 */
bool
ap_cron_fire_if_due(int64 id)
{
	const char *skipped = NULL;
	const char *name;
	TimestampTz due;
	ApRow entry;

	if (!try_lock(&entry, id))
		return false;
	name = ap_row_text(&entry, CRON_NAME);
	due = ap_cron_due_at(&entry);
	if (due > GetCurrentTimestamp())
	{
		ap_cron_revisit(due);
		return false;
	}
	elog(DEBUG1, "asyncpool maintainer found cron entry \"%s\" due to fire",
		 name);

	if (ap_cron_notice_orphan(&entry))
	{
		ereport(LOG,
				errmsg("deactivating asyncpool cron entry \"%s\", whose owner has been dropped",
					   name));
		ap_row_replace(&entry);
		return true;
	}

	if (ap_cron_last_run(&entry).busy)
		skipped = "its previous run has not finished";
	else if (!has_pool(&entry))
	{
		skipped = "its pool does not exist";
		ap_row_set_text(&entry, CRON_LAST_ERROR, skipped);
	}
	else if (fire(&entry, due, &(ApSubmission){.may_refuse = true}) == 0)
	{
		/* This firing is only late, but one that follows it is lost. */
		if (following_firing(&entry, due) <= GetCurrentTimestamp())
			write_failure(&entry, "the queue of its pool is full");
		ap_cron_revisit(GetCurrentTimestamp() + AP_CRON_RETRY);
		return false;
	}
	if (skipped)
		ereport(LOG,
				errmsg("skipping a firing of asyncpool cron entry \"%s\": %s",
					   name, skipped));

	ap_row_set_int64(&entry, CRON_NEXT_RUN_AT,
					 following_firing(&entry, GetCurrentTimestamp()));
	ap_row_replace(&entry);
	ap_cron_revisit(ap_cron_due_at(&entry));
	elog(DEBUG1, "asyncpool cron entry \"%s\" is next due at %s", name,
		 timestamptz_to_str(ap_cron_due_at(&entry)));
	return true;
}
