/*-------------------------------------------------------------------------
 *
 * shape.c
 *	  What a type is made of, at one moment.
 *
 * The text of a row gives its fields by position, so it means something only
 * together with the fields that its type had when it was written.  A shape is
 * that knowledge: the type, taken apart down to its scalars.
 *
 * As JSON, the shape of a built-in scalar is its OID.  Any other is an object:
 *
 *	kind				a letter of kind_letters
 *	oid, schema, name	the type; the names serve once a dump has changed OIDs
 *	of					the inner shape
 *	fields				for each, an array of its name, number and shape
 *	labels				for each, an array of its name and OID
 *	guessed, doubtful	true, or absent; see ApShape
 *
 * This reads the catalogs, so the caller must not hold the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"
#include "values/json.h"
#include "values/shape.h"

/* These are a stored format. */
static const char kind_letters[] = {
	[AP_SHAPE_SCALAR] = 's', [AP_SHAPE_ARRAY] = 'a',
	[AP_SHAPE_RANGE] = 'r',	 [AP_SHAPE_MULTIRANGE] = 'm',
	[AP_SHAPE_ROW] = 'c',	 [AP_SHAPE_RECORD] = 'p',
	[AP_SHAPE_KINDS] = '\0'};

/*
 * Returns true for the commonest of the types whose text needs no shape to be
 * read.  This saves looking them up in the catalogs.
 */
static bool
is_common(Oid type)
{
	switch (type)
	{
		case BOOLOID:
		case DATEOID:
		case FLOAT8OID:
		case INT4OID:
		case INT8OID:
		case JSONBOID:
		case NUMERICOID:
		case TEXTOID:
		case TIMESTAMPTZOID:
		case UUIDOID:
		case VOIDOID:
			return true;
		default:
			return false;
	}
}

static int
scalar_holds(Oid type)
{
	switch (type)
	{
		case MONEYOID:
			return AP_HOLDS_MONEY;
		case REGCLASSOID:
		case REGCOLLATIONOID:
		case REGCONFIGOID:
		case REGDICTIONARYOID:
		case REGNAMESPACEOID:
		case REGOPERATOROID:
		case REGOPEROID:
		case REGPROCEDUREOID:
		case REGPROCOID:
		case REGROLEOID:
		case REGTYPEOID:
			return AP_HOLDS_NAMES;
		default:
			if (type < FirstNormalObjectId)
				return 0;
			if (type_is_enum(type))
				return AP_HOLDS_ENUMS;
			return get_typtype(type) == TYPTYPE_BASE ? AP_HOLDS_OPAQUE : 0;
	}
}

/* Works out "holds" for a shape whose parts are complete, and returns it. */
static ApShape *
summed_up(ApShape *shape)
{
	if (shape->kind == AP_SHAPE_SCALAR)
		shape->holds = scalar_holds(shape->type);
	else if (shape->kind == AP_SHAPE_RECORD)
		shape->holds = AP_HOLDS_RECORDS;
	else if (shape->kind == AP_SHAPE_ROW)
		shape->holds = AP_HOLDS_ROWS;
	else
		shape->holds = shape->inner->holds;
	for (int i = 0; i < shape->count; i++)
		shape->holds |= shape->fields[i].shape->holds;
	return shape;
}

static void
describe_fields(ApShape *shape, int32 typmod)
{
	TupleDesc descriptor = lookup_rowtype_tupdesc(shape->type, typmod);

	shape->kind = AP_SHAPE_ROW;
	shape->fields = palloc(sizeof(ApField) * descriptor->natts);
	for (int i = 0; i < descriptor->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(descriptor, i);

		if (!attribute->attisdropped)
			shape->fields[shape->count++] =
				(ApField){pstrdup(NameStr(attribute->attname)), i + 1,
						  ap_shape_of_type(attribute->atttypid, -1)};
	}
	ReleaseTupleDesc(descriptor);
}

static void
describe_inner(ApShape *shape, ApShapeKind kind, Oid inner)
{
	shape->kind = kind;
	shape->inner = ap_shape_of_type(inner, -1);
}

/*
 * Returns the shape that a type has now.  The typmod matters only for an
 * anonymous record, whose fields it identifies.  A type that does not exist
 * comes out as a scalar with an invalid OID.
 */
