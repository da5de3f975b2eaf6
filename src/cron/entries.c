/*-------------------------------------------------------------------------
 *
 * entries.c
 *	  Recurring jobs.
 *
 * A firing submits a copy of the entry's template and moves next_run_at in one
 * transaction, so a crash neither loses nor doubles it.  Memory holds only the
 * earliest time at which an entry of the database is due.
 *
 * Whoever changes or fires an entry holds AP_LOCK_CRON on its name from reading
 * the row until writing it.  From then on the uncommitted row itself makes
 * others wait, as in a unique index, so a transaction can change any number of
 * entries without filling the server's lock table.
 *
 * All of this needs a transaction and ap_db.  The caller must not hold the
 * scheduler's lock, which is taken here briefly.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "admission/pool_config.h"
#include "calendar/recurrence.h"
#include "commit/database.h"
#include "commit/locks.h"
#include "cron/entries.h"
#include "cron/entry_pool.h"
#include "journal/layout.h"
#include "journal/state.h"
#include "journal/write.h"
#include "lookup/task.h"
#include "operations/submit.h"
#include "scheduler/pool.h"
#include "storage/lmgr.h"
#include "utils/timestamp.h"

/*
 * Takes the lock on an entry's name, once no other open transaction has changed
 * the entry, and reads it; if there is none, the row is all nulls.  If a
 * subscription has brought a namesake of our own entry, ours is the one found.
 * Returns false, without the lock, if it would have to wait and may not.
 */
static bool
lock_entry(ApRow *entry, const char *name, Oid owner, bool wait)
{
	while (ap_heavy_lock(AP_LOCK_CRON, name, owner, wait))
	{
		TransactionId writer = InvalidTransactionId;
		ApScan scan;
		ApRow row;

		ap_scan_init(&scan, AP_TABLE_CRON, AP_INDEX_CRON_NAME);
		scan.uncommitted = true;
		ap_scan_where(&scan, CRON_NAME, CStringGetTextDatum(name));
		ap_scan_where(&scan, CRON_OWNER, ObjectIdGetDatum(owner));

		ap_row_init(entry, AP_TABLE_CRON);
		while (!TransactionIdIsValid(writer) && ap_scan_next(&scan, &row))
		{
			writer = ap_scan_writer(&scan);
			if (!TransactionIdIsValid(writer) &&
				(!ap_row_has(entry, CRON_ID) || !ap_row_is_foreign(&row)))
				ap_scan_keep(&scan, entry);
		}
		ap_scan_end(&scan);
		if (!TransactionIdIsValid(writer))
			return true;

		ap_heavy_unlock(AP_LOCK_CRON, name, owner);
		if (!wait)
			break;
		XactLockTableWait(writer, NULL, NULL, XLTW_None);
	}
	return false;
}

/* Locks and reads the current user's entry of that name, which must exist. */
static void
require_entry(ApRow *entry, const char *name)
{
	(void) lock_entry(entry, name, GetUserId(), true);
	if (!ap_row_has(entry, CRON_ID))
		ereport(ERROR,
				errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("cron entry \"%s\" does not exist", name),
				errhint("Each role has its own entries; use SET ROLE to reach another's."));
}

/*
 * Returns an id for an entry.  No user sees it, and it should differ from the
 * ids of a publisher's entries.  The counter of spawned jobs starts from the
 * clock, so we take one from there, and make it negative so that it is no
 * job's.
 */
static int64
new_id(void)
{
	int64 id;

	ap_lock();
	id = PG_INT64_MIN + ap_shared->next_spawned_id++;
	ap_unlock();
	return id;
}

/* Writes an entry, and has the maintainer look at it after the commit. */
static void
rewrite(ApRow *entry)
{
	ap_row_replace(entry);
	ap_actions_reserve(1);
	ap_lock();
	ap_action_note(ap_db, AP_ACTION_CRON);
	ap_unlock();
}

static bool
has_text(const ApRow *entry, int column, const char *value)
{
	return ap_row_has(entry, column) &&
		   strcmp(ap_row_text(entry, column), value) == 0;
}

/*
 * Creates or replaces the current user's entry of that name, whose firings are
 * to submit copies of "job".  Waits for any other transaction that has changed
 * the entry or is dropping its pool.  Fails if the pool does not exist, or if
 * the schedule is new and ambiguous.
 */
