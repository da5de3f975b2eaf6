/*-------------------------------------------------------------------------
 *
 * guard.c
 *	  The trigger that keeps SQL from writing the journal.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/rel.h"

AP_SQL_FUNCTION(asyncpool_guard_journal)
{
	Relation table;

	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function must be called as a trigger"));

	table = ((TriggerData *) fcinfo->context)->tg_relation;
	if (!has_privs_of_role(GetUserId(), table->rd_rel->relowner))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE,
					   RelationGetRelationName(table));
	return PointerGetDatum(NULL);
}
