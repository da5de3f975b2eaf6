/*-------------------------------------------------------------------------
 *
 * read.c
 *	  Reading the journal.
 *
 * Reads see what is committed at this moment, and this transaction's own
 * writes, whatever its snapshot.  They neither fix that snapshot nor take
 * predicate locks, so they do not affect a user's isolation level.  No lock
 * outlasts a read, so neither a long job nor a long wait holds up VACUUM FULL
 * or DROP EXTENSION.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/heaptoast.h"
#include "access/table.h"
#include "catalog/pg_type.h"
#include "journal/read.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

/* Values stored out of line can be reached only while a snapshot is held. */
Snapshot
ap_guard_snapshot(void)
{
	return RegisterSnapshot(GetCatalogSnapshot(RelationRelationId));
}

/* A copy that depends on neither the buffer nor the TOAST table */
static HeapTuple
detach_tuple(HeapTuple tuple, Relation heap)
{
	Snapshot guard;

	if (!HeapTupleHasExternal(tuple))
		return heap_copytuple(tuple);
	guard = ap_guard_snapshot();
	tuple = toast_flatten_tuple(tuple, RelationGetDescr(heap));
	UnregisterSnapshot(guard);
	return tuple;
}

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
	Assert(scan->key_count < AP_SCAN_KEYS && scan->scan == NULL);
	ScanKeyInit(&scan->keys[scan->key_count++], (AttrNumber) (column + 1),
				strategy, test, value);
}

/* Conditions must come in the order of the index's columns. */
void
ap_scan_where(ApScan *scan, int column, Datum value)
{
	Oid type =
		TupleDescAttr(ap_table_descriptor(scan->table), column)->atttypid;

	add_key(scan, column, BTEqualStrategyNumber,
			type == INT8OID ? F_INT8EQ :
			type == TEXTOID ? F_TEXTEQ :
							  F_OIDEQ,
			value);
}

void
ap_scan_from(ApScan *scan, int column, int64 value)
{
	add_key(scan, column, BTGreaterEqualStrategyNumber, F_INT8GE,
			Int64GetDatum(value));
}

void
ap_scan_before(ApScan *scan, int column, int64 value)
{
	add_key(scan, column, BTLessStrategyNumber, F_INT8LT, Int64GetDatum(value));
}

/* The row is good until the next call, unless ap_scan_keep() is applied. */
bool
ap_scan_next(ApScan *scan, ApRow *row)
{
	CHECK_FOR_INTERRUPTS();
	if (scan->scan == NULL)
	{
		scan->heap = ap_table_open(scan->table, AccessShareLock);
		scan->btree = index_open(
			ap_journal()->indexes[scan->table][scan->index], AccessShareLock);
		scan->guard = ap_guard_snapshot();
		InitDirtySnapshot(scan->dirty);
		scan->scan = systable_beginscan_ordered(
			scan->heap, scan->btree,
			scan->uncommitted ? &scan->dirty : SnapshotSelf, scan->key_count,
			scan->keys);
	}

	scan->tuple = systable_getnext_ordered(
		scan->scan,
		scan->backward ? BackwardScanDirection : ForwardScanDirection);
	if (scan->tuple)
		ap_row_from_tuple(row, scan->table, scan->tuple);
	return scan->tuple != NULL;
}

void
ap_scan_keep(ApScan *scan, ApRow *row)
{
	HeapTuple tuple = scan->tuple;

	if (scan->wanted > 0 && HeapTupleHasExternal(tuple))
	{
		memset(&row->nulls[scan->wanted], true, AP_MAX_COLUMNS - scan->wanted);
		tuple = ap_row_to_tuple(row);
		tuple->t_self = row->tid;
	}
	ap_row_from_tuple(row, scan->table, detach_tuple(tuple, scan->heap));
}

void
ap_scan_end(ApScan *scan)
{
	if (scan->scan == NULL)
		return;
	systable_endscan_ordered(scan->scan);
	UnregisterSnapshot(scan->guard);
	index_close(scan->btree, AccessShareLock);
	table_close(scan->heap, AccessShareLock);
}

/* Keeps the first row and ends the scan.  With none, the row is all nulls. */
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

/* For the tables whose primary key is an id */
bool
ap_row_fetch(ApRow *row, ApTable table, int64 id, int wanted)
{
	ApScan scan;

	ap_scan_init(&scan, table, AP_INDEX_PRIMARY);
	scan.wanted = wanted;
	ap_scan_where(&scan, 0, Int64GetDatum(id));
	return ap_scan_one(&scan, row);
}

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

/* Fetches a job's row from where it was, or by its id if it has been moved. */
bool
ap_row_fetch_job(ApRow *row, int64 id, uint64 locator)
{
	Relation heap = ap_table_open(AP_TABLE_JOB, AccessShareLock);
	HeapTupleData tuple;
	Buffer buffer;
	bool found = false;

	ItemPointerSet(&tuple.t_self, locator >> 16, locator & 0xffff);
	if (locator != 0 && block_exists(heap, locator >> 16) &&
		heap_fetch(heap, SnapshotSelf, &tuple, &buffer, false))
	{
		ap_row_from_tuple(row, AP_TABLE_JOB, detach_tuple(&tuple, heap));
		ReleaseBuffer(buffer);
		found = ap_row_int64(row, JOB_ID) == id;
	}
	table_close(heap, AccessShareLock);
	return found || ap_row_fetch(row, AP_TABLE_JOB, id, JOB_COLUMNS);
}
