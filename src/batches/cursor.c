/*-------------------------------------------------------------------------
 *
 * cursor.c
 *	  Walking along the keys of a table.
 *
 * The queries are ordinary ones, so the rights and the row security of the
 * current user apply.  A key is an array with a value for each key column, and
 * a range is two keys in one array.  Results are made in the caller's memory
 * context.
 *
 * Nothing here may be called under the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "batches/cursor.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/datum.h"
#include "utils/portal.h"

typedef struct ApCursor
{
	const ApSource *source;
	MemoryContext context;
	Portal portal;

	/* If set, rows that are late for it are passed over. */
	const ApOutset *outset;
} ApCursor;

/* Returns the key columns as a list, with "suffix" after each. */
static char *
column_list(const ApSource *source, const char *suffix)
{
	StringInfoData list;

	initStringInfo(&list);
	for (int i = 0; i < source->width; i++)
		appendStringInfo(&list, "%s%s%s", i > 0 ? ", " : "",
						 quote_identifier(source->columns[i]), suffix);
	return list.data;
}

static char *
parameter_list(const ApSource *source, int first)
{
	StringInfoData list;

	initStringInfo(&list);
	for (int i = 0; i < source->width; i++)
		appendStringInfo(&list, "%s$%d", i > 0 ? ", " : "", first + i);
	return list.data;
}

/*
 * The query's parameters are "range", unless that is NULL.  It is not declared
 * read-only, so that it takes a snapshot after it has its locks.  To an older
 * one, a partition that has been rewritten meanwhile would look empty.
 */
static void
open_query(ApCursor *cursor, const ApSource *source, const char *query,
		   Datum *range)
{
	Oid types[2 * INDEX_MAX_KEYS];

	for (int i = 0; i < 2 * source->width; i++)
		types[i] = source->types[i % source->width];
	*cursor = (ApCursor){source, CurrentMemoryContext};
	SPI_connect();
	cursor->portal = SPI_cursor_open_with_args(
		NULL, query, range ? 2 * source->width : 0, types, range, NULL, false,
		CURSOR_OPT_NO_SCROLL | CURSOR_OPT_FAST_PLAN);
	MemoryContextSwitchTo(cursor->context);
}

/* Is the fetched row late?  Its key is followed by its tableoid and ctid. */
static bool
is_late(const ApCursor *cursor)
{
	int width = cursor->source->width;
	HeapTuple row = SPI_tuptable->vals[0];
	TupleDesc columns = SPI_tuptable->tupdesc;
	bool isnull;
	Datum table = SPI_getbinval(row, columns, width + 1, &isnull);
	Datum tid = SPI_getbinval(row, columns, width + 2, &isnull);

	return ap_row_is_late(cursor->outset, DatumGetObjectId(table),
						  (ItemPointer) DatumGetPointer(tid));
}

/* Fetches the next key.  Returns false if there is none. */
static bool
fetch(ApCursor *cursor, Datum *key)
{
	bool found;

	SPI_cursor_fetch(cursor->portal, true, 1);
	while (SPI_processed > 0 && cursor->outset && is_late(cursor))
	{
		SPI_freetuptable(SPI_tuptable);
		SPI_cursor_fetch(cursor->portal, true, 1);
	}
	MemoryContextSwitchTo(cursor->context);
	found = SPI_processed > 0;
	for (int i = 0; found && i < cursor->source->width; i++)
	{
		Form_pg_attribute column = TupleDescAttr(SPI_tuptable->tupdesc, i);
		bool isnull;
		Datum value = SPI_getbinval(SPI_tuptable->vals[0],
									SPI_tuptable->tupdesc, i + 1, &isnull);

		/* A constraint that is NOT VALID allows this. */
		if (isnull)
			ereport(ERROR,
					errcode(ERRCODE_NOT_NULL_VIOLATION),
					errmsg("key column \"%s\" contains null values",
						   cursor->source->columns[i]));
		key[i] = column->attlen == -1 ?
					 PointerGetDatum(PG_DETOAST_DATUM_COPY(value)) :
					 datumCopy(value, column->attbyval, column->attlen);
	}
	SPI_freetuptable(SPI_tuptable);
	return found;
}

/*
 * Opens a cursor over the keys in a range, in order.  The first key of the
 * range itself is left out, unless "with_first" is set.
 */
