/*-------------------------------------------------------------------------
 *
 * plans.c
 *	  A worker's cache of plans.
 *
 * A cached plan must mean what the command would mean if it were parsed now.
 * The server sees only to changes in the objects that a plan uses, not to a new
 * name that hides one of them, a right to a schema that is lost, or a setting
 * under which a literal was read.  So the job's settings are part of the key,
 * any change to any catalog empties the cache, and reuse.c decides which
 * commands depend on nothing else.
 *
 * The same holds for the plans that PL/pgSQL and others keep in the session.
 * They have no such key, so we also have them made again when the settings
 * change, and after a job in which one took the time from a literal like 'now'.
 *
 * An entry holds a command's parsed statements.  Each is analyzed only when its
 * turn comes, since those before it may change what it means.
 *
 * The cache is direct-mapped, and takes a command at its second sighting, so
 * that commands that never repeat cost almost nothing.  It is local to the
 * process, and needs none of our locks.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/compat.h"
#include "catalog/namespace.h"
#include "common/hashfn.h"
#include "exec/compiled.h"
#include "exec/parameters.h"
#include "exec/plans.h"
#include "exec/reuse.h"
#include "exec/syntax.h"
#include "miscadmin.h"
#include "parser/analyze.h"
#include "storage/sinval.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#define CACHE_SIZE 256
#define MAX_KEY_BYTES 16384

/* A plan takes tens of kilobytes, so these limit a command and the cache. */
#define MAX_STATEMENTS 32
#define MAX_TOTAL_STATEMENTS (2 * CACHE_SIZE)

struct ApScript
{
	uint32 last_miss; /* the hash of the last key not found here */
	uint64 generation;
	MemoryContext context; /* of all that follows, but the plans */
	int key_length;
	char *key;
	List *statements; /* NIL if the command cannot be cached */
	struct
	{
		bool examined;
		CachedPlanSource *plan; /* NULL if it cannot have one */
	} * prepared;				/* one for each statement */
};

static ApScript cache[CACHE_SIZE];
static uint64 generation = 1;

/* The settings that decide what a literal or an immutable function gives */
static const char *const parse_setting_names[] = {"TimeZone",
												  "timezone_abbreviations",
												  "DateStyle",
												  "IntervalStyle",
												  "lc_monetary",
												  "xmloption",
												  "xmlbinary",
												  "array_nulls",
												  "bytea_output",
												  "extra_float_digits",
												  "quote_all_identifiers",
												  "standard_conforming_strings",
												  "transform_null_equals"};
static const struct config_generic
	*parse_settings[lengthof(parse_setting_names)];

/* What the session's plans were made under */
static uint64 known_invalidations;
static uint64 known_settings;
static uint64 known_job;

static bool all_outdated = false;		/* no plan may serve the next job */
static bool job_changed_things = false; /* only our cache's plans may */
static bool plans_hold_time = false;	/* likewise */

static post_parse_analyze_hook_type next_analyze_hook = NULL;
static needs_fmgr_hook_type next_function_hook = NULL;

static inline uint64
mix(uint64 digest, uint64 value)
{
	return (digest ^ value) * UINT64CONST(0x100000001b3);
}

static uint64
mix_string(uint64 digest, const char *string)
{
	for (const char *at = string; at && *at; at++)
		digest = mix(digest, *at);
	return mix(digest, 0);
}

/* Includes the role of SET ROLE, whose rights to schemas parsing checks. */
static uint64
digest_of_settings(void)
{
	uint64 digest = mix(0, GetOuterUserId());

	for (int i = 0; i < (int) lengthof(parse_settings); i++)
	{
		const struct config_generic *setting = parse_settings[i];
		int value = 0;

		if (setting->vartype == PGC_BOOL)
			value = *((const struct config_bool *) setting)->variable;
		else if (setting->vartype == PGC_INT)
			value = *((const struct config_int *) setting)->variable;
		else if (setting->vartype == PGC_ENUM)
			value = *((const struct config_enum *) setting)->variable;
		else
			digest = mix_string(
				digest, *((const struct config_string *) setting)->variable);
		digest = mix(digest, value);
	}
	return digest;
}

/*
 * Invalidates every plan in the session but those in our cache, whose keys
 * include the settings.  The server can only invalidate all plans, so ours are
 * made valid again afterwards.
 */
