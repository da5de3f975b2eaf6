/*-------------------------------------------------------------------------
 *
 * old_signatures.c
 *	  Restoring the grants in a dump that an earlier version made.
 *
 * pg_dump names a routine in GRANT and REVOKE by its whole signature, and later
 * versions add parameters.  Without this event trigger such a dump would fail
 * to restore, and a routine that its owner had closed would be left open.
 * Nothing here uses shared memory.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "api/arguments.h"
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "commands/event_trigger.h"
#include "nodes/makefuncs.h"
#include "parser/parse_type.h"
#include "utils/catcache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

static bool
begins_with(Form_pg_proc routine, const List *types)
{
	ListCell *cell;

	if (list_length(types) > routine->pronargs)
		return false;
	foreach(cell, types)
	{
		if (LookupTypeNameOid(NULL, lfirst(cell), true) !=
			routine->proargtypes.values[foreach_current_index(cell)])
			return false;
	}
	return true;
}

/* Appends what it lacks to a signature that begins just one of our routines. */
static void
complete(ObjectWithArgs *signature)
{
	Oid schema = get_namespace_oid("asyncpool", true);
	CatCList *routines = SearchSysCacheList1(
		PROCNAMEARGSNSP, CStringGetDatum(strVal(llast(signature->objname))));
	Form_pg_proc match = NULL;
	int matches = 0;
	MemoryContext caller;

	for (int i = 0; i < routines->n_members; i++)
	{
		Form_pg_proc routine =
			(Form_pg_proc) GETSTRUCT(&routines->members[i]->tuple);

		if (routine->pronamespace == schema &&
			begins_with(routine, signature->objargs))
		{
			match = routine;
			matches++;
		}
	}

	/* The trigger's own memory is gone before the statement runs. */
	caller = MemoryContextSwitchTo(GetMemoryChunkContext(signature));
	for (int i = list_length(signature->objargs);
		 matches == 1 && i < match->pronargs; i++)
	{
		signature->objargs =
			lappend(signature->objargs,
					makeTypeNameFromOid(match->proargtypes.values[i], -1));
		signature->objfuncargs = NIL;
	}
	MemoryContextSwitchTo(caller);
	ReleaseSysCacheList(routines);
}

/*
 * _complete_signatures(), which fires before each GRANT and REVOKE.  It changes
 * only a statement that names schema asyncpool and would otherwise fail.
 */
AP_SQL_FUNCTION(asyncpool_complete_signatures)
{
	GrantStmt *statement;
	ListCell *cell;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR,
				errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function must be called as an event trigger"));

	statement = (GrantStmt *) ((EventTriggerData *) fcinfo->context)->parsetree;
	if (!IsA(statement, GrantStmt))
		PG_RETURN_VOID();

	foreach(cell, statement->objects)
	{
		ObjectWithArgs *signature = lfirst(cell);

		if (IsA(signature, ObjectWithArgs) && signature->objargs != NIL &&
			list_length(signature->objname) == 2 &&
			strcmp(strVal(linitial(signature->objname)), "asyncpool") == 0)
			complete(signature);
	}
	PG_RETURN_VOID();
}
