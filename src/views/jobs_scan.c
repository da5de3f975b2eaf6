/*-------------------------------------------------------------------------
 *
 * jobs_scan.c
 *	  Scanning the foreign table behind the view jobs.
 *
 * A scan turns the values that jobs_plan.c picked out into criteria, searches
 * the scheduled and the spawned jobs by them, and returns those that the user
 * may see.  Which scheduled jobs there are is a matter of the query's snapshot,
 * and how each one stands is current.
 *
 * The lock is taken for one job, or one batch of ids, at a time.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "base/scratch.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "journal/read.h"
#include "journal/state.h"
#include "lookup/search.h"
#include "lookup/time_search.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "views/jobs.h"
#include "views/jobs_plan.h"

typedef struct JobScan
{
	List *plan;		  /* the plan's fdw_private */
	List *values;	  /* an ExprState for each of its fdw_exprs */
	int64 highest_id; /* jobs that are spawned during the query are left out */

	/* The rest is in "context", which is reset at each start. */
	MemoryContext context;
	bool started;
	ApCriteria criteria;
	ApTimeSearch *by_time; /* or else these, one after the other: */
	ApSearch *searches[2];
	int current;
} JobScan;

static void
begin_scan(ForeignScanState *node, int flags)
{
	ForeignScan *plan = (ForeignScan *) node->ss.ps.plan;
	JobScan *scan = palloc0(sizeof(JobScan));

	node->fdw_state = scan;
	scan->plan = plan->fdw_private;
	scan->values = ExecInitExprList(plan->fdw_exprs, &node->ss.ps);
	scan->context = ap_scratch_create();
	if (flags & EXEC_FLAG_EXPLAIN_ONLY)
		return;

	/* This may load the journal, which is not possible in parallel mode. */
	ap_database_enter();

	/* As any query would, which also makes it cheap to open for each job. */
	LockRelationOid(ap_journal()->tables[AP_TABLE_JOB], AccessShareLock);

	ap_lock();
	scan->highest_id = ap_shared->next_spawned_id - 1;
	ap_unlock();
}

/* Returns a value of any integer type as a bigint, and any other as it is. */
static Datum
widen(Datum value, Oid type)
{
	if (type == INT2OID)
		return Int64GetDatum(DatumGetInt16(value));
	return type == INT4OID ? Int64GetDatum(DatumGetInt32(value)) : value;
}

/* Makes a match of a value, or of the elements of an array, but for nulls. */
static ApMatch *
make_match(int column, Datum value, bool isnull, Oid type)
{
	ApMatch *match = palloc0(sizeof(ApMatch));
	ArrayIterator iterator;
	ArrayType *array;
	Oid element;

	match->column = column;
	if (isnull)
		return match;
	if (type == INT8OID || !type_is_array_domain(type))
	{
		match->values = palloc(sizeof(Datum));
		match->values[match->count++] =
			ap_tables[AP_TABLE_JOB].columns[column].type == TEXTOID ?
				PointerGetDatum(DatumGetTextPCopy(value)) :
				widen(value, type);
		return match;
	}

	array = DatumGetArrayTypePCopy(value);
	match->values = palloc(sizeof(Datum) *
						   ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)));
	element = getBaseType(ARR_ELEMTYPE(array));
	iterator = array_create_iterator(array, 0, NULL);
	while (array_iterate(iterator, &value, &isnull))
	{
		if (!isnull)
			match->values[match->count++] = widen(value, element);
	}
	return match;
}

/* Returns the states that pass a condition, by trying it on a row for each. */
static ApStates
states_passing(ForeignScanState *node, ExprState *condition)
{
	TupleTableSlot *slot = node->ss.ss_ScanTupleSlot;
	ExprContext *context = node->ss.ps.ps_ExprContext;
	Oid table = RelationGetRelid(node->ss.ss_currentRelation);
	int status = get_attnum(table, "status") - 1;
	int finished_at = get_attnum(table, "finished_at") - 1;
	ApStates states = 0;

	context->ecxt_scantuple = slot;
	for (int state = 0; state < AP_JOB_STATES; state++)
	{
		bool isnull;
		Datum passes;

		ExecStoreAllNullTuple(slot);
		slot->tts_values[status] = CStringGetTextDatum(ap_status_name(state));
		slot->tts_isnull[status] = false;
		slot->tts_isnull[finished_at] = !ap_state_is_final(state);

		passes = ExecEvalExpr(condition, context, &isnull);
		if (!isnull && DatumGetBool(passes))
			states |= AP_STATE_BIT(state);
	}
	ExecClearTuple(slot);
	return states;
}

