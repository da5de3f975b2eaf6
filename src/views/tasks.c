/*-------------------------------------------------------------------------
 *
 * tasks.c
 *	  The rows of the view tasks.
 *
 * _runs() lists the runs, and _run() says how one stands, so that a query's
 * conditions on task and run come between the two.  This file takes no lock
 * itself; the functions that it calls do.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "journal/state.h"
#include "lookup/headway.h"
#include "nodes/pathnodes.h"
#include "nodes/supportnodes.h"
#include "optimizer/clauses.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "views/output.h"

#define COLUMN_TASK 1

/*
 * _runs() returns the task, owner and number of the runs that the caller may
 * see: only those of one name, if that is given.
 */
AP_SQL_FUNCTION(asyncpool_runs)
{
	ApOutput out;
	ListCell *cell;

	ap_output_begin(&out, fcinfo);
	foreach(cell, ap_task_runs(
					  PG_ARGISNULL(0) ? NULL : ap_arg_text(fcinfo, 0, "name")))
	{
		const ApRunName *name = lfirst(cell);

		if (!ap_may_see(name->role))
			continue;
		ap_put_text(&out, name->task);
		ap_put(&out, ObjectIdGetDatum(name->role));
		ap_put_int64(&out, name->number);
		ap_output_row(&out);
	}
	return (Datum) 0;
}

/* Returns the value in "task = value", if it is known before the scan. */
static Node *
required_task(const Expr *clause, Index relid)
{
	const OpExpr *op = (const OpExpr *) clause;

	if (!IsA(clause, OpExpr) || get_opcode(op->opno) != F_TEXTEQ ||
		!get_collation_isdeterministic(op->inputcollid))
		return NULL;

	for (int side = 0; side < 2; side++)
	{
		Node *column = list_nth(op->args, side);
		Node *value = list_nth(op->args, 1 - side);

		while (IsA(column, RelabelType))
			column = (Node *) ((RelabelType *) column)->arg;
		if (IsA(column, Var) && (Index) ((Var *) column)->varno == relid &&
			((Var *) column)->varattno == COLUMN_TASK &&
			is_pseudo_constant_clause(value) && !contain_subplans(value))
			return value;
	}
	return NULL;
}

/*
 * _runs_support() passes a query's condition "task = value" to _runs(), in the
 * way that views/spawned_support.c describes.  Without it, finding one task
 * would take time in proportion to the number of runs of all tasks.
 */
AP_SQL_FUNCTION(asyncpool_runs_support)
{
	SupportRequestRows *request = (SupportRequestRows *) PG_GETARG_POINTER(0);
	PlannerInfo *root = IsA(request, SupportRequestRows) ? request->root : NULL;

	for (int i = 1; root && i < root->simple_rel_array_size; i++)
	{
		RelOptInfo *rel = root->simple_rel_array[i];
		List *functions = rel ? root->simple_rte_array[i]->functions : NIL;
		FuncExpr *call = (FuncExpr *) request->node;
		ListCell *cell;

		if (list_length(functions) != 1 ||
			root->simple_rte_array[i]->funcordinality ||
			linitial_node(RangeTblFunction, functions)->funcexpr !=
				request->node)
			continue;
		foreach(cell, rel->baserestrictinfo)
		{
			Node *given = linitial(call->args);
			Node *task = required_task(lfirst_node(RestrictInfo, cell)->clause,
									   rel->relid);

			if (task && IsA(given, Const) && ((Const *) given)->constisnull)
				linitial(call->args) = copyObject(task);
		}
	}
	PG_RETURN_POINTER(NULL);
}

/*
 * _run() returns how a run stands: no row if it does not exist or is hidden
 * from the caller.
 */
AP_SQL_FUNCTION(asyncpool_run)
{
	Oid owner = PG_GETARG_OID(1);
	ApRunStatus status;
	const ApRunCounts *counts = &status.record.counts;
	ApHeadway headway;
	Interval left = {0};
	ApOutput out;

	ap_output_begin(&out, fcinfo);
	if (!ap_may_see(owner) ||
		!ap_run_status(ap_arg_text(fcinfo, 0, "task"), owner,
					   PG_GETARG_INT64(2), &status))
		return (Datum) 0;
	headway = ap_run_headway(&status);
	left.time = headway.time_left;

	ap_put_role(&out, owner);
	ap_put_int64(&out, status.unfinished + ap_run_ended(counts));
	ap_put_int64(&out, status.unfinished - counts->jobs[AP_TALLY_RUNNING]);
	ap_put_int64(&out, counts->jobs[AP_TALLY_RUNNING]);
	ap_put_int64(&out, counts->jobs[AP_TALLY_OK]);
	ap_put_int64(&out, counts->jobs[AP_TALLY_FAILED]);
	ap_put_int64(&out, counts->jobs[AP_TALLY_CANCELED]);
	ap_put_int64(&out, counts->jobs[AP_TALLY_SKIPPED]);
	ap_put_nonzero(&out, counts->submitted_at);
	ap_put_nonzero(&out, status.unfinished == 0 ? status.finished_at : 0);
	ap_put_text(&out, ap_status_name(status.state));
	ap_put(&out, Float8GetDatum(headway.share));
	ap_put_if(&out, left.time >= 0, IntervalPGetDatum(&left));
	ap_put_if(&out, status.has_logical_time,
			  TimestampTzGetDatum(status.logical_time));
	ap_output_row(&out);
	return (Datum) 0;
}
