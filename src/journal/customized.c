/*-------------------------------------------------------------------------
 *
 * customized.c
 *	  Writing a table of the journal that someone has added to.
 *
 * A DBA may add columns, indexes and triggers, and pg_repack adds a trigger by
 * which it learns of changes.  The executor attends to these, but none of them
 * may lose or alter a row of ours.  So constraints and foreign keys are not
 * checked, and the only triggers that fire are those AFTER each row.
 *
 * Triggers run as the current user, as they do on any table.  Defaults and
 * index expressions must work whoever's job is being written, so they run as in
 * a maintenance command: as the table's owner, with a safe search_path.
 *
 * An error in an ordinary trigger becomes a warning.  A trigger that is ENABLE
 * ALWAYS is taken to be copying the table, so the write fails with it.
 *
 * The caller must not hold the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "base/compat.h"
#include "base/rights.h"
#include "base/subtransaction.h"
#include "commands/trigger.h"
#include "journal/customized.h"
#include "journal/layout.h"
#include "miscadmin.h"
#include "rewrite/rewriteHandler.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

typedef struct Writer
{
	EState *estate;
	ResultRelInfo *target;
	MemoryContext caller;
	bool was_read_only;
} Writer;

/* A row for which triggers are to fire */
typedef struct Change
{
	Relation heap;
	TupleTableSlot *inserted; /* NULL for a deletion */
	ItemPointer deleted;
	bool only_always; /* fire only the triggers that are ENABLE ALWAYS */
} Change;

/*
 * Sets up what the executor needs, until end_write().  That includes a snapshot
 * and leave to write, because an outcome is written while the job's transaction
 * commits, when it has no snapshot, and even if it is read-only.  After an
 * error, the abort undoes all of this.
 */
static Writer
begin_write(Relation heap)
{
	Writer writer = {CreateExecutorState(), NULL, CurrentMemoryContext,
					 XactReadOnly};

	MemoryContextSwitchTo(writer.estate->es_query_cxt);
	writer.target = makeNode(ResultRelInfo);
	InitResultRelInfo(writer.target, heap, 0, NULL, 0);
	PushActiveSnapshot(GetTransactionSnapshot());
	XactReadOnly = false;
	return writer;
}

static void
end_write(const Writer *writer)
{
	XactReadOnly = writer->was_read_only;
	PopActiveSnapshot();
	MemoryContextSwitchTo(writer->caller);
	ExecResetTupleTable(writer->estate->es_tupleTable, false);
	ExecCloseResultRelations(writer->estate);
	FreeExecutorState(writer->estate);
}

/* Gives their defaults to the null columns that this library does not know. */
static void
fill_defaults(ApTable table, const Writer *writer, TupleTableSlot *slot)
{
	Relation heap = writer->target->ri_RelationDesc;
	const ApLayout *layout = ap_layout(table, heap);
	ExprContext *context = GetPerTupleExprContext(writer->estate);
	Bitmapset *known = NULL;

	for (int column = 0; column < AP_MAX_COLUMNS; column++)
		known = bms_add_member(known, layout->attributes[column]);
	context->ecxt_scantuple = slot; /* for a generated column */

	for (int i = 0; i < RelationGetNumberOfAttributes(heap); i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(heap), i);
		Node *expression;

		if (attribute->attisdropped ||
			bms_is_member(attribute->attnum, known) ||
			(!slot->tts_isnull[i] && !attribute->attgenerated))
			continue;

		expression = build_column_default(heap, attribute->attnum);
		if (expression != NULL)
			slot->tts_values[i] = ExecEvalExpr(
				ExecPrepareExpr((Expr *) expression, writer->estate), context,
				&slot->tts_isnull[i]);
		if (slot->tts_isnull[i] && attribute->attnotnull)
			ereport(ERROR,
					errcode(ERRCODE_NOT_NULL_VIOLATION),
					errmsg("column \"%s\" of table asyncpool.%s needs a default",
						   NameStr(attribute->attname),
						   RelationGetRelationName(heap)));
	}
}

