/*-------------------------------------------------------------------------
 *
 * outset.c
 *	  Which rows of a table were there, or on their way, when batches began.
 *
 * A row that is not committed yet could later appear between two batches, or
 * beyond the last.  So planning first waits for the table's "writers": the
 * transactions that hold, or have asked for, a lock with which they could add
 * rows.  It cannot wait for every open transaction, since that would include
 * pg_dump, and whoever is waiting for the batches.
 *
 * The highest key is found after that, passing over the "late" rows, which
 * other transactions have inserted meanwhile.  To miss a row is worse than to
 * cover one more, so a row is late only if that can be proved.
 *
 * Nothing here may be called under the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/subtrans.h"
#include "base/compat.h"
#include "batches/outset.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lock.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#define WRITING_MODES \
	(LOCKBIT_ON(RowExclusiveLock) | LOCKBIT_ON(ShareRowExclusiveLock) | \
	 LOCKBIT_ON(ExclusiveLock) | LOCKBIT_ON(AccessExclusiveLock))

/* Microseconds between looks at a transaction that is releasing its locks */
#define ENDING_PAUSE 1000

/* What the locks that a transaction holds or awaits say about it */
typedef struct Locker
{
	VirtualTransactionId vxid; /* the hash key */
	LOCKMASK on_tables;		   /* on those through which rows can come */
	LOCKMASK on_others;		   /* on all other relations */
	bool has_xid;
} Locker;

static HTAB *
find_lockers(const LockData *locks, const List *tables)
{
	HASHCTL control = {.keysize = sizeof(VirtualTransactionId),
					   .entrysize = sizeof(Locker),
					   .hcxt = CurrentMemoryContext};
	HTAB *lockers = hash_create("asyncpool lockers", 64, &control,
								HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);

	for (int i = 0; i < locks->nelements; i++)
	{
		const LockInstanceData *lock = &locks->locks[i];
		const LOCKTAG *tag = &lock->locktag;
		VirtualTransactionId vxid = ap_lock_holder(lock);
		LOCKMASK modes = lock->holdMask | LOCKBIT_ON(lock->waitLockMode);
		bool found;
		Locker *locker = hash_search(lockers, &vxid, HASH_ENTER, &found);

		if (!found)
			*locker = (Locker){vxid};
		if (tag->locktag_type == LOCKTAG_TRANSACTION &&
			(lock->holdMask & LOCKBIT_ON(ExclusiveLock)))
			locker->has_xid = true;
		if (tag->locktag_type != LOCKTAG_RELATION ||
			tag->locktag_field1 != MyDatabaseId)
			continue;
		if (list_member_oid(tables, tag->locktag_field2))
			locker->on_tables |= modes;
		else
			locker->on_others |= modes;
	}
	return lockers;
}

/*
 * Could it be adding a partition or an inheritance child?  That takes the same
 * lock on the parent as VACUUM and CREATE INDEX CONCURRENTLY do, which can last
 * for hours.  But those do not lock another relation exclusively.
 */
static bool
may_be_attaching(const Locker *locker)
{
	return (locker->on_tables & LOCKBIT_ON(ShareUpdateExclusiveLock)) &&
		   (locker->on_others & LOCKBIT_ON(AccessExclusiveLock));
}

static List *
list_files(const List *tables)
{
	List *files = NIL;
	ListCell *cell;

	foreach(cell, tables)
	{
		HeapTuple tuple =
			SearchSysCache1(RELOID, ObjectIdGetDatum(lfirst_oid(cell)));

		if (!HeapTupleIsValid(tuple))
			continue;
		files =
			lappend_oid(files, ((Form_pg_class) GETSTRUCT(tuple))->relfilenode);
		ReleaseSysCache(tuple);
	}
	return files;
}

/*
 * Returns false if a transaction that may have attached a table is ending.  It
 * can no longer be waited for, and may not have sent its invalidations yet.
 */
static bool
try_to_note(ApOutset *outset, Oid table)
{
	LockData *locks = GetLockStatusData();
	bool settled = true;
	HASH_SEQ_STATUS scan;
	Locker *locker;
	List *tables;

	AcceptInvalidationMessages();
	tables = find_all_inheritors(table, NoLock, NULL);
	*outset = (ApOutset){.files = list_files(tables)};

	/* A writer locks a partition only when it first routes a row to it. */
	if (get_rel_relispartition(table))
		tables = list_concat(tables, get_partition_ancestors(table));

	hash_seq_init(&scan, find_lockers(locks, tables));
	while ((locker = hash_seq_search(&scan)) != NULL)
	{
		List **list =
			locker->has_xid ? &outset->with_xid : &outset->without_xid;

		if (!VirtualTransactionIdIsValid(locker->vxid))
			settled &= !may_be_attaching(locker);
		else if ((locker->on_tables & WRITING_MODES) ||
				 may_be_attaching(locker))
			*list = lappend(*list, &locker->vxid);
	}
	return settled;
}

/*
 * Notes the table's present writers and files, in the current memory context.
 * The caller has locked the table.
 */
void
ap_outset_note(ApOutset *outset, Oid table)
{
	while (!try_to_note(outset, table))
	{
		CHECK_FOR_INTERRUPTS();
		pg_usleep(ENDING_PAUSE);
	}
}

static void
await_all(const List *writers)
{
	ListCell *cell;

	foreach(cell, writers)
		(void) VirtualXactLock(*(VirtualTransactionId *) lfirst(cell), true);
}

/*
 * Waits until the writers have ended, and sets the horizon.  The caller must
 * hold no lock that they could want.  This pushes an active snapshot, which
 * keeps pg_subtrans from the horizon on, and so must stay for as long as
 * ap_row_is_late() is called.
 */
void
ap_outset_await(ApOutset *outset)
{
	/* There is no telling afterwards which xids these have taken. */
	await_all(outset->without_xid);
	PushActiveSnapshot(GetTransactionSnapshot());
	outset->horizon = ReadNextTransactionId();
	await_all(outset->with_xid);
}

/*
 * Returns whether a row, which an open query has found, is sure to have been
 * inserted after the outset, and not by one of its writers.  "table" is the one
 * that stores it.
 */
bool
ap_row_is_late(const ApOutset *outset, Oid table, ItemPointer tid)
{
	Relation relation = table_open(table, AccessShareLock);
	HeapTupleData tuple = {.t_self = *tid};
	TransactionId inserter = InvalidTransactionId;
	Buffer buffer;

	/* Attaching, rewriting and updating all hide where a row came from. */
	if (relation->rd_tableam == GetHeapamTableAmRoutine() &&
		list_member_oid(outset->files, relation->rd_rel->relfilenode) &&
		heap_fetch(relation, SnapshotAny, &tuple, &buffer, false))
	{
		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		if (!(tuple.t_data->t_infomask & HEAP_UPDATED))
			inserter = HeapTupleHeaderGetXmin(tuple.t_data);
		UnlockReleaseBuffer(buffer);
	}
	table_close(relation, NoLock);

	return TransactionIdFollowsOrEquals(inserter, outset->horizon) &&
		   TransactionIdFollowsOrEquals(SubTransGetTopmostTransaction(inserter),
										outset->horizon);
}
