/*-------------------------------------------------------------------------
 *
 * spawned.c
 *	  The spawned jobs that the views jobs and tasks add to the journal's.
 *
 * Hundreds of thousands may be kept, so a query for some jobs must not list
 * them all.  The planner's conditions on id and task become our arguments.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "catalog/pg_type.h"
#include "lookup/lookup.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "nodes/supportnodes.h"
#include "optimizer/clauses.h"
#include "scheduler/job.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "views/output.h"

/* Jobs listed for each stay under the lock */
#define BATCH 256

/* As the install script has them */
#define ARG_IN_TASKS 0
#define ARG_IDS 1
#define COLUMN_ID 1
#define COLUMN_TASK 2

typedef struct Spawned
{
	int64 id;
	Oid role;
	int64 run;
} Spawned;

static Spawned
summarize(const ApJob *job)
{
	return (Spawned){ap_job_id(job), job->role,
					 ((ApSpawn *) ap_at(job->spawn))->run};
}

static void
put_spawned(ApOutput *out, const Spawned *job)
{
	const char *task = NULL;
	ApJobInfo info;

	if (!ap_may_see(job->role))
		return;
	if (job->run != 0 && ap_job_inspect(job->id, AP_INSPECT_ROW, &info))
		task = ap_row_text(&info.row, JOB_TASK);
	ap_put_int64(out, job->id);
	ap_put_text(out, task);
	ap_put_nonzero(out, job->run);
	ap_output_row(out);
}

static int
list_batch(int64 *cursor, bool in_tasks, Spawned *batch)
{
	int count = 0;
	ApJob *job;

	ap_lock();
	job = ap_tree_seek(&ap_db->spawned, ap_key(*cursor, 0));
	for (int i = 0; job && i < BATCH; i++, job = ap_tree_next(&job->by_id))
	{
		batch[count] = summarize(job);
		count += batch[count].run != 0 || !in_tasks;
	}
	*cursor = job ? ap_job_id(job) : AP_NEVER;
	ap_unlock();
	return count;
}

static void
put_all(ApOutput *out, bool in_tasks, MemoryContext scratch)
{
	int64 last = ap_shared->next_spawned_id;

	if (in_tasks && ap_db->tasks.count == 0)
		return;
	for (int64 cursor = 0; cursor < last;)
	{
		Spawned batch[BATCH];
		int count = list_batch(&cursor, in_tasks, batch);

		for (int i = 0; i < count; i++)
		{
			put_spawned(out, &batch[i]);
			MemoryContextReset(scratch);
		}
		CHECK_FOR_INTERRUPTS();
	}
}

static void
put_some(ApOutput *out, bool in_tasks, const ApIds *ids, MemoryContext scratch)
{
	for (int i = 0; i < ids->count; i++)
	{
		Spawned found = {0};
		ApJob *job;

		ap_lock();
		if ((job = ap_job_find(ap_db, ids->ids[i])) != NULL)
			found = summarize(job);
		ap_unlock();
		if (job && (found.run != 0 || !in_tasks))
			put_spawned(out, &found);
		MemoryContextReset(scratch);
		CHECK_FOR_INTERRUPTS();
	}
}

static ApIds
spawned_among(ArrayType *array)
{
	ArrayIterator iterator = array_create_iterator(array, 0, NULL);
	ApIds ids = {0};
	Datum id;
	bool isnull;

	while (array_iterate(iterator, &id, &isnull))
	{
		if (!isnull && ap_id_is_spawned(DatumGetInt64(id)))
			ap_ids_add(&ids, DatumGetInt64(id));
	}
	ap_ids_sort(&ids);
	return ids;
}

