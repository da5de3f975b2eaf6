/*-------------------------------------------------------------------------
 *
 * result.c
 *	  Keeping the rows that a job returns.
 *
 * A receiver is local to its process.  The caller must not hold the scheduler's
 * lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/settings.h"
#include "catalog/pg_type.h"
#include "exec/result.h"
#include "executor/tuptable.h"
#include "journal/shape_set.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "values/arrays.h"
#include "values/value_io.h"

typedef struct Receiver
{
	DestReceiver public;
	MemoryContext context;
	MemoryContext per_row;
	int columns;
	Datum names; /* 0 until a statement returns rows */
	Oid *types;
	bool has_rows;
	ApValueWriter writer;	 /* valid once there are rows */
	Datum shapes;			 /* 0 if the values need none */
	ArrayBuildState *values; /* NULL once there are too many */
	int64 bytes;
} Receiver;

static void
start_rows(DestReceiver *self, int operation, TupleDesc descriptor)
{
	Receiver *receiver = (Receiver *) self;
	MemoryContext caller = MemoryContextSwitchTo(receiver->context);
	int columns = descriptor->natts;
	Datum *names = palloc(sizeof(Datum) * columns);
	Oid *types = palloc(sizeof(Oid) * columns);

	for (int i = 0; i < columns; i++)
	{
		names[i] =
			CStringGetTextDatum(NameStr(TupleDescAttr(descriptor, i)->attname));

		/* Store the base type, so that readers do not run a domain's checks. */
		types[i] = getBaseType(TupleDescAttr(descriptor, i)->atttypid);
	}
	receiver->columns = columns;
	receiver->names = ap_texts_pack(columns, names, NULL);
	receiver->types = types;
	receiver->has_rows = false;
	receiver->shapes = 0;
	receiver->values = initArrayResult(TEXTOID, receiver->context, false);
	receiver->per_row = AllocSetContextCreate(
		receiver->context, "asyncpool result row", ALLOCSET_SMALL_SIZES);
	receiver->bytes = 0;
	MemoryContextSwitchTo(caller);
}

static bool
receive_row(TupleTableSlot *slot, DestReceiver *self)
{
	Receiver *receiver = (Receiver *) self;
	MemoryContext caller;
	Datum *values;

	if (receiver->values == NULL)
		return true;

	slot_getallattrs(slot);
	caller = MemoryContextSwitchTo(receiver->context);

	/* Take the shapes only now, as the statement may have altered the types. */
	if (!receiver->has_rows)
		ap_writer_init(&receiver->writer, receiver->columns, receiver->types);
	receiver->has_rows = true;

	MemoryContextSwitchTo(receiver->per_row);
	values = memcpy(palloc(sizeof(Datum) * receiver->columns), slot->tts_values,
					sizeof(Datum) * receiver->columns);
	receiver->bytes +=
		receiver->columns +
		ap_writer_convert(&receiver->writer, values, slot->tts_isnull);
	if (receiver->bytes > ap_max_result_size())
		receiver->values = NULL;
	for (int i = 0; receiver->values && i < receiver->columns; i++)
		accumArrayResult(receiver->values, values[i], slot->tts_isnull[i],
						 TEXTOID, receiver->context);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(receiver->per_row);
	return true;
}

static void
end_rows(DestReceiver *self)
{
	Receiver *receiver = (Receiver *) self;
	MemoryContext caller = MemoryContextSwitchTo(receiver->context);
	const ApShapeSet *shapes;

	if (receiver->has_rows && receiver->values &&
		(shapes = ap_writer_finish(&receiver->writer)) != NULL)
		receiver->shapes = ap_shape_set_pack(shapes);
	MemoryContextSwitchTo(caller);
}

/*
 * Returns a receiver that keeps the rows of the last statement to return any,
 * as text.  Once they exceed asyncpool.max_result_size, it keeps only the names
 * and types of the columns.  It allocates in the current memory context, which
 * must outlast the job's transactions.
 */
DestReceiver *
ap_result_receiver(void)
{
	Receiver *receiver = palloc0(sizeof(Receiver));

	/* Any kind will do that the server does not treat specially. */
	receiver->public = (DestReceiver){receive_row, start_rows, end_rows,
									  None_Receiver->rDestroy, DestDebug};
	receiver->context = CurrentMemoryContext;
	return &receiver->public;
}

/*
 * Puts what a receiver has kept in the result columns of a state row, which
 * then points into the receiver's memory.
 */
void
ap_result_store(DestReceiver *self, ApRow *outcome)
{
	Receiver *receiver = (Receiver *) self;

	if (receiver->names == 0)
		return;
	ap_row_set(outcome, STATE_RESULT_NAMES, receiver->names);
	ap_row_set(outcome, STATE_RESULT_TYPES,
			   ap_types_pack(receiver->columns, receiver->types));
	if (receiver->shapes != 0)
		ap_row_set(outcome, STATE_RESULT_SHAPES, receiver->shapes);
	if (receiver->values)
		ap_row_set(outcome, STATE_RESULT_VALUES,
				   ap_texts_pack(receiver->values->nelems,
								 receiver->values->dvalues,
								 receiver->values->dnulls));
}