static void
forget_other_plans(void)
{
	List *valid = NIL;
	ListCell *cell;

	for (ApScript *script = cache; script < cache + CACHE_SIZE; script++)
	{
		if (script->generation != generation)
			continue;
		for (int i = 0; i < list_length(script->statements); i++)
		{
			CachedPlanSource *plan = script->prepared[i].plan;

			if (plan == NULL || !plan->is_valid)
				continue;
			valid = lappend(valid, &plan->is_valid);
			if (plan->gplan && plan->gplan->is_valid)
				valid = lappend(valid, &plan->gplan->is_valid);
		}
	}
	ResetPlanCache();
	foreach(cell, valid)
		*(bool *) lfirst(cell) = true;
	list_free(valid);
	ap_compiled_forget();
}

/*
 * Notes that the running job is changing the catalogs or its settings.  After
 * that it must not use the plans of earlier jobs, nor the next job use its
 * plans.  Only the first call in a job has any effect: plans that the job has
 * made itself would survive the change in a new session too.
 */
void
ap_plans_note_change(void)
{
	if (!job_changed_things)
		forget_other_plans();
	job_changed_things = true;
}

static void
observe_analysis(ParseState *state, Query *query, JumbleState *jumble)
{
	if (next_analyze_hook)
		next_analyze_hook(state, query, jumble);
	if (!job_changed_things && digest_of_settings() != known_settings)
		ap_plans_note_change();

	/* The plans of the job's own command are kept by nobody but us. */
	if (!plans_hold_time && state->p_sourcetext != debug_query_string)
		plans_hold_time = ap_query_holds_time(query, state->p_sourcetext);
}

/*
 * The planner analyzes a function that it inlines without calling the hook
 * above, but it does ask this one first.
 */
static bool
observe_function(Oid function)
{
	if (!plans_hold_time)
		plans_hold_time = ap_function_holds_time(function);
	return next_function_hook && next_function_hook(function);
}

/*
 * Starts watching for what outdates plans.  A worker calls this once, before
 * its first job.
 */
void
ap_plans_init(void)
{
	for (int i = 0; i < (int) lengthof(parse_settings); i++)
		parse_settings[i] = ap_find_setting(parse_setting_names[i]);
	ap_compiled_init();
	next_analyze_hook = post_parse_analyze_hook;
	post_parse_analyze_hook = observe_analysis;
	next_function_hook = needs_fmgr_hook;
	needs_fmgr_hook = observe_function;
}

/* Makes sure that no plan made so far, or by this job, serves a later job. */
void
ap_plans_invalidate(void)
{
	all_outdated = true;
}

/*
 * Covers what else the session's other plans depend on: the search path, by
 * which PL/pgSQL found its types, and the withheld settings, against which
 * policies were checked.
 */
static uint64
digest_of_job(const ApRow *row)
{
	return mix_string(mix_string(0, namespace_search_path),
					  ap_row_text(row, JOB_WITHHELD));
}

/*
 * Forgets the plans that might be wrong for this job.  Call it when the job's
 * transaction has started and its settings are in force.
 */
void
ap_plans_begin_job(const ApRow *row)
{
	uint64 settings = digest_of_settings();
	uint64 job = digest_of_job(row);

	if (all_outdated || known_invalidations != SharedInvalidMessageCounter)
	{
		generation++;
		forget_other_plans();
	}
	else if (job_changed_things || plans_hold_time ||
			 settings != known_settings || job != known_job)
		forget_other_plans();

	known_invalidations = SharedInvalidMessageCounter;
	known_settings = settings;
	known_job = job;
	all_outdated = job_changed_things = plans_hold_time = false;
}

