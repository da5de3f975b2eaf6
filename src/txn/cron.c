/*-------------------------------------------------------------------------
 *
 * cron.c
 *	  Recurring jobs.
 *
 * A firing submits a copy of the entry's template and moves next_run_at in one
 * transaction, so a crash neither loses nor doubles it.  Memory holds only the
 * earliest time at which an entry of the database is due.  Whoever changes or
 * fires an entry holds AP_LOCK_CRON on its name.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/recurrence.h"
#include "base/rights.h"
#include "core/job.h"
#include "core/pool.h"
#include "journal/layout.h"
#include "journal/state.h"
#include "journal/write.h"
#include "txn/cron.h"
#include "txn/database.h"
#include "txn/locks.h"
#include "txn/pools.h"
#include "txn/submit.h"
#include "txn/task.h"
#include "utils/timestamp.h"

/* Before another try at an entry that is locked, or whose queue is full */
#define RETRY_INTERVAL USECS_PER_SEC

static bool
lock_entry(ApRow *entry, const char *name, Oid owner)
{
	ApScan scan;

	ap_heavy_lock(AP_LOCK_CRON, name, owner, true);
	ap_scan_init(&scan, AP_TABLE_CRON, AP_INDEX_SECONDARY);
	ap_scan_where(&scan, CRON_NAME, CStringGetTextDatum(name));
	ap_scan_where(&scan, CRON_OWNER, ObjectIdGetDatum(owner));
	return ap_scan_one(&scan, entry);
}

static void
require_entry(ApRow *entry, const char *name)
{
	if (!lock_entry(entry, name, GetUserId()))
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("cron entry \"%s\" does not exist", name),
			errhint(
				"Each role has its own entries; use SET ROLE to reach another's."));
}

static int64
new_id(void)
{
	for (;;)
	{
		int64 id;

		ap_lock();
		id = ap_database_take_id();
		ap_unlock();
		if (id != 0)
			return id;
		ap_database_raise_id_limit();
	}
}

/* Has the maintainer look again: its scan could miss both of the versions. */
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

void
ap_cron_define(const char *name, const char *schedule, const char *time_zone,
			   bool active, ApRow *job)
{
	TimestampTz next =
		ap_recurrence_next(schedule, GetCurrentTimestamp(), time_zone);
	const char *pool = ap_job_row_pool(job);
	ApRow entry;

	ap_lock();
	ap_pool_require(pool);
	ap_unlock();

	/* A deployment that repeats the definition must not put off the firing. */
	if (!lock_entry(&entry, name, GetUserId()))
		ap_row_set_int64(&entry, CRON_ID, new_id());
	else if (ap_row_has(&entry, CRON_NEXT_RUN_AT) &&
			 !ap_row_is_foreign(&entry) &&
			 has_text(&entry, CRON_SCHEDULE, schedule) &&
			 has_text(&entry, CRON_TIME_ZONE, time_zone))
		next = ap_row_int64(&entry, CRON_NEXT_RUN_AT);

	ap_row_set_text(&entry, CRON_NAME, name);
	ap_row_set(&entry, CRON_OWNER, ObjectIdGetDatum(GetUserId()));
	ap_row_make_ours(&entry);
	ap_row_set_text(&entry, CRON_SCHEDULE, schedule);
	ap_row_set_text(&entry, CRON_TIME_ZONE, time_zone);
	ap_row_set(&entry, CRON_ACTIVE, BoolGetDatum(active));
	ap_row_set_int64(&entry, CRON_NEXT_RUN_AT, next);
	entry.nulls[CRON_NEXT_RUN_AT] = !active;
	ap_row_set(&entry, CRON_TEMPLATE, ap_row_to_template(job));
	rewrite(&entry);
}

void
ap_cron_delete(const char *name)
{
	ApRow entry;

	require_entry(&entry, name);
	ap_row_delete(&entry);
}

/* Updates the entry's last success from the job that it last fired. */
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

/* Returns the job's id, or 0 if "how" allows that.  The caller writes the
 * entry. */
static int64
fire(ApRow *entry, const ApSubmission *how)
{
	const char *name = ap_row_text(entry, CRON_NAME);
	Oid owner = ap_row_oid(entry, CRON_OWNER);
	ApRow job;
	int64 id;

	ap_row_from_datum(&job, AP_TABLE_JOB, entry->values[CRON_TEMPLATE]);
	ap_row_set(&job, JOB_OWNER, ObjectIdGetDatum(owner));
	ap_row_set_text(&job, JOB_NAME, name);
	ap_row_set_text(&job, JOB_TASK, name);
	id = ap_submit_in_new_run(&job, how);
	if (id != 0)
		ap_row_set_int64(entry, CRON_LAST_JOB_ID, id);
	return id;
}

int64
ap_cron_fire_now(const char *name)
{
	ApJobInfo last;
	ApRow entry;
	int64 id;

	require_entry(&entry, name);
	if (ap_row_is_foreign(&entry))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"cron entry \"%s\" belongs to the database that this one was copied from",
				name),
			errhint("Call asyncpool.adopt() first."));
	ap_cron_last_job(&entry, &last);
	id = fire(&entry, &(ApSubmission){.deadline_tick = AP_NEVER});
	rewrite(&entry);
	return id;
}

