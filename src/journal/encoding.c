/*-------------------------------------------------------------------------
 *
 * encoding.c
 *	  Keeping invalid text out of the journal.
 *
 * The server itself can produce text that is not valid in the database's
 * encoding, such as an error message that quotes half a character.  pg_dump
 * writes such a value out, and COPY then refuses the whole table.
 *
 * Both functions allocate and may raise an error, so the caller must not hold
 * the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "journal/encoding.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "values/arrays.h"

/* Each of these three does ap_mend_encoding() for one type. */
static Datum
mend_text(Datum value)
{
	int encoding = GetDatabaseEncoding();
	text *string = DatumGetTextPP(value);
	int length = (int) VARSIZE_ANY_EXHDR(string);
	int valid = pg_encoding_verifymbstr(encoding, VARDATA_ANY(string), length);

	if (valid == length)
		return value;

	string = DatumGetTextPCopy(value);
	while (valid < length)
	{
		VARDATA(string)[valid] = '?';
		valid += pg_encoding_verifymbstr(encoding, VARDATA(string) + valid,
										 length - valid);
	}
	return PointerGetDatum(string);
}

static Datum
mend_texts(Datum array)
{
	ApTexts texts = ap_texts_unpack(array);
	bool changed = false;

	for (int i = 0; i < texts.count; i++)
	{
		Datum original = texts.values[i];

		if (!texts.nulls[i])
			texts.values[i] = mend_text(original);
		changed |= texts.values[i] != original;
	}
	return changed ? ap_texts_pack(texts.count, texts.values, texts.nulls) :
					 array;
}

static Datum
mend_json(Datum value)
{
	JsonbIterator *iterator = JsonbIteratorInit(&DatumGetJsonbP(value)->root);
	JsonbIteratorToken token;
	JsonbValue item;

	while ((token = JsonbIteratorNext(&iterator, &item, false)) != WJB_DONE)
	{
		if (token < WJB_BEGIN_ARRAY && item.type == jbvString &&
			!pg_verifymbstr(item.val.string.val, item.val.string.len, true))
		{
			char *json = DatumGetCString(DirectFunctionCall1(jsonb_out, value));

			json = TextDatumGetCString(mend_text(CStringGetTextDatum(json)));
			return DirectFunctionCall1(jsonb_in, CStringGetDatum(json));
		}
	}
	return value;
}

/*
 * Returns a value of type text, text[] or jsonb with a question mark in place
 * of each byte that is not valid in the database's encoding.  If there is no
 * such byte, or the type is another, the result is the very same datum.
 */
Datum
ap_mend_encoding(Datum value, Oid type)
{
	switch (type)
	{
		case TEXTOID:
			return mend_text(value);
		case TEXTARRAYOID:
			return mend_texts(value);
		case JSONBOID:
			return mend_json(value);
		default:
			return value;
	}
}