ApShape *
ap_shape_of_type(Oid type, int32 typmod)
{
	ApShape *shape = palloc0(sizeof(ApShape));
	HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
	Form_pg_type form;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (!HeapTupleIsValid(tuple))
		return shape;

	form = (Form_pg_type) GETSTRUCT(tuple);
	shape->type = type;
	if (form->typtype == TYPTYPE_DOMAIN)
		shape = ap_shape_of_type(form->typbasetype, -1);
	else if (type == RECORDOID && typmod < 0)
		shape->kind = AP_SHAPE_RECORD;
	else if (type == RECORDOID || form->typtype == TYPTYPE_COMPOSITE)
		describe_fields(shape, typmod);
	else if (IsTrueArrayType(form))
		describe_inner(shape, AP_SHAPE_ARRAY, form->typelem);
	else if (form->typtype == TYPTYPE_RANGE)
		describe_inner(shape, AP_SHAPE_RANGE, get_range_subtype(type));
	else if (form->typtype == TYPTYPE_MULTIRANGE)
		describe_inner(shape, AP_SHAPE_MULTIRANGE, get_multirange_range(type));
	ReleaseSysCache(tuple);
	return summed_up(shape);
}

/*
 * Returns the present shapes of some types, or NULL if their texts need none.
 */
ApShapeSet *
ap_shape_set_create(int count, const Oid *types)
{
	ApShapeSet *set;
	int common = 0;

	while (common < count && is_common(types[common]))
		common++;
	if (common == count)
		return NULL;

	set = palloc(sizeof(ApShapeSet));
	*set = (ApShapeSet){count, palloc(sizeof(ApShape *) * count)};
	for (int i = 0; i < count; i++)
	{
		set->shapes[i] = ap_shape_of_type(types[i], -1);
		set->holds |= set->shapes[i]->holds;
	}
	return set->holds != 0 ? set : NULL;
}

static void
type_to_json(Oid type, JsonbParseState **state)
{
	HeapTuple tuple;
	Form_pg_type form;

	ap_json_push_key(state, "oid");
	ap_json_push_integer(state, WJB_VALUE, type);
	if (type < FirstGenbkiObjectId)
		return;

	tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
	if (!HeapTupleIsValid(tuple))
		return;
	form = (Form_pg_type) GETSTRUCT(tuple);
	ap_json_push_member(state, "schema",
						get_namespace_name(form->typnamespace));
	ap_json_push_member(state, "name", pstrdup(NameStr(form->typname)));
	ReleaseSysCache(tuple);
}

static void
labels_to_json(const List *labels, JsonbParseState **state)
{
	ListCell *cell;

	ap_json_push_key(state, "labels");
	(void) pushJsonbValue(state, WJB_BEGIN_ARRAY, NULL);
	foreach(cell, labels)
	{
		const ApLabel *label = lfirst(cell);

		(void) pushJsonbValue(state, WJB_BEGIN_ARRAY, NULL);
		ap_json_push_string(state, WJB_ELEM, label->name);
		ap_json_push_integer(state, WJB_ELEM, label->oid);
		(void) pushJsonbValue(state, WJB_END_ARRAY, NULL);
	}
	(void) pushJsonbValue(state, WJB_END_ARRAY, NULL);
}

/*
 * Adds a shape to the JSON that is being built, as an element of an array or
 * as the value for the key that was pushed last.
 */