void
ap_cron_define(const char *name, const ApSchedule *schedule, bool active,
			   ApRow *job)
{
	ApRow entry;
	bool repeated;

	(void) lock_entry(&entry, name, GetUserId(), true);
	repeated = has_text(&entry, CRON_SCHEDULE, schedule->text) &&
			   has_text(&entry, CRON_TIME_ZONE, schedule->zone_name);

	/*
	 * A deployment that repeats a definition must neither put off the firing
	 * nor fail on a schedule that an earlier release accepted.
	 */
	ap_schedule_report_ambiguity(schedule, repeated ? WARNING : ERROR);
	if (!repeated || !ap_row_has(&entry, CRON_NEXT_RUN_AT) ||
		ap_row_is_foreign(&entry))
	{
		TimestampTz now = GetCurrentTimestamp();

		ap_row_set_int64(&entry, CRON_ANCHOR_AT, now);
		ap_row_set_int64(&entry, CRON_NEXT_RUN_AT,
						 ap_recurrence_next(schedule, now, now));
	}
	if (!repeated)
		ap_schedule_notice_uneven_step(schedule);

	if (!ap_row_has(&entry, CRON_ID))
		ap_row_set_int64(&entry, CRON_ID, new_id());
	ap_row_set_text(&entry, CRON_NAME, name);
	ap_row_set(&entry, CRON_OWNER, ObjectIdGetDatum(GetUserId()));
	ap_row_make_ours(&entry);
	ap_row_set_text(&entry, CRON_SCHEDULE, schedule->text);
	ap_row_set_text(&entry, CRON_TIME_ZONE, schedule->zone_name);
	ap_row_set(&entry, CRON_ACTIVE, BoolGetDatum(active));
	entry.nulls[CRON_NEXT_RUN_AT] = !active;
	ap_row_set(&entry, CRON_TEMPLATE, ap_row_to_template(job));
	rewrite(&entry);
	ap_heavy_unlock(AP_LOCK_CRON, name, GetUserId());

	ap_cron_require_pool(ap_job_row_pool(job));
}

/*
 * Deletes the current user's entry of that name, or raises an error if there is
 * none.  Waits for any other transaction that has changed it.
 */
void
ap_cron_delete(const char *name)
{
	ApRow entry;

	require_entry(&entry, name);
	ap_row_delete(&entry);
	ap_heavy_unlock(AP_LOCK_CRON, name, GetUserId());
}

/*
 * Looks up the job that the entry last fired, and returns false if there is
 * none.  If that job succeeded, also sets CRON_LAST_SUCCESS_AT in "entry",
 * without writing it.
 */
bool
ap_cron_last_job(ApRow *entry, ApJobInfo *info)
{
	if (!ap_row_has(entry, CRON_LAST_JOB_ID) ||
		!ap_job_inspect(ap_row_int64(entry, CRON_LAST_JOB_ID), AP_INSPECT_ROW,
						info))
		return false;
	if (info->state == AP_JOB_OK)
		ap_row_set_int64(entry, CRON_LAST_SUCCESS_AT, info->finished_at);
	return true;
}

/*
 * Returns true if retention must keep the counts of this run, because an entry
 * takes its status from them.  Never waits for a change to the entry.
 */
bool
ap_cron_needs_run(const char *task, Oid owner, int64 run)
{
	ApScan scan;
	ApRow entry;

	ap_scan_init(&scan, AP_TABLE_CRON, AP_INDEX_CRON_NAME);
	scan.consistent = scan.backward = true;
	scan.wanted = CRON_TEMPLATE;
	ap_scan_where(&scan, CRON_NAME, CStringGetTextDatum(task));
	ap_scan_where(&scan, CRON_OWNER, ObjectIdGetDatum(owner));
	return ap_scan_one(&scan, &entry) &&
		   ap_task_run_before(task, owner, AP_NEVER) <= run;
}

/*
 * Submits the entry's job and returns its id, or 0 if the queue is full and
 * "how" allows a refusal.  The caller writes the entry.
 */
static int64
fire(ApRow *entry, ApSubmission *how)
{
	const char *name = ap_row_text(entry, CRON_NAME);
	Oid owner = ap_row_oid(entry, CRON_OWNER);
	ApRow job;
	int64 id;

	ap_row_from_datum(&job, AP_TABLE_JOB, entry->values[CRON_TEMPLATE]);
	ap_row_set(&job, JOB_OWNER, ObjectIdGetDatum(owner));
	ap_row_set_text(&job, JOB_NAME, name);
	ap_row_set_text(&job, JOB_TASK, name);
	how->in_new_run = true;
	id = ap_submit(&job, how);
	if (id != 0)
		ap_row_set_int64(entry, CRON_LAST_JOB_ID, id);
	return id;
}

/*
 * Fires the current user's entry of that name, without moving its next firing,
 * and returns the job's id.  Waits for any other transaction that has changed
 * the entry, and for room in the queue.  Fails if there is no such entry, or if
 * it is foreign.
 */
