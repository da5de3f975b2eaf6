/*-------------------------------------------------------------------------
 *
 * guard.c
 *	  The triggers that stand between SQL and the journal.
 *
 * They fire for restores and subscriptions, and for anyone who writes the
 * tables by hand, whatever session_replication_role says.  They do not fire for
 * our own writes.
 *
 * The scheduler's lock is taken only in upkeep/arrival.c.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/tableam.h"
#include "api/arguments.h"
#include "commands/extension.h"
#include "commands/trigger.h"
#include "journal/layout.h"
#include "journal/marker.h"
#include "miscadmin.h"
#include "replication/logicalworker.h"
#include "upkeep/arrival.h"
#include "utils/acl.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

static TriggerData *
trigger_data(FunctionCallInfo fcinfo, bool for_row)
{
	TriggerData *data = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo) ||
		(bool) TRIGGER_FIRED_FOR_ROW(data->tg_event) != for_row)
		ereport(ERROR,
				errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function must be called as a trigger"));
	return data;
}

/*
 * Whoever can write the journal can run SQL as any role, and no REVOKE stops
 * pg_write_all_data, so only the table's owner is let through.
 */
static void
check_writer(Relation heap)
{
	if (!has_privs_of_role(GetUserId(), heap->rd_rel->relowner))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE,
					   RelationGetRelationName(heap));
}

/* Finds which of our tables this is.  Returns false if it is none of them. */
static bool
identify_table(Relation heap, ApTable *table)
{
	const ApJournal *journal = ap_journal();

	for (*table = 0; *table < AP_TABLES; (*table)++)
	{
		if (journal->tables[*table] == RelationGetRelid(heap))
			return true;
	}
	return false;
}

/*
 * Refuses a DELETE or TRUNCATE of a table that has rows.  Shared memory would
 * go on without them, and disagree with the journal.
 */
static void
refuse_to_empty(Relation heap)
{
	TableScanDesc scan = table_beginscan(heap, SnapshotSelf, 0, NULL);
	TupleTableSlot *slot = table_slot_create(heap, NULL);
	bool has_rows = table_scan_getnextslot(scan, ForwardScanDirection, slot);

	ExecDropSingleTupleTableSlot(slot);
	table_endscan(scan);
	if (has_rows)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot delete the rows of table asyncpool.%s directly",
					   RelationGetRelationName(heap)),
				errhint("Leave schema asyncpool out, and use asyncpool.remove(), uncron() and drop_pool(). "
						"To forget everything, drop the extension and create it again."));
}

/*
 * _guard_journal(): the trigger that fires before each statement that writes a
 * table, and after TRUNCATE.  It refuses anyone but the table's owner, leaves a
 * marker when rows are copied in, and keeps our rows from being deleted.
 */
AP_SQL_FUNCTION(asyncpool_guard_journal)
{
	TriggerData *data = trigger_data(fcinfo, false);
	TriggerEvent event = data->tg_event;
	Relation heap = data->tg_relation;
	ApTable table;
	bool known = identify_table(heap, &table);

	check_writer(heap);
	if (TRIGGER_FIRED_BY_INSERT(event))
	{
		if (known && (table == AP_TABLE_JOB || table == AP_TABLE_STATE))
			ap_marker_note_copy(table);
	}
	else if (IsLogicalWorker())
	{
		if (known && TRIGGER_FIRED_BY_TRUNCATE(event) &&
			TRIGGER_FIRED_BEFORE(event))
			ap_arrival_before_truncate(table);
		else if (known && TRIGGER_FIRED_BY_TRUNCATE(event))
			ap_arrival_after_truncate();
	}
	else if (!TRIGGER_FIRED_BY_UPDATE(event) && TRIGGER_FIRED_BEFORE(event) &&
			 !creating_extension)
		refuse_to_empty(heap);
	return PointerGetDatum(NULL);
}

/* Returns the tuple to insert, as ap_arrival_insert() has changed it. */
static HeapTuple
admit_tuple(ApTable table, Relation heap, HeapTuple tuple)
{
	TupleDesc descriptor = RelationGetDescr(heap);
	Datum *values = palloc(sizeof(Datum) * descriptor->natts);
	bool *nulls = palloc(sizeof(bool) * descriptor->natts);
	ApRow row;

	/* A null key is left for the table's constraint to refuse. */
	ap_row_from_tuple(&row, table, heap, tuple);
	if (!ap_row_has(&row, 0))
		return tuple;
	ap_arrival_insert(&row);

	ap_row_to_attributes(&row, heap, tuple, values, nulls);
	return heap_form_tuple(descriptor, values, nulls);
}

/*
 * _admit_row(): the trigger that fires before each row is written by SQL or a
 * subscription.  It refuses anyone but the table's owner, and has
 * upkeep/arrival.c change an inserted row, or veto a publisher's UPDATE or
 * DELETE.
 */
AP_SQL_FUNCTION(asyncpool_admit_row)
{
	TriggerData *data = trigger_data(fcinfo, true);
	Relation heap = data->tg_relation;
	bool updating = TRIGGER_FIRED_BY_UPDATE(data->tg_event);
	HeapTuple tuple = updating ? data->tg_newtuple : data->tg_trigtuple;
	ApTable table;
	ApRow old;
	ApRow new;

	/* A subscription fires no trigger for the statement. */
	check_writer(heap);

	if (!identify_table(heap, &table))
		return PointerGetDatum(tuple);
	if (TRIGGER_FIRED_BY_INSERT(data->tg_event))
		return PointerGetDatum(admit_tuple(table, heap, tuple));
	if (!IsLogicalWorker())
		return PointerGetDatum(tuple);

	ap_row_from_tuple(&old, table, heap, data->tg_trigtuple);
	if (!updating)
		return PointerGetDatum(ap_arrival_delete(&old) ? tuple : NULL);
	ap_row_from_tuple(&new, table, heap, tuple);
	return PointerGetDatum(
		ap_arrival_may_update(&old) && ap_arrival_may_update(&new) ? tuple :
																	 NULL);
}