/* Writes a job's cache key, and returns its length, or 0 if it is too long. */
static int
make_key(const ApRow *row, char key[MAX_KEY_BYTES])
{
	static const int columns[] = {
		JOB_COMMAND,	JOB_ARG_TYPES,		JOB_TIME_ZONE, JOB_SEARCH_PATH,
		JOB_DATE_STYLE, JOB_INTERVAL_STYLE, JOB_SETTINGS,  JOB_WITHHELD};
	Size length = 0;

	/* Each value comes with its column and size, so keys are unambiguous. */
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

static bool
is_cacheable(const RawStmt *statement)
{
	return ap_statement_is_query(statement->stmt) ||
		   IsA(statement->stmt, CallStmt);
}

static bool
is_worth_caching(const List *statements)
{
	ListCell *cell;

	foreach(cell, statements)
	{
		if (is_cacheable(lfirst(cell)))
			return list_length(statements) <= MAX_STATEMENTS;
	}
	return false;
}

static void
evict(ApScript *script)
{
	for (int i = 0; i < list_length(script->statements); i++)
	{
		if (script->prepared[i].plan)
			DropCachedPlan(script->prepared[i].plan);
	}
	if (script->context)
		MemoryContextDelete(script->context);
	*script = (ApScript){0};
}

/* Evicts entries, in rotation, until that many more statements fit. */
static void
make_room(int wanted)
{
	static int hand = 0;
	int total = wanted;

	for (int i = 0; i < CACHE_SIZE; i++)
		total += list_length(cache[i].statements);
	for (; total > MAX_TOTAL_STATEMENTS; hand = (hand + 1) % CACHE_SIZE)
	{
		if (cache[hand].statements == NIL)
			continue;
		total -= list_length(cache[hand].statements);
		evict(&cache[hand]);
	}
}

/* Fills in an empty entry, which stays empty if that fails. */
static void
store(ApScript *script, const char *key, int length, const List *statements)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "asyncpool script", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	ApScript stored = {.generation = generation,
					   .context = context,
					   .key_length = length,
					   .key = memcpy(palloc(length), key, length)};

	if (is_worth_caching(statements))
	{
		make_room(list_length(statements));
		stored.statements = copyObjectImpl(statements);
		stored.prepared =
			palloc0(sizeof(*stored.prepared) * list_length(statements));
	}
	MemoryContextSwitchTo(caller);
	MemoryContextSetParent(context, TopMemoryContext);
	*script = stored;
}

/*
 * Returns the parsed statements of a job's command.  If it also sets *cached to
 * other than NULL, they belong to the cache and must not be modified, and both
 * last until the next call.  ap_plans_begin_job() must have been called for the
 * job.  Fails on a syntax error.
 */
List *
ap_script_parse(const ApRow *row, const char *command, ApScript **cached)
{
	static char key[MAX_KEY_BYTES];
	int length = make_key(row, key);
	uint32 hash = hash_bytes((unsigned char *) key, length);
	ApScript *script = &cache[hash % CACHE_SIZE];
	List *parsed = NIL;

	*cached = NULL;
	if (script->generation != generation || script->key_length != length ||
		memcmp(script->key, key, length) != 0)
	{
		parsed = pg_parse_query(command);
		if (length == 0)
			return parsed;
		if (script->last_miss != hash)
		{
			script->last_miss = hash;
			return parsed;
		}
		evict(script);
		store(script, key, length, parsed);
	}
	if (script->statements == NIL)
		return parsed ? parsed : pg_parse_query(command);
	*cached = script;
	return script->statements;
}

static CachedPlanSource *
prepare(const ApRow *row, const char *command, RawStmt *statement)
{
	CachedPlanSource *plan =
		CreateCachedPlan(statement, command, CreateCommandTag(statement->stmt));
	int options = CURSOR_OPT_PARALLEL_OK;
	List *queries;
	Oid *types;
	int count;

	PushActiveSnapshot(GetTransactionSnapshot());
	count = ap_parameter_types(row, statement, command, &types);
	queries = pg_analyze_and_rewrite_fixedparams(statement, command, types,
												 count, NULL);
	PopActiveSnapshot();
	if (!ap_queries_are_reusable(queries))
	{
		DropCachedPlan(plan);
		return NULL;
	}

	/* A CALL is not planned, so a custom plan would only be a costly copy. */
	if (IsA(statement->stmt, CallStmt))
		options |= CURSOR_OPT_GENERIC_PLAN;
	CompleteCachedPlan(plan, queries, NULL, types, count, NULL, NULL, options,
					   false);
	SaveCachedPlan(plan);
	return plan;
}

/* Is all still as ap_plans_begin_job() found it? */
static bool
nothing_has_changed(const ApRow *row)
{
	/* Analysis would hear of others' changes as it locked its first table. */
	AcceptInvalidationMessages();
	return !job_changed_things && !all_outdated &&
		   known_invalidations == SharedInvalidMessageCounter &&
		   known_settings == digest_of_settings() &&
		   known_job == digest_of_job(row);
}

/*
 * Returns the plan for the statement at that position in a cached script, or
 * NULL if it is to be analyzed afresh.  Call it just before the statement is to
 * run.  Preparing a plan raises any error that the statement has.
 */
CachedPlanSource *
ap_script_plan(ApScript *script, int position, const ApRow *row,
			   const char *command)
{
	RawStmt *statement = list_nth(script->statements, position);

	if (position > 0 && !nothing_has_changed(row))
		return NULL;
	if (!script->prepared[position].examined && is_cacheable(statement))
		script->prepared[position].plan =
			prepare(row, command, copyObject(statement));
	script->prepared[position].examined = true;
	return script->prepared[position].plan;
}
