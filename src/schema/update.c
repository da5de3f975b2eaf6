/*-------------------------------------------------------------------------
 *
 * update.c
 *	  Functions that an update script creates, uses and drops again.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "commands/extension.h"
#include "executor/spi.h"
#include "journal/encoding.h"
#include "shared/segment.h"

/* Fails if the workers of another build may be running. */
AP_SQL_FUNCTION(asyncpool_check_build)
{
	ap_check_build();
	PG_RETURN_VOID();
}

/* Applies ap_mend_encoding() to a value of any type. */
AP_SQL_FUNCTION(asyncpool_mend_encoding)
{
	return ap_mend_encoding(PG_GETARG_DATUM(0),
							get_fn_expr_argtype(fcinfo->flinfo, 0));
}

/* Runs a statement as if the user had, and not the extension's script. */
AP_SQL_FUNCTION(asyncpool_run_outside_extension)
{
	bool was_creating = creating_extension;

	/* After an error, the server clears the flag itself. */
	creating_extension = false;
	SPI_connect();
	SPI_execute(TextDatumGetCString(PG_GETARG_DATUM(0)), false, 0);
	SPI_finish();
	creating_extension = was_creating;
	PG_RETURN_VOID();
}