static bool
run_is_active(const ApJobInfo *last)
{
	ApIds members;
	bool active = !ap_state_is_final(last->state);

	if (active || !ap_row_has(&last->row, JOB_TASK))
		return active && !last->stranded;

	members = ap_task_members(ap_row_text(&last->row, JOB_TASK), last->role,
							  ap_row_int64(&last->row, JOB_RUN));
	ap_lock();
	for (int i = 0; i < members.count && !active; i++)
	{
		ApJob *job = ap_job_visible(members.ids[i]);

		active =
			job && job->state >= AP_JOB_READY && !ap_state_is_final(job->state);
		ap_breathe(true);
	}
	ap_unlock();
	return active;
}

/* Why this firing must be left out, or NULL */
static const char *
obstacle(ApRow *entry)
{
	ApJobInfo last;
	const char *pool;
	bool has_pool;
	ApRow job;

	if (ap_cron_last_job(entry, &last) && run_is_active(&last))
		return "its previous run has not finished";

	ap_row_from_datum(&job, AP_TABLE_JOB, entry->values[CRON_TEMPLATE]);
	pool = ap_job_row_pool(&job);
	ap_lock();
	has_pool = ap_pool_visible(pool) != NULL;
	ap_unlock();
	return has_pool ? NULL : "its pool does not exist";
}

/* Keeps the cadence of an interval, but makes all missed firings one. */
static TimestampTz
following_firing(const ApRow *entry)
{
	const char *schedule = ap_row_text(entry, CRON_SCHEDULE);
	const char *time_zone = ap_row_text(entry, CRON_TIME_ZONE);
	TimestampTz next = ap_recurrence_next(
		schedule, ap_row_int64(entry, CRON_NEXT_RUN_AT), time_zone);
	TimestampTz now = GetCurrentTimestamp();

	return next > now ? next : ap_recurrence_next(schedule, now, time_zone);
}

void
ap_cron_revisit(int64 time)
{
	ApPass *pass = ap_lock();

	ap_db->cron_at = Min(ap_db->cron_at, time);
	ap_launcher_call_by(pass, time);
	ap_unlock();
}

static int64
due_at(const ApRow *entry)
{
	return ap_row_has(entry, CRON_NEXT_RUN_AT) && !ap_row_is_foreign(entry) ?
			   ap_row_int64(entry, CRON_NEXT_RUN_AT) :
			   AP_NEVER;
}

/* Rows of which only the first columns are filled in */
static List *
list_entries(bool (*wanted)(const ApRow *entry))
{
	List *entries = NIL;
	ApScan scan;
	ApRow entry;

	ap_scan_init(&scan, AP_TABLE_CRON, AP_INDEX_PRIMARY);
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
	if (due_at(entry) <= GetCurrentTimestamp())
		return true;
	ap_cron_revisit(due_at(entry));
	return false;
}

/* For the maintainer, which is then to try each in a transaction of its own */
List *
ap_cron_due_entries(void)
{
	/* First, so that a change committed during the scan brings us back */
	ap_lock();
	ap_db->cron_at = AP_NEVER;
	ap_unlock();
	return list_entries(is_due_else_revisit);
}

void
ap_cron_fire_if_due(const ApRow *seen)
{
	const char *name = ap_row_text(seen, CRON_NAME);
	Oid owner = ap_row_oid(seen, CRON_OWNER);
	const char *reason;
	ApRow entry;

	/* Waiting for a user's transaction would hold up all other maintenance. */
	if (!ap_heavy_lock(AP_LOCK_CRON, name, owner, false) ||
		!ap_heavy_lock(AP_LOCK_TASK, name, owner, false))
	{
		ap_cron_revisit(GetCurrentTimestamp() + RETRY_INTERVAL);
		return;
	}
	if (!ap_row_fetch(&entry, AP_TABLE_CRON, ap_row_int64(seen, CRON_ID),
					  CRON_COLUMNS) ||
		!is_due_else_revisit(&entry))
		return;

	if (GetUserNameFromId(owner, true) == NULL)
	{
		ereport(
			LOG,
			errmsg(
				"deleting asyncpool cron entry \"%s\", whose owner has been dropped",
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
		ap_cron_revisit(GetCurrentTimestamp() + RETRY_INTERVAL);
		return;
	}
	ap_row_set_int64(&entry, CRON_NEXT_RUN_AT, following_firing(&entry));
	ap_row_replace(&entry);
	ap_cron_revisit(due_at(&entry));
}

static bool
is_ours(const ApRow *entry)
{
	return !ap_row_is_foreign(entry);
}

bool
ap_cron_has_entries(bool foreign)
{
	return list_entries(foreign ? ap_row_is_foreign : is_ours) != NIL;
}

int
ap_cron_adopt(void)
{
	List *foreign = list_entries(ap_row_is_foreign);
	int count = 0;
	ListCell *cell;

	foreach(cell, foreign)
	{
		const ApRow *seen = lfirst(cell);
		ApRow entry;

		ap_heavy_lock(AP_LOCK_CRON, ap_row_text(seen, CRON_NAME),
					  ap_row_oid(seen, CRON_OWNER), true);
		if (ap_row_fetch(&entry, AP_TABLE_CRON, ap_row_int64(seen, CRON_ID),
						 CRON_COLUMNS) &&
			ap_row_is_foreign(&entry))
		{
			ap_row_make_ours(&entry);
			ap_row_replace(&entry);
			count++;
		}
	}
	return count;
}
