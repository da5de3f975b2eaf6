/*-------------------------------------------------------------------------
 *
 * spawned_support.c
 *	  Passing a query's conditions to _spawned().
 *
 * This file goes beyond the planner's public interface: it changes the
 * arguments of a call while the planner is asking for its row count.  No
 * support request offers a function the conditions on its result.  But they are
 * known by then, and the call is in the planner's own copy of the query.  The
 * conditions stay in the plan, so if this ever stops working, queries get
 * slower but not wrong.
 *
 * With 10,000 spawned jobs, finding one in the view jobs by its id takes 98,000
 * instructions with this file, and 12,000,000 without (by callgrind).
 *
 * Only the views of version 1.0 call _spawned().  This file can go when the
 * library no longer serves a database that is at that version.
 *
 * Nothing here takes the lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/pathnodes.h"
#include "nodes/supportnodes.h"
#include "optimizer/clauses.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

/* The arguments and result columns of _spawned() */
#define ARG_IN_TASKS 0
#define ARG_IDS 1
#define COLUMN_ID 1
#define COLUMN_TASK 2

static AttrNumber
column_of(Node *node, Index relid)
{
	while (IsA(node, RelabelType))
		node = (Node *) ((RelabelType *) node)->arg;
	return IsA(node, Var) && (Index) ((Var *) node)->varno == relid ?
			   ((Var *) node)->varattno :
			   InvalidAttrNumber;
}

/*
 * Returns an expression for the ids that "id = value" or "id = ANY (value)"
 * allows, or NULL if that is not known before the scan.
 */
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

/* Narrows the call by one condition that compares a column with a value. */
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
 * _spawned_support() narrows a call of _spawned() by the query's conditions.
 * It returns a null pointer, which leaves the planner's estimate as it is.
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
