/*-------------------------------------------------------------------------
 *
 * defaults.c
 *	  Filling in the defaults of our functions before the planner does.
 *
 * schedule() has two dozen parameters with defaults.  The server keeps those as
 * text in pg_proc, and reads that text twice for each unprepared call: in the
 * parser and in the planner.  Each time costs more than the call itself.  The
 * parser cannot be helped, but the planner reads nothing if a call is complete.
 *
 * So in a SELECT with no FROM, which is how clients submit jobs, we complete
 * such calls from a cache.  The plan is the same either way.
 *
 * Everything here is local to the process, and needs none of our locks.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "api/defaults.h"
#include "base/proc_row.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "optimizer/planner.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#define CACHE_SIZE 16

/* A function with fewer defaults than this is left to the planner. */
#define MANY_DEFAULTS 10

/* The defaults in one version of a row of pg_proc */
typedef struct Defaults
{
	Oid function;
	TransactionId xmin;
	ItemPointerData tid;
	MemoryContext context;
	List *expressions; /* for the last so many parameters */
} Defaults;

static Defaults cache[CACHE_SIZE];
static planner_hook_type next_planner_hook = NULL;

static bool
is_ours(Form_pg_proc form)
{
	const char *schema = get_namespace_name(form->pronamespace);

	return schema && strcmp(schema, "asyncpool") == 0;
}

/* Returns a function's defaults, or NIL if it is not one for us to complete. */
static List *
defaults_of(HeapTuple tuple)
{
	Form_pg_proc form = (Form_pg_proc) GETSTRUCT(tuple);
	Defaults *entry = &cache[form->oid % CACHE_SIZE];
	Defaults found = {form->oid, HeapTupleHeaderGetRawXmin(tuple->t_data),
					  tuple->t_self};
	MemoryContext caller;

	if (entry->function == found.function && entry->xmin == found.xmin &&
		ItemPointerEquals(&entry->tid, &found.tid))
		return entry->expressions;
	if (form->prolang != ClanguageId || form->pronargdefaults < MANY_DEFAULTS ||
		!is_ours(form))
		return NIL;

	found.context = AllocSetContextCreate(
		CurrentMemoryContext, "asyncpool defaults", ALLOCSET_SMALL_SIZES);
	caller = MemoryContextSwitchTo(found.context);
	found.expressions =
		stringToNode(ap_function_text(tuple, Anum_pg_proc_proargdefaults));
	MemoryContextSwitchTo(caller);

	MemoryContextSetParent(found.context, CacheMemoryContext);
	if (entry->context)
		MemoryContextDelete(entry->context);
	*entry = found;
	return entry->expressions;
}

/*
 * Returns all the arguments of a call, by position.  The planner would also
 * look for a common type among the polymorphic ones, but none of our functions
 * has more than one of those.
 */
static List *
all_arguments(const List *given, int count, const List *defaults)
{
	Node *arguments[FUNC_MAX_ARGS] = {0};
	int first_default = count - list_length(defaults);
	List *all = NIL;
	ListCell *cell;

	foreach(cell, given)
	{
		NamedArgExpr *named = lfirst(cell);

		if (IsA(named, NamedArgExpr))
			arguments[named->argnumber] = (Node *) named->arg;
		else
			arguments[foreach_current_index(cell)] = lfirst(cell);
	}
	for (int i = 0; i < count; i++)
	{
		if (arguments[i] == NULL)
			arguments[i] =
				copyObjectImpl(list_nth(defaults, i - first_default));
		all = lappend(all, arguments[i]);
	}
	return all;
}

static void
complete(FuncExpr *call)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(call->funcid));
	List *defaults;

	if (!HeapTupleIsValid(tuple))
		return;
	defaults = defaults_of(tuple);
	if (defaults != NIL)
		call->args = all_arguments(
			call->args, ((Form_pg_proc) GETSTRUCT(tuple))->pronargs, defaults);
	ReleaseSysCache(tuple);
}

static PlannedStmt *
plan(Query *query, const char *source, int options, ParamListInfo parameters)
{
	ListCell *cell;

	foreach(cell, query->rtable == NIL ? query->targetList : NIL)
	{
		FuncExpr *call = (FuncExpr *) lfirst_node(TargetEntry, cell)->expr;

		if (IsA(call, FuncExpr) && call->funcid >= FirstNormalObjectId)
			complete(call);
	}
	return next_planner_hook(query, source, options, parameters);
}

/* Installs the hook, once, when the library is loaded. */
void
ap_defaults_init(void)
{
	next_planner_hook = planner_hook ? planner_hook : standard_planner;
	planner_hook = plan;
}
