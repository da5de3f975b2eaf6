/*-------------------------------------------------------------------------
 *
 * arrays.h
 *	  The arrays in which arguments and results are stored, and helpers for
 *	  JSON.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_VALUES_ARRAYS_H
#define AP_VALUES_ARRAYS_H

#include "fmgr.h"
#include "utils/jsonb.h"

/* The elements of a text[] */
typedef struct ApTexts
{
	int count;
	Datum *values;
	bool *nulls;
} ApTexts;

extern char *ap_json_scalar_text(JsonbValue *value);
extern char *ap_number_as_money(const char *number);
extern void ap_polymorphic_function(Oid function, Oid argument, Oid result,
									FmgrInfo *info);

extern Datum ap_texts_pack(int count, Datum *values, bool *nulls);
extern ApTexts ap_texts_unpack(Datum array);
extern char *ap_texts_get(const ApTexts *texts, int i);

extern Datum ap_types_pack(int count, const Oid *types);
extern int ap_types_unpack(Datum array, Oid **types);
extern Datum ap_ids_pack(int count, const int64 *ids);

#endif /* AP_VALUES_ARRAYS_H */
