/*-------------------------------------------------------------------------
 *
 * result_json.c
 *	  A job's result as JSON.
 *
 * Each scalar is read back as its type and given to to_jsonb(), so it comes out
 * as the reader's own query would give it.  If that is no longer possible, its
 * stored text is given instead.  Rows, and arrays of users' types, are taken
 * apart and converted piece by piece.  Reading them whole would apply the
 * checks of their domains, which a value that a job returned need not pass.
 * Nothing here takes the lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "api/result_json.h"
#include "base/rights.h"
#include "base/subtransaction.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "values/items.h"
#include "values/json.h"
#include "values/value_io.h"

typedef enum Method
{
	KEEP_TEXT,
	READ_BACK,
	RESHAPE,   /* its type has been altered */
	BY_FIELD,  /* a row of a known shape */
	BY_RECORD, /* an anonymous record, whose shape record_order gives */
	BY_ELEMENT /* an array */
} Method;

/* How to convert the values of one column or field */
typedef struct Converter
{
	Method method;
	const ApShape *shape;
	ApValueReader reader; /* for READ_BACK, RESHAPE and BY_ELEMENT */
	FmgrInfo to_jsonb;	  /* for READ_BACK and BY_ELEMENT */

	/*
	 * For BY_FIELD, one for each field; for BY_ELEMENT, one; and for RESHAPE,
	 * one for the present shape and one for the stored.
	 */
	struct Converter *parts;
} Converter;

typedef struct Conversion
{
	const ApResult *result;
	Converter *records;		 /* for each of the set's records */
	const char *next_record; /* what is left of its record_order */
} Conversion;

static void prepare(Converter *converter, Oid type, const ApShapeSet *set,
					const ApShape *shape);
static Jsonb *convert(Conversion *conversion, Converter *converter,
					  char *string);

/*
 * Might to_jsonb() give something other than the stored text?  Of the remaining
 * types, some do not even have a working input function.
 */
static bool
has_own_json_form(Oid type, const ApShapeSet *set, const ApShape *shape)
{
	char kind = get_typtype(type);

	switch (type)
	{
		case BOOLOID:
		case BYTEAOID:
		case FLOAT4OID:
		case FLOAT8OID:
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case INTERVALOID:
		case JSONBOID:
		case JSONOID:
		case NUMERICOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return true;
		case MONEYOID:
			return set && !set->guessed;
		default:
			if (kind == '\0' || kind == TYPTYPE_PSEUDO)
				return false;
			return kind != TYPTYPE_BASE || type >= FirstGenbkiObjectId ||
				   type_is_array(type) ||
				   (set && !set->guessed && (shape->holds & AP_HOLDS_NAMES));
	}
}

/* Is this an array whose elements are better converted one by one? */
static bool
goes_by_element(const ApShape *shape)
{
	int16 length;
	bool by_value;
	char alignment;
	char delimiter;
	Oid io_parameter;
	Oid input;

	if (shape->kind != AP_SHAPE_ARRAY || !OidIsValid(shape->type) ||
		(shape->type < FirstGenbkiObjectId &&
		 !(shape->holds & (AP_HOLDS_ROWS | AP_HOLDS_RECORDS))))
		return false;

	/* It has to be readable as an array of text. */
	get_type_io_data(shape->type, IOFunc_input, &length, &by_value, &alignment,
					 &delimiter, &io_parameter, &input);
	return input == F_ARRAY_IN && delimiter == ',';
}

/* Does prepare() for texts that are to be taken in the shape given. */
static void
prepare_as_is(Converter *converter, const ApShapeSet *set, const ApShape *shape)
{
	*converter = (Converter){.method = KEEP_TEXT, .shape = shape};
	if ((shape->holds & AP_HOLDS_RECORDS) && (set == NULL || set->guessed))
		return;

	if (shape->kind == AP_SHAPE_ROW)
	{
		converter->method = BY_FIELD;
		converter->parts = palloc(sizeof(Converter) * shape->count);
		for (int i = 0; i < shape->count; i++)
			prepare(&converter->parts[i], shape->fields[i].shape->type, set,
					shape->fields[i].shape);
	}
	else if (shape->kind == AP_SHAPE_RECORD)
		converter->method = BY_RECORD;
	else if (goes_by_element(shape))
	{
		converter->method = BY_ELEMENT;
		converter->parts = palloc(sizeof(Converter));
		prepare(converter->parts, shape->inner->type, set, shape->inner);
		ap_reader_init(&converter->reader, TEXTARRAYOID, -1);
		ap_polymorphic_function(F_TO_JSONB, JSONBARRAYOID, JSONBOID,
								&converter->to_jsonb);
	}
	else if (has_own_json_form(shape->type, set, shape))
	{
		converter->method = READ_BACK;
		ap_reader_init(&converter->reader, shape->type, -1);
		if (set)
			ap_reader_expect(&converter->reader, set, shape, false);
		ap_polymorphic_function(F_TO_JSONB, shape->type, JSONBOID,
								&converter->to_jsonb);
	}
}

