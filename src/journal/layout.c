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

#include "access/transam.h"
#include "catalog/pg_am.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_type.h"
#include "journal/layout.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

static ApLayout layouts[AP_TABLES];

/* Descriptors of the first so many attributes, made as they are needed */
static TupleDesc prefixes[AP_TABLES][AP_MAX_COLUMNS];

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

		layout->columns[i] = AP_NO_COLUMN;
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
		layout->columns[i] = (uint8) column;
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
leaves_out_only(const void *predicate, AttrNumber attribute, char value)
{
	const NullTest *test = predicate;
	const OpExpr *op = predicate;

	if (value == 0)
		return IsA(test, NullTest) && test->nulltesttype == IS_NOT_NULL &&
			   is_attribute(test->arg, attribute);
	return IsA(op, OpExpr) && op->opfuncid == F_CHARNE &&
		   is_attribute(linitial(op->args), attribute) &&
		   IsA(lsecond(op->args), Const) &&
		   DatumGetChar(lsecond_node(Const, op->args)->constvalue) == value;
}

/*
 * Is this a built-in operator class of B-trees for that type?  For our types,
 * all of those give the same order.
 */
static bool
is_usual_class(Oid class, Oid type)
{
	HeapTuple tuple = SearchSysCache1(CLAOID, ObjectIdGetDatum(class));
	Form_pg_opclass form;
	bool usual;

	if (!HeapTupleIsValid(tuple))
		return false;
	form = (Form_pg_opclass) GETSTRUCT(tuple);
	usual = class < FirstNormalObjectId && form->opcmethod == BTREE_AM_OID &&
			form->opcintype == type;
	ReleaseSysCache(tuple);
	return usual;
}

/* Returns a column of a row of pg_index, or NULL if it is null. */
static void *
index_property(HeapTuple tuple, AttrNumber column)
{
	bool isnull;
	Datum value = SysCacheGetAttr(INDEXRELID, tuple, column, &isnull);

	return isnull ? NULL : DatumGetPointer(value);
}

/*
 * Does this row of pg_index describe an ordinary, complete B-tree on exactly
 * the keys that we want?
 */
static bool
serves_as(HeapTuple tuple, ApIndex index, const ApTableDefinition *definition,
		  const ApLayout *layout)
{
	const ApIndexDefinition *wanted = &definition->indexes[index];
	Form_pg_index form = (Form_pg_index) GETSTRUCT(tuple);
	oidvector *classes = index_property(tuple, Anum_pg_index_indclass);
	oidvector *collations = index_property(tuple, Anum_pg_index_indcollation);
	int2vector *options = index_property(tuple, Anum_pg_index_indoption);
	text *predicate = index_property(tuple, Anum_pg_index_indpred);

	if (!form->indisvalid || !form->indimmediate || form->indisexclusion ||
		form->indisunique != (index == AP_INDEX_PRIMARY) ||
		form->indnatts != wanted->key_count ||
		form->indnkeyatts != wanted->key_count)
		return false;

	for (int i = 0; i < wanted->key_count; i++)
	{
		Oid type = definition->columns[wanted->keys[i]].type;

		if (form->indkey.values[i] != layout->attributes[wanted->keys[i]] ||
			options->values[i] != 0 ||
			!is_usual_class(classes->values[i], type) ||
			(type == TEXTOID && collations->values[i] != C_COLLATION_OID))
			return false;
	}
	return predicate == NULL ||
		   leaves_out_only(stringToNode(text_to_cstring(predicate)),
						   form->indkey.values[0], wanted->left_out);
}

/*
 * This reads pg_index instead of opening the indexes.  Most sessions use only
 * the primary key, and opening the others would slow down their first call.
 */
static void
find_indexes(const ApTableDefinition *definition, Relation heap,
			 ApLayout *layout)
{
	List *oids = RelationGetIndexList(heap);
	ListCell *cell;

	foreach(cell, oids)
	{
		HeapTuple tuple =
			SearchSysCache1(INDEXRELID, ObjectIdGetDatum(lfirst_oid(cell)));
		int index = 0;

		if (!HeapTupleIsValid(tuple))
			elog(ERROR, "cache lookup failed for index %u", lfirst_oid(cell));
		while (index < AP_INDEXES &&
			   (OidIsValid(layout->indexes[index]) ||
				!serves_as(tuple, index, definition, layout)))
			index++;

		if (index == AP_INDEXES)
			layout->customized = true;
		else
		{
			layout->indexes[index] = lfirst_oid(cell);
			layout->partial[index] =
				index_property(tuple, Anum_pg_index_indpred) != NULL;
		}
		ReleaseSysCache(tuple);
	}
	list_free(oids);
}

static void
forget_prefixes(ApTable table)
{
	for (int count = 0; count < AP_MAX_COLUMNS; count++)
	{
		if (prefixes[table][count])
			FreeTupleDesc(prefixes[table][count]);
		prefixes[table][count] = NULL;
	}
}

/*
 * Returns a descriptor for a tuple of an open table that is null after its
 * first "count" attributes.  It may have only those.  The table's layout must
 * be up to date.
 */
static TupleDesc
descriptor_for(ApTable table, Relation heap, int count)
{
	TupleDesc whole = RelationGetDescr(heap);

	if (!layouts[table].may_shorten ||
		count >= Min(whole->natts, AP_MAX_COLUMNS))
		return whole;
	if (prefixes[table][count] == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(CacheMemoryContext);
		TupleDesc prefix = CreateTemplateTupleDesc(count);

		MemoryContextSwitchTo(caller);
		for (int i = 1; i <= count; i++)
			TupleDescCopyEntry(prefix, (AttrNumber) i, whole, (AttrNumber) i);
		prefixes[table][count] = prefix;
	}
	return prefixes[table][count];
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
		const TupleConstr *constraints;

		find_columns(&ap_tables[table], heap, &layout);
		find_indexes(&ap_tables[table], heap, &layout);
		constraints = RelationGetDescr(heap)->constr;
		layout.customized |=
			heap->trigdesc && (heap->trigdesc->trig_insert_after_row ||
							   heap->trigdesc->trig_delete_after_row);
		layout.may_shorten = !(constraints && constraints->missing);
		forget_prefixes(table);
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
	TupleDesc descriptor =
		descriptor_for(table, heap, HeapTupleHeaderGetNatts(tuple->t_data));
	Datum values[MaxHeapAttributeNumber];
	bool nulls[MaxHeapAttributeNumber];

	heap_deform_tuple(tuple, descriptor, values, nulls);
	ap_row_init(row, table);
	row->tid = tuple->t_self;
	for (int i = 0; i < descriptor->natts; i++)
	{
		if (!nulls[i] && layout->columns[i] != AP_NO_COLUMN)
			ap_row_set(row, layout->columns[i], values[i]);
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
 * Returns the tuple for a row of an open table; "old" is as above.
 *
 * Most columns of most rows are null.  So the tuple ends with its last value,
 * as one does that was stored before the later columns were added.
 */
HeapTuple
ap_row_to_tuple(const ApRow *row, Relation heap, HeapTuple old)
{
	Datum values[MaxHeapAttributeNumber];
	bool nulls[MaxHeapAttributeNumber];
	int count = RelationGetNumberOfAttributes(heap);

	ap_row_to_attributes(row, heap, old, values, nulls);
	while (count > 1 && nulls[count - 1])
		count--;
	return heap_form_tuple(descriptor_for(row->table, heap, count), values,
						   nulls);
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
