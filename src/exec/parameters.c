/*-------------------------------------------------------------------------
 *
 * parameters.c
 *	  A job's arguments, from the caller's values to a statement's.
 *
 * The caller must not hold the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "base/errors.h"
#include "catalog/pg_type.h"
#include "exec/json_types.h"
#include "exec/parameters.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "journal/shape_set.h"
#include "utils/fmgroids.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"
#include "values/arrays.h"
#include "values/json.h"
#include "values/value_io.h"

typedef struct Arguments
{
	int count;
	Oid *types;
	Datum *values;
	bool *nulls;
} Arguments;

static Arguments
fields_of(HeapTupleHeader record)
{
	TupleDesc descriptor =
		lookup_rowtype_tupdesc(RECORDOID, HeapTupleHeaderGetTypMod(record));
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(record),
						   .t_data = record};
	int count = descriptor->natts;
	Arguments arguments = {count, palloc(sizeof(Oid) * count),
						   palloc(sizeof(Datum) * count),
						   palloc(sizeof(bool) * count)};

	heap_deform_tuple(&tuple, descriptor, arguments.values, arguments.nulls);
	for (int i = 0; i < arguments.count; i++)
		arguments.types[i] = TupleDescAttr(descriptor, i)->atttypid;
	ReleaseTupleDesc(descriptor);
	return arguments;
}

/* Gives an argument a type that can read its text back. */
static void
make_storable(Arguments *arguments, int i)
{
	Oid *type = &arguments->types[i];
	Datum *value = &arguments->values[i];
	bool isnull = arguments->nulls[i];

	if (*type == RECORDOID && !isnull)
		*type = HeapTupleHeaderGetTypeId(DatumGetHeapTupleHeader(*value));
	if (*type == UNKNOWNOID && !isnull)
		*value = CStringGetTextDatum(DatumGetCString(*value));
	if (*type == UNKNOWNOID || (*type == RECORDOID && isnull))
		*type = TEXTOID;
	if (get_typtype(*type) == TYPTYPE_PSEUDO)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("argument $%d has pseudo-type %s", i + 1,
					   format_type_be(*type)),
				errhint("Cast it to a named type, or pass it as jsonb."));
}

static void
store(ApRow *row, Arguments arguments)
{
	ApValueWriter writer;
	const ApShapeSet *shapes;

	ap_writer_init(&writer, arguments.count, arguments.types);
	ap_check_size("args",
				  ap_writer_convert(&writer, arguments.values, arguments.nulls),
				  AP_MAX_ARGUMENT_BYTES);
	shapes = ap_writer_finish(&writer);
	if (shapes != NULL)
		ap_row_set(row, JOB_ARG_SHAPES, ap_shape_set_pack(shapes));
	ap_row_set(row, JOB_ARG_TYPES,
			   ap_types_pack(arguments.count, arguments.types));
	ap_row_set(
		row, JOB_ARGS,
		ap_texts_pack(arguments.count, arguments.values, arguments.nulls));
}

/*
 * Stores the "args" parameter in a job's row, and returns its number of values.
 * An anonymous record gives one for each field, and anything else gives one.
 * Fails if a value has a pseudo-type, or if they are too long.
 */
int
ap_arguments_capture(ApRow *row, Datum value, bool isnull, Oid type)
{
	Arguments arguments = {1, &type, &value, &isnull};

	if (type == RECORDOID && !isnull)
	{
		HeapTupleHeader record = DatumGetHeapTupleHeader(value);

		if (HeapTupleHeaderGetTypeId(record) == RECORDOID)
			arguments = fields_of(record);
	}
	if (arguments.count == 0)
		return 0;

	for (int i = 0; i < arguments.count; i++)
		make_storable(&arguments, i);
	store(row, arguments);
	return arguments.count;
}

