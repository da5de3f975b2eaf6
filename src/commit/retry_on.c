/*-------------------------------------------------------------------------
 *
 * retry_on.c
 *	  Which errors allow another attempt.
 *
 * Both functions allocate, so the caller must not hold the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "base/errors.h"
#include "commit/retry_on.h"
#include "values/arrays.h"

#define CLASS_LENGTH 2
#define SQLSTATE_LENGTH 5

/* Over a thousand codes, which is more than the server has */
#define MAX_BYTES 16384

/* Fails unless each element of a text[] is an SQLSTATE or a class of them. */
void
ap_retry_on_check(Datum array)
{
	ApTexts codes;

	ap_check_size("retry_on", (int64) toast_raw_datum_size(array), MAX_BYTES);
	codes = ap_texts_unpack(array);
	for (int i = 0; i < codes.count; i++)
	{
		const char *code = ap_texts_get(&codes, i);
		size_t length;

		if (code == NULL)
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("retry_on must not contain nulls"));
		length = strspn(code, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ");
		if (code[length] != '\0' ||
			(length != CLASS_LENGTH && length != SQLSTATE_LENGTH))
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("invalid SQLSTATE \"%s\" in retry_on", code),
					errhint("Give five digits or capital letters, such as \"40P01\", or the first two for a whole class."));
	}
}

/*
 * Returns true if this error lets the job with this row make another attempt,
 * should it have one left.
 */
bool
ap_retry_on_allows(const ApRow *job, int sqlerrcode)
{
	ApTexts codes;

	if (sqlerrcode == ERRCODE_AP_DO_NOT_RETRY)
		return false;
	if (!ap_row_has(job, JOB_RETRY_ON))
		return true;

	codes = ap_texts_unpack(job->values[JOB_RETRY_ON]);
	for (int i = 0; i < codes.count; i++)
	{
		const char *code = ap_texts_get(&codes, i);

		if (code &&
			strncmp(code, unpack_sql_state(sqlerrcode), strlen(code)) == 0)
			return true;
	}
	return false;
}
