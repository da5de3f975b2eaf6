/*-------------------------------------------------------------------------
 *
 * entries.c
 *	  The rows of recurring jobs.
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

#include "base/rights.h"
#include "calendar/recurrence.h"
#include "commit/actions.h"
#include "commit/database.h"
#include "commit/job_ids.h"
#include "commit/locks.h"
#include "cron/entries.h"
#include "cron/entry_pool.h"
#include "cron/last_run.h"
#include "journal/foreign.h"
#include "journal/layout.h"
#include "journal/state.h"
#include "journal/write.h"
#include "shared/segment.h"
#include "storage/lmgr.h"
#include "utils/timestamp.h"

/*
 * The scan runs backward so as to meet the live row before the dead versions,
 * of which one transaction can leave thousands.
 */
static void
init_scan(ApScan *scan, const char *name, Oid owner)
{
	ap_scan_init(scan, AP_TABLE_CRON, AP_INDEX_CRON_NAME);
	scan->backward = true;
	ap_scan_where(scan, CRON_NAME, CStringGetTextDatum(name));
	ap_scan_where(scan, CRON_OWNER, ObjectIdGetDatum(owner));
}

/*
 * Takes the lock on an entry's name, once no other open transaction has changed
 * the entry, and reads it; if there is none, the row is all nulls.  If a
 * subscription has brought a namesake of our own entry, ours is the one found.
 * Returns false, without the lock, if it would have to wait and may not.
 */
bool
ap_cron_lock(ApRow *entry, const char *name, Oid owner, bool wait)
{
	while (ap_heavy_lock(AP_LOCK_CRON, name, owner, wait))
	{
		TransactionId writer = InvalidTransactionId;
		ApScan scan;
		ApRow row;

		init_scan(&scan, name, owner);
		scan.uncommitted = true;
		ap_row_init(entry, AP_TABLE_CRON);
		while (ap_scan_next(&scan, &row))
		{
			writer = ap_scan_writer(&scan);
			if (TransactionIdIsValid(writer))
				break;
			ap_scan_keep(&scan, entry);
			if (!ap_row_is_foreign(entry))
				break;
		}
		ap_scan_end(&scan);
		if (!TransactionIdIsValid(writer))
			return true;

		ap_cron_unlock(name, owner);
		if (!wait)
			break;
		XactLockTableWait(writer, NULL, NULL, XLTW_None);
	}
	return false;
}

/* Releases the lock that ap_cron_lock() took. */
void
ap_cron_unlock(const char *name, Oid owner)
{
	ap_heavy_unlock(AP_LOCK_CRON, name, owner);
}

/* Returns whether the role has such an entry.  Never waits for a change. */
bool
ap_cron_exists(const char *name, Oid owner)
{
	bool exists;
	ApScan scan;
	ApRow entry;

	init_scan(&scan, name, owner);
	scan.consistent = true;
	exists = ap_scan_next(&scan, &entry);
	ap_scan_end(&scan);
	return exists;
}

/*
 * Returns true if retention must keep the counts of this run, because an entry
 * takes its status from them.  Never waits for a change to the entry.
 */
bool
ap_cron_needs_run(const char *task, Oid owner, int64 run)
{
	bool needed = false;
	ApScan scan;
	ApRow entry;

	init_scan(&scan, task, owner);
	scan.consistent = true;
	while (!needed && ap_scan_next(&scan, &entry))
		needed = ap_row_int64(&entry, CRON_LAST_RUN) == run;
	ap_scan_end(&scan);
	return needed;
}

static bool
has_text(const ApRow *entry, int column, const char *value)
{
	return ap_row_has(entry, column) &&
		   strcmp(ap_row_text(entry, column), value) == 0;
}

/*
 * Gives an entry a schedule, and makes it active or not, without writing it.
 * Fails if the schedule is new and ambiguous.
 */
void
ap_cron_set_schedule(ApRow *entry, const ApSchedule *schedule, bool active)
{
	bool repeated = has_text(entry, CRON_SCHEDULE, schedule->text) &&
					has_text(entry, CRON_TIME_ZONE, schedule->zone_name);

	/*
	 * A deployment that repeats a definition must neither put off the firing
	 * nor fail on a schedule that an earlier release accepted.
	 */
	ap_schedule_report_ambiguity(schedule, repeated ? WARNING : ERROR);
	if (!repeated || !ap_row_has(entry, CRON_NEXT_RUN_AT))
	{
		TimestampTz now = GetCurrentTimestamp();

		ap_row_set_int64(entry, CRON_ANCHOR_AT, now);
		ap_row_set_int64(entry, CRON_NEXT_RUN_AT,
						 ap_recurrence_next(schedule, now, now));
	}
	if (!repeated)
		ap_schedule_notice_surprises(schedule);

	ap_row_set_text(entry, CRON_SCHEDULE, schedule->text);
	ap_row_set_text(entry, CRON_TIME_ZONE, schedule->zone_name);
	ap_row_set(entry, CRON_ACTIVE, BoolGetDatum(active));
	entry->nulls[CRON_NEXT_RUN_AT] = !active;
}

/*
 * Writes an entry that the caller has locked, and has the maintainer look at it
 * after the commit.
 */
