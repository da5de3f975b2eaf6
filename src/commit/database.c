/*-------------------------------------------------------------------------
 *
 * database.c
 *	  This process's database, in shared memory.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/compat.h"
#include "commit/database.h"
#include "journal/catalog.h"
#include "miscadmin.h"
#include "scheduler/pool.h"
#include "shared/segment.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"

ApDatabase *ap_db = NULL;

/* In our own processes, which serve one installation of the extension */
static bool bound = false;

static void
leave_database(int code, Datum arg)
{
	AbortOutOfAnyTransaction();
	LWLockReleaseAll();
	ap_lock();
	ap_database_unreference(ap_db);
	ap_unlock();
}

static void
switch_database(Oid journal)
{
	ApPass *pass = ap_lock_to_allocate();
	ApDatabase *previous = ap_db;

	ap_db = ap_database_open(pass, ap_key(MyDatabaseId, journal));
	if (previous)
		ap_database_unreference(previous);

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

/*
 * Sets ap_db to the current database's record, without loading the journal.
 * Fails if the extension is not installed.
 */
void
ap_database_attach(void)
{
	Oid journal;

	if (IsBinaryUpgrade)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot use asyncpool during a binary upgrade"));

	journal = ap_journal()->tables[AP_TABLE_JOB];
	if (bound)
		ap_database_require_installed();
	else if (ap_db == NULL || ap_database_journal(ap_db) != journal)
	{
		ap_attach();
		switch_database(journal);
	}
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
		   ap_find_setting("default_transaction_read_only")->source <=
			   PGC_S_DATABASE;
}