/* Fires the user's AFTER ROW triggers for a Change. */
static void
fire_triggers(void *arg)
{
	const Change *change = arg;
	Writer writer = begin_write(change->heap);
	TriggerDesc *triggers = writer.target->ri_TrigDesc; /* our own copy */

	for (int i = 0; i < triggers->numtriggers; i++)
	{
		Trigger *trigger = &triggers->triggers[i];

		if (trigger->tgisinternal ||
			(change->only_always && trigger->tgenabled != TRIGGER_FIRES_ALWAYS))
			trigger->tgenabled = TRIGGER_DISABLED;
	}

	AfterTriggerBeginQuery();
	if (change->inserted != NULL)
		ExecARInsertTriggers(writer.estate, writer.target, change->inserted,
							 NIL, NULL);
	else
		ExecARDeleteTriggers(writer.estate, writer.target, change->deleted,
							 NULL, NULL, false);
	AfterTriggerEndQuery(writer.estate);
	end_write(&writer);
}

/*
 * Does SET CONSTRAINTS ALL IMMEDIATE if no statement is running.  The
 * transaction is then either one of our own, or is committing and has already
 * fired its deferred triggers.  A deferred trigger that a DBA's trigger queued
 * now would never fire.
 */
static void
stop_deferring_outside_statement(void)
{
	if (!ActiveSnapshotSet())
		AfterTriggerSetState(makeNode(ConstraintsSetStmt));
}

/*
 * Fires all the triggers.  If one fails, undoes them all, fires again only
 * those that are ENABLE ALWAYS, and reports the failure as a warning.
 */
static void
fire_triggers_safely(Change change)
{
	ErrorData *error = ap_try_in_subtransaction(fire_triggers, &change);

	if (error == NULL)
		return;
	if (error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	change.only_always = true;
	fire_triggers(&change);
	ereport(WARNING,
			errcode(error->sqlerrcode),
			errmsg("a trigger on table asyncpool.%s failed, and the row was written without it: %s",
				   RelationGetRelationName(change.heap), error->message));
}

/*
 * Inserts a tuple into a table that is open for writing, and returns its tid.
 * The arrays follow the table's attributes.  This may run any code of the
 * DBA's, and takes the transaction's snapshot.  Fails if a default, an index or
 * an ENABLE ALWAYS trigger does.
 */
ItemPointerData
ap_customized_insert(ApTable table, Relation heap, const Datum *values,
					 const bool *nulls)
{
	TupleDesc descriptor = RelationGetDescr(heap);
	TupleTableSlot *slot;
	ItemPointerData tid;
	Writer writer;
	ApRestriction saved;

	stop_deferring_outside_statement();
	writer = begin_write(heap);
	slot = ExecInitExtraTupleSlot(writer.estate, descriptor, &TTSOpsVirtual);

	memcpy(slot->tts_values, values, sizeof(Datum) * descriptor->natts);
	memcpy(slot->tts_isnull, nulls, sizeof(bool) * descriptor->natts);
	ExecStoreVirtualTuple(slot);

	saved = ap_restriction_begin(heap->rd_rel->relowner);
	(void) set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET,
							 PGC_S_SESSION, GUC_ACTION_SAVE, true, ERROR,
							 false);

	fill_defaults(table, &writer, slot);
	simple_table_tuple_insert(heap, slot);
	tid = slot->tts_tid;

	ExecOpenIndices(writer.target, false);
	(void) ap_insert_index_tuples(writer.target, slot, writer.estate);
	ExecCloseIndices(writer.target);

	ap_restriction_end(saved);

	if (heap->trigdesc && heap->trigdesc->trig_insert_after_row)
		fire_triggers_safely((Change){heap, .inserted = slot});
	end_write(&writer);
	return tid;
}

/*
 * Fires the triggers for a tuple that has just been deleted from a table that
 * is open for writing.  Fails if an ENABLE ALWAYS trigger does.
 */
void
ap_customized_after_delete(Relation heap, ItemPointer tid)
{
	stop_deferring_outside_statement();
	if (heap->trigdesc && heap->trigdesc->trig_delete_after_row)
		fire_triggers_safely((Change){heap, .deleted = tid});
}
