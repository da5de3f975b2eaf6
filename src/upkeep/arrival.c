/*-------------------------------------------------------------------------
 *
 * arrival.c
 *	  Rows that a restore or a subscription writes to the journal.
 *
 * Such rows are foreign: they belong to the database that this one is a copy
 * of, and do not run here until they are adopted.  This database may be
 * scheduling jobs of its own meanwhile.  Triggers on the tables call the
 * functions here, which see to it that a foreign row never fails on a key of
 * ours, since that would stop the user's whole subscription, and never changes
 * a row of ours.
 *
 * - If a job arrives with an id that is taken here, it is displaced: its rows
 *   are stored under the negated id, until adoption gives it a new one.  Our
 *   job then stays in the history for as long as the displaced one does, so
 *   that the publisher's DELETE finds a row and fires our trigger.
 * - If a cron entry's id is taken, our entry gets another; no user sees these.
 * - Rows of the attempt log follow their job.  Their keys, like those of table
 *   run, are chosen so that another database is unlikely to make them.
 * - Any other row replaces the one with its key.
 *
 * The caller must not hold the scheduler's lock, which is taken here briefly.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "admission/limits.h"
#include "admission/pool_config.h"
#include "catalog/pg_class.h"
#include "commit/database.h"
#include "cron/entries.h"
#include "journal/foreign.h"
#include "journal/marker.h"
#include "journal/state.h"
#include "journal/write.h"
#include "replication/logicalworker.h"
#include "scheduler/job.h"
#include "scheduler/listing.h"
#include "shared/segment.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "upkeep/arrival.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

/* Our rows, between the two triggers of a TRUNCATE; in TopTransactionContext */
static List *spared = NIL;
static FullTransactionId spared_in;

/*
 * Has this database stored a row of that foreign job under the negated id?  The
 * row alone does not prove it, since it may have come in the dump of another
 * database that displaced it.
 */
static bool
was_displaced_here(ApTable table, int64 id)
{
	ApRow row;

	return ap_row_fetch(&row, table, -id, 1) &&
		   ap_marker_shows_displacement(table);
}

/* Is this row, which is in the journal, one of this database's own? */
static bool
is_ours(const ApRow *row)
{
	int job_id = row->table == AP_TABLE_STATE ? STATE_ID : ATTEMPT_JOB_ID;
	ApRow job;

	if (row->table == AP_TABLE_STATE || row->table == AP_TABLE_ATTEMPT)
		return ap_row_fetch(&job, AP_TABLE_JOB, ap_row_int64(row, job_id),
							JOB_ORIGIN + 1) &&
			   !ap_row_is_foreign(&job);
	return ap_table_has_origin(row->table) && !ap_row_is_foreign(row);
}

/*
 * Notes in shared memory that a row has arrived, for ap_arrivals_survey().  If
 * the row is a job's, "job_id" is not 0: that id is then never given out, and
 * the result says whether a job in memory has it.
 */
static bool
announce(int64 job_id)
{
	TransactionId xid = GetTopTransactionId();
	ApArrivals *arrivals = &ap_db->arrivals;
	bool in_memory = false;

	ap_lock();
	ap_db->run_epoch++;
	if (arrivals->count++ == 0)
		*arrivals = (ApArrivals){1, xid, PG_INT64_MAX, PG_INT64_MIN};
	if (TransactionIdFollows(xid, arrivals->newest_xid))
		arrivals->newest_xid = xid;
	if (job_id != 0)
	{
		arrivals->lowest_id = Min(arrivals->lowest_id, job_id);
		arrivals->highest_id = Max(arrivals->highest_id, job_id);
		ap_db->next_id = Max(ap_db->next_id, job_id + 1);
		in_memory = ap_job_find(ap_db, job_id) != NULL;
	}
	ap_unlock();
	return in_memory;
}

/* Notes a change to the table of limits, for ap_arrivals_apply_limits(). */
static void
announce_limits(void)
{
	TransactionId xid = GetTopTransactionId();

	ap_lock();
	ap_db->limits_xid = xid;
	ap_unlock();
}

