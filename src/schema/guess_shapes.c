/*-------------------------------------------------------------------------
 *
 * guess_shapes.c
 *	  The function by which an update script gives old rows their shapes.
 *
 * A guess rests on the age of the row's tuple, and the script is about to
 * rewrite the tables.  So it makes the guesses first, and stores them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "journal/shape_set.h"
#include "values/arrays.h"

/* Takes a row's types, xmin and cmin.  Returns null if it needs no shapes. */
AP_SQL_FUNCTION(asyncpool_guess_shapes)
{
	ApWrite stored = {PG_GETARG_TRANSACTIONID(1),
					  DatumGetCommandId(PG_GETARG_DATUM(2))};
	Oid *types;
	int count = ap_types_unpack(PG_GETARG_DATUM(0), &types);
	ApShapeSet *set = ap_shape_set_guess(count, types, stored);

	if (set == NULL)
		PG_RETURN_NULL();
	return ap_shape_set_pack(set);
}