/*
 * Chooses how to convert the values of one type, which were stored in the given
 * shape.  "set" is NULL if the result needed no shapes.
 */
static void
prepare(Converter *converter, Oid type, const ApShapeSet *set,
		const ApShape *shape)
{
	const ApShape *present;

	check_stack_depth();
	*converter = (Converter){.method = KEEP_TEXT, .shape = shape};
	if (get_typtype(type) == '\0')
		return;
	if (type == RECORDOID || set == NULL)
	{
		prepare_as_is(converter, set, shape);
		return;
	}

	present = ap_shape_of_type(type, -1);
	if (shape->holds & (AP_HOLDS_ROWS | AP_HOLDS_ENUMS))
	{
		ap_reader_init(&converter->reader, type, -1);
		ap_reader_expect(&converter->reader, set, shape, false);
	}
	if (converter->reader.reshaping == NULL)
	{
		prepare_as_is(converter, set, present);
		return;
	}

	converter->method = RESHAPE;
	converter->parts = palloc(sizeof(Converter) * 2);
	prepare_as_is(&converter->parts[0], set, present);
	prepare_as_is(&converter->parts[1], set, shape);
}

static Jsonb *
keep_text(char *string)
{
	JsonbValue value = {.type = jbvString};

	value.val.string.val = string;
	value.val.string.len = (int) strlen(string);
	return JsonbValueToJsonb(&value);
}

/*
 * Reads a value as its type and converts it.  The job chose the types, and with
 * them the domain checks and casts that this runs; so those run as the job's
 * owner, as index expressions run as their table's.
 */
static Jsonb *
read_back(const Conversion *conversion, Converter *converter, char *string)
{
	bool as_owner = converter->reader.type >= FirstGenbkiObjectId;
	ApRestriction saved = {0};
	Datum json;

	if (as_owner)
		saved = ap_restriction_begin(conversion->result->owner);
	json = FunctionCall1(&converter->to_jsonb,
						 ap_reader_read(&converter->reader, string));
	if (as_owner)
		ap_restriction_end(saved);
	return DatumGetJsonbP(json);
}

/* Does the error say that a stored text can no longer be read as its type? */
static bool
is_unreadable(const ApValueReader *reader, int sqlstate)
{
	switch (ERRCODE_TO_CATEGORY(sqlstate))
	{
		case ERRCODE_DATA_EXCEPTION:
		case ERRCODE_FEATURE_NOT_SUPPORTED:
		case ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION:
			return true;
		case ERRCODE_INVALID_SCHEMA_NAME:
		case ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION:
			/* A name may be unknown, ambiguous or out of reach. */
			return reader->qualified || sqlstate == ERRCODE_DATATYPE_MISMATCH;
		default:
			return false;
	}
}

/* The arguments and the result of a call of read_back() */
typedef struct Reading
{
	const Conversion *conversion;
	Converter *converter;
	char *string;
	Jsonb *json;
} Reading;

static void
do_reading(void *arg)
{
	Reading *reading = arg;

	reading->json =
		read_back(reading->conversion, reading->converter, reading->string);
}

/* Reads back a value, or gives its text if the catalogs now rule that out. */
static Jsonb *
try_to_read_back(const Conversion *conversion, Converter *converter,
				 char *string)
{
	const ApValueReader *reader = &converter->reader;
	const ApShapeSet *set = conversion->result->set;
	Reading reading = {conversion, converter, string};
	ErrorData *error;

	/* A built-in type reads its own texts, but a field may have had another. */
	if (!reader->qualified &&
		(IsInParallelMode() || (reader->type < FirstGenbkiObjectId &&
								!(set && (set->holds & AP_HOLDS_ROWS)))))
		return read_back(conversion, converter, string);
	if (IsInParallelMode())
		return keep_text(string);
	error = ap_try_in_subtransaction(do_reading, &reading);
	if (error && !is_unreadable(reader, error->sqlerrcode))
		ReThrowError(error);
	return error ? keep_text(string) : reading.json;
}

/*
 * Converts a value in the present shape of its type or, if it does not fit
 * that, as the job returned it.  Fails if that is not known either.
 */
