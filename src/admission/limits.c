/*-------------------------------------------------------------------------
 *
 * limits.c
 *	  The limits on groups and roles, in the journal and in memory.
 *
 * A transaction that changes limits holds the heavyweight lock on their pool's
 * name, writes their row in table pool_limit, and logs an edit that its commit
 * applies to their account; see scheduler/account.c.
 *
 * A row's id is a hash of what it limits, and is negative for a role.  So a row
 * that arrives from another database replaces ours for the same group or role.
 *
 * The functions here take the scheduler's lock themselves, where they say so.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "admission/limits.h"
#include "base/digest.h"
#include "commit/actions.h"
#include "commit/database.h"
#include "journal/state.h"
#include "journal/write.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "scheduler/pool.h"
#include "shared/segment.h"

/*
 * Returns the key of a job's group, which points into its row.  The column is
 * never compressed, so this may be called with or without the lock.
 */
ApGroupKey
ap_row_group_key(const ApRow *row)
{
	text *key = (text *) DatumGetPointer(row->values[JOB_GROUP_KEY]);

	if (!ap_row_has(row, JOB_GROUP_KEY))
		return ap_group_key(AP_NO_GROUP);
	return (ApGroupKey){
		VARDATA_ANY(key),
		(int) strnlen(VARDATA_ANY(key),
					  Min(VARSIZE_ANY_EXHDR(key), AP_MAX_GROUP_KEY_BYTES))};
}

/*
 * Takes a row of table pool_limit apart.  Returns false if it limits nothing,
 * as when it came from a dump and its role does not exist here.  The caller
 * must not hold the lock.
 */
bool
ap_limit_row_read(const ApRow *row, ApLimited *limited, ApLimits *limits)
{
	const char *key = ap_row_text(row, LIMIT_GROUP_KEY);
	bool has_role = ap_row_has(row, LIMIT_ROLE);

	*limited =
		(ApLimited){ap_row_text(row, LIMIT_POOL),
					ap_row_bool(row, LIMIT_BY_ROLE) ? AP_BY_ROLE : AP_BY_GROUP,
					key ? key : AP_EACH_GROUP,
					has_role ? ap_row_oid(row, LIMIT_ROLE) : AP_EACH_ROLE};
	*limits = (ApLimits){
		.max_running = ap_row_int32(row, LIMIT_MAX_RUNNING, AP_UNSET),
		.max_queued = ap_row_int32(row, LIMIT_MAX_QUEUED, AP_UNSET),
		.max_priority = ap_row_int32(row, LIMIT_MAX_PRIORITY, AP_UNSET),
		.rate_limit = ap_row_has(row, LIMIT_RATE_LIMIT) ?
						  DatumGetFloat8(row->values[LIMIT_RATE_LIMIT]) :
						  AP_UNSET};
	return (!has_role || OidIsValid(limited->role)) &&
		   strlen(limited->group_key) <= AP_MAX_GROUP_KEY_BYTES;
}

/* Returns the id for a row.  No choice of a group's key can make two alike. */
static int64
id_for(const ApLimited *limited)
{
	const char *name =
		limited->kind == AP_BY_GROUP  ? limited->group_key :
		limited->role == AP_EACH_ROLE ? "" :
										GetUserNameFromId(limited->role, false);
	const char *both = psprintf("%s\1%s", limited->pool, name);
	ApDigest digest;
	int64 id = 0;

	/* A dump may be restored in another encoding. */
	if (GetDatabaseEncoding() != PG_SQL_ASCII &&
		GetDatabaseEncoding() != PG_MULE_INTERNAL)
		both = pg_server_to_any(both, (int) strlen(both), PG_UTF8);
	digest = ap_digest("", 0, both, strlen(both));

	for (int i = 0; i < (int) sizeof(id); i++)
		id = id << 7 | (digest.bytes[i] & 0x7f);
	return limited->kind == AP_BY_GROUP ? id : -1 - id;
}

/*
 * Returns the id of the row with those limits and sets *limits, or returns a
 * free id and sets none.  A role may have been renamed since its row was made,
 * so all rows of roles are searched.
 */
