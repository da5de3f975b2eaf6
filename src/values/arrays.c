/*-------------------------------------------------------------------------
 *
 * arrays.c
 *	  The arrays in which arguments and results are stored, and helpers for
 *	  JSON.
 *
 * value_io.c makes and reads the texts themselves.  Nothing here takes a lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "values/arrays.h"

/* A string without its quotes, or a number or boolean as JSON writes it */
char *
ap_json_scalar_text(JsonbValue *value)
{
	if (value->type == jbvString)
		return pnstrdup(value->val.string.val, value->val.string.len);
	if (value->type == jbvNumeric)
		return DatumGetCString(DirectFunctionCall1(
			numeric_out, NumericGetDatum(value->val.numeric)));
	return JsonbToCString(NULL, &JsonbValueToJsonb(value)->root, -1);
}

/*
 * Rewrites a number in this session's format for money.  Read as it is, its
 * period would separate thousands in some locales.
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

/* Prepares to call a function that asks for the type of its first argument. */
void
ap_polymorphic_function(Oid function, Oid argument, Oid result, FmgrInfo *info)
{
	List *arguments = list_make1(makeNullConst(argument, -1, InvalidOid));

	fmgr_info(function, info);
	fmgr_info_set_expr((Node *) makeFuncExpr(function, result, arguments,
											 InvalidOid, InvalidOid,
											 COERCE_EXPLICIT_CALL),
					   info);
}

Datum
ap_texts_pack(int count, Datum *values, bool *nulls)
{
	int lower_bound = 1;

	return PointerGetDatum(construct_md_array(values, nulls, 1, &count,
											  &lower_bound, TEXTOID, -1, false,
											  TYPALIGN_INT));
}

ApTexts
ap_texts_unpack(Datum array)
{
	ApTexts texts;

	deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false,
					  TYPALIGN_INT, &texts.values, &texts.nulls, &texts.count);
	return texts;
}

char *
ap_texts_get(const ApTexts *texts, int i)
{
	return texts->nulls[i] ? NULL : TextDatumGetCString(texts->values[i]);
}

Datum
ap_types_pack(int count, const Oid *types)
{
	Datum *values = palloc(sizeof(Datum) * count);

	for (int i = 0; i < count; i++)
		values[i] = ObjectIdGetDatum(types[i]);
	return PointerGetDatum(construct_array(values, count, REGTYPEOID,
										   sizeof(Oid), true, TYPALIGN_INT));
}

int
ap_types_unpack(Datum array, Oid **types)
{
	ArrayType *unpacked = DatumGetArrayTypeP(array);

	*types = (Oid *) ARR_DATA_PTR(unpacked);
	return ArrayGetNItems(ARR_NDIM(unpacked), ARR_DIMS(unpacked));
}

Datum
ap_ids_pack(int count, const int64 *ids)
{
	Datum *values = palloc(sizeof(Datum) * count);

	for (int i = 0; i < count; i++)
		values[i] = Int64GetDatum(ids[i]);
	return PointerGetDatum(construct_array(values, count, INT8OID,
										   sizeof(int64), FLOAT8PASSBYVAL,
										   TYPALIGN_DOUBLE));
}
