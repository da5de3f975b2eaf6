/*-------------------------------------------------------------------------
 *
 * load_prepared.c
 *	  Restoring the actions of transactions that are still prepared.
 *
 * Loading has restored the committed jobs, and holds them all.  Each
 * transaction that was prepared before the restart then gets a stretch of the
 * loader's log, made from the rows that it has written:
 *
 *   a row for a new job         the job, NEW and held
 *   a row for a committed job   the hold on it, an alteration, any signal
 *   a state row that is ok      the hold, and the intent to succeed
 *
 * and from the locks that stand for its pins; see commit/prepare.c.  The
 * stretches go to commit/prepared.c just before the rest is published.
 *
 * Nothing keeps such a transaction from ending meanwhile, and the scans would
 * then have seen some of its rows as committed and others not.  So in that case
 * loading starts over, without it.
 *
 * The caller of every function here holds AP_LOCK_LOAD.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/subtrans.h"
#include "access/twophase.h"
#include "admission/load_prepared.h"
#include "base/ids.h"
#include "base/scratch.h"
#include "commit/actions.h"
#include "commit/database.h"
#include "commit/prepare.h"
#include "commit/prepared.h"
#include "journal/foreign.h"
#include "journal/read.h"
#include "journal/state.h"
#include "miscadmin.h"
#include "scheduler/job.h"
#include "scheduler/listing.h"
#include "shared/segment.h"
#include "storage/procarray.h"

typedef struct Transaction
{
	TransactionId xid;
	ApIds written; /* the jobs of which it has written a row */
	ApIds pinned;
	ApSavepoint first; /* its stretch of the log */
	ApSavepoint end;
	ApPrepared *prepared;
} Transaction;

/*
 * Returns a list of this database's prepared transactions, for the other
 * functions here.  One that is prepared later cannot have used the journal,
 * which is not loaded.  The caller must not hold the scheduler's lock.
 */
List *
ap_load_list_prepared(void)
{
	List *transactions = NIL;

	/* An entry that is not in use has the id of a transaction that is over. */
	for (int i = 0; i < max_prepared_xacts; i++)
	{
		TransactionId xid = PreparedXactProcs[i].xid;

		if (PreparedXactProcs[i].databaseId == MyDatabaseId &&
			TransactionIdIsNormal(xid) && TransactionIdIsInProgress(xid))
		{
			Transaction *transaction = palloc0(sizeof(Transaction));

			transaction->xid = xid;
			transactions = lappend(transactions, transaction);
		}
	}
	return transactions;
}

static Transaction *
find_transaction(List *transactions, TransactionId xid)
{
	ListCell *cell;

	foreach(cell, transactions)
	{
		if (((Transaction *) lfirst(cell))->xid == xid)
			return lfirst(cell);
	}
	return NULL;
}

/*
 * Fetches the next row that an open transaction has written, and has not
 * deleted again.  The scan has the option "uncommitted".
 */
static bool
next_uncommitted(ApScan *scan, ApRow *row)
{
	while (ap_scan_next(scan, row))
	{
		HeapTupleHeader header = scan->tuple->t_data;

		if (TransactionIdIsValid(scan->dirty.xmin) &&
			((header->t_infomask & HEAP_XMAX_INVALID) ||
			 HEAP_XMAX_IS_LOCKED_ONLY(header->t_infomask) ||
			 !TransactionIdIsInProgress(HeapTupleHeaderGetUpdateXid(header))))
			return true;
	}
	return false;
}

/* Like ap_row_fetch(), for a row that is not committed. */
static bool
fetch_uncommitted(ApRow *row, ApTable table, int64 id)
{
	ApScan scan;
	bool found;

	ap_scan_init_for_key(&scan, table, Int64GetDatum(id));
	scan.uncommitted = true;
	found = next_uncommitted(&scan, row);
	if (found)
		ap_scan_keep(&scan, row);
	else
		ap_row_init(row, table);
	ap_scan_end(&scan);
	return found;
}