static int64
find_row(const ApLimited *wanted, ApLimits *limits)
{
	int64 id = id_for(wanted);
	ApLimited limited;
	ApScan scan;
	ApRow row;
	bool found = false;

	ap_scan_init(&scan, AP_TABLE_LIMIT, AP_INDEX_PRIMARY);
	if (wanted->kind == AP_BY_GROUP)
		ap_scan_where(&scan, LIMIT_ID, Int64GetDatum(id));
	else
		ap_scan_before(&scan, LIMIT_ID, 0);
	while (!found && ap_scan_next(&scan, &row))
	{
		found = ap_limit_row_read(&row, &limited, limits) &&
				limited.role == wanted->role &&
				strcmp(limited.pool, wanted->pool) == 0;
		if (found)
			id = ap_row_int64(&row, LIMIT_ID);
		else if (ap_row_int64(&row, LIMIT_ID) == id)
			id++;
	}
	ap_scan_end(&scan);
	if (!found)
		*limits = AP_NO_LIMITS;
	return id;
}

/*
 * Returns the limits that this transaction sees for a group or role, without
 * the defaults.  The caller must not hold the lock.
 */
ApLimits
ap_limits_get(const ApLimited *limited)
{
	ApLimits limits;

	(void) find_row(limited, &limits);
	return limits;
}

/* Returns the account with a new reference.  The lock allows allocating. */
static ApAccount *
open_account(ApPass *pass, const ApLimited *limited)
{
	ApPool *pool = ap_pool_open(pass, ap_db, limited->pool);

	return limited->kind == AP_BY_GROUP ?
			   ap_group_open(pass, pool, ap_group_key(limited->group_key)) :
			   ap_role_open(pass, pool, limited->role);
}

/* This comes before the row is written; see ap_limits_load(). */
static void
log_edit(const ApLimited *limited, ApLimits limits)
{
	ApPass *pass;

	ap_actions_reserve(1);
	pass = ap_lock_to_allocate();
	ap_action_edit_limits(
		ap_limit_edit_begin(pass, open_account(pass, limited), limits));
	ap_unlock();
}

static void
set_limit(ApRow *row, int column, int32 value)
{
	if (value != AP_UNSET)
		ap_row_set(row, column, Int32GetDatum(value));
}

/*
 * Replaces the limits of a group or role, with effect when this transaction
 * commits.  The caller has called ap_pool_begin_edit().  Takes the lock.
 */
void
ap_limits_put(const ApLimited *limited, ApLimits limits)
{
	ApLimits old;
	ApRow row;

	log_edit(limited, limits);
	ap_row_init(&row, AP_TABLE_LIMIT);
	ap_row_set_int64(&row, LIMIT_ID, find_row(limited, &old));
	ap_row_delete(&row);
	if (!ap_limits_are_set(limits))
		return;

	ap_row_set_text(&row, LIMIT_POOL, limited->pool);
	ap_row_set(&row, LIMIT_BY_ROLE, BoolGetDatum(limited->kind == AP_BY_ROLE));
	if (strcmp(limited->group_key, AP_EACH_GROUP) != 0)
		ap_row_set_text(&row, LIMIT_GROUP_KEY, limited->group_key);
	if (limited->role != AP_EACH_ROLE)
		ap_row_set(&row, LIMIT_ROLE, ObjectIdGetDatum(limited->role));
	set_limit(&row, LIMIT_MAX_RUNNING, limits.max_running);
	set_limit(&row, LIMIT_MAX_QUEUED, limits.max_queued);
	set_limit(&row, LIMIT_MAX_PRIORITY, limits.max_priority);
	if (limits.rate_limit != AP_UNSET)
		ap_row_set(&row, LIMIT_RATE_LIMIT, Float8GetDatum(limits.rate_limit));
	ap_row_insert(&row);
}

/*
 * Removes the limits of a pool that this transaction is dropping.  Takes the
 * lock.
 */
