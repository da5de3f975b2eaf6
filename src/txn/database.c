/*-------------------------------------------------------------------------
 *
 * database.c
 *	  This process's database, in shared memory.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "base/compat.h"
#include "core/pool.h"
#include "journal/read.h"
#include "journal/sequence.h"
#include "replication/syncrep.h"
#include "shared/launch.h"
#include "shared/segment.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "txn/database.h"
#include "txn/load.h"
#include "txn/locks.h"

/* Ids given out for each write of the sequence; a restart skips the rest. */
#define ID_BLOCK 4096

ApDatabase *ap_db = NULL;

/* In our own processes, which serve one installation of the extension */
static bool bound = false;

static void
leave_database(int code, Datum arg)
{
	AbortOutOfAnyTransaction();
	LWLockReleaseAll();
	ap_lock();
	ap_db->references--;
	ap_unlock();
}

static void
switch_database(Oid journal)
{
	ApPass *pass = ap_lock_to_allocate();
	ApDatabase *previous = ap_db;

	ap_db = ap_database_open(pass, ap_key(MyDatabaseId, journal));
	if (previous)
		previous->references--;

	/* The extension was dropped and made again, unless that is rolled back. */
	ap_tree_foreach(ApDatabase, other, &pass->scheduler->databases)
	{
		if (other != ap_db && ap_database_oid(other) == MyDatabaseId &&
			!other->dropped)
		{
			other->suspect = true;
			ap_database_call_maintainer(pass, other);
		}
	}
	ap_unlock();

	if (previous == NULL)
		before_shmem_exit(leave_database, 0);
}

/* The first step of every SQL function.  Afterwards the journal is loaded. */
void
ap_database_enter(void)
{
	Oid journal;
	bool first;

	if (IsBinaryUpgrade)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot use asyncpool during a binary upgrade"));

	journal = ap_journal()->tables[AP_TABLE_JOB];
	first = ap_db == NULL || ap_database_journal(ap_db) != journal;
	if (bound)
		ap_database_require_installed();
	else if (first)
	{
		ap_attach();
		switch_database(journal);
	}
	if (!ap_db->loaded)
		ap_load();
	ap_launch_launcher_if_missing();
	if (first && MyBackendType == B_BACKEND)
		ap_notice_copied_rows();
}

static bool
is_installed(void)
{
	const ApJournal *journal = ap_journal_if_installed();

	return journal &&
		   journal->tables[AP_TABLE_JOB] == ap_database_journal(ap_db);
}

/* For a worker, whose record has the reference */
void
ap_database_bind(ApDatabase *database)
{
	ap_db = database;
	bound = true;
}

void
ap_database_require_installed(void)
{
	if (!is_installed())
		ap_report_extension_dropped();
}

/* For our own processes: false, for good, once the extension is dropped. */
bool
ap_database_verify(void)
{
	if (is_installed())
		return true;

	/* It may instead be that CREATE EXTENSION has yet to commit. */
	LockRelationOid(ap_database_journal(ap_db), AccessShareLock);
	if (is_installed())
		return true;

	ap_lock()->wake_launcher = true;
	ap_db->dropped = true;
	ap_unlock();
	return false;
}

/* For everyone, that is; a role that is read-only runs its jobs that way. */
bool
ap_database_is_read_only(void)
{
	return DefaultXactReadOnly &&
		   ap_changed_setting("default_transaction_read_only")->source <=
			   PGC_S_DATABASE;
}

static int64
highest_id(ApTable table)
{
	ApScan scan;
	ApRow row;

	ap_scan_init(&scan, table, AP_INDEX_PRIMARY);
	scan.backward = true;
	scan.wanted = 1;
	ap_scan_one(&scan, &row);
	return ap_row_int64(&row, 0);
}

/*
 * Makes more ids available.  They come from a counter in shared memory, since
 * nextval() is slower and would overwrite the caller's lastval().
 */
void
ap_database_raise_id_limit(void)
{
	Oid sequence = ap_journal()->id_limit;
	int64 floor;
	int64 stored;

	ap_heavy_lock(AP_LOCK_IDS, NULL, InvalidOid, true);

	/* A restore may have brought rows, and another limit. */
	floor = Max(highest_id(AP_TABLE_JOB), highest_id(AP_TABLE_CRON)) + 1;
	if (!ap_sequence_read(sequence, &stored))
		ap_report_extension_dropped();

	ap_lock();
	if (stored != ap_db->id_limit)
		floor = Max(floor, stored);
	floor = Max(floor, ap_db->next_id);
	ap_unlock();

	stored = Max(stored, floor + ID_BLOCK);
	ap_sequence_set(sequence, stored);

	ap_lock();
	ap_db->next_id = Max(ap_db->next_id, floor);
	ap_db->id_limit = stored;
	ap_unlock();
	ap_heavy_unlock(AP_LOCK_IDS, NULL, InvalidOid);
}

/* Under the lock.  0 if the limit must be raised first. */
int64
ap_database_take_id(void)
{
	return ap_db->next_id < ap_db->id_limit ? ap_db->next_id++ : 0;
}

static void
note_cancel(void *canceled)
{
	*(bool *) canceled = true;
}

/*
 * Jobs commit without waiting for the disk or a standby.  This makes all that
 * have ended so far as durable as a commit of this session would be.
 */
void
ap_database_await_durability(bool scheduled, bool spawned)
{
	bool canceled = false;
	ErrorContextCallback callback = {error_context_stack, note_cancel,
									 &canceled};
	XLogRecPtr lsn;

	if (synchronous_commit == SYNCHRONOUS_COMMIT_OFF || RecoveryInProgress())
		return;

	ap_lock();
	lsn =
		Max(scheduled ? ap_db->commit_lsn : 0, spawned ? ap_db->spawn_lsn : 0);
	ap_unlock();
	if (XLogRecPtrIsInvalid(lsn))
		return;
	XLogFlush(lsn);

	/* When interrupted, this only warns, and returns as if all were well. */
	error_context_stack = &callback;
	HOLD_INTERRUPTS();
	SyncRepWaitForLSN(lsn, true);
	RESUME_INTERRUPTS();
	error_context_stack = callback.previous;

	CHECK_FOR_INTERRUPTS();
	if (canceled)
		ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED),
				errmsg("canceling wait for the replication of jobs' commits"));
}
