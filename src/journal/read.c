/*-------------------------------------------------------------------------
 *
 * read.c
 *	  Reading the journal.
 *
 * Reads see what is committed at this moment, and this transaction's own
 * writes, whatever its snapshot.  They neither fix that snapshot nor take
 * predicate locks, so they do not affect a user's isolation level.  No lock
 * outlasts a read, so neither a long job nor a long wait holds up VACUUM FULL
 * or DROP EXTENSION.  Only the view jobs reads with a query's snapshot.
 *
 * Everything here needs a transaction, and the caller must not hold the
 * scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "journal/layout.h"
#include "journal/read.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

/*
 * Registers and returns a snapshot, which the caller must unregister.  Nothing
 * need be read with it: the server lets values stored out of line be fetched
 * only while some snapshot is registered.
 */
Snapshot
ap_guard_snapshot(void)
{
	return RegisterSnapshot(GetCatalogSnapshot(RelationRelationId));
}

/*
 * Fills in a row that depends on neither the tuple's buffer nor the TOAST
 * table.  Large values are left out from column "wanted" on, unless that is 0.
 */
static void
copy_row(ApRow *row, ApTable table, Relation heap, HeapTuple tuple, int wanted)
{
	TupleDesc descriptor;
	Snapshot guard;

	ap_row_from_tuple(row, table, heap, heap_copytuple(tuple));
	if (!HeapTupleHasExternal(tuple))
		return;

	descriptor = ap_table_descriptor(table);
	guard = ap_guard_snapshot();
	for (int column = 0; column < descriptor->natts; column++)
	{
		struct varlena *value =
			(struct varlena *) DatumGetPointer(row->values[column]);

		if (!ap_row_has(row, column) ||
			TupleDescAttr(descriptor, column)->attlen != -1 ||
			!VARATT_IS_EXTERNAL(value))
			continue;
		if (wanted > 0 && column >= wanted)
			row->nulls[column] = true;
		else
			row->values[column] = PointerGetDatum(detoast_external_attr(value));
	}
	UnregisterSnapshot(guard);
}

/* Prepares a scan in the order of an index.  Nothing is locked yet. */
void
ap_scan_init(ApScan *scan, ApTable table, ApIndex index)
{
	memset(scan, 0, sizeof(ApScan));
	scan->table = table;
	scan->index = index;
}

static void
add_key(ApScan *scan, int column, StrategyNumber strategy, RegProcedure test,
		Datum value)
{
	Assert(scan->key_count < AP_MAX_INDEX_KEYS && scan->scan == NULL);
	ScanKeyInit(&scan->keys[scan->key_count++], (AttrNumber) column, strategy,
				test, value);
}

/*
 * Restricts a scan that has not begun to rows with this value in a column of
 * type bigint, text, "char" or oid.  Restrictions must be added in the order of
 * the index's columns.
 */
void
ap_scan_where(ApScan *scan, int column, Datum value)
{
	Oid type = ap_tables[scan->table].columns[column].type;

	add_key(scan, column, BTEqualStrategyNumber,
			type == INT8OID ? F_INT8EQ :
			type == TEXTOID ? F_TEXTEQ :
			type == CHAROID ? F_CHAREQ :
							  F_OIDEQ,
			value);
}

/* Like ap_scan_where(), for a bigint column that is at least "value". */
void
ap_scan_from(ApScan *scan, int column, int64 value)
{
	add_key(scan, column, BTGreaterEqualStrategyNumber, F_INT8GE,
			Int64GetDatum(value));
}

/* Like ap_scan_where(), for a bigint column that is below "value". */
void
ap_scan_before(ApScan *scan, int column, int64 value)
{
	add_key(scan, column, BTLessStrategyNumber, F_INT8LT, Int64GetDatum(value));
}

static void
begin_scan(ApScan *scan)
{
	Snapshot snapshot = SnapshotSelf;

	scan->heap = ap_table_open(scan->table, scan->writing);
	scan->btree = index_open(
		ap_layout_index(scan->table, scan->heap, scan->index), AccessShareLock);
	for (int i = 0; i < scan->key_count; i++)
		scan->keys[i].sk_attno = ap_layout(scan->table, scan->heap)
									 ->attributes[scan->keys[i].sk_attno];

	/*
	 * Writing a customized table takes the transaction's snapshot, and the
	 * server does not allow that for the first time while another is held.
	 */
	if (scan->writing && ap_layout(scan->table, scan->heap)->customized)
		(void) GetTransactionSnapshot();

	if (scan->consistent)
	{
		/* The snapshot must be new, and show this command's own writes. */
		CommandCounterIncrement();
		InvalidateCatalogSnapshot();
	}
	scan->guard = ap_guard_snapshot();

	InitDirtySnapshot(scan->dirty);
	if (scan->uncommitted)
		snapshot = &scan->dirty;
	else if (scan->consistent)
		snapshot = scan->guard;
	else if (scan->snapshot)
		snapshot = scan->snapshot;
	scan->scan = systable_beginscan_ordered(scan->heap, scan->btree, snapshot,
											scan->key_count, scan->keys);
}

/*
 * Fetches the next row, or returns false if there is none.  The row is good
 * until the next call, unless ap_scan_keep() is applied.  The first call locks
 * the table.  It fails if the table or the index is missing.
 */
bool
ap_scan_next(ApScan *scan, ApRow *row)
{
	CHECK_FOR_INTERRUPTS();
	if (scan->scan == NULL)
		begin_scan(scan);

	scan->tuple = systable_getnext_ordered(
		scan->scan,
		scan->backward ? BackwardScanDirection : ForwardScanDirection);
	if (scan->tuple)
		ap_row_from_tuple(row, scan->table, scan->heap, scan->tuple);
	return scan->tuple != NULL;
}