/* Computes one of the plan's values, and adds it to the criteria. */
static void
narrow(ForeignScanState *node, ApCriteria *criteria, ApUse use, int column,
	   ExprState *expression)
{
	Oid type = exprType((Node *) expression->expr);
	bool isnull;
	Datum value;
	int64 number;

	if (use == AP_USE_STATUS)
	{
		criteria->states &= states_passing(node, expression);
		return;
	}

	value = ExecEvalExpr(expression, node->ss.ps.ps_ExprContext, &isnull);
	if (type != INT8OID)
		type = getBaseType(type);
	if (use == AP_USE_MATCH)
		criteria->choices = lappend(criteria->choices, NIL);
	if (use == AP_USE_MATCH || use == AP_USE_OR_MATCH)
	{
		llast(criteria->choices) = lappend(
			llast(criteria->choices), make_match(column, value, isnull, type));
		return;
	}

	number = isnull ? 0 : DatumGetInt64(widen(value, type));
	if (isnull)
		criteria->highest_id = PG_INT64_MIN;
	else if (use == AP_USE_RUN)
		criteria->run = number;
	else if (use == AP_USE_LOWEST_ID)
		criteria->lowest_id = Max(criteria->lowest_id, number);
	else
		criteria->highest_id = Min(criteria->highest_id, number);
}

static void
start(ForeignScanState *node)
{
	JobScan *scan = node->fdw_state;
	MemoryContext caller = MemoryContextSwitchTo(scan->context);
	bool descending = list_nth_int(scan->plan, AP_PLAN_DESCENDING);

	scan->criteria = (ApCriteria){.lowest_id = PG_INT64_MIN,
								  .highest_id = scan->highest_id,
								  .states = AP_ALL_STATES,
								  .snapshot = node->ss.ps.state->es_snapshot};
	for (int i = 0; i < list_length(scan->values); i++)
		narrow(node, &scan->criteria,
			   list_nth_int(scan->plan, AP_PLAN_USES + 2 * i),
			   list_nth_int(scan->plan, AP_PLAN_USES + 2 * i + 1),
			   list_nth(scan->values, i));

	if (list_nth_int(scan->plan, AP_PLAN_ORDER) == AP_ORDER_BY_TIME)
		scan->by_time = ap_time_search_begin(&scan->criteria, descending);
	else
	{
		/* Spawned jobs have the higher ids. */
		scan->searches[0] =
			ap_search_begin(&scan->criteria, descending, descending);
		scan->searches[1] =
			ap_search_begin(&scan->criteria, !descending, descending);
	}
	scan->current = 0;
	scan->started = true;
	MemoryContextSwitchTo(caller);
}

static bool
next_id(JobScan *scan, int64 *id)
{
	if (scan->by_time)
		return ap_time_search_next(scan->by_time, id);
	for (; scan->current < (int) lengthof(scan->searches); scan->current++)
	{
		if (ap_search_next(scan->searches[scan->current], id))
			return true;
	}
	return false;
}

/* Stores the job's row in the slot, if the scan should return it. */
static bool
store_job(const JobScan *scan, int64 id, TupleTableSlot *slot)
{
	int count = slot->tts_tupleDescriptor->natts;
	ApJobInfo info;
	ApOutput out;

	if (!ap_job_inspect(id, AP_INSPECT_ROW | AP_INSPECT_OUTCOME, &info) ||
		!ap_may_see(info.role) ||
		!(ap_id_is_spawned(id) ||
		  ap_row_exists_in(&info.row, scan->criteria.snapshot)))
		return false;

	out.count = 0;
	ap_put_int64(&out, id);
	ap_put_column(&out, &info.row, JOB_TASK);
	ap_put_column(&out, &info.row, JOB_RUN);
	ap_put_job(&out, &info, list_nth_int(scan->plan, AP_PLAN_SHOWN));
	ap_output_check(&out, count);

	memcpy(slot->tts_values, out.values, sizeof(Datum) * count);
	memcpy(slot->tts_isnull, out.nulls, sizeof(bool) * count);
	ExecStoreVirtualTuple(slot);
	return true;
}

/* The executor calls this in a memory context that it resets for each row. */
static TupleTableSlot *
next_row(ForeignScanState *node)
{
	JobScan *scan = node->fdw_state;
	TupleTableSlot *slot = ExecClearTuple(node->ss.ss_ScanTupleSlot);
	int64 id;

	if (!scan->started)
		start(node);
	while (next_id(scan, &id) && !store_job(scan, id, slot))
	{
		CHECK_FOR_INTERRUPTS();
		ResetExprContext(node->ss.ps.ps_ExprContext);
	}
	return slot;
}

static void
reset_scan(ForeignScanState *node)
{
	JobScan *scan = node->fdw_state;

	MemoryContextReset(scan->context);
	scan->started = false;
}

/* The server's own refusal would name a table that users do not know. */
static List *
refuse_change(PlannerInfo *root, ModifyTable *plan, Index relation, int subplan)
{
	ereport(ERROR,
			errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot change view \"jobs\""),
			errhint("Use asyncpool.alter_job(), or schedule(), cancel(), retry() or remove()."));
}

/* _jobs_handler() is the handler of the foreign data wrapper. */
AP_SQL_FUNCTION(asyncpool_jobs_handler)
{
	FdwRoutine *routine = makeNode(FdwRoutine);

	ap_jobs_planning_routines(routine);
	routine->PlanForeignModify = refuse_change;
	routine->BeginForeignScan = begin_scan;
	routine->IterateForeignScan = next_row;
	routine->ReScanForeignScan = reset_scan;
	routine->EndForeignScan = reset_scan;
	PG_RETURN_POINTER(routine);
}
