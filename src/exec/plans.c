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
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#define CACHE_SIZE 256
#define MAX_KEY_BYTES 16384

typedef struct Entry
{
	uint32 last_miss; /* the hash of the last key not found here */
	uint64 generation;
	int key_length;
	char *key;
	CachedPlanSource *plan; /* NULL if the command cannot be cached */
} Entry;

static Entry cache[CACHE_SIZE];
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
	bool *valid[2 * CACHE_SIZE];
	int count = 0;

	for (int i = 0; i < CACHE_SIZE; i++)
	{
		CachedPlanSource *plan = cache[i].plan;

		if (plan == NULL || !plan->is_valid ||
			cache[i].generation != generation)
			continue;
		valid[count++] = &plan->is_valid;
		if (plan->gplan && plan->gplan->is_valid)
			valid[count++] = &plan->gplan->is_valid;
	}
	ResetPlanCache();
	while (count > 0)
		*valid[--count] = true;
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
is_cacheable(const List *statements)
{
	Node *statement = list_length(statements) == 1 ?
						  linitial_node(RawStmt, statements)->stmt :
						  NULL;

	return statement &&
		   (ap_statement_is_query(statement) || IsA(statement, CallStmt));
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

	if (!is_cacheable(statements))
		return NULL;

	statement = linitial_node(RawStmt, statements);
	plan =
		CreateCachedPlan(statement, command, CreateCommandTag(statement->stmt));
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
	CompleteCachedPlan(plan, queries, NULL, types, count, NULL, NULL,
					   CURSOR_OPT_PARALLEL_OK, false);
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

/*
 * Returns the cached plan for a job's command, or NULL if the command is to be
 * parsed afresh.  ap_plans_begin_job() must have been called for the job.
 * Preparing a plan raises any error that the command has.
 */
CachedPlanSource *
ap_plan_for(const ApRow *row, const char *command)
{
	static char key[MAX_KEY_BYTES];
	int length = make_key(row, key);
	uint32 hash = hash_bytes((unsigned char *) key, length);
	Entry *entry = &cache[hash % CACHE_SIZE];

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

	evict(entry);
	entry->key =
		memcpy(MemoryContextAlloc(TopMemoryContext, length), key, length);
	entry->key_length = length;
	entry->plan = prepare(row, command);
	entry->generation = generation;
	entry->last_miss = 0;
	return entry->plan;
}