AP_SQL_FUNCTION(asyncpool_spawned)
{
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "asyncpool spawned", ALLOCSET_DEFAULT_SIZES);
	bool in_tasks = ap_arg_bool(fcinfo, ARG_IN_TASKS, false);
	MemoryContext caller;
	ApIds ids = {0};
	ApOutput out;

	ap_output_begin(&out, fcinfo);
	if (!PG_ARGISNULL(ARG_IDS))
		ids = spawned_among(PG_GETARG_ARRAYTYPE_P(ARG_IDS));

	caller = MemoryContextSwitchTo(scratch);
	if (PG_ARGISNULL(ARG_IDS))
		put_all(&out, in_tasks, scratch);
	else
		put_some(&out, in_tasks, &ids, scratch);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return (Datum) 0;
}

static AttrNumber
column_of(Node *node, Index relid)
{
	while (IsA(node, RelabelType))
		node = (Node *) ((RelabelType *) node)->arg;
	return IsA(node, Var) && (Index) ((Var *) node)->varno == relid ?
			   ((Var *) node)->varattno :
			   InvalidAttrNumber;
}

/* The ids that "id = value" or "id = ANY (value)" allows, or NULL if unknown */
static Node *
allowed_ids(Oid function, Node *value, bool is_array)
{
	ArrayExpr *array = makeNode(ArrayExpr);

	array->array_typeid = INT8ARRAYOID;
	array->element_typeid = INT8OID;
	array->location = -1;

	/* No spawned job's id fits an integer. */
	if (function == F_INT84EQ || function == F_INT48EQ)
		return (Node *) array;
	if (function != F_INT8EQ || !is_pseudo_constant_clause(value) ||
		contain_subplans(value))
		return NULL;
	if (is_array)
		return copyObject(value);
	array->elements = list_make1(copyObject(value));
	return (Node *) array;
}

/* For a condition that compares a column with a value */
static void
narrow(FuncExpr *call, Oid operator, AttrNumber column, Node *value,
	   bool is_array)
{
	Node *given = list_nth(call->args, ARG_IDS);
	Node *ids = column == COLUMN_ID && IsA(given, Const) &&
						((Const *) given)->constisnull ?
					allowed_ids(get_opcode(operator), value, is_array) :
					NULL;

	if (ids)
		lfirst(list_nth_cell(call->args, ARG_IDS)) = ids;
	else if (column == COLUMN_TASK && op_strict(operator))
		lfirst(list_nth_cell(call->args, ARG_IN_TASKS)) =
			makeBoolConst(true, false);
}

static void
narrow_by_all(FuncExpr *call, const RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, rel->baserestrictinfo)
	{
		Expr *clause = lfirst_node(RestrictInfo, cell)->clause;
		ScalarArrayOpExpr *any = (ScalarArrayOpExpr *) clause;
		OpExpr *op = (OpExpr *) clause;

		if (IsA(clause, ScalarArrayOpExpr) && any->useOr)
			narrow(call, any->opno, column_of(linitial(any->args), rel->relid),
				   lsecond(any->args), true);
		else if (IsA(clause, OpExpr) && list_length(op->args) == 2)
		{
			for (int side = 0; side < 2; side++)
				narrow(call, op->opno,
					   column_of(list_nth(op->args, side), rel->relid),
					   list_nth(op->args, 1 - side), false);
		}
	}
}

/*
 * No request offers a function the conditions on its result.  But they are
 * known when the planner asks how many rows to expect, and the call is then in
 * its own copy of the query.  The conditions stay in the plan, so passing them
 * on only saves time.
 */
AP_SQL_FUNCTION(asyncpool_spawned_support)
{
	SupportRequestRows *request = (SupportRequestRows *) PG_GETARG_POINTER(0);
	PlannerInfo *root = IsA(request, SupportRequestRows) ? request->root : NULL;

	for (int i = 1; root && i < root->simple_rel_array_size; i++)
	{
		RelOptInfo *rel = root->simple_rel_array[i];
		List *functions = rel ? root->simple_rte_array[i]->functions : NIL;

		if (list_length(functions) == 1 &&
			!root->simple_rte_array[i]->funcordinality &&
			linitial_node(RangeTblFunction, functions)->funcexpr ==
				request->node)
			narrow_by_all(castNode(FuncExpr, request->node), rel);
	}
	PG_RETURN_POINTER(NULL);
}
