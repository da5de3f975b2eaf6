/*-------------------------------------------------------------------------
 *
 * write.c
 *	  Writing the journal.
 *
 * Rows go straight to the heap and its indexes, at a third of the cost of a
 * query, and so with no check of privileges and no triggers.  No two
 * transactions write the same row: see txn/actions.h.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "executor/executor.h"
#include "journal/read.h"
#include "journal/write.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

/*
 * What it takes to maintain a table's indexes, kept between transactions.
 * They are whichever it has: REINDEX CONCURRENTLY, or a DBA, may add some.
 */
typedef struct Indexer
{
	uint64 version;
	EState *estate; /* owns the memory */
	TupleTableSlot *slot;
	List *oids;
	List *infos;
} Indexer;

static Indexer indexers[AP_TABLES];

static void
build_indexer(Indexer *indexer, ApTable table, Relation heap)
{
	uint64 version = ap_journal()->version;
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	ListCell *cell;

	if (indexer->estate)
		FreeExecutorState(indexer->estate);
	memset(indexer, 0, sizeof(Indexer));
	indexer->estate = CreateExecutorState();

	MemoryContextSwitchTo(indexer->estate->es_query_cxt);
	indexer->slot =
		MakeSingleTupleTableSlot(ap_table_descriptor(table), &TTSOpsVirtual);
	GetPerTupleExprContext(indexer->estate)->ecxt_scantuple = indexer->slot;
	indexer->oids = RelationGetIndexList(heap);
	foreach(cell, indexer->oids)
	{
		Relation index = index_open(lfirst_oid(cell), RowExclusiveLock);
		IndexInfo *info = BuildIndexInfo(index);

		info->ii_PredicateState =
			ExecPrepareQual(info->ii_Predicate, indexer->estate);
		indexer->infos = lappend(indexer->infos, info);
		index_close(index, NoLock);
	}
	MemoryContextSwitchTo(caller);
	indexer->version = version;
}

static void
index_row(ApRow *row, Relation heap)
{
	Indexer *indexer = &indexers[row->table];
	TupleTableSlot *slot;
	ListCell *oid_cell;
	ListCell *info_cell;

	if (indexer->version != ap_journal()->version)
		build_indexer(indexer, row->table, heap);

	slot = ExecClearTuple(indexer->slot);
	memcpy(slot->tts_values, row->values,
		   sizeof(Datum) * slot->tts_tupleDescriptor->natts);
	memcpy(slot->tts_isnull, row->nulls,
		   sizeof(bool) * slot->tts_tupleDescriptor->natts);
	ExecStoreVirtualTuple(slot);

	forboth(oid_cell, indexer->oids, info_cell, indexer->infos)
	{
		IndexInfo *info = lfirst(info_cell);
		Datum values[INDEX_MAX_KEYS];
		bool nulls[INDEX_MAX_KEYS];
		Relation index;

		if (!info->ii_ReadyForInserts ||
			!ExecQual(info->ii_PredicateState,
					  GetPerTupleExprContext(indexer->estate)))
			continue;
		FormIndexDatum(info, slot, indexer->estate, values, nulls);
		index = index_open(lfirst_oid(oid_cell), RowExclusiveLock);
		info->ii_Context = CurrentMemoryContext;
		info->ii_AmCache = NULL;
		index_insert(index, values, nulls, &row->tid, heap,
					 info->ii_Unique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO,
					 false, info);
		index_close(index, NoLock);
	}
	ResetPerTupleExprContext(indexer->estate);
}

void
ap_row_insert(ApRow *row)
{
	Relation heap = ap_table_open(row->table, RowExclusiveLock);
	HeapTuple tuple = ap_row_to_tuple(row);
	Snapshot guard = InvalidSnapshot;

	/* Storing a value needs no snapshot, but the server asserts that there is
	 * one. */
#ifdef USE_ASSERT_CHECKING
	guard = ap_guard_snapshot();
#endif

	simple_heap_insert(heap, tuple);
	UnregisterSnapshot(guard);
	row->tid = tuple->t_self;
	heap_freetuple(tuple);
	index_row(row, heap);
	table_close(heap, NoLock);
}

/* Deletes the row that a scan has just returned. */
void
ap_scan_delete(ApScan *scan)
{
	LockRelationOid(RelationGetRelid(scan->heap), RowExclusiveLock);

	/* This very command may have inserted it. */
	if (TransactionIdIsCurrentTransactionId(
			HeapTupleHeaderGetRawXmin(scan->tuple->t_data)))
		CommandCounterIncrement();
	simple_heap_delete(scan->heap, &scan->tuple->t_self);
}

/* Deletes the row that has the same primary key, if there is one. */
void
ap_row_delete(const ApRow *row)
{
	ApScan scan;
	ApRow old;

	ap_scan_init(&scan, row->table, AP_INDEX_PRIMARY);
	ap_scan_where(&scan, 0, row->values[0]);
	if (ap_scan_next(&scan, &old))
		ap_scan_delete(&scan);
	ap_scan_end(&scan);
}

/* Inserts a row in place of the one with the same primary key, if any. */
void
ap_row_replace(ApRow *row)
{
	ap_row_delete(row);
	ap_row_insert(row);
}
