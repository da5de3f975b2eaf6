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
 *index expressions must work whoever's job is being written, so they run as in
 *a maintenance command: as the table's owner, with a safe search_path.
 *
 * An error in an ordinary trigger becomes a warning.  A trigger that is ENABLE
 * ALWAYS is taken to be copying the table, so the write fails with it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "base/compat.h"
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

/*
 * An outcome is written while the job's transaction commits, when there is no
 * snapshot, and also if that transaction is read-only.  After an error, the
 * abort undoes all of this.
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
free_executor_state(EState *estate)
{
	ExecResetTupleTable(estate->es_tupleTable, false);
	ExecCloseResultRelations(estate);
	FreeExecutorState(estate);
}

static void
end_write(const Writer *writer)
{
	XactReadOnly = writer->was_read_only;
	PopActiveSnapshot();
	MemoryContextSwitchTo(writer->caller);
	free_executor_state(writer->estate);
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

/* "inserted" is NULL for a deletion. */
static void
fire_triggers(Relation heap, TupleTableSlot *inserted, ItemPointer deleted,
			  bool only_always)
{
	Writer writer = begin_write(heap);
	TriggerDesc *triggers = writer.target->ri_TrigDesc; /* our own copy */

	for (int i = 0; i < triggers->numtriggers; i++)
	{
		Trigger *trigger = &triggers->triggers[i];

		if (trigger->tgisinternal ||
			(only_always && trigger->tgenabled != TRIGGER_FIRES_ALWAYS))
			trigger->tgenabled = TRIGGER_DISABLED;
	}

	AfterTriggerBeginQuery();
	if (inserted != NULL)
		ExecARInsertTriggers(writer.estate, writer.target, inserted, NIL, NULL);
	else
		ExecARDeleteTriggers(writer.estate, writer.target, deleted, NULL, NULL,
							 false);
	AfterTriggerEndQuery(writer.estate);
	end_write(&writer);
}

/*
 * Outside a statement the transaction is ours, or is past firing its deferred
 * triggers, and any that a trigger of the DBA's sets off would be forgotten.
 */
static void
stop_deferring_outside_statement(void)
{
	if (!ActiveSnapshotSet())
		AfterTriggerSetState(makeNode(ConstraintsSetStmt));
}

/* Fires all the triggers or, if one fails, only those that must not be missed.
 */
static void
fire_triggers_safely(Relation heap, TupleTableSlot *inserted,
					 ItemPointer deleted)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(caller);
	PG_TRY();
	{
		fire_triggers(heap, inserted, deleted, false);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;

	if (error == NULL)
		return;
	if (error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	fire_triggers(heap, inserted, deleted, true);
	ereport(WARNING,
			errcode(error->sqlerrcode),
			errmsg("a trigger on table asyncpool.%s failed, and the row was written without it: %s",
				   RelationGetRelationName(heap), error->message));
}

/*
 * Inserts a tuple into a table that is open for writing, and returns its tid.
 * The arrays follow the table's attributes.  This may run any code of the
 * DBA's, and takes the transaction's snapshot.
 */
ItemPointerData
ap_customized_insert(ApTable table, Relation heap, const Datum *values,
					 const bool *nulls)
{
	TupleDesc descriptor = RelationGetDescr(heap);
	TupleTableSlot *slot;
	ItemPointerData tid;
	Writer writer;
	Oid user;
	int context;
	int level;

	stop_deferring_outside_statement();
	writer = begin_write(heap);
	slot = ExecInitExtraTupleSlot(writer.estate, descriptor, &TTSOpsVirtual);

	memcpy(slot->tts_values, values, sizeof(Datum) * descriptor->natts);
	memcpy(slot->tts_isnull, nulls, sizeof(bool) * descriptor->natts);
	ExecStoreVirtualTuple(slot);

	GetUserIdAndSecContext(&user, &context);
	SetUserIdAndSecContext(heap->rd_rel->relowner,
						   context | SECURITY_RESTRICTED_OPERATION);
	level = NewGUCNestLevel();
	(void) set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET,
							 PGC_S_SESSION, GUC_ACTION_SAVE, true, ERROR,
							 false);

	fill_defaults(table, &writer, slot);
	simple_table_tuple_insert(heap, slot);
	tid = slot->tts_tid;

	ExecOpenIndices(writer.target, false);
	(void) ap_insert_index_tuples(writer.target, slot, writer.estate);
	ExecCloseIndices(writer.target);

	AtEOXact_GUC(false, level);
	SetUserIdAndSecContext(user, context);

	if (heap->trigdesc && heap->trigdesc->trig_insert_after_row)
		fire_triggers_safely(heap, slot, NULL);
	end_write(&writer);
	return tid;
}

/* Fires the triggers for a tuple that has just been deleted. */
void
ap_customized_after_delete(Relation heap, ItemPointer tid)
{
	stop_deferring_outside_statement();
	if (heap->trigdesc && heap->trigdesc->trig_delete_after_row)
		fire_triggers_safely(heap, NULL, tid);
}