/* Returns the id under which the rows of a foreign job are stored here. */
static int64
stored_id_for(ApTable table, int64 id)
{
	/*
	 * Look in memory before the journal.  A job of ours leaves memory only
	 * after its row has committed, so in this order it cannot be missed.
	 */
	bool taken = announce(id);
	ApRow job;

	if (ap_row_fetch(&job, AP_TABLE_JOB, id, JOB_ORIGIN + 1))
		taken = !ap_row_is_foreign(&job);
	if (id < 0 || !(taken || was_displaced_here(AP_TABLE_JOB, id) ||
					was_displaced_here(AP_TABLE_STATE, id)))
		return id;
	announce(-id);
	if (table != AP_TABLE_ATTEMPT)
		ap_marker_note_displacement(table);
	return -id;
}

/* Returns the id of the job here to which an arriving attempt belongs. */
static int64
job_of_attempt(const ApRow *row)
{
	ApRow twin;

	/* A second copy of a row stays with the job that has the first. */
	if (ap_row_fetch(&twin, AP_TABLE_ATTEMPT, ap_row_int64(row, ATTEMPT_ID),
					 ATTEMPT_JOB_ID + 1))
		return ap_row_int64(&twin, ATTEMPT_JOB_ID);
	return stored_id_for(AP_TABLE_ATTEMPT, ap_row_int64(row, ATTEMPT_JOB_ID));
}

/* Deletes the row with this key, after waiting for anyone who is writing it. */
static void
make_way(ApTable table, Datum key)
{
	for (;;)
	{
		TransactionId writer = InvalidTransactionId;
		ApScan scan;
		ApRow row;

		ap_scan_init_for_key(&scan, table, key);
		scan.writing = scan.uncommitted = true;
		if (ap_scan_next(&scan, &row))
		{
			writer = ap_scan_writer(&scan);
			if (!TransactionIdIsValid(writer))
				ap_scan_delete(&scan);
		}
		ap_scan_end(&scan);

		if (!TransactionIdIsValid(writer))
			return;
		XactLockTableWait(writer, NULL, NULL, XLTW_None);
	}
}

/*
 * Prepares for the insertion of a foreign row.  This may change the row's key
 * and origin, and the caller must insert it as changed.  Deletes any row that
 * the new one replaces, waiting for a transaction that is writing it.
 */
void
ap_arrival_insert(ApRow *row)
{
	ap_database_attach();

	/*
	 * A row with our own origin comes from a publisher whose files we were
	 * copied from, or from our own dump.  In the second case, one that we still
	 * have is the same job, and is left for the primary key to refuse.
	 */
	if (ap_table_has_origin(row->table) && !ap_row_is_foreign(row))
	{
		ApRow twin;

		if (!IsLogicalWorker() &&
			ap_row_fetch(&twin, row->table, ap_row_int64(row, 0), 1))
			return;
		ap_row_make_foreign(row);
	}

	if (row->table == AP_TABLE_JOB || row->table == AP_TABLE_STATE)
		ap_row_set_int64(row, 0,
						 stored_id_for(row->table, ap_row_int64(row, 0)));
	else if (row->table == AP_TABLE_ATTEMPT && ap_row_has(row, ATTEMPT_JOB_ID))
		ap_row_set_int64(row, ATTEMPT_JOB_ID, job_of_attempt(row));
	else if (row->table == AP_TABLE_LIMIT)
		announce_limits();
	else
		announce(0);

	if (row->table == AP_TABLE_JOB)
	{
		ap_lock();
		ap_chronology_note(&ap_db->chronology[0], ap_row_int64(row, JOB_ID),
						   ap_row_int64(row, JOB_SUBMITTED_AT));
		ap_unlock();
	}

	if (row->table == AP_TABLE_CRON)
		ap_cron_give_up_id(ap_row_int64(row, CRON_ID));
	make_way(row->table, row->values[0]);
}

/*
 * Decides on a publisher's DELETE that has found this row.  Returns false if
 * the row is ours and must stay; the displaced row that was meant is then
 * deleted.
 */
bool
ap_arrival_delete(const ApRow *row)
{
	ap_database_attach();
	if (row->table == AP_TABLE_LIMIT)
		announce_limits();
	if (!is_ours(row))
		return true;
	if (row->table == AP_TABLE_JOB || row->table == AP_TABLE_STATE)
		make_way(row->table, Int64GetDatum(-ap_row_int64(row, 0)));
	return false;
}

