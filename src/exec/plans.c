/*-------------------------------------------------------------------------
 *
 * plans.c
 *	  A worker's cache of plans.
 *
 * A cached plan must mean what the command would mean if it were parsed now.
 * The server's plan cache sees to changes in the objects that a plan uses.  To
 * that we add: the job's settings are part of the key, since literals are read
 * under them; any new name in the catalogs empties the cache, since it may
 * hide an old one; and commands with literals such as 'now' are not cached.
 *
 * The cache is direct-mapped, and takes a command at its second sighting, so
 * that commands that never repeat cost almost nothing.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "exec/parameters.h"
#include "exec/plans.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#define CACHE_SIZE 256
#define MAX_KEY_BYTES 16384

typedef struct Entry
{
	uint32 last_miss; /* the hash of the key */
	uint64 generation;
	int key_length;
	char *key;
	CachedPlanSource *plan; /* NULL if the command cannot be cached */
} Entry;

static Entry cache[CACHE_SIZE];
static uint64 generation = 1;

void
ap_plans_invalidate(void)
{
	generation++;
}

static void
note_catalog_change(Datum arg, int catalog, uint32 hash)
{
	ap_plans_invalidate();
}

static void
listen_to_catalogs(void)
{
	static const int catalogs[] = {
		RELNAMENSP,		 ATTNAME,		   TYPENAMENSP,	   PROCNAMEARGSNSP,
		OPERNAMENSP,	 CASTSOURCETARGET, ENUMTYPOIDNAME, COLLNAMEENCNSP,
		TSCONFIGNAMENSP, AUTHNAME};
	static bool listening = false;

	for (int i = 0; !listening && i < (int) lengthof(catalogs); i++)
		CacheRegisterSyscacheCallback(catalogs[i], note_catalog_change, 0);
	listening = true;
}

/* Returns its length, or 0 if it would be too long. */
static int
make_key(const ApRow *row, char key[MAX_KEY_BYTES])
{
	static const int columns[] = {
		JOB_COMMAND,	JOB_ARG_TYPES,		JOB_TIME_ZONE, JOB_SEARCH_PATH,
		JOB_DATE_STYLE, JOB_INTERVAL_STYLE, JOB_SETTINGS};
	Size length = 0;

	/* Each value comes with its place and size, so no two keys are alike. */
	for (int i = 0; i < (int) lengthof(columns); i++)
	{
		Pointer value = NULL;

		if (columns[i] == JOB_ARG_TYPES)
			value = DatumGetPointer(ap_parameter_signature(row));
		else if (ap_row_has(row, columns[i]))
			value = DatumGetPointer(row->values[columns[i]]);
		if (value == NULL)
			continue;
		if (length + 1 + VARSIZE_ANY(value) > MAX_KEY_BYTES)
			return 0;
		key[length++] = (char) i;
		memcpy(key + length, value, VARSIZE_ANY(value));
		length += VARSIZE_ANY(value);
	}
	return (int) length;
}

/* Errs on the safe side: any of these words but the function now() counts. */
static bool
may_name_a_moment(const char *command)
{
	static const char *const words[] = {"now", "today", "tomorrow",
										"yesterday"};

	for (const char *at = command; *at; at++)
	{
		for (int i = 0; i < (int) lengthof(words) &&
						(at == command || !isalpha((unsigned char) at[-1]));
			 i++)
		{
			size_t length = strlen(words[i]);

			if (pg_strncasecmp(at, words[i], length) == 0 &&
				!isalpha((unsigned char) at[length]) && at[length] != '(')
				return true;
		}
	}
	return false;
}

static bool
is_cacheable(const List *statements, const char *command)
{
	Node *statement = list_length(statements) == 1 ?
						  linitial_node(RawStmt, statements)->stmt :
						  NULL;

	return statement &&
		   (IsA(statement, SelectStmt) || IsA(statement, InsertStmt) ||
			IsA(statement, UpdateStmt) || IsA(statement, DeleteStmt) ||
			IsA(statement, MergeStmt) || IsA(statement, CallStmt)) &&
		   !may_name_a_moment(command);
}

static CachedPlanSource *
prepare(const ApRow *row, const char *command)
{
	List *statements = pg_parse_query(command);
	CachedPlanSource *plan;
	RawStmt *statement;
	List *queries;
	Oid *types;
	int count;

	if (!is_cacheable(statements, command))
		return NULL;

	statement = linitial_node(RawStmt, statements);
	plan =
		CreateCachedPlan(statement, command, CreateCommandTag(statement->stmt));
	PushActiveSnapshot(GetTransactionSnapshot());
	count = ap_parameter_types(row, statement, command, &types);
	queries = pg_analyze_and_rewrite_fixedparams(statement, command, types,
												 count, NULL);
	CompleteCachedPlan(plan, queries, NULL, types, count, NULL, NULL,
					   CURSOR_OPT_PARALLEL_OK, false);
	PopActiveSnapshot();
	SaveCachedPlan(plan);
	return plan;
}

static void
evict(Entry *entry)
{
	if (entry->plan)
		DropCachedPlan(entry->plan);
	if (entry->key)
		pfree(entry->key);
	entry->plan = NULL;
	entry->key = NULL;
	entry->generation = 0;
}

/* NULL if the command is to be parsed afresh. */
CachedPlanSource *
ap_plan_for(const ApRow *row, const char *command)
{
	static char key[MAX_KEY_BYTES];
	int length = make_key(row, key);
	uint32 hash = hash_bytes((unsigned char *) key, length);
	Entry *entry = &cache[hash % CACHE_SIZE];
	uint64 before = generation;

	if (length == 0)
		return NULL;
	if (entry->generation == generation && entry->key_length == length &&
		memcmp(entry->key, key, length) == 0)
		return entry->plan;
	if (entry->last_miss != hash)
	{
		entry->last_miss = hash;
		return NULL;
	}

	listen_to_catalogs();
	evict(entry);
	entry->key =
		memcpy(MemoryContextAlloc(TopMemoryContext, length), key, length);
	entry->key_length = length;
	entry->plan = prepare(row, command);
	entry->generation = before;
	entry->last_miss = 0;
	return entry->plan;
}