/* A type that a restore did not bring back is stored as InvalidOid. */
static void
check_types_exist(int count, const Oid *types)
{
	for (int i = 0; i < count; i++)
	{
		if (!OidIsValid(types[i]) ||
			(types[i] >= FirstGenbkiObjectId && get_typtype(types[i]) == '\0'))
			ereport(ERROR,
					errcode(ERRCODE_UNDEFINED_OBJECT),
					errmsg("the type of argument $%d has been dropped", i + 1),
					errhint("The view asyncpool.jobs still has the argument's text."));
	}
}

/*
 * Finds the types of a statement's parameters, and returns their number.  They
 * are those of the stored values or, for JSON, those that the statement calls
 * for.  The caller must have a snapshot set.  Fails if a stored type has been
 * dropped, or if no choice of types fits the statement.
 */
int
ap_parameter_types(const ApRow *row, RawStmt *statement, const char *command,
				   Oid **types)
{
	*types = NULL;
	if (ap_row_has(row, JOB_ARG_TYPES))
	{
		int count = ap_types_unpack(row->values[JOB_ARG_TYPES], types);

		check_types_exist(count, *types);
		return count;
	}
	if (!ap_row_has(row, JOB_ARGS_JSON))
		return 0;
	return ap_json_parameter_types(DatumGetJsonbP(row->values[JOB_ARGS_JSON]),
								   statement, command, types);
}

/*
 * Returns a value that is the same for two jobs only if a command would get the
 * same parameter types in both, or 0 if the job has no arguments.  It is a
 * varlena, fit for the key of a cached plan.
 */
Datum
ap_parameter_signature(const ApRow *row)
{
	if (ap_row_has(row, JOB_ARG_TYPES))
		return row->values[JOB_ARG_TYPES];
	if (!ap_row_has(row, JOB_ARGS_JSON))
		return (Datum) 0;
	return ap_json_signature(DatumGetJsonbP(row->values[JOB_ARGS_JSON]));
}

/*
 * Returns true if reading values of these types needs a snapshot.  It does
 * unless all are built in, since the input function of a user's type, or a
 * domain's check, may run queries.
 */
bool
ap_parameters_need_snapshot(int count, const Oid *types)
{
	for (int i = 0; i < count; i++)
	{
		if (types[i] >= FirstGenbkiObjectId)
			return true;
	}
	return false;
}

static Datum
read_text(char *string, Oid type)
{
	Oid function;
	Oid io_parameter;

	getTypeInputInfo(type, &function, &io_parameter);
	return OidInputFunctionCall(function, string, io_parameter, -1);
}

/* Converts as jsonb_populate_record() would for a field of that type. */
static Datum
read_json_structure(JsonbValue *element, Oid type, bool *isnull)
{
	TupleDesc descriptor = CreateTemplateTupleDesc(1);
	JsonbValue *object;
	JsonbParseState *state = NULL;
	Datum nothing = 0;
	bool null = true;
	Datum blank;
	FmgrInfo populate;

	TupleDescInitEntry(descriptor, 1, "v", type, -1, 0);
	blank = HeapTupleGetDatum(
		heap_form_tuple(BlessTupleDesc(descriptor), &nothing, &null));

	(void) pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	ap_json_push_key(&state, "v");
	(void) pushJsonbValue(&state, WJB_VALUE, element);
	object = pushJsonbValue(&state, WJB_END_OBJECT, NULL);

	ap_polymorphic_function(F_JSONB_POPULATE_RECORD, RECORDOID, RECORDOID,
							&populate);
	return GetAttributeByNum(
		DatumGetHeapTupleHeader(FunctionCall2(
			&populate, blank, JsonbPGetDatum(JsonbValueToJsonb(object)))),
		1, isnull);
}

static Datum
read_json(JsonbValue *element, Oid type, bool *isnull)
{
	Oid base = type < FirstGenbkiObjectId ? type : getBaseType(type);

	*isnull = element == NULL || element->type == jbvNull;
	if (*isnull)
		return read_text(NULL, type);
	if (element->type == jbvBinary || base == JSONOID || base == JSONBOID)
		return read_json_structure(element, type, isnull);
	if (element->type == jbvNumeric && base == MONEYOID)
		return read_text(ap_number_as_money(ap_json_scalar_text(element)),
						 type);
	return read_text(ap_json_scalar_text(element), type);
}