/*
 * Returns false if a publisher's UPDATE must be ignored because this row, which
 * is its old or its new one, is ours.  asyncpool never updates a row, but a DBA
 * may.
 */
bool
ap_arrival_may_update(const ApRow *row)
{
	ap_database_attach();
	return !is_ours(row);
}

/*
 * Saves the rows that a publisher's TRUNCATE must not take.  The server calls
 * this for all the tables before it truncates any.
 */
void
ap_arrival_before_truncate(ApTable table)
{
	ApScan scan;
	ApRow row;

	ap_database_attach();
	if (!FullTransactionIdEquals(spared_in, GetTopFullTransactionId()))
		spared = NIL;
	spared_in = GetTopFullTransactionId();

	ap_scan_init(&scan, table, AP_INDEX_PRIMARY);
	while (ap_scan_next(&scan, &row))
	{
		if (table == AP_TABLE_POOL || table == AP_TABLE_LIMIT ||
			table == AP_TABLE_MARKER || is_ours(&row))
		{
			MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

			spared = lappend(spared, ap_scan_copy(&scan));
			MemoryContextSwitchTo(caller);
		}
	}
	ap_scan_end(&scan);
}

/* Puts back what ap_arrival_before_truncate() saved, for all the tables. */
void
ap_arrival_after_truncate(void)
{
	ListCell *cell;

	foreach(cell, spared)
		ap_row_insert(lfirst(cell));
	spared = NIL;
}

/* Returns the id of the newest unfinished foreign job that arrived, or 0. */
static int64
newest_unfinished(const ApArrivals *arrivals)
{
	int64 found = 0;
	ApScan scan;
	ApRow row;

	if (arrivals->lowest_id > arrivals->highest_id)
		return 0;

	ap_scan_init(&scan, AP_TABLE_JOB, AP_INDEX_PRIMARY);
	scan.backward = true;
	ap_scan_from(&scan, JOB_ID, arrivals->lowest_id);
	ap_scan_before(&scan, JOB_ID, arrivals->highest_id + 1);
	while (found == 0 && ap_scan_next(&scan, &row))
	{
		if (ap_row_is_foreign(&row) &&
			!ap_job_has_final_row(ap_row_int64(&row, JOB_ID)))
			found = ap_row_int64(&row, JOB_ID);
	}
	ap_scan_end(&scan);

	/* Displaced jobs are out of order, so any of the arrivals may be newer. */
	return arrivals->lowest_id < 0 && found != 0 ? arrivals->highest_id : found;
}

/*
 * Brings memory up to date with the rows that have arrived since the journal
 * was loaded: their pools, and whether anything awaits adoption.  If none have,
 * it reads no table.
 */
void
ap_arrivals_survey(void)
{
	ApArrivals arrivals;
	bool all_visible;
	bool any_entry;
	int64 newest;

	ap_lock();
	arrivals = ap_db->arrivals;
	ap_unlock();
	if (arrivals.count == 0)
		return;

	InvalidateCatalogSnapshot();
	all_visible = TransactionIdPrecedes(
		arrivals.newest_xid, GetCatalogSnapshot(RelationRelationId)->xmin);

	ap_pools_load();
	newest = newest_unfinished(&arrivals);
	any_entry = ap_table_has_rows(AP_TABLE_CRON, true);

	ap_lock();
	ap_db->last_foreign_id = Max(ap_db->last_foreign_id, newest);
	ap_db->awaits_adoption |= newest != 0 || any_entry;
	if (all_visible && ap_db->arrivals.count == arrivals.count)
		ap_db->arrivals.count = 0;
	ap_unlock();
}

/*
 * Puts limits that have arrived into effect, once their transaction has ended.
 * Every SQL function does this first, so that no job is submitted under limits
 * that are out of date.
 */
void
ap_arrivals_apply_limits(void)
{
	/* An unlocked read will do, as it was set before its writer committed. */
	TransactionId xid = ap_db->limits_xid;

	if (!TransactionIdIsValid(xid) || TransactionIdIsInProgress(xid) ||
		!ap_limits_load())
		return;
	ap_lock();
	if (ap_db->limits_xid == xid)
		ap_db->limits_xid = InvalidTransactionId;
	ap_unlock();
}
