/*-------------------------------------------------------------------------
 *
 * compiled.c
 *	  Having PL/pgSQL compile its functions again.
 *
 * PL/pgSQL looks up the types in a function's declarations once in a session,
 * so that "t.c%TYPE" goes on meaning what it meant before ALTER TABLE, or under
 * another search_path.  It compiles again only if the function's row in pg_proc
 * is not the version that it remembers.  So we note each function that runs,
 * through the interface for debuggers, and can then make it forget the version.
 *
 * Everything here is local to the process, and needs none of our locks.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/compat.h"
#include "exec/compiled.h"
#include "plpgsql.h"
#include "utils/hsearch.h"

/* Pointers to the functions; PL/pgSQL frees none but those of DO blocks. */
static HTAB *functions = NULL;

static void (*next_setup)(PLpgSQL_execstate *, PLpgSQL_function *) = NULL;

static void
note_function(PLpgSQL_execstate *state, PLpgSQL_function *function)
{
	if (OidIsValid(function->fn_oid))
		(void) hash_search(functions, &function, HASH_ENTER, NULL);
	if (next_setup)
		next_setup(state, function);
}

/*
 * Starts noting functions.  A worker calls this once, after it has loaded the
 * session's libraries, since one of them may be a plugin too.
 */
void
ap_compiled_init(void)
{
	static PLpgSQL_plugin our_plugin;
	PLpgSQL_plugin **plugin =
		(PLpgSQL_plugin **) find_rendezvous_variable("PLpgSQL_plugin");
	HASHCTL layout = {.keysize = sizeof(PLpgSQL_function *),
					  .entrysize = sizeof(PLpgSQL_function *)};

	functions = hash_create("asyncpool PL/pgSQL functions", 16, &layout,
							HASH_ELEM | HASH_BLOBS);
	if (*plugin == NULL)
		*plugin = &our_plugin;
	next_setup = (*plugin)->func_setup;
	(*plugin)->func_setup = note_function;
}

/*
 * Makes each function that has run be compiled again at its next call.  Those
 * that are running are left for a later call, as their memory would be leaked.
 */
void
ap_compiled_forget(void)
{
	HASH_SEQ_STATUS scan;
	PLpgSQL_function **entry;

	hash_seq_init(&scan, functions);
	while ((entry = hash_seq_search(&scan)) != NULL)
	{
		if (ap_plpgsql_cache_fields(*entry)->use_count > 0)
			continue;
		ap_plpgsql_cache_fields(*entry)->fn_xmin = InvalidTransactionId;
		(void) hash_search(functions, entry, HASH_REMOVE, NULL);
	}
}