static void
open_range(ApCursor *cursor, const ApSource *source, Datum *range,
		   bool with_first)
{
	const char *key = column_list(source, "");

	open_query(
		cursor, source,
		psprintf(
			"SELECT %s FROM %s WHERE (%s) %s (%s) AND (%s) <= (%s) ORDER BY %s",
			key, source->name, key, with_first ? ">=" : ">",
			parameter_list(source, 1), key,
			parameter_list(source, source->width + 1), key),
		range);
}

/*
 * Moves past up to that many rows, and returns how many there were.  If there
 * were any, sets "range" to cover them.  "end" is the last key of the cursor's
 * range, which also closes "range" if the rows run out.
 */
static int64
take(ApCursor *cursor, int64 rows, const Datum *end, Datum *range)
{
	int width = cursor->source->width;
	int64 taken = 1;

	if (!fetch(cursor, range))
		return 0;
	memcpy(range + width, rows == 1 ? range : end, sizeof(Datum) * width);
	if (rows > 2)
	{
		SPI_cursor_move(cursor->portal, true, (long) (rows - 2));
		MemoryContextSwitchTo(cursor->context);
		taken += (int64) SPI_processed;
	}
	if (taken == rows - 1 && fetch(cursor, range + width))
		taken++;
	return taken;
}

/* Closes the cursor.  The keys that it has returned stay valid. */
static void
close_query(ApCursor *cursor)
{
	SPI_cursor_close(cursor->portal);
	SPI_finish();
}

/*
 * Cuts up to that many rows off the front of the range "rest", and returns how
 * many there were.  If there were any, sets "piece" to cover them, and the
 * first key of "rest" to the last of "piece".  A row with the first key of
 * "rest" counts only if "with_first" is set.
 *
 * Each piece takes a query of its own, so that the next begins at a greater
 * key.  The next row's may be equal, in an inheritance child or where the
 * unique index has another collation, and both pieces would then cover both.
 */
int64
ap_cut_range(const ApSource *source, Datum *rest, bool with_first, int64 rows,
			 Datum *piece)
{
	ApCursor cursor;
	int64 taken;

	open_range(&cursor, source, rest, with_first);
	taken = take(&cursor, rows, rest + source->width, piece);
	close_query(&cursor);
	if (taken > 0)
		memcpy(rest, piece + source->width, sizeof(Datum) * source->width);
	return taken;
}

/* Finds the table's lowest key.  Returns false if it has no rows. */
bool
ap_lowest_key(const ApSource *source, Datum *key)
{
	const char *columns = column_list(source, "");
	ApCursor cursor;
	bool found;

	open_query(&cursor, source,
			   psprintf("SELECT %s FROM %s ORDER BY %s LIMIT 1", columns,
						source->name, columns),
			   NULL);
	found = fetch(&cursor, key);
	close_query(&cursor);
	return found;
}

/*
 * Finds the highest key of a row that is not late for the outset.  Returns
 * false if there is none.  If the user may read only some columns, and so not
 * ctid, any row counts.
 */
bool
ap_highest_key(const ApSource *source, const ApOutset *outset, Datum *key)
{
	bool reads_all = pg_class_aclcheck(source->table, GetUserId(),
									   ACL_SELECT) == ACLCHECK_OK;
	ApCursor cursor;
	bool found;

	open_query(&cursor, source,
			   psprintf("SELECT %s%s FROM %s ORDER BY %s",
						column_list(source, ""),
						reads_all ? ", tableoid, ctid" : "", source->name,
						column_list(source, " DESC")),
			   NULL);
	cursor.outset = reads_all ? outset : NULL;
	found = fetch(&cursor, key);
	close_query(&cursor);
	return found;
}

/*
 * Returns the planner's estimate of the table's rows.  Fails if the current
 * user may not read their keys.
 */
int64
ap_estimate_rows(const ApSource *source)
{
	ApCursor cursor;
	double rows;

	open_query(
		&cursor, source,
		psprintf("SELECT %s FROM %s", column_list(source, ""), source->name),
		NULL);
	rows = PortalGetPrimaryStmt(cursor.portal)->planTree->plan_rows;
	close_query(&cursor);
	return (int64) Min(rows, (double) PG_INT64_MAX / 2);
}
