/*-------------------------------------------------------------------------
 *
 * arrays.c
 *	  The arrays in which arguments, results and ids are stored.
 *
 * value_io.c makes and reads the texts themselves.  Nothing here takes a lock,
 * but all of it may allocate, so the caller must not hold the scheduler's.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "values/arrays.h"

/* Returns a text[] of these values.  "nulls" may be NULL if there are none. */
Datum
ap_texts_pack(int count, Datum *values, bool *nulls)
{
	int lower_bound = 1;

	return PointerGetDatum(construct_md_array(values, nulls, 1, &count,
											  &lower_bound, TEXTOID, -1, false,
											  TYPALIGN_INT));
}

/* Takes a text[] apart.  The elements may point into the array. */
ApTexts
ap_texts_unpack(Datum array)
{
	ApTexts texts;

	deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false,
					  TYPALIGN_INT, &texts.values, &texts.nulls, &texts.count);
	return texts;
}

/* Returns a copy of an element, counting from 0, or NULL for a null. */
char *
ap_texts_get(const ApTexts *texts, int i)
{
	return texts->nulls[i] ? NULL : TextDatumGetCString(texts->values[i]);
}

/* Returns a regtype[] of these types. */
Datum
ap_types_pack(int count, const Oid *types)
{
	Datum *values = palloc(sizeof(Datum) * count);

	for (int i = 0; i < count; i++)
		values[i] = ObjectIdGetDatum(types[i]);
	return PointerGetDatum(construct_array(values, count, REGTYPEOID,
										   sizeof(Oid), true, TYPALIGN_INT));
}

/*
 * Points *types at the elements of an array of types, which must have no nulls,
 * and returns their number.
 */
int
ap_types_unpack(Datum array, Oid **types)
{
	ArrayType *unpacked = DatumGetArrayTypeP(array);

	*types = (Oid *) ARR_DATA_PTR(unpacked);
	return ArrayGetNItems(ARR_NDIM(unpacked), ARR_DIMS(unpacked));
}

/* Returns a bigint[] of these ids. */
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
