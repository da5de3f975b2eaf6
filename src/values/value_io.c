/*-------------------------------------------------------------------------
 *
 * value_io.c
 *	  Turning values into the text that is stored, and back.
 *
 * Text is the one form that survives pg_dump, a change of encoding and a major
 * upgrade.  But what a text means can depend on the settings and the catalogs,
 * and each such dependence is dealt with here:
 *
 *	dates, intervals, floats	written in styles that read back under any
 *	nulls in arrays, XML		read under the settings that accept all output
 *	regclass and the like		written and read with no schema on the path
 *	money						read under the lc_monetary that wrote it
 *	rows, enums					stored with their shapes; see reshape.c
 *
 * The caller must not hold the scheduler's lock, since a type's functions may
 * do anything.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/pg_locale.h"
#include "utils/xml.h"
#include "values/value_io.h"

#define NO_LEVEL 0

/* Changes a setting until restore_settings(), or until an error. */
static void
override_setting(int *level, const char *name, const char *value)
{
	if (*level == NO_LEVEL)
		*level = NewGUCNestLevel();
	(void) set_config_option(name, value, PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_SAVE, true, ERROR, false);
}

/*
 * Sets lc_monetary unless that is NULL and, if "qualified", takes all schemas
 * off the search path.  Returns the level to give to restore_settings().
 */
static int
override_settings(const char *lc_monetary, bool qualified)
{
	int level = NO_LEVEL;

	if (lc_monetary && strcmp(lc_monetary, locale_monetary) != 0)
		override_setting(&level, "lc_monetary", lc_monetary);
	if (qualified)
		override_setting(&level, "search_path", "pg_catalog, pg_temp");
	return level;
}

static void
restore_settings(int level)
{
	if (level != NO_LEVEL)
		AtEOXact_GUC(true, level);
}

/*
 * Prepares to write values of the given types.  What the writer keeps goes in
 * the current memory context.
 */
void
ap_writer_init(ApValueWriter *writer, int count, const Oid *types)
{
	*writer = (ApValueWriter){.context = CurrentMemoryContext,
							  .count = count,
							  .outputs = palloc(sizeof(FmgrInfo) * count),
							  .set = ap_shape_set_create(count, types)};
	for (int i = 0; i < count; i++)
	{
		Oid function;
		bool is_varlena;

		getTypeOutputInfo(types[i], &function, &is_varlena);
		fmgr_info(function, &writer->outputs[i]);
	}
	if (writer->set && (writer->set->holds & AP_HOLDS_RECORDS))
		writer->record_order = makeStringInfo();
}

/* Returns the shape of an anonymous record, and notes that it came next. */
static const ApShape *
note_record(ApValueWriter *writer, HeapTupleHeader record)
{
	ApShapeSet *set = writer->set;
	Oid type = HeapTupleHeaderGetTypeId(record);
	int32 typmod = HeapTupleHeaderGetTypMod(record);
	int position = 0;

	while (position < list_length(set->records) &&
		   (((ApShape *) list_nth(set->records, position))->type != type ||
			list_nth_int(writer->record_typmods, position) != typmod))
		position++;

	if (position == list_length(set->records))
	{
		MemoryContext caller = MemoryContextSwitchTo(writer->context);
		ApShape *shape = ap_shape_of_type(type, typmod);

		set->records = lappend(set->records, shape);
		set->holds |= shape->holds;
		writer->record_typmods = lappend_int(writer->record_typmods, typmod);
		MemoryContextSwitchTo(caller);
	}
	appendStringInfo(writer->record_order, "%d ", position);
	return list_nth(set->records, position);
}

/* Notes the shapes of the anonymous records in a value that is not null. */
static void
note_records(ApValueWriter *writer, const ApShape *shape, Datum value)
{
	Datum part;
	bool isnull;

	check_stack_depth();
	if (shape->kind == AP_SHAPE_RECORD)
	{
		HeapTupleHeader record = DatumGetHeapTupleHeader(value);
		const ApShape *row = note_record(writer, record);

		for (int i = 0; i < row->count; i++)
		{
			if (!(row->fields[i].shape->holds & AP_HOLDS_RECORDS))
				continue;
			part = GetAttributeByNum(record, row->fields[i].number, &isnull);
			if (!isnull)
				note_records(writer, row->fields[i].shape, part);
		}
	}
	else if (shape->kind == AP_SHAPE_ARRAY && (shape->holds & AP_HOLDS_RECORDS))
	{
		ArrayIterator elements =
			array_create_iterator(DatumGetArrayTypeP(value), 0, NULL);

		while (array_iterate(elements, &part, &isnull))
		{
			if (!isnull)
				note_records(writer, shape->inner, part);
		}
	}
}

static int64
call_outputs(ApValueWriter *writer, Datum *values, const bool *nulls)
{
	int64 bytes = 0;

	for (int i = 0; i < writer->count; i++)
	{
		char *string;

		if (nulls[i])
			continue;
		string = OutputFunctionCall(&writer->outputs[i], values[i]);
		if (writer->set)
			ap_note_labels(writer->set->shapes[i], string, writer->context);
		values[i] = CStringGetTextDatum(string);
		bytes += VARSIZE(DatumGetPointer(values[i]));
	}
	return bytes;
}

/*
 * Replaces each value that is not null by its text, made in the current memory
 * context, and returns the size of those.
 */
