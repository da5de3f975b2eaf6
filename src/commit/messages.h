/*-------------------------------------------------------------------------
 *
 * messages.h
 *	  The INFO, NOTICE and WARNING messages of an attempt.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_COMMIT_MESSAGES_H
#define AP_COMMIT_MESSAGES_H

#include "datatype/timestamp.h"
#include "utils/jsonb.h"

typedef struct ApMessage
{
	TimestampTz logged_at;
	const char *level;
	const char *message;
	const char *detail; /* NULL if it has none, and so is "hint" */
	const char *hint;
} ApMessage;

/* A collection of bounded size, private to its process */
typedef struct ApMessages ApMessages;

extern ApMessages *ap_messages_create(void);
extern void ap_messages_clear(ApMessages *messages);
extern void ap_messages_add(ApMessages *messages, const ApMessage *message);
extern Jsonb *ap_messages_pack(const ApMessages *messages);
extern int ap_messages_unpack(Datum json, ApMessage **messages);

#endif /* AP_COMMIT_MESSAGES_H */
