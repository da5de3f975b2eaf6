/*-------------------------------------------------------------------------
 *
 * parameters.c
 *	  A job's arguments, from the caller's values to a statement's.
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
#include "journal/values.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

typedef struct Arguments
{
	int count;
	Oid *types;
	Datum *values;
	bool *nulls;
} Arguments;

static Arguments
make_arguments(int count)
{
	return (Arguments){count, palloc(sizeof(Oid) * count),
					   palloc(sizeof(Datum) * count),
					   palloc(sizeof(bool) * count)};
}

static Arguments
fields_of(HeapTupleHeader record)
{
	TupleDesc descriptor =
		lookup_rowtype_tupdesc(RECORDOID, HeapTupleHeaderGetTypMod(record));
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(record),
						   .t_data = record};
	Arguments arguments = make_arguments(descriptor->natts);

	heap_deform_tuple(&tuple, descriptor, arguments.values, arguments.nulls);
	for (int i = 0; i < arguments.count; i++)
		arguments.types[i] = TupleDescAttr(descriptor, i)->atttypid;
	ReleaseTupleDesc(descriptor);
	return arguments;
}

/* The type that will read the value's text back */
static Oid
storable_type(Oid type, Datum value, bool isnull, int number)
{
	if (type == RECORDOID && !isnull)
		type = HeapTupleHeaderGetTypeId(DatumGetHeapTupleHeader(value));
	if (type == UNKNOWNOID || (type == RECORDOID && isnull))
		return TEXTOID;
	if (get_typtype(type) == TYPTYPE_PSEUDO)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("argument $%d has pseudo-type %s", number,
					   format_type_be(type)),
				errhint("Cast it to a named type, or pass it as jsonb."));
	return type;
}

/* Could its text name an object, as that of regclass does? */
static bool
may_name_objects(Oid type)
{
	static const Oid naming[] = {
		REGCLASSOID,	  REGCOLLATIONOID, REGCONFIGOID,
		REGDICTIONARYOID, REGOPEROID,	   REGOPERATOROID,
		REGPROCOID,		  REGPROCEDUREOID, REGTYPEOID};
	Oid element = get_element_type(type);

	for (int i = 0; i < (int) lengthof(naming); i++)
	{
		if (type == naming[i] || element == naming[i])
			return true;
	}
	return type >= FirstGenbkiObjectId;
}

/* Returns whether the argument's text may name objects. */
static bool
prepare_output(Arguments *arguments, int i, FmgrInfo *output)
{
	/* The last type that needed no care, such as integer; it cannot change. */
	static Oid plain_type = InvalidOid;
	static Oid plain_output;
	Oid type = arguments->types[i];

	if (type == plain_type)
	{
		fmgr_info(plain_output, output);
		return false;
	}

	ap_value_output_function(type, output);
	arguments->types[i] =
		storable_type(type, arguments->values[i], arguments->nulls[i], i + 1);
	if (may_name_objects(arguments->types[i]))
		return true;
	if (arguments->types[i] == type)
	{
		plain_type = type;
		plain_output = output->fn_oid;
	}
	return false;
}

/* Returns their size. */
static int64
convert_to_text(Arguments *arguments)
{
	FmgrInfo *outputs = palloc(sizeof(FmgrInfo) * arguments->count);
	bool qualify = false;
	int level = 0;
	int64 bytes;

	for (int i = 0; i < arguments->count; i++)
		qualify |= prepare_output(arguments, i, &outputs[i]);

	/* A bare name could mean something else where the job runs. */
	if (qualify)
	{
		level = NewGUCNestLevel();
		(void) set_config_option("search_path", "", PGC_USERSET, PGC_S_SESSION,
								 GUC_ACTION_SAVE, true, ERROR, false);
	}
	bytes = ap_values_to_text(arguments->count, outputs, arguments->values,
							  arguments->nulls);
	if (qualify)
		AtEOXact_GUC(true, level);
	return bytes;
}

/* Stores the "args" parameter in the row; returns its number of values. */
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

	ap_check_size("args", convert_to_text(&arguments), AP_MAX_ARGUMENT_BYTES);
	ap_row_set(row, JOB_ARG_TYPES,
			   ap_types_pack(arguments.count, arguments.types));
	ap_row_set(
		row, JOB_ARGS,
		ap_texts_pack(arguments.count, arguments.values, arguments.nulls));
	return arguments.count;
}

/*
 * Finds the types of a statement's parameters, and returns their number.  They
 * are those of the stored values or, for JSON, those that the statement calls
 * for.  The caller must have a snapshot set.
 */
int
ap_parameter_types(const ApRow *row, RawStmt *statement, const char *command,
				   Oid **types)
{
	*types = NULL;
	if (ap_row_has(row, JOB_ARG_TYPES))
		return ap_types_unpack(row->values[JOB_ARG_TYPES], types);
	if (!ap_row_has(row, JOB_ARGS_JSON))
		return 0;
	return ap_json_parameter_types(DatumGetJsonbP(row->values[JOB_ARGS_JSON]),
								   statement, command, types);
}

/*
 * Returns a value that is the same for two jobs only if a command would get the
 * same parameter types in both, or 0 if the job has no arguments.  It is a
 * varlena, fit for the key of a cached plan.  Needs no lock.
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

/* The input function of a user's type, or a domain's check, may run queries. */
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
	JsonbValue key = {.type = jbvString, .val.string = {.len = 1, .val = "v"}};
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
	(void) pushJsonbValue(&state, WJB_KEY, &key);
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
	return read_text(ap_json_scalar_text(element), type);
}

ParamListInfo
ap_parameters_bind(const ApRow *row, int count, const Oid *types)
{
	ParamListInfo list = count > 0 ? makeParamList(count) : NULL;
	Jsonb *json = ap_row_has(row, JOB_ARGS_JSON) ?
					  DatumGetJsonbP(row->values[JOB_ARGS_JSON]) :
					  NULL;
	ApTexts texts = {0};

	if (ap_row_has(row, JOB_ARGS))
		texts = ap_texts_unpack(row->values[JOB_ARGS]);

	for (int i = 0; i < count; i++)
	{
		ParamExternData *parameter = &list->params[i];

		if (types[i] >= FirstGenbkiObjectId && get_typtype(types[i]) == '\0')
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
					errmsg("the type of argument $%d has been dropped", i + 1));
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
			parameter->value = read_text(string, types[i]);
		}
	}
	return list;
}