int64
ap_writer_convert(ApValueWriter *writer, Datum *values, const bool *nulls)
{
	ApShapeSet *set = writer->set;
	int date_style = DateStyle;
	int interval_style = IntervalStyle;
	int float_digits = extra_float_digits;
	int level = NO_LEVEL;
	int64 bytes;

	if (set)
	{
		for (int i = 0; i < writer->count; i++)
		{
			if (!nulls[i])
				note_records(writer, set->shapes[i], values[i]);
		}
		if ((set->holds & AP_HOLDS_MONEY) && set->lc_monetary == NULL)
			set->lc_monetary =
				MemoryContextStrdup(writer->context, locale_monetary);

		/* An extension's type may print the names of objects too. */
		level = override_settings(
			set->lc_monetary,
			(set->holds & (AP_HOLDS_NAMES | AP_HOLDS_OPAQUE)) != 0);
	}

	/*
	 * Assign to the variables directly, since set_config_option() would double
	 * the cost of a submission.
	 */
	DateStyle = USE_ISO_DATES;
	IntervalStyle = INTSTYLE_ISO_8601;
	extra_float_digits = 1;
	PG_TRY();
	{
		bytes = call_outputs(writer, values, nulls);
	}
	PG_FINALLY();
	{
		DateStyle = date_style;
		IntervalStyle = interval_style;
		extra_float_digits = float_digits;
	}
	PG_END_TRY();
	restore_settings(level);
	return bytes;
}

/*
 * Raises an error if a row type has been altered since its shape was taken.
 * That can happen because having a value of a type does not lock the type.
 */
static void
check_unchanged(const ApShape *shape, int32 typmod)
{
	if ((shape->holds & AP_HOLDS_ROWS) &&
		ap_reshaping(shape, ap_shape_of_type(shape->type, typmod), false))
		ereport(ERROR,
				errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("type %s changed while its values were being stored",
					   format_type_be(shape->type)));
}

/*
 * Returns the shapes that must be stored beside the texts, or NULL if they need
 * none.  Fails if one of their row types has been altered meanwhile.
 */
const ApShapeSet *
ap_writer_finish(ApValueWriter *writer)
{
	ApShapeSet *set = writer->set;

	if (set == NULL || set->holds == AP_HOLDS_OPAQUE)
		return NULL;

	for (int i = 0; i < set->count; i++)
		check_unchanged(set->shapes[i], -1);
	for (int i = 0; i < list_length(set->records); i++)
		check_unchanged(list_nth(set->records, i),
						list_nth_int(writer->record_typmods, i));
	if (writer->record_order)
		set->record_order = writer->record_order->data;
	return set;
}

/*
 * Prepares to read stored texts as values of a type, which must exist.  What
 * the reader keeps goes in the current memory context.
 */
void
ap_reader_init(ApValueReader *reader, Oid type, int32 typmod)
{
	Oid function;

	*reader = (ApValueReader){.type = type, .typmod = typmod};
	getTypeInputInfo(type, &function, &reader->io_parameter);
	fmgr_info(function, &reader->input);
}

/*
 * Tells a reader the shape that its texts were stored with, which is in "set"
 * or is part of one that is.  See ap_reshaping() for "is_cast".
 */
void
ap_reader_expect(ApValueReader *reader, const ApShapeSet *set,
				 const ApShape *stored, bool is_cast)
{
	int holds = stored->holds & AP_HOLDS_RECORDS ? set->holds : stored->holds;
	const ApShape *wanted;

	if (holds & AP_HOLDS_MONEY)
		reader->lc_monetary = set->lc_monetary;
	reader->qualified = !set->guessed && (holds & AP_HOLDS_NAMES);
	if (!(holds & (AP_HOLDS_ROWS | AP_HOLDS_ENUMS)))
		return;

	wanted = ap_shape_of_type(reader->type, -1);
	reader->reshaping = stored->holds & AP_HOLDS_RECORDS ?
							ap_reshaping_of_records(set->records, wanted) :
							ap_reshaping(stored, wanted, is_cast);
}

/*
 * Returns a number rewritten in this session's format for money.  Read as it
 * is, its period would separate thousands in some locales.  Fails if the text
 * is not a number, or is out of range.
 */
char *
ap_number_as_money(const char *number)
{
	Datum amount =
		DirectFunctionCall3(numeric_in, CStringGetDatum(number),
							ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));

	return DatumGetCString(DirectFunctionCall1(
		cash_out, DirectFunctionCall1(numeric_cash, amount)));
}

/* Raises the error for a text that ap_reshape() has refused. */
void
ap_report_mismatch(Oid type, const char *problem)
{
	ereport(ERROR,
			errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("stored value no longer matches type %s",
				   format_type_be(type)),
			errdetail_internal("%s", problem));
}

/*
 * Returns the value of a stored text, where NULL stands for a null.  Raises an
 * error if the text no longer fits the type.  A domain's checks may run
 * queries, so the caller must have a snapshot set unless the type is built in.
 */
Datum
ap_reader_read(ApValueReader *reader, char *string)
{
	const char *problem = NULL;
	Datum value;
	int level;

	if (string && reader->reshaping)
		string = ap_reshape(reader->reshaping, string, &problem);
	if (problem)
		ap_report_mismatch(reader->type, problem);

	if (string && reader->number_as_money)
		string = ap_number_as_money(string);

	level = override_settings(reader->lc_monetary, reader->qualified);
	if (!Array_nulls)
		override_setting(&level, "array_nulls", "on");
	if (xmloption != XMLOPTION_CONTENT)
		override_setting(&level, "xmloption", "content");
	value = InputFunctionCall(&reader->input, string, reader->io_parameter,
							  reader->typmod);
	restore_settings(level);
	return value;
}
