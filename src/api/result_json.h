/*-------------------------------------------------------------------------
 *
 * result_json.h
 *	  A job's result as JSON.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_API_RESULT_JSON_H
#define AP_API_RESULT_JSON_H

#include "values/arrays.h"
#include "values/shape.h"

typedef struct ApResult
{
	Oid owner;
	ApTexts names;
	Oid *types;
	ApShapeSet *set; /* NULL if the values need none */
	ApTexts values;	 /* row by row */
	int rows;
	bool is_json; /* the job had no command, and has at most one JSON value */
} ApResult;

extern Jsonb *ap_result_to_json(const ApResult *result);

#endif /* AP_API_RESULT_JSON_H */
