/*-------------------------------------------------------------------------
 *
 * value_io.h
 *	  Turning values into the text that is stored, and back.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_VALUES_VALUE_IO_H
#define AP_VALUES_VALUE_IO_H

#include "fmgr.h"
#include "lib/stringinfo.h"
#include "values/reshape.h"

/* Writes any number of rows of values, all of the same types. */
typedef struct ApValueWriter
{
	MemoryContext context;
	int count;
	FmgrInfo *outputs;
	ApShapeSet *set;	  /* NULL if the values need none */
	List *record_typmods; /* for each of the set's records */
	StringInfo record_order;
} ApValueWriter;

/* Reads any number of values of one argument, column or field. */
typedef struct ApValueReader
{
	Oid type;
	int32 typmod;
	FmgrInfo input;
	Oid io_parameter;
	ApReshaping *reshaping;
	const char *lc_monetary; /* NULL to leave that setting alone */
	bool qualified;			 /* read with no schema on the search path */
	bool number_as_money; /* apply ap_number_as_money(); the caller sets it */
} ApValueReader;

extern void ap_writer_init(ApValueWriter *writer, int count, const Oid *types);
extern int64 ap_writer_convert(ApValueWriter *writer, Datum *values,
							   const bool *nulls);
extern const ApShapeSet *ap_writer_finish(ApValueWriter *writer);

extern void ap_reader_init(ApValueReader *reader, Oid type, int32 typmod);
extern void ap_reader_expect(ApValueReader *reader, const ApShapeSet *set,
							 const ApShape *stored, bool is_cast);
extern Datum ap_reader_read(ApValueReader *reader, char *string);
extern void ap_report_mismatch(Oid type, const char *problem);
extern char *ap_number_as_money(const char *number);

#endif /* AP_VALUES_VALUE_IO_H */
