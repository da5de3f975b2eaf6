/*-------------------------------------------------------------------------
 *
 * conversion.c
 *	  Keeping a worker's messages in the database's encoding.
 *
 * The server converts a message to client_encoding before client.c sees it, and
 * raises an error if it cannot.  So here, as in a parallel worker, that setting
 * keeps its value but converts nothing.  It is also the default encoding of the
 * files of COPY, which therefore has to be told.
 *
 * Nothing here takes the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/compat.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "process/conversion.h"
#include "tcop/utility.h"
#include "utils/guc.h"
#include "utils/guc_tables.h"

static ProcessUtility_hook_type next_utility_hook = NULL;

/* Returns the statement, with client_encoding if it is a COPY that has none. */
static PlannedStmt *
with_file_encoding(PlannedStmt *statement)
{
	const char *encoding;
	CopyStmt *copy;
	ListCell *cell;

	if (!IsA(statement->utilityStmt, CopyStmt))
		return statement;
	foreach(cell, castNode(CopyStmt, statement->utilityStmt)->options)
	{
		if (strcmp(lfirst_node(DefElem, cell)->defname, "encoding") == 0)
			return statement;
	}
	encoding = GetConfigOption("client_encoding", false, false);
	if (pg_char_to_encoding(encoding) == GetDatabaseEncoding())
		return statement;

	statement = copyObject(statement);
	copy = castNode(CopyStmt, statement->utilityStmt);
	copy->options = lappend(
		copy->options,
		makeDefElem("encoding", (Node *) makeString(pstrdup(encoding)), -1));
	return statement;
}

static void
process_utility(PlannedStmt *statement, const char *command, bool read_only,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *receiver,
				QueryCompletion *completion)
{
	next_utility_hook(with_file_encoding(statement), command, read_only,
					  context, parameters, environment, receiver, completion);
}

/* Turns conversion off.  Call it once, when the session has started. */
void
ap_stop_converting(void)
{
	struct config_string *setting =
		(struct config_string *) ap_find_setting("client_encoding");

	setting->assign_hook = NULL;
	(void) SetClientEncoding(GetDatabaseEncoding());
	next_utility_hook =
		ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = process_utility;
}
