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

#include "libpq/libpq.h"
#include "process/client.h"
#include "process/conversion.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#define NOTICE_RESPONSE 'N'

static ApMessages *received = NULL;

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
	ap_stop_converting();
	PqCommMethods = &methods;
	whereToSendOutput = DestRemote;
	ap_client_ask_for_notices();
	return received;
}
