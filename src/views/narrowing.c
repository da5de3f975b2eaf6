/*-------------------------------------------------------------------------
 *
 * narrowing.c
 *	  Passing a query's conditions to the function that it scans.
 *
 * This file goes beyond the planner's public interface: it changes the
 * arguments of a call while the planner is asking for its row count.  No
 * support request offers a function the conditions on its result.  But they are
 * known by then, and the call is in the planner's own copy of the query.  The
 * conditions stay in the plan, so if this ever stops working, queries get
 * slower but not wrong.
 *
 * Without it, finding one task in the view tasks would take time in proportion
 * to the runs of all tasks.  With 10,000 spawned jobs, finding one by its id in
 * the view jobs of version 1.0 would take 12,000,000 instructions, and not
 * 98,000 (by callgrind).
 *
 * Nothing here takes the lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/supportnodes.h"
#include "optimizer/clauses.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "views/narrowing.h"

/* Columns of the results of _spawned() and _runs() */
#define SPAWNED_ID 1
#define SPAWNED_TASK 2
#define RUNS_TASK 1

/* A condition "column operator value", or "column operator ANY (value)" */
typedef struct Comparison
{
	AttrNumber column;
	Oid opno;
	Oid collation;
	Node *value;
	bool is_array;
} Comparison;

typedef void (*Narrower)(FuncExpr *call, const Comparison *comparison);

/*
 * Returns the attribute of the planner's relation that an expression is, or
 * InvalidAttrNumber if it is anything else.  Needs no lock.
 */
AttrNumber
ap_attribute_of(const RelOptInfo *rel, const Node *expression)
{
	const Var *var;

	while (IsA(expression, RelabelType))
		expression = (Node *) ((const RelabelType *) expression)->arg;
	if (!IsA(expression, Var))
		return InvalidAttrNumber;
	var = (const Var *) expression;
	return (Index) var->varno == rel->relid && var->varlevelsup == 0 ?
			   var->varattno :
			   InvalidAttrNumber;
}

/* Returns the relation that scans the call that is asked about, or NULL. */
static RelOptInfo *
relation_of(const SupportRequestRows *request)
{
	PlannerInfo *root = request->root;

	for (int i = 1; root && i < root->simple_rel_array_size; i++)
	{
		const RangeTblEntry *entry = root->simple_rte_array[i];

		if (root->simple_rel_array[i] && list_length(entry->functions) == 1 &&
			!entry->funcordinality &&
			linitial_node(RangeTblFunction, entry->functions)->funcexpr ==
				request->node)
			return root->simple_rel_array[i];
	}
	return NULL;
}

/*
 * If the request is for a call's row count, gives "narrow" each comparison
 * among the conditions on its result, with either side taken for the column.
 */
static void
narrow_by_all(Node *request, Narrower narrow)
{
	const SupportRequestRows *rows = (SupportRequestRows *) request;
	RelOptInfo *rel =
		IsA(request, SupportRequestRows) ? relation_of(rows) : NULL;
	ListCell *cell;

	if (rel == NULL)
		return;
	foreach(cell, rel->baserestrictinfo)
	{
		FuncExpr *call = castNode(FuncExpr, rows->node);
		Expr *clause = lfirst_node(RestrictInfo, cell)->clause;
		ScalarArrayOpExpr *any = (ScalarArrayOpExpr *) clause;
		OpExpr *op = (OpExpr *) clause;

		if (IsA(clause, ScalarArrayOpExpr) && any->useOr)
			narrow(call,
				   &(Comparison){ap_attribute_of(rel, linitial(any->args)),
								 any->opno, any->inputcollid,
								 lsecond(any->args), true});
		else if (IsA(clause, OpExpr) && list_length(op->args) == 2)
		{
			for (int side = 0; side < 2; side++)
				narrow(call, &(Comparison){
								 ap_attribute_of(rel, list_nth(op->args, side)),
								 op->opno, op->inputcollid,
								 list_nth(op->args, 1 - side), false});
		}
	}
}

static bool
is_left_null(const FuncExpr *call, int argno)
{
	const Node *argument = list_nth(call->args, argno);

	return IsA(argument, Const) && ((const Const *) argument)->constisnull;
}

static void
set_argument(FuncExpr *call, int argno, Node *value)
{
	lfirst(list_nth_cell(call->args, argno)) = value;
}

static bool
is_known_beforehand(Node *value)
{
	return is_pseudo_constant_clause(value) && !contain_subplans(value);
}

static void
narrow_runs(FuncExpr *call, const Comparison *comparison)
{
	if (comparison->column == RUNS_TASK && !comparison->is_array &&
		get_opcode(comparison->opno) == F_TEXTEQ &&
		get_collation_isdeterministic(comparison->collation) &&
		is_known_beforehand(comparison->value) &&
		is_left_null(call, AP_RUNS_ARG_NAME))
		set_argument(call, AP_RUNS_ARG_NAME, copyObject(comparison->value));
}

/*
 * _runs_support() passes a query's condition "task = value" to _runs().  It
 * returns a null pointer, which leaves the planner's estimate as it is.
 */
AP_SQL_FUNCTION(asyncpool_runs_support)
{
	narrow_by_all((Node *) PG_GETARG_POINTER(0), narrow_runs);
	PG_RETURN_POINTER(NULL);
}

/*
 * Returns an expression for the ids that "id = value" or "id = ANY (value)"
 * allows, or NULL if that is not known before the scan.
 */
static Node *
allowed_ids(const Comparison *comparison)
{
	Oid function = get_opcode(comparison->opno);
	Node *value = comparison->value;
	ArrayExpr *array = makeNode(ArrayExpr);

	array->array_typeid = INT8ARRAYOID;
	array->element_typeid = INT8OID;
	array->location = -1;

	/* No spawned job's id fits an integer. */
	if (function == F_INT84EQ || function == F_INT48EQ)
		return (Node *) array;
	if (function != F_INT8EQ || !is_known_beforehand(value))
		return NULL;
	if (comparison->is_array)
		return copyObject(value);
	array->elements = list_make1(copyObject(value));
	return (Node *) array;
}

static void
narrow_spawned(FuncExpr *call, const Comparison *comparison)
{
	Node *ids;

	if (comparison->column == SPAWNED_ID &&
		is_left_null(call, AP_SPAWNED_ARG_IDS) &&
		(ids = allowed_ids(comparison)) != NULL)
		set_argument(call, AP_SPAWNED_ARG_IDS, ids);
	else if (comparison->column == SPAWNED_TASK && op_strict(comparison->opno))
		set_argument(call, AP_SPAWNED_ARG_IN_TASKS, makeBoolConst(true, false));
}

/*
 * _spawned_support() does likewise for _spawned(), with conditions on id and
 * task.  Only the views of version 1.0 call that function.
 */
AP_SQL_FUNCTION(asyncpool_spawned_support)
{
	narrow_by_all((Node *) PG_GETARG_POINTER(0), narrow_spawned);
	PG_RETURN_POINTER(NULL);
}