static Jsonb *
convert_reshaped(Conversion *conversion, Converter *converter, char *string)
{
	const char *problem;
	char *reshaped = ap_reshape(converter->reader.reshaping, string, &problem);

	if (reshaped)
		return convert(conversion, &converter->parts[0], reshaped);
	if (conversion->result->set->guessed)
		ap_report_mismatch(converter->reader.type, problem);
	return convert(conversion, &converter->parts[1], string);
}

static Jsonb *
convert_fields(Conversion *conversion, Converter *converter, char *string)
{
	const ApShape *row = converter->shape;
	List *fields = ap_split_row(string);
	JsonbParseState *state = NULL;

	if (list_length(fields) < row->count)
		ap_json_report_damage();
	(void) pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	for (int i = 0; i < row->count; i++)
	{
		ap_json_push_key(&state, row->fields[i].name);
		ap_json_push_jsonb(
			&state, WJB_VALUE,
			convert(conversion, &converter->parts[i], list_nth(fields, i)));
	}
	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}

static Jsonb *
convert_record(Conversion *conversion, char *string)
{
	long position = 0;
	char *rest;

	if (conversion->next_record)
	{
		position = strtol(conversion->next_record, &rest, 10);
		conversion->next_record = rest;
	}
	if (position < 0 ||
		position >= list_length(conversion->result->set->records))
		ap_json_report_damage();
	return convert(conversion, &conversion->records[position], string);
}

static Jsonb *
convert_elements(Conversion *conversion, Converter *converter, char *string)
{
	Datum texts = ap_reader_read(&converter->reader, string);
	ArrayType *array = DatumGetArrayTypeP(texts);
	ApTexts elements = ap_texts_unpack(texts);

	for (int i = 0; i < elements.count; i++)
	{
		if (!elements.nulls[i])
			elements.values[i] = JsonbPGetDatum(convert(
				conversion, converter->parts, ap_texts_get(&elements, i)));
	}
	array = construct_md_array(elements.values, elements.nulls, ARR_NDIM(array),
							   ARR_DIMS(array), ARR_LBOUND(array), JSONBOID, -1,
							   false, TYPALIGN_INT);
	return DatumGetJsonbP(
		FunctionCall1(&converter->to_jsonb, PointerGetDatum(array)));
}

/* Converts one stored value, and returns NULL for a null. */
static Jsonb *
convert(Conversion *conversion, Converter *converter, char *string)
{
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (string == NULL)
		return NULL;

	switch (converter->method)
	{
		case KEEP_TEXT:
			return keep_text(string);
		case READ_BACK:
			return try_to_read_back(conversion, converter, string);
		case RESHAPE:
			return convert_reshaped(conversion, converter, string);
		case BY_FIELD:
			return convert_fields(conversion, converter, string);
		case BY_RECORD:
			return convert_record(conversion, string);
		case BY_ELEMENT:
			return convert_elements(conversion, converter, string);
	}
	pg_unreachable();
}

/*
 * Returns a result as an array with an object for each row.  The types' casts
 * and checks may do anything, so the caller must not hold the scheduler's lock.
 */
Jsonb *
ap_result_to_json(const ApResult *result)
{
	const ApShapeSet *set = result->set;
	int columns = result->names.count;
	int records = set ? list_length(set->records) : 0;
	Conversion conversion = {result, palloc(sizeof(Converter) * records),
							 set ? set->record_order : NULL};
	Converter *converters = palloc(sizeof(Converter) * columns);
	char **names = palloc(sizeof(char *) * columns);
	JsonbParseState *state = NULL;

	for (int i = 0; i < records; i++)
	{
		const ApShape *shape = list_nth(set->records, i);

		if (shape->kind != AP_SHAPE_ROW)
			ap_json_report_damage();
		prepare(&conversion.records[i], shape->type, set, shape);
	}
	for (int i = 0; i < columns; i++)
	{
		names[i] = ap_texts_get(&result->names, i);
		prepare(&converters[i], result->types[i], set,
				set ? set->shapes[i] : ap_shape_of_type(result->types[i], -1));
	}

	(void) pushJsonbValue(&state, WJB_BEGIN_ARRAY, NULL);
	for (int row = 0; row < result->rows; row++)
	{
		CHECK_FOR_INTERRUPTS();
		(void) pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
		for (int i = 0; i < columns; i++)
		{
			char *string = ap_texts_get(&result->values, row * columns + i);

			ap_json_push_key(&state, names[i]);
			ap_json_push_jsonb(&state, WJB_VALUE,
							   convert(&conversion, &converters[i], string));
		}
		(void) pushJsonbValue(&state, WJB_END_OBJECT, NULL);
	}
	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_ARRAY, NULL));
}