/*
 * Returns the other transaction that is inserting or deleting the row just
 * fetched, or InvalidTransactionId if none is.  The scan must have the option
 * "uncommitted".
 */
TransactionId
ap_scan_writer(const ApScan *scan)
{
	Assert(scan->uncommitted);
	return TransactionIdIsValid(scan->dirty.xmin) ? scan->dirty.xmin :
													scan->dirty.xmax;
}

/*
 * Copies the row just fetched to the current memory context, and fills in "row"
 * from the copy, which outlasts the scan.
 */
void
ap_scan_keep(ApScan *scan, ApRow *row)
{
	copy_row(row, scan->table, scan->heap, scan->tuple, scan->wanted);
}

/* Like ap_scan_keep(), but returns a new ApRow. */
ApRow *
ap_scan_copy(ApScan *scan)
{
	ApRow *row = palloc(sizeof(ApRow));

	ap_scan_keep(scan, row);
	return row;
}

/* Ends a scan, and unlocks the table unless the scan was for writing. */
void
ap_scan_end(ApScan *scan)
{
	if (scan->scan == NULL)
		return;
	systable_endscan_ordered(scan->scan);
	UnregisterSnapshot(scan->guard);
	index_close(scan->btree, AccessShareLock);
	ap_table_close(scan->heap, scan->writing);
}

/*
 * Fetches and keeps the first row of a scan, and ends the scan.  If there is no
 * row, returns false and makes "row" all nulls.
 */
bool
ap_scan_one(ApScan *scan, ApRow *row)
{
	bool found = ap_scan_next(scan, row);

	if (found)
		ap_scan_keep(scan, row);
	else
		ap_row_init(row, scan->table);
	ap_scan_end(scan);
	return found;
}

/*
 * Prepares a scan for the row with the given primary key.  It runs backward
 * because an old snapshot can keep thousands of the row's dead versions in the
 * index, and the live one tends to be the last.
 */
void
ap_scan_init_for_key(ApScan *scan, ApTable table, Datum key)
{
	ap_scan_init(scan, table, AP_INDEX_PRIMARY);
	scan->backward = true;
	ap_scan_where(scan, 0, key);
}

/*
 * Fetches a row of a table whose primary key is an id, as ap_scan_one() does.
 * Unless "wanted" is 0, large values in that column and later ones may read as
 * null.
 */
bool
ap_row_fetch(ApRow *row, ApTable table, int64 id, int wanted)
{
	ApScan scan;

	ap_scan_init_for_key(&scan, table, Int64GetDatum(id));
	scan.wanted = wanted;
	return ap_scan_one(&scan, row);
}

/*
 * Returns true if the snapshot shows a row that has just been read, or another
 * version of it.  The caller has kept its table locked since.
 */
bool
ap_row_exists_in(const ApRow *row, Snapshot snapshot)
{
	Relation heap = ap_table_open(row->table, false);
	HeapTupleData tuple = {.t_self = row->tid};
	Buffer buffer;
	bool found = heap_fetch(heap, snapshot, &tuple, &buffer, false);
	ApScan scan;
	ApRow other;

	if (found)
		ReleaseBuffer(buffer);
	ap_table_close(heap, false);
	if (found)
		return true;

	ap_scan_init_for_key(&scan, row->table, row->values[0]);
	scan.snapshot = snapshot;
	found = ap_scan_next(&scan, &other);
	ap_scan_end(&scan);
	return found;
}

/* Returns a row's tid as a number, to be given to ap_row_fetch_job(). */
uint64
ap_row_locator(const ApRow *row)
{
	return (uint64) ItemPointerGetBlockNumber(&row->tid) << 16 |
		   ItemPointerGetOffsetNumber(&row->tid);
}

static bool
block_exists(Relation heap, BlockNumber block)
{
	static uint64 version = 0;
	static BlockNumber blocks = 0;

	if (block >= blocks || version != ap_journal()->version)
	{
		blocks = RelationGetNumberOfBlocks(heap);
		version = ap_journal()->version;
	}
	return block < blocks;
}

/*
 * Does what ap_row_fetch_job() does, for a caller that fetches many rows and
 * has opened table "job" once for them all.
 */
bool
ap_row_fetch_job_from(Relation heap, ApRow *row, int64 id, uint64 locator)
{
	HeapTupleData tuple;
	Buffer buffer;
	bool found = false;

	ItemPointerSet(&tuple.t_self, locator >> 16, locator & 0xffff);
	if (locator != 0 && block_exists(heap, locator >> 16) &&
		heap_fetch(heap, SnapshotSelf, &tuple, &buffer, false))
	{
		copy_row(row, AP_TABLE_JOB, heap, &tuple, 0);
		ReleaseBuffer(buffer);
		found = ap_row_int64(row, JOB_ID) == id;
	}

	/*
	 * A search misses both versions of a row if its replacement commits between
	 * the visits to the index and to the heap.  So a job that is known to have
	 * had a row is looked for again.
	 */
	for (int looks = locator != 0 ? 3 : 1; looks > 0 && !found; looks--)
		found = ap_row_fetch(row, AP_TABLE_JOB, id, JOB_COLUMNS);
	return found;
}

/*
 * Fetches a job's row, and returns false if there is none.  "locator" is from
 * ap_row_locator(), or 0.  It is only a hint: if the row is no longer there, as
 * after VACUUM FULL, it is looked up by its id.
 */
bool
ap_row_fetch_job(ApRow *row, int64 id, uint64 locator)
{
	Relation heap = ap_table_open(AP_TABLE_JOB, false);
	bool found = ap_row_fetch_job_from(heap, row, id, locator);

	ap_table_close(heap, false);
	return found;
}
