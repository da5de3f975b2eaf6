/*-------------------------------------------------------------------------
 *
 * command.c
 *	  Running a job's command.
 *
 * The rules are those of the simple query protocol: several statements share
 * a transaction unless they say otherwise, and a lone one is at top level, so
 * that it may be VACUUM or a procedure that commits.  The one difference is
 * that the last commit, whoever asks for it, also records the outcome.
 *
 * Nothing here takes the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/compat.h"
#include "exec/command.h"
#include "exec/parameters.h"
#include "exec/plans.h"
#include "exec/result.h"
#include "miscadmin.h"
#include "parser/analyze.h"
#include "pgstat.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timeout.h"

typedef struct Execution
{
	const ApRow *row;
	const char *command;
	MemoryContext context; /* outlasts the job's transactions */
	List *statements;
	ApScript *cached; /* if not NULL, the statements are the cache's */
	bool logged;	  /* log_statement has had the command logged */

	/* These are of the last statement that is not transaction control. */
	DestReceiver *result;
	QueryCompletion completion;
} Execution;

static void
arm_statement_timeout(void)
{
	if (StatementTimeout > 0)
		enable_timeout_after(STATEMENT_TIMEOUT, StatementTimeout);
}

static void
disarm_statement_timeout(void)
{
	if (get_timeout_active(STATEMENT_TIMEOUT))
		disable_timeout(STATEMENT_TIMEOUT, false);
}

static void
log_if_asked(Execution *exec, RawStmt *statement)
{
	if (log_statement == LOGSTMT_NONE || exec->logged ||
		(int) GetCommandLogLevel(statement->stmt) > log_statement)
		return;
	exec->logged = true;
	ereport(LOG,
			errmsg("statement: %s", exec->command),
			errhidestmt(true));
}

static void
log_duration_if_asked(const Execution *exec)
{
	char milliseconds[32];
	int wanted = check_log_duration(milliseconds, exec->logged);

	if (wanted != 0)
		ereport(LOG,
				wanted == 1 ?
				errmsg("duration: %s ms", milliseconds) :
				errmsg("duration: %s ms  statement: %s", milliseconds,
					   exec->command),
				errhidestmt(true));
}

/* A lone query needs no portal, which would add a fifth to a short job. */
static void
run_query(Execution *exec, PlannedStmt *plan, ParamListInfo parameters,
		  DestReceiver *dest, QueryCompletion *completion)
{
	QueryDesc *query;

	PushActiveSnapshot(GetTransactionSnapshot());
	query = CreateQueryDesc(plan, exec->command, GetActiveSnapshot(),
							InvalidSnapshot, dest, parameters, NULL, 0);
	ExecutorStart(query, 0);
	ap_executor_run(query);
	completion->nprocessed = query->estate->es_processed;
	ExecutorFinish(query);
	ExecutorEnd(query);
	FreeQueryDesc(query);
	PopActiveSnapshot();
}

static void
run_plans(Execution *exec, List *plans, CachedPlan *cached,
		  ParamListInfo parameters, DestReceiver *dest,
		  QueryCompletion *completion)
{
	Portal portal = CreatePortal("", true, true);

	portal->visible = false;
	PortalDefineQuery(portal, NULL, exec->command, completion->commandTag,
					  plans, cached);
	PortalStart(portal, parameters, 0, InvalidSnapshot);
	(void) ap_portal_run(portal, dest, completion);
	PortalDrop(portal, false);
}

static bool
is_lone_query(const List *plans)
{
	return list_length(plans) == 1 &&
		   linitial_node(PlannedStmt, plans)->commandType != CMD_UTILITY &&
		   linitial_node(PlannedStmt, plans)->canSetTag;
}

static void
run_cached(Execution *exec, CachedPlanSource *source, DestReceiver *dest,
		   QueryCompletion *completion)
{
	bool snapshot =
		ap_parameters_need_snapshot(source->num_params, source->param_types);
	ParamListInfo parameters;
	CachedPlan *plan;

	if (snapshot)
		PushActiveSnapshot(GetTransactionSnapshot());
	parameters =
		ap_parameters_bind(exec->row, source->num_params, source->param_types);
	if (snapshot)
		PopActiveSnapshot();

	plan = GetCachedPlan(source, parameters, CurrentResourceOwner, NULL);
	if (is_lone_query(plan->stmt_list))
	{
		run_query(exec, linitial(plan->stmt_list), parameters, dest,
				  completion);
		ReleaseCachedPlan(plan, CurrentResourceOwner);
		return;
	}

	/* The statement may commit, so the portal must own the reference. */
	ReleaseCachedPlan(plan, CurrentResourceOwner);
	plan = GetCachedPlan(source, parameters, NULL, NULL);
	run_plans(exec, plan->stmt_list, plan, parameters, dest, completion);
}

