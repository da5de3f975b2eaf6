/*-------------------------------------------------------------------------
 *
 * update.c
 *	  Functions that the scripts create, use and drop again.
 *
 * None of them takes the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "base/compat.h"
#include "commands/extension.h"
#include "cron/preload.h"
#include "executor/spi.h"
#include "journal/encoding.h"
#include "journal/shape_set.h"
#include "shared/segment.h"
#include "values/arrays.h"

/* _check_build(): fails if the workers of another build may be running. */
AP_SQL_FUNCTION(asyncpool_check_build)
{
	ap_check_build();
	PG_RETURN_VOID();
}

/* _mend(anyelement): applies ap_mend_encoding() to a value of any type. */
AP_SQL_FUNCTION(asyncpool_mend_encoding)
{
	return ap_mend_encoding(PG_GETARG_DATUM(0),
							get_fn_expr_argtype(fcinfo->flinfo, 0));
}

/*
 * _guess_shapes(regtype[], xid, cid): given a row's types, xmin and cmin,
 * returns the shapes to store for its values, or null if they need none.  A
 * guess rests on the age of the row's tuple, so the script must make it before
 * it rewrites the tables.
 */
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

/*
 * _run_outside_extension(text): runs a statement as if the user had run it, so
 * that what it creates or grants does not count as the extension's.
 */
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

/*
 * _installed(), which the install script calls and drops, advises preloading if
 * the library is not preloaded.
 */
AP_SQL_FUNCTION(asyncpool_installed)
{
	const struct config_generic *setting =
		ap_find_setting("client_min_messages");
	int level = client_min_messages;

	/* An extension's script has notices off, whatever the user has set. */
	if (setting && setting->stack && setting->stack->state == GUC_SAVE)
		client_min_messages = setting->stack->prior.val.enumval;
	ap_advise_preloading();
	client_min_messages = level;
	PG_RETURN_VOID();
}
