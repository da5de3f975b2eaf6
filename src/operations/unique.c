/*-------------------------------------------------------------------------
 *
 * unique.c
 *	  Keys that allow only one job: idempotency keys, and replacing.
 *
 * An idempotency key is looked for in the journal.  A dedupe key whose job is
 * to be replaced is looked for in memory.  In either case a submission goes
 * thus:
 *
 * - It looks for a job with the key, and waits for any transaction that has
 *   created one or is removing one.  If it finds one, it is done.
 * - It has a new job admitted, which may mean waiting for room.
 * - It takes AP_LOCK_KEY and looks again, without waiting.  If the key is still
 *   free it stores the row.  Otherwise it drops its job and starts over.
 *
 * From then on the uncommitted job itself stands for the key, as an uncommitted
 * entry of a unique index does.  So the lock is released at once, and a
 * transaction may use any number of keys.  The transaction's snapshot plays no
 * part, so all isolation levels behave alike.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "admission/admit.h"
#include "commit/database.h"
#include "commit/locks.h"
#include "journal/read.h"
#include "lookup/lookup.h"
#include "operations/alter.h"
#include "operations/hold.h"
#include "operations/unique.h"
#include "scheduler/job.h"
#include "scheduler/keys.h"
#include "shared/blob.h"
#include "shared/storage.h"

/*
 * What a job takes from the submission that replaces it.  The settings go with
 * the command, whose meaning depends on them.
 */
static const int replaced_columns[] = {
	JOB_COMMAND,		JOB_ARGS,	   JOB_ARG_TYPES,	JOB_ARG_SHAPES,
	JOB_ARGS_JSON,		JOB_TIME_ZONE, JOB_SEARCH_PATH, JOB_DATE_STYLE,
	JOB_INTERVAL_STYLE, JOB_SETTINGS,  JOB_WITHHELD,	JOB_RUN_AT,
	JOB_PRIORITY,		JOB_PAYLOAD};

static int
key_column(const ApRow *row)
{
	return ap_row_has(row, JOB_IDEMPOTENCY_KEY) ? JOB_IDEMPOTENCY_KEY :
												  JOB_DEDUPE_KEY;
}

/*
 * Returns whether a job whose row we can see still has its idempotency key.  If
 * that is for another transaction to decide, sets *decider to that one.  This
 * covers the moment between a commit and its publication.
 */
static bool
keeps_key(int64 id, TransactionId *decider)
{
	bool leaving = false;
	ApJobInfo info;
	ApJob *job;

	ap_lock();
	job = ap_job_find(ap_db, id);
	if (job && job->holder == ap_my_proc())
		leaving = (job->intent & AP_INTENT_REMOVE) != 0;
	else if (job && job->holder != AP_NO_PROC &&
			 (job->state == AP_JOB_NEW || (job->intent & AP_INTENT_REMOVE)))
		*decider = job->holder_xid;
	ap_unlock();
	return !leaving && !TransactionIdIsValid(*decider) &&
		   ap_job_inspect(id, 0, &info);
}

/*
 * Visits the jobs that have an idempotency key.  Stops at a row whose fate is
 * up to another transaction, and returns that transaction.
 *
 * A search that sees uncommitted rows can miss a job whose row is replaced
 * meanwhile.  A "consistent" one cannot, but sees only committed rows and ours.
 */
static TransactionId
search(Datum key, Oid owner, bool consistent, ApKeyVisitor visit, void *arg)
{
	TransactionId decider = InvalidTransactionId;
	ApScan scan;
	ApRow row;

	ap_scan_init(&scan, AP_TABLE_JOB, AP_INDEX_JOB_IDEMPOTENCY_KEY);
	ap_scan_where(&scan, JOB_IDEMPOTENCY_KEY, key);
	ap_scan_where(&scan, JOB_OWNER, ObjectIdGetDatum(owner));
	scan.consistent = consistent;
	scan.uncommitted = !consistent;
	while (!TransactionIdIsValid(decider) && ap_scan_next(&scan, &row))
	{
		if (!consistent)
			decider = ap_scan_writer(&scan);
		if (!TransactionIdIsValid(decider) &&
			keeps_key(ap_row_int64(&row, JOB_ID), &decider) &&
			!visit(&row, arg))
			break;
	}
	ap_scan_end(&scan);
	return decider;
}

static bool
take_id(const ApRow *row, void *id)
{
	*(int64 *) id = ap_row_int64(row, JOB_ID);
	return false;
}

/* Like search(), and sets *id to the first job with the row's key, or to 0. */
static TransactionId
search_first(const ApRow *row, bool consistent, int64 *id)
{
	*id = 0;
	return search(row->values[JOB_IDEMPOTENCY_KEY], ap_row_oid(row, JOB_OWNER),
				  consistent, take_id, id);
}

