/*-------------------------------------------------------------------------
 *
 * client.c
 *	  Standing in for the client that a worker lacks.
 *
 * The server builds a message only if its log or its client wants it, and
 * emit_log_hook sees only those for the log.  So a worker claims to have a
 * client, as a parallel worker does, and keeps the notices that are sent to it.
 * Anything else is dropped.  Nothing here takes the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/compat.h"
#include "libpq/libpq.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "process/client.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/guc.h"
#include "utils/guc_tables.h"
#include "utils/timestamp.h"

#define NOTICE_RESPONSE 'N'

static ApMessages *received = NULL;
static ProcessUtility_hook_type next_utility_hook = NULL;

static int
receive(char type, const char *body, size_t length)
{
	ApMessage message = {0};

	if (type != NOTICE_RESPONSE)
		return 0;

	/* Each field is a letter and a string, and a zero byte follows the last. */
	for (const char *field = body; *field != '\0'; field += strlen(field) + 1)
	{
		if (*field == PG_DIAG_SEVERITY_NONLOCALIZED)
			message.level = field + 1;
		else if (*field == PG_DIAG_MESSAGE_PRIMARY)
			message.message = field + 1;
		else if (*field == PG_DIAG_MESSAGE_DETAIL)
			message.detail = field + 1;
		else if (*field == PG_DIAG_MESSAGE_HINT)
			message.hint = field + 1;
	}

	if (message.level && message.message &&
		(strcmp(message.level, "NOTICE") == 0 ||
		 strcmp(message.level, "INFO") == 0 ||
		 strcmp(message.level, "WARNING") == 0))
	{
		message.logged_at = GetCurrentTimestamp();
		ap_messages_add(received, &message);
	}
	return 0;
}

static void
receive_without_blocking(char type, const char *body, size_t length)
{
	(void) receive(type, body, length);
}

static void
reset(void)
{
}

static int
flush(void)
{
	return 0;
}

static bool
is_send_pending(void)
{
	return false;
}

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

/*
 * The server converts a message to client_encoding before we see it, and raises
 * an error if it cannot.  So here, as in a parallel worker, that setting keeps
 * its value but converts nothing.  It is also the default encoding of the files
 * of COPY, which therefore has to be told.
 */
static void
stop_converting(void)
{
	struct config_string *setting =
		(struct config_string *) ap_find_setting("client_encoding");

	setting->assign_hook = NULL;
	(void) SetClientEncoding(GetDatabaseEncoding());
	next_utility_hook =
		ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = process_utility;
}

/*
 * Makes sure that client_min_messages lets notices through by default, since
 * whoever raised it for the server, database or role had real clients in mind.
 * A job can still set it.  Call this between jobs, whenever the default may
 * have changed.
 */
void
ap_client_ask_for_notices(void)
{
	if (client_min_messages > NOTICE)
		SetConfigOption("client_min_messages", "notice", PGC_USERSET,
						PGC_S_OVERRIDE);
}

/*
 * Returns the collection to which this process's messages go from now on.  Call
 * it once, when the session has started.
 */
ApMessages *
ap_client_connect(void)
{
	static const PQcommMethods methods = {
		.comm_reset = reset,
		.flush = flush,
		.flush_if_writable = flush,
		.is_send_pending = is_send_pending,
		.putmessage = receive,
		.putmessage_noblock = receive_without_blocking,
	};

	received = ap_messages_create();
	stop_converting();
	PqCommMethods = &methods;
	whereToSendOutput = DestRemote;
	ap_client_ask_for_notices();
	return received;
}