int64
ap_cron_fire_now(const char *name)
{
	ApJobInfo last;
	ApRow entry;
	int64 id;

	require_entry(&entry, name);
	if (ap_row_is_foreign(&entry))
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cron entry \"%s\" belongs to the database that this one was copied from",
					   name),
				errhint("Call asyncpool.adopt() first."));
	ap_cron_last_job(&entry, &last);
	id = fire(&entry, &(ApSubmission){.deadline_tick = AP_NEVER});
	rewrite(&entry);
	ap_heavy_unlock(AP_LOCK_CRON, name, GetUserId());
	return id;
}

/*
 * Is the run that this job began still going?  It is until that job has ended,
 * unless the job is inert, and then for as long as any other job of the run is
 * due to run or running.
 */
static bool
run_is_active(const ApJobInfo *last)
{
	ApIds members;
	bool active = !ap_state_is_final(last->state);

	if (active || !ap_row_has(&last->row, JOB_TASK))
		return active && !last->inert;

	members = ap_task_members(ap_row_text(&last->row, JOB_TASK), last->role,
							  ap_row_int64(&last->row, JOB_RUN));
	ap_lock();
	for (int i = 0; i < members.count && !active; i++)
	{
		ApJob *job = ap_job_visible(members.ids[i]);

		active = job && ap_state_is_active(job->state);
		ap_relock_if_due(true);
	}
	ap_unlock();
	return active;
}

/* Returns the reason for which this firing must be skipped, or NULL. */
static const char *
obstacle(ApRow *entry)
{
	ApJobInfo last;
	const char *pool;
	bool has_pool;

	if (ap_cron_last_job(entry, &last) && run_is_active(&last))
		return "its previous run has not finished";

	pool = ap_cron_pool(entry);
	ap_lock();
	has_pool = ap_pool_visible(pool) != NULL;
	ap_unlock();
	return has_pool ? NULL : "its pool does not exist";
}

/* Returns when an entry that is due fires next.  Missed firings become one. */
static TimestampTz
following_firing(const ApRow *entry)
{
	TimestampTz due = ap_row_int64(entry, CRON_NEXT_RUN_AT);
	TimestampTz now = GetCurrentTimestamp();
	ApSchedule schedule;
	TimestampTz next;

	ap_schedule_read(&schedule, ap_row_text(entry, CRON_SCHEDULE),
					 ap_row_text(entry, CRON_TIME_ZONE));
	if (ap_row_has(entry, CRON_ANCHOR_AT))
		return ap_recurrence_next(
			&schedule, ap_row_int64(entry, CRON_ANCHOR_AT), Max(now, due));

	/* Version 1.0 stored no anchor, and counted from the previous firing. */
	next = ap_recurrence_next(&schedule, due, due);
	return next > now ? next : ap_recurrence_next(&schedule, now, now);
}

/* Has the maintainer look at the entries no later than "time". */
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

/*
 * Returns the entries that "wanted" accepts, as a list of ApRow.  Their
 * templates and later columns may be missing.
 */
static List *
list_entries(bool (*wanted)(const ApRow *entry))
{
	List *entries = NIL;
	ApScan scan;
	ApRow entry;

	ap_scan_init(&scan, AP_TABLE_CRON, AP_INDEX_PRIMARY);
	scan.consistent = true;
	scan.wanted = CRON_TEMPLATE;
	while (ap_scan_next(&scan, &entry))
	{
		if (wanted(&entry))
		{
			ap_scan_keep(&scan, &entry);
			entries = lappend(
				entries, memcpy(palloc(sizeof(ApRow)), &entry, sizeof(ApRow)));
		}
	}
	ap_scan_end(&scan);
	return entries;
}

static bool
is_due_else_revisit(const ApRow *entry)
{
	if (ap_cron_due_at(entry) <= GetCurrentTimestamp())
		return true;
	ap_cron_revisit(ap_cron_due_at(entry));
	return false;
}

static int
compare_due(const ListCell *a, const ListCell *b)
{
	int order = timestamp_cmp_internal(ap_cron_due_at(lfirst(a)),
									   ap_cron_due_at(lfirst(b)));

	if (order != 0)
		return order;
	return ap_row_int64(lfirst(a), CRON_ID) < ap_row_int64(lfirst(b), CRON_ID) ?
			   -1 :
			   1;
}

/*
 * Returns the entries that are due, in the order in which they fell due, and
 * notes when the next of the others will be.  The maintainer is to give each to
 * ap_cron_fire_if_due().
 */
List *
ap_cron_due_entries(void)
{
	List *entries;

	/*
	 * Reset this before the scan, so that a change which commits during the
	 * scan sets it again and is not missed.
	 */
	ap_lock();
	ap_db->cron_at = AP_NEVER;
	ap_unlock();

	entries = list_entries(is_due_else_revisit);
	list_sort(entries, compare_due);
	return entries;
}

/*
 * Fires an entry if it is still due, and moves its next firing.  Never waits:
 * an entry that is busy is tried again later.  Needs a transaction of its own,
 * whose end releases the locks.
 */
