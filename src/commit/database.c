/*-------------------------------------------------------------------------
 *
 * database.c
 *	  This process's database, in shared memory.
 *
 * The functions take the scheduler's lock when they need it.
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

/* True in workers and maintainers, which serve only one installation */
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

	/*
	 * Another record for this database means that the extension was dropped and
	 * made again.  That may yet be rolled back, so a maintainer must check.
	 */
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
 * Fails if the extension is not installed.  The caller must be in a
 * transaction, and not hold the lock.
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

/*
 * Sets ap_db for the life of a worker or a maintainer, whose own record has the
 * reference on the database.  Needs no lock.
 */
void
ap_database_bind(ApDatabase *database)
{
	ap_db = database;
	bound = true;
}

/*
 * Fails if the installation that ap_db stands for has been dropped.  The caller
 * must be in a transaction, and not hold the lock.
 */
void
ap_database_require_installed(void)
{
	if (!is_installed())
		ap_report_extension_dropped();
}

/*
 * Returns true if the installation that this worker or maintainer serves is
 * still there.  If not, it marks ap_db as dropped, for good.  It waits for a
 * CREATE EXTENSION that has yet to commit.  The caller must be in a
 * transaction, and not hold the lock.
 */
bool
ap_database_verify(void)
{
	ApPass *pass;

	if (is_installed())
		return true;

	/* It may instead be that CREATE EXTENSION has yet to commit. */
	LockRelationOid(ap_database_journal(ap_db), AccessShareLock);
	if (is_installed())
		return true;

	pass = ap_lock();
	pass->wake_launcher = true;
	ap_db->dropped = true;
	ap_unlock();
	return false;
}

/*
 * Returns true if transactions are read-only by default for the whole server or
 * database.  A setting for one role does not count: that role's jobs just run
 * read-only.  Needs no lock.
 */
bool
ap_database_is_read_only(void)
{
	return DefaultXactReadOnly &&
		   ap_find_setting("default_transaction_read_only")->source <=
			   PGC_S_DATABASE;
}