/*
 * Visits the committed jobs, and this transaction's own, that have a role's
 * idempotency key.  A row is good only during its visit.  If this has to wait
 * for a transaction that is removing a job, it then starts over, so a job may
 * be visited twice.  The caller must not hold the lock.
 */
void
ap_unique_visit(Datum key, Oid owner, ApKeyVisitor visit, void *arg)
{
	TransactionId decider;

	while (TransactionIdIsValid(decider = search(key, owner, true, visit, arg)))
		ap_hold_await(decider);
}

/*
 * Holds and returns the job that offers a dedupe key, waiting for any other
 * transaction that holds one.  Returns NULL if no job offers it.
 */
static ApJob *
hold_offered(ApKey digest)
{
	TransactionId xid = GetCurrentTransactionId();

	for (;;)
	{
		ApPass *pass;
		ApJob *job;

		ap_actions_reserve(1);
		pass = ap_lock();
		job = ap_dedupe_match(ap_db, digest, ap_my_proc());
		if (job == NULL)
			job = ap_dedupe_rival(ap_db, digest, ap_my_proc());
		if (job && ap_job_can_be_held(job))
			ap_action_hold_job(pass, job, xid);
		if (job == NULL || job->holder == ap_my_proc())
		{
			ap_unlock();
			return job;
		}
		ap_hold_unlock_and_await(job);
	}
}

static const char *
handler_of(const ApRow *row)
{
	return ap_row_has(row, JOB_HANDLER) ? ap_row_text(row, JOB_HANDLER) : "";
}

/* Replaces the job that offers the row's dedupe key; returns its id, or 0. */
static int64
replace_offered(const ApRow *row)
{
	ApJob *job = hold_offered(ap_key_digest(row, JOB_DEDUPE_KEY));
	ApRow stored;

	if (job == NULL)
		return 0;
	if (!ap_storage_read_row(&stored, ap_job_id(job), job->payload))
		ap_report_unknown_job(ap_job_id(job));
	if (strcmp(handler_of(&stored), handler_of(row)) != 0)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot replace job %lld, which has another handler",
					   (long long) ap_job_id(job)),
				errhint("Use different dedupe keys for different handlers, and for commands."));
	for (int i = 0; i < (int) lengthof(replaced_columns); i++)
	{
		stored.values[replaced_columns[i]] = row->values[replaced_columns[i]];
		stored.nulls[replaced_columns[i]] = row->nulls[replaced_columns[i]];
	}
	ap_alter_held(job, &stored, AP_ALTER_RUN_AT | AP_ALTER_PRIORITY);
	return ap_job_id(job);
}

/*
 * Returns the id of the job that has the idempotency key of a row that is being
 * submitted.  If the row has none, it replaces the job that offers its dedupe
 * key, and this returns that job's id.  Returns 0 if no job was found.  Waits
 * for the transactions on which the answer depends; the caller must not hold
 * the lock.
 */
int64
ap_unique_find(const ApRow *row)
{
	TransactionId decider;
	int64 id;

	if (key_column(row) == JOB_DEDUPE_KEY)
		return replace_offered(row);
	while (TransactionIdIsValid(decider = search_first(row, false, &id)))
		ap_hold_await(decider);
	return id;
}

/* Has another job come by the row's key?  The caller holds AP_LOCK_KEY. */
static bool
is_taken(const ApRow *row)
{
	int64 id;

	if (key_column(row) == JOB_DEDUPE_KEY)
	{
		ApKey digest = ap_key_digest(row, JOB_DEDUPE_KEY);
		bool taken;

		ap_lock();
		taken = ap_dedupe_rival(ap_db, digest, ap_my_proc()) != NULL;
		ap_unlock();
		return taken;
	}

	/* What the first search misses has committed, so the second finds it. */
	return TransactionIdIsValid(search_first(row, false, &id)) || id != 0 ||
		   TransactionIdIsValid(search_first(row, true, &id)) || id != 0;
}

/*
 * Locks the key of a job that has been admitted since the savepoint, and
 * returns true; the caller stores the row and calls ap_unique_unlock().  If
 * another job has taken the key meanwhile, this undoes the admission and
 * returns false.  The caller must not hold the scheduler's lock.
 */
bool
ap_unique_lock(const ApRow *row, ApSavepoint admitted)
{
	ap_heavy_lock(AP_LOCK_KEY, ap_row_text(row, key_column(row)),
				  ap_row_oid(row, JOB_OWNER), true);
	if (!is_taken(row))
		return true;

	/* Give way before unlocking, or our rival might give way to us too. */
	ap_memory_unreserve();
	ap_actions_undo(admitted);
	ap_unique_unlock(row);
	return false;
}

/* Releases the lock that ap_unique_lock() took. */
void
ap_unique_unlock(const ApRow *row)
{
	ap_heavy_unlock(AP_LOCK_KEY, ap_row_text(row, key_column(row)),
					ap_row_oid(row, JOB_OWNER));
}