void
ap_cron_write(ApRow *entry)
{
	ap_row_replace(entry);
	ap_actions_reserve(1);
	ap_lock();
	ap_action_note(ap_db, AP_ACTION_CRON);
	ap_unlock();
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

	(void) ap_cron_lock(&entry, name, GetUserId(), true);
	if (!ap_row_has(&entry, CRON_ID))
		ap_row_set_int64(&entry, CRON_ID, ap_hidden_id_take());
	else if (ap_row_is_foreign(&entry))
		entry.nulls[CRON_NEXT_RUN_AT] = true;

	ap_row_set_text(&entry, CRON_NAME, name);
	ap_row_set(&entry, CRON_OWNER, ObjectIdGetDatum(GetUserId()));
	ap_row_make_ours(&entry);
	ap_cron_set_schedule(&entry, schedule, active);
	ap_row_set(&entry, CRON_TEMPLATE, ap_row_to_template(job));
	ap_cron_write(&entry);
	ap_cron_unlock(name, GetUserId());

	ap_cron_require_pool(ap_job_row_pool(job));
}

/*
 * If the entry's owner has been dropped, makes the entry inactive and failed,
 * without writing it, and returns true.
 */
bool
ap_cron_notice_orphan(ApRow *entry)
{
	Oid owner = ap_row_oid(entry, CRON_OWNER);

	if (GetUserNameFromId(owner, true) != NULL)
		return false;
	ap_row_set(entry, CRON_ACTIVE, BoolGetDatum(false));
	entry->nulls[CRON_NEXT_RUN_AT] = true;
	ap_row_set_text(entry, CRON_LAST_ERROR,
					psprintf("its owner, role %u, has been dropped", owner));
	return true;
}

/*
 * Gives a locked entry to another role and writes it.  "with_runs" says that
 * the caller hands over its runs too.  Fails if that role has an entry of the
 * same name or cannot run jobs.  Checks no rights.  Waits for any other
 * transaction that has changed such a namesake.
 */
void
ap_cron_hand_over(ApRow *entry, Oid heir, bool with_runs)
{
	const char *name = ap_row_text(entry, CRON_NAME);
	ApRow namesake;
	ApRow job;

	ap_role_can_run(heir, false, true);
	(void) ap_cron_lock(&namesake, name, heir, true);
	if (ap_row_has(&namesake, CRON_ID))
		ereport(ERROR,
				errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("role \"%s\" already has a cron entry \"%s\"",
					   GetUserNameFromId(heir, false), name),
				errhint("Delete one of the two with asyncpool.uncron()."));

	/* Each role numbers its own runs. */
	(void) ap_cron_last_run(entry);
	entry->nulls[CRON_LAST_RUN] |= !with_runs;

	ap_row_from_datum(&job, AP_TABLE_JOB, entry->values[CRON_TEMPLATE]);
	ap_row_set(&job, JOB_OWNER, ObjectIdGetDatum(heir));
	ap_row_set(&job, JOB_NEEDS_LOGIN, BoolGetDatum(ap_role_can_login(heir)));
	ap_row_set(entry, CRON_TEMPLATE, ap_row_to_template(&job));
	ap_row_set(entry, CRON_OWNER, ObjectIdGetDatum(heir));
	ap_cron_write(entry);
	ap_cron_unlock(name, heir);
}

/*
 * Returns a role's entries or, for NULL, the foreign ones, as a list of ApRow.
 * Their templates and later columns may be missing.
 */
static List *
list_entries(const Oid *owner)
{
	List *entries = NIL;
	ApScan scan;
	ApRow entry;

	ap_scan_init(&scan, AP_TABLE_CRON, AP_INDEX_PRIMARY);
	scan.consistent = true;
	scan.wanted = CRON_TEMPLATE;
	while (ap_scan_next(&scan, &entry))
	{
		if (owner ? ap_row_oid(&entry, CRON_OWNER) == *owner :
					ap_row_is_foreign(&entry))
			entries = lappend(entries, ap_scan_copy(&scan));
	}
	ap_scan_end(&scan);
	return entries;
}

/*
 * Hands all of a role's entries over to another, and returns how many there
 * were.  Waits and fails as ap_cron_hand_over() does.
 */
int
ap_cron_reassign(Oid owner, Oid heir)
{
	List *entries = list_entries(&owner);
	int count = 0;
	ListCell *cell;

	foreach(cell, entries)
	{
		const char *name = ap_row_text(lfirst(cell), CRON_NAME);
		ApRow entry;

		(void) ap_cron_lock(&entry, name, owner, true);
		if (ap_row_has(&entry, CRON_ID))
		{
			(void) ap_cron_notice_orphan(&entry);
			ap_cron_hand_over(&entry, heir, true);
			count++;
		}
		ap_cron_unlock(name, owner);
	}
	return count;
}

/*
 * Makes the entries that came from another database ours, and returns how many
 * there were.  Waits for any other transaction that has changed one.
 */
int
ap_cron_adopt(void)
{
	List *foreign = list_entries(NULL);
	int count = 0;
	ListCell *cell;

	foreach(cell, foreign)
	{
		const ApRow *seen = lfirst(cell);
		const char *name = ap_row_text(seen, CRON_NAME);
		Oid owner = ap_row_oid(seen, CRON_OWNER);
		ApRow entry;

		/* If we have an entry of the same name, it stays and this one goes. */
		(void) ap_cron_lock(&entry, name, owner, true);
		if (ap_row_has(&entry, CRON_ID) && ap_row_is_foreign(&entry))
		{
			ap_row_make_ours(&entry);
			ap_row_replace(&entry);
			count++;
		}
		else if (ap_row_has(&entry, CRON_ID) &&
				 ap_row_int64(&entry, CRON_ID) != ap_row_int64(seen, CRON_ID))
			ap_row_delete(seen);
		ap_cron_unlock(name, owner);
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
	(void) ap_cron_lock(&entry, name, owner, true);
	if (ap_row_int64(&entry, CRON_ID) == id)
	{
		ap_row_delete(&entry);
		ap_row_set_int64(&entry, CRON_ID, ap_hidden_id_take());
		ap_row_insert(&entry);
	}
	ap_cron_unlock(name, owner);
}
