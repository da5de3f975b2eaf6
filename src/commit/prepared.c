/*-------------------------------------------------------------------------
 *
 * prepared.c
 *	  Keeping the actions of prepared transactions until those end.
 *
 * The server tells an extension nothing of COMMIT PREPARED, and the session
 * that runs it may not even have loaded this library.  So a transaction leaves
 * its log in shared memory as it is prepared, and its holds and pins stay.
 * Whoever then finds that the transaction has ended "settles" it: takes the
 * actions into its own log, and publishes or undoes them.
 *
 * The launcher polls for that.  So does every call that enters the database,
 * which therefore finds the jobs of a commit that has just returned.
 *
 * The settler takes the lock on the transaction's id exclusively.  That keeps
 * other settlers away, and cannot be had until the commit's catalog
 * invalidations have been sent; see callbacks.c for why that matters.
 *
 * After a restart, admission/load_prepared.c makes the logs anew.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xlog.h"
#include "base/clock.h"
#include "commit/actions.h"
#include "commit/database.h"
#include "commit/prepared.h"
#include "miscadmin.h"
#include "scheduler/pool.h"
#include "shared/blob.h"
#include "shared/segment.h"
#include "storage/procarray.h"

/* The launcher polls at an eighth of a transaction's age, within these. */
#define SHORTEST_POLL 1000
#define LONGEST_POLL (USECS_PER_SEC / 10)

/* The scheduler's lock guards every field. */
struct ApPrepared
{
	ApNode node; /* keyed by its database's number and its top-level xid */
	ApRef database;
	int32 count;		 /* of the actions, while they are in its charge */
	dsa_pointer actions; /* a blob */
	int64 prepared_tick;
};

/*
 * Stores a copy of the actions between two savepoints as the log of a
 * transaction in this database, and returns its record.  The actions remain the
 * caller's until ap_prepared_hand_over_relocking().  Fails if shared memory
 * runs out.  The caller must not hold the lock.
 */
ApPrepared *
ap_prepared_store(TransactionId xid, ApSavepoint first, ApSavepoint end)
{
	ApKey key = ap_key(ap_db->number, xid);
	ApPass *pass = ap_lock_to_allocate();
	ApPrepared *prepared = ap_tree_find(&pass->scheduler->prepared, key);
	dsa_pointer leftover;
	dsa_pointer actions;

	/* A load that failed may have left the record, with a copy in it. */
	if (prepared == NULL)
	{
		prepared = ap_new(pass, ApPrepared);
		prepared->database = ap_ref(ap_db);
		ap_database_retain(ap_db);
		ap_tree_insert(&pass->scheduler->prepared, &prepared->node, key);
	}
	prepared->prepared_tick = pass->tick;
	pass->wake_launcher = true;
	ap_unlock();

	actions = ap_blob_store(&ap_log->actions[first],
							sizeof(ApAction) * (end - first));
	ap_lock();
	leftover = prepared->actions;
	prepared->actions = actions;
	ap_unlock();
	ap_blob_free(leftover);
	return prepared;
}

/*
 * Takes the actions from "first" on off the log, and leaves them to the record
 * that has their copy.  The caller holds the lock.
 */
void
ap_prepared_hand_over_relocking(ApPass *pass, ApPrepared *prepared,
								ApSavepoint first)
{
	ApSavepoint end = ap_actions_savepoint();

	prepared->count = end - first;
	ap_log->count = first;
	for (int i = first; i < end; i++)
	{
		ap_action_disown(pass, &ap_log->actions[i]);
		ap_finish_chores_relocking(false);
		ap_relock_if_due(false);
	}
}

/* Publishes or undoes a log, if it is still there, and frees its record. */
static void
settle(ApKey key, bool committed)
{
	ApSavepoint savepoint = ap_actions_savepoint();
	XLogRecPtr flushed = GetFlushRecPtr(NULL);
	ApPass *pass = ap_lock();
	ApPrepared *prepared = ap_tree_find(&pass->scheduler->prepared, key);
	dsa_pointer blob = prepared ? prepared->actions : InvalidDsaPointer;
	int count = prepared ? prepared->count : 0;

	ap_unlock();
	if (prepared == NULL)
		return;

	if (count > 0)
	{
		ApAction *actions = ap_blob_copy(blob);

		ap_actions_reserve(count);
		pass = ap_lock();
		prepared->count = 0;
		ap_actions_take_back(actions, count);
		ap_actions_finish_and_unlock(pass, savepoint, committed, flushed);
		pfree(actions);
	}

	pass = ap_lock();
	ap_database_unreference(ap_at(prepared->database));
	ap_tree_remove(&pass->scheduler->prepared, &prepared->node);
	ap_delete(pass, prepared);
	ap_unlock();
	ap_blob_free(blob);
}

/*
 * Settles a transaction if it has ended.  With "wait", this waits for another
 * process that is doing so, or is in the last steps of COMMIT PREPARED.
 */
static void
settle_if_ended(ApKey key, bool wait)
{
	TransactionId xid = (TransactionId) key.minor;
	bool committed = TransactionIdDidCommit(xid);
	LOCKTAG tag;

	/* A commit that waits for a standby is still in progress. */
	if ((!committed && !TransactionIdDidAbort(xid)) ||
		TransactionIdIsInProgress(xid))
		return;

	SET_LOCKTAG_TRANSACTION(tag, xid);
	if (LockAcquire(&tag, ExclusiveLock, false, !wait) == LOCKACQUIRE_NOT_AVAIL)
		return;
	settle(key, committed);
	LockRelease(&tag, ExclusiveLock, false);
}

/*
 * Settles what has ended in the databases with numbers in the given range.
 * Returns the tick at which to look again, or AP_NEVER.
 */
static int64
settle_databases(int64 first, int64 last, bool wait)
{
	int64 next_tick = AP_NEVER;

	for (ApKey key = ap_key(first, 0);; key.minor++)
	{
		ApPass *pass = ap_lock();
		ApPrepared *prepared = ap_tree_seek(&pass->scheduler->prepared, key);
		ApDatabase *database;
		bool is_being_loaded;
		int64 pause;

		if (prepared == NULL || prepared->node.key.major > last)
			break;
		key = prepared->node.key;
		database = ap_at(prepared->database);
		is_being_loaded = !database->loaded && !database->dropped;
		pause = Max((pass->tick - prepared->prepared_tick) / 8, SHORTEST_POLL);
		next_tick = Min(next_tick, pass->tick + Min(pause, LONGEST_POLL));
		ap_unlock();

		if (!is_being_loaded)
			settle_if_ended(key, wait);
	}
	ap_unlock();
	return next_tick;
}

/*
 * Settles the prepared transactions of this database that have ended, or waits
 * for whoever is settling them.  The caller is in a transaction, and must not
 * hold the lock.
 */
void
ap_prepared_settle_here(void)
{
	/* One whose end we could know of was counted long before, so no lock. */
	if (ap_shared->scheduler.prepared.count > 0)
		(void) settle_databases(ap_db->number, ap_db->number, true);
}

/*
 * In the launcher, settles the prepared transactions that have ended, waiting
 * for nothing.  Returns the tick at which to do so again, or AP_NEVER.  Takes
 * the lock.
 */
int64
ap_prepared_settle_all(void)
{
	return settle_databases(0, PG_INT64_MAX, false);
}