void
ap_shape_to_json(const ApShape *shape, JsonbParseState **state)
{
	check_stack_depth();
	if (shape->kind == AP_SHAPE_SCALAR && shape->type < FirstGenbkiObjectId)
	{
		ap_json_push_integer(
			state, (*state)->contVal.type == jbvArray ? WJB_ELEM : WJB_VALUE,
			shape->type);
		return;
	}

	(void) pushJsonbValue(state, WJB_BEGIN_OBJECT, NULL);
	ap_json_push_member(state, "kind", pnstrdup(&kind_letters[shape->kind], 1));
	type_to_json(shape->type, state);
	ap_json_push_flag(state, "guessed", shape->guessed);
	ap_json_push_flag(state, "doubtful", shape->doubtful);
	if (shape->labels != NIL)
		labels_to_json(shape->labels, state);
	if (shape->inner)
	{
		ap_json_push_key(state, "of");
		ap_shape_to_json(shape->inner, state);
	}
	if (shape->kind == AP_SHAPE_ROW)
	{
		ap_json_push_key(state, "fields");
		(void) pushJsonbValue(state, WJB_BEGIN_ARRAY, NULL);
		for (int i = 0; i < shape->count; i++)
		{
			(void) pushJsonbValue(state, WJB_BEGIN_ARRAY, NULL);
			ap_json_push_string(state, WJB_ELEM, shape->fields[i].name);
			ap_json_push_integer(state, WJB_ELEM, shape->fields[i].number);
			ap_shape_to_json(shape->fields[i].shape, state);
			(void) pushJsonbValue(state, WJB_END_ARRAY, NULL);
		}
		(void) pushJsonbValue(state, WJB_END_ARRAY, NULL);
	}
	(void) pushJsonbValue(state, WJB_END_OBJECT, NULL);
}

/* Finds the type that a stored shape describes, if it still exists. */
static void
type_from_json(ApShape *shape, JsonbValue *json, bool same_database)
{
	Oid type = (Oid) ap_json_integer(ap_json_member(json, "oid"));
	const char *schema = ap_json_member_string(json, "schema");
	const char *name = ap_json_member_string(json, "name");

	if (type < FirstGenbkiObjectId ||
		(same_database &&
		 SearchSysCacheExists1(TYPEOID, ObjectIdGetDatum(type))))
	{
		shape->type = type;
		shape->renumbered = !same_database;
		return;
	}

	shape->renumbered = true;
	if (schema == NULL || name == NULL)
		return;
	type = GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum(name),
						   ObjectIdGetDatum(get_namespace_oid(schema, true)));
	if (OidIsValid(type))
		shape->type = getBaseType(type);
}

static List *
labels_from_json(JsonbValue *json)
{
	List *labels = NIL;

	for (int i = 0; json && i < ap_json_length(json); i++)
	{
		JsonbValue *pair = ap_json_element(json, i);
		ApLabel *label = palloc(sizeof(ApLabel));

		label->name = ap_json_string(ap_json_element(pair, 0));
		label->oid = (Oid) ap_json_integer(ap_json_element(pair, 1));
		labels = lappend(labels, label);
	}
	return labels;
}

/*
 * Reads what ap_shape_to_json() wrote.  "same_database" says that this database
 * wrote it, so that its OIDs and attribute numbers still hold.  Fails if the
 * JSON is damaged.
 */
ApShape *
ap_shape_from_json(JsonbValue *json, bool same_database)
{
	ApShape *shape = palloc0(sizeof(ApShape));
	const char *letter;

	check_stack_depth();
	if (json && json->type == jbvNumeric)
	{
		shape->type = (Oid) ap_json_integer(json);
		return summed_up(shape);
	}

	letter = ap_json_string(ap_json_member(json, "kind"));
	if (strlen(letter) != 1 || strchr(kind_letters, letter[0]) == NULL)
		ap_json_report_damage();
	shape->kind = (ApShapeKind) strcspn(kind_letters, letter);
	type_from_json(shape, json, same_database);
	shape->guessed = ap_json_member(json, "guessed") != NULL;
	shape->doubtful = ap_json_member(json, "doubtful") != NULL;
	shape->labels = labels_from_json(ap_json_member(json, "labels"));

	if (shape->kind == AP_SHAPE_ROW)
	{
		JsonbValue *fields = ap_json_member(json, "fields");

		shape->count = ap_json_length(fields);
		shape->fields = palloc(sizeof(ApField) * shape->count);
		for (int i = 0; i < shape->count; i++)
		{
			JsonbValue *field = ap_json_element(fields, i);

			shape->fields[i] = (ApField){
				ap_json_string(ap_json_element(field, 0)),
				(int) ap_json_integer(ap_json_element(field, 1)),
				ap_shape_from_json(ap_json_element(field, 2), same_database)};
		}
	}
	else if (shape->kind != AP_SHAPE_SCALAR && shape->kind != AP_SHAPE_RECORD)
		shape->inner =
			ap_shape_from_json(ap_json_member(json, "of"), same_database);
	return summed_up(shape);
}