void
ap_cron_fire_if_due(const ApRow *seen)
{
	const char *name = ap_row_text(seen, CRON_NAME);
	Oid owner = ap_row_oid(seen, CRON_OWNER);
	const char *reason;
	ApRow entry;

	/* Waiting for a user's transaction would hold up all other maintenance. */
	if (!lock_entry(&entry, name, owner, false) ||
		!ap_heavy_lock(AP_LOCK_TASK, name, owner, false))
	{
		ap_cron_revisit(GetCurrentTimestamp() + AP_CRON_RETRY);
		return;
	}
	if (!is_due_else_revisit(&entry))
		return;

	if (GetUserNameFromId(owner, true) == NULL)
	{
		ereport(LOG,
				errmsg("deleting asyncpool cron entry \"%s\", whose owner has been dropped",
					   name));
		ap_row_delete(&entry);
		return;
	}

	if ((reason = obstacle(&entry)) != NULL)
		ereport(LOG,
				errmsg("skipping a firing of asyncpool cron entry \"%s\": %s",
					   name, reason));
	else if (fire(&entry, &(ApSubmission){.may_refuse = true}) == 0)
	{
		ap_cron_revisit(GetCurrentTimestamp() + AP_CRON_RETRY);
		return;
	}
	ap_row_set_int64(&entry, CRON_NEXT_RUN_AT, following_firing(&entry));
	ap_row_replace(&entry);
	ap_cron_revisit(ap_cron_due_at(&entry));
	elog(DEBUG1, "asyncpool cron entry \"%s\" is next due at %s", name,
		 timestamptz_to_str(ap_cron_due_at(&entry)));
}

/*
 * Makes the entries that came from another database ours, and returns how many
 * there were.  Waits for any other transaction that has changed one.
 */
int
ap_cron_adopt(void)
{
	List *foreign = list_entries(ap_row_is_foreign);
	int count = 0;
	ListCell *cell;

	foreach(cell, foreign)
	{
		const ApRow *seen = lfirst(cell);
		const char *name = ap_row_text(seen, CRON_NAME);
		Oid owner = ap_row_oid(seen, CRON_OWNER);
		ApRow entry;

		/* If we have an entry of the same name, it stays and this one goes. */
		(void) lock_entry(&entry, name, owner, true);
		if (ap_row_has(&entry, CRON_ID) && ap_row_is_foreign(&entry))
		{
			ap_row_make_ours(&entry);
			ap_row_replace(&entry);
			count++;
		}
		else if (ap_row_has(&entry, CRON_ID) &&
				 ap_row_int64(&entry, CRON_ID) != ap_row_int64(seen, CRON_ID))
			ap_row_delete(seen);
		ap_heavy_unlock(AP_LOCK_CRON, name, owner);
	}
	return count;
}

/*
 * If one of our own entries has this id, gives it another, so that a foreign
 * entry can be inserted.  Waits for any other transaction that has changed it.
 */
void
ap_cron_give_up_id(int64 id)
{
	const char *name;
	Oid owner;
	ApRow entry;

	if (!ap_row_fetch(&entry, AP_TABLE_CRON, id, CRON_TEMPLATE) ||
		ap_row_is_foreign(&entry))
		return;

	name = ap_row_text(&entry, CRON_NAME);
	owner = ap_row_oid(&entry, CRON_OWNER);
	(void) lock_entry(&entry, name, owner, true);
	if (ap_row_int64(&entry, CRON_ID) == id)
	{
		ap_row_delete(&entry);
		ap_row_set_int64(&entry, CRON_ID, new_id());
		ap_row_insert(&entry);
	}
	ap_heavy_unlock(AP_LOCK_CRON, name, owner);
}

/* Fires the entry with this id if it is due.  Returns whether it exists. */
bool
ap_cron_fire_by_id(int64 id)
{
	ApRow entry;

	if (!ap_row_fetch(&entry, AP_TABLE_CRON, id, CRON_TEMPLATE))
		return false;
	elog(DEBUG1, "asyncpool maintainer found cron entry \"%s\" due to fire",
		 ap_row_text(&entry, CRON_NAME));
	ap_cron_fire_if_due(&entry);
	return true;
}

/* Records why an entry could not be fired, unless the entry is busy. */
void
ap_cron_note_failure(int64 id, const char *reason)
{
	ApRow entry;

	if (!ap_row_fetch(&entry, AP_TABLE_CRON, id, CRON_TEMPLATE) ||
		!lock_entry(&entry, ap_row_text(&entry, CRON_NAME),
					ap_row_oid(&entry, CRON_OWNER), false) ||
		!ap_row_has(&entry, CRON_ID))
		return;
	ap_row_set_text(&entry, CRON_LAST_ERROR, reason);
	ap_row_replace(&entry);
}