void
ap_limits_drop(const char *pool)
{
	ApLimited limited;
	ApLimits limits;
	ApScan scan;
	ApRow row;

	if (!ap_table_exists(AP_TABLE_LIMIT))
		return;
	ap_scan_init(&scan, AP_TABLE_LIMIT, AP_INDEX_PRIMARY);
	while (ap_scan_next(&scan, &row))
	{
		if (strcmp(ap_row_text(&row, LIMIT_POOL), pool) != 0)
			continue;
		if (ap_limit_row_read(&row, &limited, &limits))
			log_edit(&limited, AP_NO_LIMITS);
		ap_row_delete(&row);
	}
	ap_scan_end(&scan);
}

/* Removes the limits in a tree of accounts that were set before "stamp". */
static void
remove_stale_relocking(ApPass *pass, ApTree *accounts, int64 stamp)
{
	ApKey cursor = ap_key(PG_INT64_MIN, 0);
	ApAccount *account;

	while ((account = ap_tree_seek(accounts, cursor)) != NULL)
	{
		cursor = ap_key(account->node.key.major, account->node.key.minor + 1);
		if (ap_limits_are_set(account->limits) && account->limits_stamp < stamp)
			ap_account_set_limits(pass, account, AP_NO_LIMITS);
		ap_relock_if_due(true);
	}
}

/*
 * Makes memory agree with table pool_limit, when the database is loaded and
 * after a restore or a subscription has changed the rows.  Returns false if it
 * must be called again, because a transaction has edited limits meanwhile: the
 * rows that were read could then be uncommitted, or out of date.  Needs a
 * transaction, and takes the lock.
 */
bool
ap_limits_load(void)
{
	ApPass *pass;
	int64 edits;
	int64 stamp;
	bool undisturbed;
	ApScan scan;
	ApRow row;

	if (!ap_table_exists(AP_TABLE_LIMIT))
		return true;
	pass = ap_lock();
	edits = ap_db->limit_edits_begun;
	undisturbed = edits == ap_db->limit_edits_ended;
	stamp = ++pass->scheduler->counter;
	ap_unlock();

	ap_scan_init(&scan, AP_TABLE_LIMIT, AP_INDEX_PRIMARY);
	scan.consistent = true;
	while (undisturbed && ap_scan_next(&scan, &row))
	{
		ApLimited limited;
		ApLimits limits;

		if (!ap_limit_row_read(&row, &limited, &limits))
			continue;
		pass = ap_lock_to_allocate();
		undisturbed = edits == ap_db->limit_edits_begun;
		if (undisturbed)
		{
			ApAccount *account = open_account(pass, &limited);

			ap_account_set_limits(pass, account, limits);
			ap_account_unreference(pass, account);
		}
		ap_unlock();
	}
	ap_scan_end(&scan);
	if (!undisturbed)
		return false;

	pass = ap_lock();
	ap_tree_foreach(ApPool, pool, &ap_db->pools)
	{
		ap_pool_retain(pool);
		for (int kind = 0; kind < AP_ACCOUNT_KINDS && pool->limited > 0; kind++)
			remove_stale_relocking(pass, &pool->accounts[kind], stamp);
		ap_relock_if_due(true);
		ap_pool_unreference(pool);
	}
	ap_unlock();
	return true;
}

/*
 * Fails because the max_queued of a job's group or role is reached or, with
 * "shut_out", is 0.  The caller must not hold the lock.
 */
void
ap_report_max_queued(const ApRow *job, ApAccountKind kind, bool shut_out)
{
	const char *who =
		kind == AP_BY_ROLE ?
			psprintf("role \"%s\"",
					 GetUserNameFromId(ap_row_oid(job, JOB_OWNER), false)) :
		ap_row_has(job, JOB_GROUP_KEY) ?
			psprintf("group \"%s\"", ap_row_text(job, JOB_GROUP_KEY)) :
			"the group of jobs with no group_key";
	const char *function = kind == AP_BY_ROLE ? "limit_role" : "limit_group";

	if (shut_out)
		ereport(ERROR,
				errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("%s may not queue jobs in pool \"%s\"", who,
					   ap_job_row_pool(job)),
				errhint("Raise its max_queued with asyncpool.%s().", function));
	ereport(ERROR,
			errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
			errmsg("%s has reached its max_queued in pool \"%s\"", who,
				   ap_job_row_pool(job)),
			errhint("Allow a longer max_wait, or raise the limit with asyncpool.%s().",
					function));
}
