/*-------------------------------------------------------------------------
 *
 * messages.c
 *	  The INFO, NOTICE and WARNING messages of an attempt.
 *
 * The first ones are kept and the rest are counted, so memory and disk are
 * bounded whatever a job does.  Nothing here takes the scheduler's lock, and
 * the functions that allocate must not be called under it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "commit/messages.h"
#include "mb/pg_wchar.h"
#include "utils/memutils.h"
#include "values/json.h"

#define MAX_MESSAGES 1000
#define MAX_BYTES 65536

/* A longer message, detail or hint is cut short, and ends in CUT_SIGN. */
#define MAX_TEXT_BYTES 8192
#define CUT_SIGN "... (cut)"

struct ApMessages
{
	int count;
	size_t used;		/* bytes of "texts" */
	int64 dropped;		/* messages that came when there was no room */
	TimestampTz cut_at; /* when the first of those came */
	ApMessage kept[MAX_MESSAGES];
	char texts[MAX_BYTES];
};

/* Returns an empty collection that lasts as long as the process. */
ApMessages *
ap_messages_create(void)
{
	ApMessages *messages =
		MemoryContextAlloc(TopMemoryContext, sizeof(ApMessages));

	ap_messages_clear(messages);
	return messages;
}

/* Empties a collection. */
void
ap_messages_clear(ApMessages *messages)
{
	messages->count = 0;
	messages->used = 0;
	messages->dropped = 0;
}

/*
 * Points *text, unless it is NULL, at a copy in the collection.  Returns false
 * if there is no room.
 */
static bool
keep_text(ApMessages *messages, const char **text)
{
	char *copy = messages->texts + messages->used;
	const char *ending = "";
	size_t length;

	if (*text == NULL)
		return true;
	length = strnlen(*text, MAX_TEXT_BYTES + 1);
	if (length > MAX_TEXT_BYTES)
	{
		length = pg_mbcliplen(*text, (int) length, MAX_TEXT_BYTES);
		ending = CUT_SIGN;
	}
	if (messages->used + length + strlen(ending) >= MAX_BYTES)
		return false;

	memcpy(copy, *text, length);
	memcpy(copy + length, ending, strlen(ending) + 1);
	messages->used += length + strlen(ending) + 1;
	*text = copy;
	return true;
}

/*
 * Adds a copy of a message or, once one has not fitted, only counts it.  This
 * neither allocates nor fails, since a message can be raised anywhere.
 */
void
ap_messages_add(ApMessages *messages, const ApMessage *message)
{
	ApMessage copy = *message;

	if (messages->dropped == 0 && messages->count < MAX_MESSAGES &&
		keep_text(messages, &copy.level) &&
		keep_text(messages, &copy.message) &&
		keep_text(messages, &copy.detail) && keep_text(messages, &copy.hint))
		messages->kept[messages->count++] = copy;
	else if (messages->dropped++ == 0)
		messages->cut_at = message->logged_at;
}

static void
push_message(JsonbParseState **state, const ApMessage *message)
{
	(void) pushJsonbValue(state, WJB_BEGIN_OBJECT, NULL);
	ap_json_push_key(state, "at");
	ap_json_push_integer(state, WJB_VALUE, message->logged_at);
	ap_json_push_member(state, "level", message->level);
	ap_json_push_member(state, "message", message->message);
	if (message->detail)
		ap_json_push_member(state, "detail", message->detail);
	if (message->hint)
		ap_json_push_member(state, "hint", message->hint);
	(void) pushJsonbValue(state, WJB_END_OBJECT, NULL);
}

/*
 * Returns the messages in the form in which they are stored, with a last one
 * that says so if any were dropped.  Returns NULL if there are none, or if
 * "messages" is NULL.
 */
Jsonb *
ap_messages_pack(const ApMessages *messages)
{
	JsonbParseState *state = NULL;

	if (messages == NULL || messages->count == 0)
		return NULL;

	(void) pushJsonbValue(&state, WJB_BEGIN_ARRAY, NULL);
	for (int i = 0; i < messages->count; i++)
		push_message(&state, &messages->kept[i]);
	if (messages->dropped > 0)
	{
		ApMessage last = {messages->cut_at, "WARNING"};

		last.message = psprintf("output was cut here; messages not kept: %lld",
								(long long) messages->dropped);
		push_message(&state, &last);
	}
	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_ARRAY, NULL));
}

/*
 * Takes apart what ap_messages_pack() made, and returns the number of messages.
 * Fails if the value has another form.
 */
int
ap_messages_unpack(Datum json, ApMessage **messages)
{
	JsonbValue *array = ap_json_root(DatumGetJsonbP(json));
	int count = ap_json_length(array);

	*messages = palloc(sizeof(ApMessage) * count);
	for (int i = 0; i < count; i++)
	{
		JsonbValue *object = ap_json_element(array, i);

		(*messages)[i] =
			(ApMessage){ap_json_integer(ap_json_member(object, "at")),
						ap_json_member_string(object, "level"),
						ap_json_member_string(object, "message"),
						ap_json_member_string(object, "detail"),
						ap_json_member_string(object, "hint")};
	}
	return count;
}
