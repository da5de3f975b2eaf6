/*-------------------------------------------------------------------------
 *
 * write.c
 *	  Writing the journal.
 *
 * Rows go straight to the heap and its indexes, at a third of the cost of a
 * query, and so with no check of privileges.  A row is changed by deleting it
 * and inserting another.  No two transactions write the same row: see
 * scheduler/action_log.c.
 *
 * This file is enough for the tables as installed.  Whatever a DBA has added to
 * one is left to the executor, through customized.c.  That could write every
 * table, but would cost a trivial job two thirds more: submitting and running
 * "SELECT 1" takes 76,000 instructions this way, and 127,000 with
 * ApLayout.customized forced on (counted by callgrind on PostgreSQL 15).
 *
 * Everything here needs a transaction, and leaves the table locked until that
 * ends.  The caller must not hold the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "base/scratch.h"
#include "executor/tuptable.h"
#include "journal/customized.h"
#include "journal/layout.h"
#include "journal/write.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

/* Does the index, if it is partial, leave out this row? */
static inline bool
is_left_out(const ApRow *row, const ApIndexDefinition *index)
{
	int key = index->keys[0];

	return !ap_row_has(row, key) ||
		   (index->left_out != 0 &&
			DatumGetChar(row->values[key]) == index->left_out);
}

/* Adds new rows to the indexes of a table that is not customized. */
static inline void
index_rows(ApRow **rows, int count, Relation heap, bool replacing)
{
	ApTable table = rows[0]->table;
	const ApLayout *layout = ap_layout(table, heap);

	for (int index = 0; index < AP_INDEXES; index++)
	{
		const ApIndexDefinition *definition = &ap_tables[table].indexes[index];
		Relation btree = NULL;

		if (!OidIsValid(layout->indexes[index]))
			continue;
		for (ApRow **row = rows; row < rows + count; row++)
		{
			Datum values[AP_MAX_INDEX_KEYS];
			bool nulls[AP_MAX_INDEX_KEYS];

			if (layout->partial[index] && is_left_out(*row, definition))
				continue;
			for (int i = 0; i < definition->key_count; i++)
			{
				values[i] = (*row)->values[definition->keys[i]];
				nulls[i] = (*row)->nulls[definition->keys[i]];
			}
			if (btree == NULL)
				btree = index_open(layout->indexes[index], RowExclusiveLock);

			/*
			 * When replacing a row, skip the check for uniqueness: nobody else
			 * can have taken the key, and checking would visit all its dead
			 * versions.  A B-tree makes no use of the IndexInfo, so none is
			 * passed.
			 */
			index_insert(btree, values, nulls, &(*row)->tid, heap,
						 index == AP_INDEX_PRIMARY && !replacing ?
							 UNIQUE_CHECK_YES :
							 UNIQUE_CHECK_NO,
						 false, NULL);
		}
		if (btree)
			index_close(btree, NoLock);
	}
}

/*
 * Inserts a row.  If it replaces the tuple "old", it keeps that tuple's values
 * for the columns that this library does not know.
 */
static void
insert(ApRow *row, Relation heap, HeapTuple old)
{
	const ApLayout *layout = ap_layout(row->table, heap);
	HeapTuple kept = layout->has_other_columns ? old : NULL;
	Snapshot guard = InvalidSnapshot;
	HeapTuple tuple;

	ap_row_check_encoding(row);
	if (layout->customized)
	{
		Datum values[MaxHeapAttributeNumber];
		bool nulls[MaxHeapAttributeNumber];

		ap_row_to_attributes(row, heap, kept, values, nulls);
		row->tid = ap_customized_insert(row->table, heap, values, nulls);
		return;
	}

	/*
	 * Storing a value needs no snapshot, but the server asserts that there is
	 * one.
	 */
#ifdef USE_ASSERT_CHECKING
	guard = ap_guard_snapshot();
#endif
	tuple = ap_row_to_tuple(row, heap, kept);
	simple_heap_insert(heap, tuple);
	UnregisterSnapshot(guard);
	row->tid = tuple->t_self;
	heap_freetuple(tuple);

	index_rows(&row, 1, heap, old != NULL);
}