/* Returns the value of an argument that was given in "args". */
static Datum
read_stored(char *string, Oid type, const ApShapeSet *set, int i)
{
	ApValueReader reader;

	ap_reader_init(&reader, type, -1);
	if (set && i < set->count)
		ap_reader_expect(&reader, set, set->shapes[i], false);
	return ap_reader_read(&reader, string);
}

static void
name_argument_in_error(void *arg)
{
	errcontext("reading argument $%d", *(int *) arg + 1);
}

/*
 * Returns a job's arguments as values of the types that ap_parameter_types()
 * found, or NULL if there are none.  Fails if one cannot be read as its type.
 * The caller must have a snapshot set if ap_parameters_need_snapshot() says so.
 */
ParamListInfo
ap_parameters_bind(const ApRow *row, int count, const Oid *types)
{
	int i;
	ErrorContextCallback callback = {error_context_stack,
									 name_argument_in_error, &i};
	ParamListInfo list;
	Jsonb *json = NULL;
	ApTexts texts = {0};
	ApShapeSet *set = NULL;

	if (count == 0)
		return NULL;
	check_types_exist(count, types);
	if (ap_row_has(row, JOB_ARGS_JSON))
		json = DatumGetJsonbP(row->values[JOB_ARGS_JSON]);
	else if (ap_row_has(row, JOB_ARGS))
	{
		texts = ap_texts_unpack(row->values[JOB_ARGS]);
		set = ap_shape_set_of_row(row);
	}

	list = makeParamList(count);
	error_context_stack = &callback;
	for (i = 0; i < count; i++)
	{
		ParamExternData *parameter = &list->params[i];

		parameter->ptype = types[i];
		parameter->pflags = PARAM_FLAG_CONST;
		if (json)
			parameter->value =
				read_json(getIthJsonbValueFromContainer(&json->root, i),
						  types[i], &parameter->isnull);
		else
		{
			char *string = i < texts.count ? ap_texts_get(&texts, i) : NULL;

			parameter->isnull = string == NULL;
			parameter->value = read_stored(string, types[i], set, i);
		}
	}
	error_context_stack = callback.previous;
	return list;
}

/*
 * Turns a row's args_json into arguments of the types that "before" has, which
 * must exist and be as many.  Those that are "unchanged" are taken from there,
 * since JSON cannot show every value exactly.  Fails if one cannot be read as
 * its type.  The caller must have a snapshot set.
 */
void
ap_arguments_merge(ApRow *row, const ApRow *before, const bool *unchanged)
{
	int i;
	ErrorContextCallback callback = {error_context_stack,
									 name_argument_in_error, &i};
	Jsonb *json = DatumGetJsonbP(row->values[JOB_ARGS_JSON]);
	ApTexts texts = ap_texts_unpack(before->values[JOB_ARGS]);
	ApShapeSet *set = ap_shape_set_of_row(before);
	Arguments merged;

	merged.count =
		ap_types_unpack(before->values[JOB_ARG_TYPES], &merged.types);
	merged.values = palloc(sizeof(Datum) * merged.count);
	merged.nulls = palloc(sizeof(bool) * merged.count);

	error_context_stack = &callback;
	for (i = 0; i < merged.count; i++)
	{
		if (unchanged[i])
		{
			merged.nulls[i] = texts.nulls[i];
			merged.values[i] =
				read_stored(ap_texts_get(&texts, i), merged.types[i], set, i);
		}
		else
			merged.values[i] =
				read_json(getIthJsonbValueFromContainer(&json->root, i),
						  merged.types[i], &merged.nulls[i]);
	}
	error_context_stack = callback.previous;

	row->nulls[JOB_ARGS_JSON] = true;
	store(row, merged);
}
