/*-------------------------------------------------------------------------
 *
 * layout.c
 *	  Finding the columns and indexes of the journal's tables.
 *
 * The tables need not be the ones that this library would install.  They may be
 * an earlier version's, they may be updated while we run, and a DBA may have
 * added to them.  So columns are found by name and indexes by their keys, and
 * both are looked for again after any change.  A column that a table lacks
 * reads as null, and what is written to it is dropped.
 *
 * Every function here that takes an open table needs the caller's lock on it to
 * keep the answer true.  The caller must not hold the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "catalog/pg_am.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "journal/layout.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

static ApLayout layouts[AP_TABLES];

static bool
has_expected_type(Form_pg_attribute attribute, Oid expected)
{
	switch (expected)
	{
		case AP_TYPE_ROLE:
			return attribute->attbyval && attribute->attlen == sizeof(Oid);
		case AP_TYPE_TYPES:
			return get_typlen(get_element_type(attribute->atttypid)) ==
				   sizeof(Oid);
		case AP_TYPE_TEMPLATE:
			return attribute->attlen == -1 &&
				   attribute->attalign == TYPALIGN_DOUBLE;
		default:
			return attribute->atttypid == expected;
	}
}

static void
find_columns(const ApTableDefinition *definition, Relation heap,
			 ApLayout *layout)
{
	for (int i = 0; i < RelationGetNumberOfAttributes(heap); i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(heap), i);
		int column = 0;

		if (attribute->attisdropped)
			continue;
		while (column < definition->column_count &&
			   namestrcmp(&attribute->attname,
						  definition->columns[column].name) != 0)
			column++;

		if (column == definition->column_count)
		{
			layout->has_other_columns = true;
			layout->customized |= attribute->atthasdef || attribute->attnotnull;
			continue;
		}
		if (!has_expected_type(attribute, definition->columns[column].type))
			ereport(ERROR,
					errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("column \"%s\" of table asyncpool.%s has the wrong type",
						   NameStr(attribute->attname), definition->name));
		layout->attributes[column] = attribute->attnum;
		if (definition->columns[column].type == AP_TYPE_TYPES)
			layout->type_element = get_element_type(attribute->atttypid);
	}
}

static bool
is_attribute(const void *expression, AttrNumber attribute)
{
	return IsA(expression, Var) &&
		   ((const Var *) expression)->varattno == attribute;
}

/*
 * Is the predicate of a partial index just "attribute <> 'value'" or, if the
 * value is 0, "attribute IS NOT NULL"?
 */
static bool
leaves_out_only(const List *predicate, AttrNumber attribute, char value)
{
	const NullTest *test = linitial(predicate);
	const OpExpr *op = linitial(predicate);

	if (list_length(predicate) != 1)
		return false;
	if (value == 0)
		return IsA(test, NullTest) && test->nulltesttype == IS_NOT_NULL &&
			   is_attribute(test->arg, attribute);
	return IsA(op, OpExpr) && op->opfuncid == F_CHARNE &&
		   is_attribute(linitial(op->args), attribute) &&
		   IsA(lsecond(op->args), Const) &&
		   DatumGetChar(lsecond_node(Const, op->args)->constvalue) == value;
}

/* Is this an ordinary, complete B-tree on exactly the keys that we want? */
static bool
serves_as(Relation btree, ApIndex index, const ApTableDefinition *definition,
		  const ApLayout *layout)
{
	const ApIndexDefinition *wanted = &definition->indexes[index];
	Form_pg_index form = btree->rd_index;
	List *predicate = RelationGetIndexPredicate(btree);

	if (btree->rd_rel->relam != BTREE_AM_OID || !form->indisvalid ||
		!form->indimmediate || form->indisexclusion ||
		form->indisunique != (index == AP_INDEX_PRIMARY) ||
		form->indnatts != wanted->key_count ||
		form->indnkeyatts != wanted->key_count)
		return false;

	for (int i = 0; i < wanted->key_count; i++)
	{
		Oid type = definition->columns[wanted->keys[i]].type;

		if (form->indkey.values[i] != layout->attributes[wanted->keys[i]] ||
			btree->rd_indoption[i] != 0 ||
			btree->rd_opfamily[i] !=
				lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf ||
			(type == TEXTOID && btree->rd_indcollation[i] != C_COLLATION_OID))
			return false;
	}
	return predicate == NIL ||
		   leaves_out_only(predicate, form->indkey.values[0], wanted->left_out);
}

static void
find_indexes(const ApTableDefinition *definition, Relation heap,
			 ApLayout *layout)
{
	List *oids = RelationGetIndexList(heap);
	ListCell *cell;

	foreach(cell, oids)
	{
		Relation btree = index_open(lfirst_oid(cell), AccessShareLock);
		int index = 0;

		while (index < AP_INDEXES &&
			   (OidIsValid(layout->indexes[index]) ||
				!serves_as(btree, index, definition, layout)))
			index++;

		if (index == AP_INDEXES)
			layout->customized = true;
		else
		{
			layout->indexes[index] = lfirst_oid(cell);
			layout->partial[index] = RelationGetIndexPredicate(btree) != NIL;
		}
		index_close(btree, AccessShareLock);
	}
	list_free(oids);
}

