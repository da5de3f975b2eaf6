/*-------------------------------------------------------------------------
 *
 * arrays.h
 *	  The arrays in which arguments, results and ids are stored.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_VALUES_ARRAYS_H
#define AP_VALUES_ARRAYS_H

/* The elements of a text[] */
typedef struct ApTexts
{
	int count;
	Datum *values;
	bool *nulls;
} ApTexts;

extern Datum ap_texts_pack(int count, Datum *values, bool *nulls);
extern ApTexts ap_texts_unpack(Datum array);
extern char *ap_texts_get(const ApTexts *texts, int i);

extern Datum ap_types_pack(int count, const Oid *types);
extern int ap_types_unpack(Datum array, Oid **types);
extern Datum ap_ids_pack(int count, const int64 *ids);

#endif /* AP_VALUES_ARRAYS_H */