static void
run_afresh(Execution *exec, RawStmt *statement, DestReceiver *dest,
		   QueryCompletion *completion)
{
	bool analyzed =
		analyze_requires_snapshot(statement) || IsA(statement->stmt, CallStmt);
	ParamListInfo parameters = NULL;
	Oid *types = NULL;
	int count = 0;
	List *plans;

	/* No snapshot otherwise: SET TRANSACTION and LOCK must precede one. */
	if (analyzed)
	{
		PushActiveSnapshot(GetTransactionSnapshot());
		count = ap_parameter_types(exec->row, statement, exec->command, &types);
		parameters = ap_parameters_bind(exec->row, count, types);
	}
	plans = pg_plan_queries(pg_analyze_and_rewrite_fixedparams(
								statement, exec->command, types, count, NULL),
							exec->command, CURSOR_OPT_PARALLEL_OK, parameters);
	if (analyzed)
		PopActiveSnapshot();

	if (is_lone_query(plans))
		run_query(exec, linitial(plans), parameters, dest, completion);
	else
		run_plans(exec, plans, NULL, parameters, dest, completion);
}

static void
run_statement(Execution *exec, int position, bool gives_result)
{
	RawStmt *statement = list_nth(exec->statements, position);
	DestReceiver *dest = None_Receiver;
	CachedPlanSource *source = NULL;
	QueryCompletion completion;

	CHECK_FOR_INTERRUPTS();
	log_if_asked(exec, statement);
	if (position > 0)
		pgstat_report_query_id(0, true);
	SetQueryCompletion(&completion, CreateCommandTag(statement->stmt), 0);
	if (gives_result)
		dest = exec->result = ap_result_receiver();

	if (exec->cached)
		source =
			ap_script_plan(exec->cached, position, exec->row, exec->command);
	if (source)
		run_cached(exec, source, dest, &completion);
	else
		run_afresh(exec, exec->cached ? copyObject(statement) : statement, dest,
				   &completion);
	if (gives_result)
		exec->completion = completion;
}

static bool
controls_transaction(const RawStmt *statement)
{
	return IsA(statement->stmt, TransactionStmt);
}

/*
 * Returns the index of the statement that gives the job its result.  In "BEGIN;
 * SELECT ...; COMMIT", that is the SELECT.
 */
static int
position_of_result(const List *statements)
{
	for (int i = list_length(statements) - 1; i >= 0; i--)
	{
		if (!controls_transaction(list_nth(statements, i)))
			return i;
	}
	return list_length(statements) - 1;
}

/*
 * Runs the statements, and leaves the last statement's transaction for
 * the caller to commit.
 */
static void
run_script(Execution *exec)
{
	List *statements = exec->statements;
	int count = list_length(statements);
	int result_at = position_of_result(statements);

	for (int i = 0; i < count; i++)
	{
		RawStmt *statement = list_nth(statements, i);
		MemoryContext scratch = NULL;

		/* A long script must not keep every statement's plan. */
		if (i < result_at)
			scratch = AllocSetContextCreate(
				exec->context, "asyncpool statement", ALLOCSET_DEFAULT_SIZES);
		MemoryContextSwitchTo(scratch ? scratch : exec->context);
		if (count > 1)
			BeginImplicitTransactionBlock();
		run_statement(exec, i, i == result_at);
		if (i == count - 1)
			break;

		disarm_statement_timeout();
		MemoryContextSwitchTo(exec->context);
		if (controls_transaction(statement))
		{
			CommitTransactionCommand();
			SetCurrentStatementStartTimestamp();
			StartTransactionCommand();
		}
		else
			CommandCounterIncrement();
		if (scratch)
			MemoryContextDelete(scratch);
		arm_statement_timeout();
	}
	if (count > 1)
		EndImplicitTransactionBlock();
}

static void
commit_with_outcome(Execution *exec, ApAttempt *attempt)
{
	ApRow *outcome = ap_attempt_will_end(attempt, AP_JOB_OK);
	CommandTag tag = exec->completion.commandTag;

	MemoryContextSwitchTo(exec->context);
	if (exec->result)
	{
		ap_row_set_text(outcome, STATE_COMMAND_TAG, GetCommandTagName(tag));
		if (command_tag_display_rowcount(tag))
			ap_row_set_int64(outcome, STATE_ROWS,
							 (int64) exec->completion.nprocessed);
		ap_result_store(exec->result, outcome);
	}

	disarm_statement_timeout();
	CommitTransactionCommand();
	if (attempt->phase == AP_PHASE_RECORDED)
		return;
	if (IsTransactionOrTransactionBlock())
		ereport(ERROR,
				errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
				errmsg("job ended with a transaction still open"),
				errhint("End the command with COMMIT."));

	/* It ended with ROLLBACK, so the outcome goes alone. */
	StartTransactionCommand();
	CommitTransactionCommand();
}

/*
 * Runs the command of the process's own attempt, starting in the open
 * transaction, and commits it together with the outcome.  Raises whatever error
 * the command does.  The current memory context must outlast transactions.  The
 * caller must not hold the lock.
 */
void
ap_run_command(ApAttempt *attempt, const char *command)
{
	Execution exec = {&attempt->row, command, CurrentMemoryContext};

	/* A query outside a portal expects this context to outlast its commits. */
	PortalContext = exec.context;
	attempt->phase = AP_PHASE_RUNNING;
	arm_statement_timeout();
	ap_plans_begin_job(exec.row);
	exec.statements = ap_script_parse(exec.row, command, &exec.cached);
	run_script(&exec);
	commit_with_outcome(&exec, attempt);
	log_duration_if_asked(&exec);
}