/* Notes which transaction has written which rows of a table. */
static void
find_written(List *transactions, ApTable table, int id_column)
{
	ApScan scan;
	ApRow row;

	ap_scan_init(&scan, table, AP_INDEX_PRIMARY);
	scan.uncommitted = true;
	while (next_uncommitted(&scan, &row))
	{
		Transaction *writer = find_transaction(
			transactions, SubTransGetTopmostTransaction(scan.dirty.xmin));

		if (writer)
			ap_ids_add(&writer->written, ap_row_int64(&row, id_column));
	}
	ap_scan_end(&scan);
}

/* Notes which transactions have pinned which of the jobs that we hold. */
static void
find_pinned(List *transactions)
{
	ApSavepoint cursor = 0;
	ApJob *job;

	while ((job = ap_actions_next_job(&cursor, AP_ACTION_HOLD)) != NULL)
	{
		List *xids = NIL;
		ListCell *cell;

		CHECK_FOR_INTERRUPTS();
		if (job->dedupe || (job->has_state_row && job->attempts == 0))
			xids = ap_prepare_pinners(ap_job_id(job));
		foreach(cell, xids)
		{
			Transaction *pinner =
				find_transaction(transactions, lfirst_oid(cell));

			if (pinner)
				ap_ids_add(&pinner->pinned, ap_job_id(job));
		}
		list_free(xids);
	}
}

/* Returns the job if we hold it, and otherwise NULL. */
static ApJob *
find_held(int64 id)
{
	ApJob *job;

	ap_lock();
	job = ap_job_find(ap_db, id);
	if (job && job->holder != ap_my_proc())
		job = NULL;
	ap_unlock();
	return job;
}

/* Gives a transaction the holds on the committed jobs that it has changed. */
static void
take_over_holds(const Transaction *transaction)
{
	int count = 0;

	for (int i = 0; i < transaction->written.count; i++)
	{
		ApJob *job = find_held(transaction->written.ids[i]);

		if (job == NULL)
			continue;
		ap_lock();
		job->holder_xid = transaction->xid;
		ap_unlock();
		count++;
	}
	ap_actions_reserve(count);
	if (count > 0)
		ap_actions_gather_holds(transaction->xid);
}

/* Brings back a job that the transaction has submitted. */
static void
restore_new_job(const ApRow *row, const ApRow *state, TransactionId xid,
				ApJobRestorer restore)
{
	int64 id = ap_row_int64(row, JOB_ID);
	ApJob *job;

	restore(row, state, xid);
	job = find_held(id);

	/* It has never been free to start, and its time counts from the commit. */
	ap_lock();
	job->recovered = false;
	ap_db->next_id =
		Max(ap_db->next_id, Max(id, ap_row_int64(row, JOB_TURN)) + 1);
	ap_chronology_note(&ap_db->chronology[0], id,
					   ap_row_int64(row, JOB_SUBMITTED_AT));
	ap_unlock();
}

/* Logs what replacing a committed job's row has changed about the job. */
static void
restore_alteration(ApJob *job, const ApRow *row, const ApRow *state)
{
	ApChange change = {.priority = ap_row_int32(row, JOB_PRIORITY, 0),
					   .run_at = ap_row_int64(row, JOB_RUN_AT)};
	ApPass *pass;
	ApRow old;

	ap_row_fetch(&old, AP_TABLE_JOB, ap_job_id(job), JOB_ID + 1);
	change.sets_priority = change.priority != job->initial_priority;
	change.sets_run_at = change.run_at != ap_row_int64(&old, JOB_RUN_AT);
	if (ap_row_has(state, STATE_RETRY_AT))
	{
		change.sets_run_at = true;
		change.run_at = ap_row_int64(state, STATE_RETRY_AT);
	}

	ap_actions_reserve(1);
	pass = ap_lock_to_allocate();
	ap_alteration_log(pass, job, &change);
	ap_unlock();
}

static void
intend(ApJob *job, int intent)
{
	ap_actions_reserve(1);
	ap_lock();
	ap_action_intend(job, job->intent | intent);
	ap_unlock();
}