/*
 * Inserts a row, and sets its tid.  Fails if its primary key is taken, or if
 * ap_row_check_encoding() refuses it.
 */
void
ap_row_insert(ApRow *row)
{
	Relation heap = ap_table_open(row->table, true);

	insert(row, heap, NULL);
	ap_table_close(heap, true);
}

/* Inserts rows into a table that is not customized, a page at a time. */
static void
insert_together(ApRow **rows, int count, Relation heap)
{
	MemoryContext scratch = ap_scratch_begin();
	TupleTableSlot **slots = palloc(sizeof(TupleTableSlot *) * count);
	Snapshot guard = ap_guard_snapshot();

	/* Slots do not pin a copy, so they can go with their memory context. */
	TupleDesc descriptor = CreateTupleDescCopy(RelationGetDescr(heap));

	for (int i = 0; i < count; i++)
	{
		Datum values[MaxHeapAttributeNumber];
		bool nulls[MaxHeapAttributeNumber];

		ap_row_to_attributes(rows[i], heap, NULL, values, nulls);
		slots[i] = MakeSingleTupleTableSlot(descriptor, &TTSOpsHeapTuple);
		ExecStoreHeapTuple(heap_form_tuple(descriptor, values, nulls), slots[i],
						   true);
	}
	heap_multi_insert(heap, slots, count, GetCurrentCommandId(true), 0, NULL);
	UnregisterSnapshot(guard);

	for (int i = 0; i < count; i++)
		rows[i]->tid = slots[i]->tts_tid;
	index_rows(rows, count, heap, false);
	ap_scratch_end(scratch);
}

/*
 * Does what ap_row_insert() does for each of some rows of one table, at less
 * cost.
 */
void
ap_rows_insert(ApRow **rows, int count)
{
	Relation heap = ap_table_open(rows[0]->table, true);

	if (count > 1 && !ap_layout(rows[0]->table, heap)->customized)
	{
		for (int i = 0; i < count; i++)
			ap_row_check_encoding(rows[i]);
		insert_together(rows, count, heap);
	}
	else
	{
		for (int i = 0; i < count; i++)
			insert(rows[i], heap, NULL);
	}
	ap_table_close(heap, true);
}

/* Deletes the row that a scan for writing has just returned. */
void
ap_scan_delete(ApScan *scan)
{
	Assert(scan->writing);

	/* This very command may have inserted it. */
	if (TransactionIdIsCurrentTransactionId(
			HeapTupleHeaderGetRawXmin(scan->tuple->t_data)))
		CommandCounterIncrement();
	simple_heap_delete(scan->heap, &scan->tuple->t_self);

	if (ap_layout(scan->table, scan->heap)->customized)
		ap_customized_after_delete(scan->heap, &scan->tuple->t_self);
}

/*
 * Deletes the row with this key, if there is one.  Leaves the scan open, with
 * the deleted tuple or NULL in scan->tuple.
 */
static void
delete_key(ApScan *scan, ApTable table, Datum key)
{
	ApRow old;

	ap_scan_init_for_key(scan, table, key);
	scan->writing = true;
	if (ap_scan_next(scan, &old))
		ap_scan_delete(scan);
}

/* Deletes the row that has the given primary key, if there is one. */
void
ap_key_delete(ApTable table, Datum key)
{
	ApScan scan;

	delete_key(&scan, table, key);
	ap_scan_end(&scan);
}

/*
 * Deletes the row that has the same primary key as this one, if there is one.
 */
void
ap_row_delete(const ApRow *row)
{
	ap_key_delete(row->table, row->values[0]);
}

/* Like ap_row_insert(), but in place of any row with the same primary key. */
void
ap_row_replace(ApRow *row)
{
	ApScan scan;

	delete_key(&scan, row->table, row->values[0]);
	insert(row, scan.heap, scan.tuple);
	ap_scan_end(&scan);
}