/*
 * Returns the layout of a table that ap_table_open() has opened.  The next call
 * for the same table may overwrite it.  Fails if one of our columns has the
 * wrong type.
 */
const ApLayout *
ap_layout(ApTable table, Relation heap)
{
	uint64 version = ap_journal()->version;

	if (layouts[table].version != version)
	{
		ApLayout layout = {.version = version};

		find_columns(&ap_tables[table], heap, &layout);
		find_indexes(&ap_tables[table], heap, &layout);
		layout.customized |=
			heap->trigdesc && (heap->trigdesc->trig_insert_after_row ||
							   heap->trigdesc->trig_delete_after_row);
		layouts[table] = layout;
	}
	return &layouts[table];
}

/* Returns the OID of one of a table's indexes, and fails if it is missing. */
Oid
ap_layout_index(ApTable table, Relation heap, ApIndex index)
{
	const ApTableDefinition *definition = &ap_tables[table];
	Oid oid = ap_layout(table, heap)->indexes[index];

	if (!OidIsValid(oid))
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("table asyncpool.%s lacks its index on column \"%s\"",
					   definition->name,
					   definition->columns[definition->indexes[index].keys[0]].name),
				errhint("Create it again, as the extension's script does."));
	return oid;
}

/* Takes apart a tuple of an open table.  The row points into the tuple. */
void
ap_row_from_tuple(ApRow *row, ApTable table, Relation heap, HeapTuple tuple)
{
	const ApLayout *layout = ap_layout(table, heap);
	Datum values[MaxHeapAttributeNumber + 1];
	bool nulls[MaxHeapAttributeNumber + 1];

	/* Element 0 is what a column reads as if the table lacks it. */
	values[0] = 0;
	nulls[0] = true;
	heap_deform_tuple(tuple, RelationGetDescr(heap), &values[1], &nulls[1]);

	row->table = table;
	row->tid = tuple->t_self;
	for (int column = 0; column < AP_MAX_COLUMNS; column++)
	{
		row->values[column] = values[layout->attributes[column]];
		row->nulls[column] = nulls[layout->attributes[column]];
	}
}

/* Returns a column's value, which is not null, as the table would store it. */
static Datum
stored_value(const ApRow *row, int column, const ApLayout *layout)
{
	ArrayType *types;

	if (ap_tables[row->table].columns[column].type != AP_TYPE_TYPES)
		return row->values[column];

	/* An array names its element type, which depends on the version. */
	types = DatumGetArrayTypePCopy(row->values[column]);
	ARR_ELEMTYPE(types) = layout->type_element;
	return PointerGetDatum(types);
}

/*
 * Copies a row's columns to their places in arrays that follow the attributes
 * of its open table.  The other elements are taken from "old", or are null if
 * that is NULL.
 */
void
ap_row_to_attributes(const ApRow *row, Relation heap, HeapTuple old,
					 Datum *values, bool *nulls)
{
	const ApLayout *layout = ap_layout(row->table, heap);
	int count = ap_tables[row->table].column_count;

	if (old != NULL)
	{
		heap_deform_tuple(old, RelationGetDescr(heap), values, nulls);
		for (int column = 0; column < count; column++)
		{
			if (layout->attributes[column] != 0)
				nulls[layout->attributes[column] - 1] = true;
		}
	}
	else
	{
		memset(values, 0, sizeof(Datum) * RelationGetDescr(heap)->natts);
		memset(nulls, true, RelationGetDescr(heap)->natts);
	}

	for (int column = 0; column < count; column++)
	{
		if (ap_row_has(row, column) && layout->attributes[column] != 0)
		{
			int i = layout->attributes[column] - 1;

			nulls[i] = false;
			values[i] = stored_value(row, column, layout);
		}
	}
}

/*
 * Returns a job's row as a value for CRON_TEMPLATE, which ap_row_from_datum()
 * reads.  In version 1.0 that column's type is the row type of table "job".  So
 * that the value is valid there too, it has only the columns that the table
 * has, and is labeled with the table's row type.  Table "job" stays locked
 * until the transaction ends.
 */
Datum
ap_row_to_template(const ApRow *job)
{
	Relation heap = ap_table_open(AP_TABLE_JOB, true);
	const ApLayout *layout = ap_layout(AP_TABLE_JOB, heap);
	ApRow stored;
	Datum template;

	ap_row_init(&stored, AP_TABLE_JOB);
	for (int column = 0; column < JOB_COLUMNS; column++)
	{
		if (layout->attributes[column] != 0 && ap_row_has(job, column))
			ap_row_set(&stored, column, stored_value(job, column, layout));
	}
	template = ap_row_to_datum(&stored);
	HeapTupleHeaderSetTypeId((HeapTupleHeader) DatumGetPointer(template),
							 heap->rd_rel->reltype);

	ap_table_close(heap, true);
	return template;
}