/* Logs the actions that follow from a transaction's rows of one job. */
static void
restore_written(int64 id, TransactionId xid, ApJobRestorer restore)
{
	ApJob *job = find_held(id);
	ApRow row;
	ApRow state;
	bool has_row = fetch_uncommitted(&row, AP_TABLE_JOB, id);

	fetch_uncommitted(&state, AP_TABLE_STATE, id);

	/* A subscription or a restore may have written rows, too. */
	if (job == NULL && has_row && !ap_row_is_foreign(&row) &&
		!ap_state_is_final(ap_state_row_status(&state)))
		restore_new_job(&row, &state, xid, restore);
	if (job == NULL)
		return;

	if (has_row)
		restore_alteration(job, &row, &state);
	if (ap_job_row_is_signaled(&row))
		intend(job, AP_INTENT_SIGNAL);
	if (ap_state_row_status(&state) == AP_JOB_OK)
		intend(job, AP_INTENT_SUCCEED);
}

/* Makes a transaction's stretch of the log. */
static void
restore_transaction(Transaction *transaction, ApJobRestorer restore)
{
	MemoryContext scratch;

	/* In the order of their ids, dependencies come first. */
	ap_ids_sort(&transaction->written);
	transaction->first = ap_actions_savepoint();
	take_over_holds(transaction);

	scratch = ap_scratch_begin();
	for (int i = 0; i < transaction->written.count; i++)
	{
		restore_written(transaction->written.ids[i], transaction->xid, restore);
		MemoryContextReset(scratch);
	}
	ap_scratch_end(scratch);

	for (int i = 0; i < transaction->pinned.count; i++)
	{
		ApPass *pass;

		ap_actions_reserve(1);
		pass = ap_lock_to_allocate();
		ap_action_restore_pin(pass,
							  ap_job_find(ap_db, transaction->pinned.ids[i]));
		ap_unlock();
	}
	transaction->end = ap_actions_savepoint();
}

/*
 * Logs the actions of the listed transactions, after the committed jobs have
 * been restored.  If any of them has ended since it was listed, this takes it
 * off the list and returns false; the caller must then undo both steps and take
 * them again.  The caller must not hold the scheduler's lock.
 */
bool
ap_load_prepared(List **transactions, ApJobRestorer restore)
{
	int count = list_length(*transactions);
	ListCell *cell;

	if (count == 0)
		return true;

	foreach(cell, *transactions)
	{
		Transaction *transaction = lfirst(cell);

		transaction->written.count = transaction->pinned.count = 0;
	}
	find_written(*transactions, AP_TABLE_JOB, JOB_ID);
	find_written(*transactions, AP_TABLE_STATE, STATE_ID);
	find_pinned(*transactions);
	foreach(cell, *transactions)
		restore_transaction(lfirst(cell), restore);

	foreach(cell, *transactions)
	{
		if (!TransactionIdIsInProgress(((Transaction *) lfirst(cell))->xid))
			*transactions = foreach_delete_current(*transactions, cell);
	}
	return list_length(*transactions) == count;
}

/*
 * Allocates what ap_load_hand_over_relocking() needs.  Fails if shared memory
 * runs out.  The caller must not hold the scheduler's lock.
 */
void
ap_load_store_prepared(List *transactions)
{
	ListCell *cell;

	foreach(cell, transactions)
	{
		Transaction *transaction = lfirst(cell);

		if (transaction->end > transaction->first)
			transaction->prepared = ap_prepared_store(
				transaction->xid, transaction->first, transaction->end);
	}
}

/*
 * Takes the transactions' stretches, which are the last, off the log.  The
 * caller holds the scheduler's lock, and goes on to publish the rest.
 */
void
ap_load_hand_over_relocking(ApPass *pass, List *transactions)
{
	for (int i = list_length(transactions) - 1; i >= 0; i--)
	{
		Transaction *transaction = list_nth(transactions, i);

		if (transaction->prepared)
			ap_prepared_hand_over_relocking(pass, transaction->prepared,
											transaction->first);
	}
}
