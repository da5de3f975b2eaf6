/*-------------------------------------------------------------------------
 *
 * source.c
 *	  The table that is being divided into batches, and its key.
 *
 * Keys are put in the order in which the user's BETWEEN compares them: by the
 * default operator class of each column's type, under the column's collation.
 * That is so even if the unique index has another order.
 *
 * The table and its columns are stored by name, which survives a dump.  Nothing
 * here may be called under the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "batches/source.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "nodes/makefuncs.h"
#include "parser/parse_oper.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/typcache.h"
#include "values/json.h"

static void
check_kind(Relation table)
{
	char kind = table->rd_rel->relkind;

	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE &&
		kind != RELKIND_MATVIEW)
		ereport(ERROR,
				errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a table", RelationGetRelationName(table)));
	if (table->rd_rel->relpersistence == RELPERSISTENCE_TEMP)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot run batches over temporary table \"%s\"",
					   RelationGetRelationName(table)),
				errdetail("Jobs run in other sessions, which cannot read it."));
}

/* Returns the numbers of an index's key columns, or NIL if it cannot serve. */
static List *
key_of_index(Oid oid, bool must_be_primary)
{
	Relation index = index_open(oid, AccessShareLock);
	Form_pg_index form = index->rd_index;
	List *numbers = NIL;

	if (form->indisunique && form->indisvalid &&
		index->rd_rel->relam == BTREE_AM_OID &&
		(form->indisprimary || !must_be_primary) &&
		RelationGetIndexPredicate(index) == NIL)
	{
		for (int i = 0; i < form->indnkeyatts; i++)
			numbers = list_append_unique_int(numbers, form->indkey.values[i]);
	}
	index_close(index, AccessShareLock);
	return numbers;
}

static List *
column_numbers(Relation table, List *columns)
{
	List *numbers = NIL;
	ListCell *cell;

	foreach(cell, columns)
	{
		const char *name = lfirst(cell);
		AttrNumber number = get_attnum(RelationGetRelid(table), name);

		if (number <= 0)
			ereport(ERROR,
					errcode(ERRCODE_UNDEFINED_COLUMN),
					errmsg("column \"%s\" of table \"%s\" does not exist",
						   name, RelationGetRelationName(table)));
		if (list_member_int(numbers, number))
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("key names column \"%s\" twice", name));
		numbers = lappend_int(numbers, number);
	}
	return numbers;
}

/* Returns the numbers of the named columns, or for NIL of the primary key's. */
static List *
find_key(Relation table, List *columns)
{
	List *wanted = column_numbers(table, columns);
	List *indexes = RelationGetIndexList(table);
	ListCell *cell;

	foreach(cell, indexes)
	{
		List *key = key_of_index(lfirst_oid(cell), wanted == NIL);

		if (key != NIL && wanted == NIL)
			return key;
		if (key != NIL && list_length(key) == list_length(wanted) &&
			list_difference_int(key, wanted) == NIL)
			return wanted;
	}
	if (wanted == NIL)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("table \"%s\" has no primary key",
					   RelationGetRelationName(table)),
				errhint("Give key the columns of a unique B-tree index, all NOT NULL."));
	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("table \"%s\" has no unique index on exactly the columns of key",
				   RelationGetRelationName(table)),
			errhint("The index must be a valid B-tree with no WHERE clause."));
}

/*
 * Fails unless the operators of BETWEEN agree with ORDER BY.  They do not for
 * citext, say, if its schema is not on the search path, and batches would then
 * overlap.
 */
static void
check_operators(const char *column, Oid type)
{
	static char *const names[] = {">", ">=", "<="};
	Oid family = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;

	for (int i = 0; i < (int) lengthof(names); i++)
	{
		Oid found = compatible_oper_opid(list_make1(makeString(names[i])), type,
										 type, true);

		if (!op_in_opfamily(found, family))
			ereport(ERROR,
					errcode(ERRCODE_UNDEFINED_FUNCTION),
					errmsg("operator %s does not follow the order of key column \"%s\"",
						   names[i], column),
					errhint("Put the schema that has the operators of type %s on the search path.",
							format_type_be(type)));
	}
}

/*
 * Fills in all but the sizes, for a table and the names of its key columns, or
 * NIL for its primary key.  Fails if they will not do.  Checks no rights, and
 * keeps the table locked.
 */
void
ap_source_resolve(ApSource *source, Oid oid, List *columns)
{
	Relation table = try_relation_open(oid, AccessShareLock);
	List *key;

	if (table == NULL)
		ereport(ERROR,
				errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("table with OID %u does not exist", oid));
	check_kind(table);
	key = find_key(table, columns);

	source->table = oid;
	source->name = quote_qualified_identifier(
		get_namespace_name(RelationGetNamespace(table)),
		RelationGetRelationName(table));
	source->width = list_length(key);
	for (int i = 0; i < source->width; i++)
	{
		Form_pg_attribute column =
			TupleDescAttr(RelationGetDescr(table), list_nth_int(key, i) - 1);

		source->columns[i] = pstrdup(NameStr(column->attname));
		source->types[i] = getBaseType(column->atttypid);
		if (!column->attnotnull)
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("key column \"%s\" is not declared NOT NULL",
						   source->columns[i]),
					errdetail("A row with a null there would be in no batch."));
		check_operators(source->columns[i], source->types[i]);
	}
	relation_close(table, NoLock);
}

/* Makes a job's row that of the root of batches over the source. */
void
ap_source_store(const ApSource *source, ApRow *root)
{
	JsonbParseState *state = NULL;

	(void) pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	ap_json_push_member(&state, "schema",
						get_namespace_name(get_rel_namespace(source->table)));
	ap_json_push_member(&state, "table", get_rel_name(source->table));
	ap_json_push_key(&state, "key");
	(void) pushJsonbValue(&state, WJB_BEGIN_ARRAY, NULL);
	for (int i = 0; i < source->width; i++)
		ap_json_push_string(&state, WJB_ELEM, source->columns[i]);
	(void) pushJsonbValue(&state, WJB_END_ARRAY, NULL);
	ap_json_push_key(&state, "batch_time");
	ap_json_push_integer(&state, WJB_VALUE, source->batch_time);
	ap_json_push_key(&state, "batch_rows");
	ap_json_push_integer(&state, WJB_VALUE, source->batch_rows);
	ap_row_set(root, JOB_BATCHES,
			   JsonbPGetDatum(JsonbValueToJsonb(
				   pushJsonbValue(&state, WJB_END_OBJECT, NULL))));
	ap_row_set(root, JOB_WAIT_FOR_CHILDREN, BoolGetDatum(true));
}

/*
 * Fills in the source of a root, and locks the table.  Fails if the table or
 * its key is no longer there.
 */
void
ap_source_read(ApSource *source, const ApRow *root)
{
	JsonbValue *json = ap_json_root(DatumGetJsonbP(root->values[JOB_BATCHES]));
	JsonbValue *key = ap_json_member(json, "key");
	RangeVar *table =
		makeRangeVar(ap_json_string(ap_json_member(json, "schema")),
					 ap_json_string(ap_json_member(json, "table")), -1);
	List *columns = NIL;

	for (int i = 0; i < ap_json_length(key); i++)
		columns = lappend(columns, ap_json_string(ap_json_element(key, i)));
	ap_source_resolve(source, RangeVarGetRelid(table, AccessShareLock, false),
					  columns);
	source->batch_time = ap_json_integer(ap_json_member(json, "batch_time"));
	source->batch_rows = ap_json_integer(ap_json_member(json, "batch_rows"));
}
