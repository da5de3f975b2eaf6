/*-------------------------------------------------------------------------
 *
 * jobs_plan.c
 *	  Planning a scan of the foreign table behind the view jobs.
 *
 * The planner tells a foreign table a query's conditions, joins and order,
 * which it does not tell a function.  We pick out the conditions that a search
 * can use, and jobs_scan.c computes their values each time that it starts.
 * Those conditions are checked again on each row, except for lists of ids.
 *
 * The scan returns only what the user may see.  So the view needs no security
 * barrier: no function or operator in a query is ever given anything else.
 *
 * Nothing here takes the lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "base/compat.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "journal/catalog.h"
#include "lookup/search.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/planmain.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"
#include "utils/typcache.h"
#include "views/jobs.h"
#include "views/jobs_plan.h"
#include "views/narrowing.h"

/*
 * We plan for at least this many jobs.  A queue can grow from nothing in a
 * second, and a plan that is kept would not hear of it.
 */
#define MIN_JOBS 100000

/* Guesses at how many jobs have one name or key, and one rare status */
#define JOBS_PER_KEY 10
#define JOBS_PER_STATUS 1000

#define COST_PER_JOB (4 * cpu_tuple_cost)

/* The foreign table that is being planned for */
typedef struct Table
{
	PlannerInfo *root;
	RelOptInfo *rel;
	Oid oid;
} Table;

/* A condition that a search can use, or one arm of such an OR */
typedef struct Term
{
	ApUse use;
	int column; /* of table job */
	Expr *value;
} Term;

/* What a search can do with the conditions of a scan */
typedef struct Strategy
{
	List *terms;
	List *rechecked; /* the conditions that each row is checked against */
	List *trusted;	 /* the others: lists of ids */
	double jobs;	 /* how many it is likely to look at */
	double rows;	 /* and how many of them to pass */
} Strategy;

static get_relation_stats_hook_type next_stats_hook = NULL;

static Table
table_of(PlannerInfo *root, RelOptInfo *rel)
{
	return (Table){root, rel, planner_rt_fetch(rel->relid, root)->relid};
}

/* Returns the name of the table's column that an expression is, or else "". */
static const char *
name_of(const Table *table, void *expression)
{
	AttrNumber attribute = ap_attribute_of(table->rel, expression);

	return attribute > 0 ? get_attname(table->oid, attribute, false) : "";
}

/* Returns the column of table job that an expression shows, or else -1. */
static int
column_of(const Table *table, void *expression)
{
	const char *name = name_of(table, expression);

	for (int column = 0; column < JOB_COLUMNS; column++)
	{
		if (strcmp(name, ap_tables[AP_TABLE_JOB].columns[column].name) == 0)
			return column;
	}
	return -1;
}

/*
 * Can a value be computed once, before the scan?  task() is volatile only so
 * that the planner does not call it, and nobody wants it called for each row.
 */
static bool
is_known_beforehand(const Table *table, Node *value)
{
	FuncExpr *call = (FuncExpr *) value;

	if (IsA(value, FuncExpr) &&
		get_func_namespace(call->funcid) == get_rel_namespace(table->oid) &&
		strcmp(get_func_name(call->funcid), "task") == 0)
		value = (Node *) call->args;
	return !bms_is_member((int) table->rel->relid,
						  pull_varnos(table->root, value)) &&
		   !contain_volatile_functions(value) && !contain_subplans(value);
}

/* Returns how "column operator value" compares, if a search can follow it. */
static int
comparison_of(int column, Oid operator, Oid collation)
{
	if (ap_tables[AP_TABLE_JOB].columns[column].type == INT8OID)
		return get_op_opfamily_strategy(operator, INTEGER_BTREE_FAM_OID);
	if (get_opcode(operator) == F_TEXTEQ && OidIsValid(collation) &&
		get_collation_isdeterministic(collation))
		return BTEqualStrategyNumber;
	return InvalidStrategy;
}

static Term *
make_term(ApUse use, int column, Expr *value)
{
	Term *term = palloc(sizeof(Term));

	*term = (Term){use, column, value};
	return term;
}

/* Returns the term for a comparison of a column with a value, or NULL. */
static Term *
compare(const Table *table, Expr *left, Oid operator, Oid collation,
		Expr *value, bool is_array)
{
	int column = column_of(table, left);
	int comparison;

	if (column < 0 || !OidIsValid(operator) ||
		!(ap_search_can_match(column) || column == JOB_RUN))
		return NULL;
	comparison = comparison_of(column, operator, collation);
	if (comparison == InvalidStrategy ||
		!is_known_beforehand(table, (Node *) value))
		return NULL;

	if (comparison == BTEqualStrategyNumber && column != JOB_RUN)
		return make_term(AP_USE_MATCH, column, value);
	if (is_array)
		return NULL;
	if (comparison == BTEqualStrategyNumber)
		return make_term(AP_USE_RUN, column, value);
	if (column != JOB_ID)
		return NULL;
	return make_term(comparison < BTEqualStrategyNumber ? AP_USE_HIGHEST_ID :
														  AP_USE_LOWEST_ID,
					 column, value);
}

static Term *
term_for(const Table *table, Expr *clause)
{
	ScalarArrayOpExpr *any = (ScalarArrayOpExpr *) clause;
	OpExpr *op = (OpExpr *) clause;
	Term *term;

	if (IsA(clause, ScalarArrayOpExpr) && any->useOr)
		return compare(table, linitial(any->args), any->opno, any->inputcollid,
					   lsecond(any->args), true);
	if (!IsA(clause, OpExpr) || list_length(op->args) != 2)
		return NULL;
	term = compare(table, linitial(op->args), op->opno, op->inputcollid,
				   lsecond(op->args), false);
	return term ? term :
				  compare(table, lsecond(op->args), get_commutator(op->opno),
						  op->inputcollid, linitial(op->args), false);
}

/*
 * Does the status alone decide a condition?  The scan then tries it on every
 * status, so it must be one that cannot fail.
 */
static bool
is_about_status(const Table *table, Expr *clause)
{
	Bitmapset *attributes = NULL;
	int only;

	if (IsA(clause, NullTest) &&
		strcmp(name_of(table, ((NullTest *) clause)->arg), "finished_at") == 0)
		return true;

	pull_varattnos((Node *) clause, table->rel->relid, &attributes);
	return bms_get_singleton_member(attributes, &only) &&
		   only + FirstLowInvalidHeapAttributeNumber ==
			   get_attnum(table->oid, "status") &&
		   !contain_leaked_vars((Node *) clause) &&
		   !contain_volatile_functions((Node *) clause) &&
		   !contain_subplans((Node *) clause);
}

/* Returns the terms that stand for a condition, or NIL if it is of no use. */
static List *
terms_for(const Table *table, Expr *clause)
{
	List *terms = NIL;
	ListCell *cell;
	Term *term;

	if (is_about_status(table, clause))
		return list_make1(make_term(AP_USE_STATUS, -1, clause));
	if (!is_orclause(clause))
		return (term = term_for(table, clause)) ? list_make1(term) : NIL;

	foreach(cell, ((BoolExpr *) clause)->args)
	{
		term = term_for(table, lfirst(cell));
		if (term == NULL || term->use != AP_USE_MATCH)
			return NIL;
		if (terms != NIL)
			term->use = AP_USE_OR_MATCH;
		terms = lappend(terms, term);
	}
	return terms;
}

static bool
is_match(const Term *term)
{
	return term->use == AP_USE_MATCH || term->use == AP_USE_OR_MATCH;
}

static bool
lists_ids(const List *terms)
{
	ListCell *cell;

	foreach(cell, terms)
	{
		const Term *term = lfirst(cell);

		if (term->column != JOB_ID || !is_match(term))
			return false;
	}
	return terms != NIL;
}

/* Guesses how many jobs the terms of one condition leave. */
static double
jobs_left_by(const Table *table, const List *terms)
{
	double jobs = 0;
	ListCell *cell;

	foreach(cell, terms)
	{
		const Term *term = lfirst(cell);
		Node *value = (Node *) term->value;

		if (term->use == AP_USE_STATUS)
			return JOBS_PER_STATUS;
		if (!is_match(term))
			return table->rel->tuples / 3;
		jobs += (term->column == JOB_ID ? 1 : JOBS_PER_KEY) *
				(type_is_array(exprType(value)) ?
					 (double) ap_estimate_array_length(table->root, value) :
					 1);
	}
	return jobs;
}

/* Works out the strategy for a list of RestrictInfos. */
static Strategy
strategy_for(const Table *table, const List *conditions)
{
	Strategy strategy = {.jobs = table->rel->tuples};
	List *id_terms = NIL;
	List *unused = NIL;
	ListCell *cell;

	foreach(cell, conditions)
	{
		RestrictInfo *condition = lfirst_node(RestrictInfo, cell);
		List *terms;

		if (condition->pseudoconstant)
			continue;
		terms = terms_for(table, condition->clause);
		if (terms == NIL)
			unused = lappend(unused, condition);
		else
			strategy.jobs = Min(strategy.jobs, jobs_left_by(table, terms));

		if (lists_ids(terms))
		{
			id_terms = list_concat(id_terms, terms);
			strategy.trusted = lappend(strategy.trusted, condition->clause);
		}
		else
		{
			strategy.terms = list_concat(strategy.terms, terms);
			strategy.rechecked = lappend(strategy.rechecked, condition->clause);
		}
	}

	/* Given the ids, it is cheaper to look at those jobs than to search. */
	if (id_terms != NIL)
		strategy.terms = id_terms;
	strategy.rows = clamp_row_est(
		strategy.jobs * clauselist_selectivity(table->root, unused,
											   (int) table->rel->relid,
											   JOIN_INNER, NULL));
	return strategy;
}

static void
estimate_size(PlannerInfo *root, RelOptInfo *rel, Oid oid)
{
	Table table = table_of(root, rel);
	Relation heap;
	BlockNumber pages;
	double all_visible;

	(void) ap_journal();
	heap = ap_table_open(AP_TABLE_JOB, false);
	estimate_rel_size(heap, NULL, &pages, &rel->tuples, &all_visible);
	ap_table_close(heap, false);

	rel->tuples = Max(rel->tuples, MIN_JOBS);
	rel->rows = strategy_for(&table, rel->baserestrictinfo).rows;
}

/* Does a key of the query's ORDER BY sort by that column, in the usual way? */
static bool
sorts_by(const Table *table, const PathKey *key, int column)
{
	Oid type = ap_tables[AP_TABLE_JOB].columns[column].type;
	ListCell *cell;

	if (key->pk_opfamily !=
		lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf)
		return false;
	foreach(cell, key->pk_eclass->ec_members)
	{
		if (column_of(table, ((EquivalenceMember *) lfirst(cell))->em_expr) ==
			column)
			return true;
	}
	return false;
}

/*
 * Returns those first keys of the order that the query wants which a scan can
 * provide, and says how.
 */
static List *
choose_order(const Table *table, ApJobOrder *order, bool *descending)
{
	List *keys = table->root->query_pathkeys;
	PathKey *first = keys ? linitial(keys) : NULL;
	PathKey *second = list_length(keys) > 1 ? lsecond(keys) : NULL;

	if (first && sorts_by(table, first, JOB_SUBMITTED_AT))
		*order = AP_ORDER_BY_TIME;
	else if (!first || !sorts_by(table, first, JOB_ID))
		return NIL;

	*descending = ap_pathkey_descends(first);
	if (second && ap_pathkey_descends(second) == *descending &&
		sorts_by(table, second, JOB_ID))
		return list_make2(first, second);
	return list_make1(first);
}

/* Offers a scan that gets values from the relations in "outer", if any. */
static void
offer(const Table *table, Relids outer, List *keys, ApJobOrder order,
	  bool descending)
{
	ParamPathInfo *join =
		get_baserel_parampathinfo(table->root, table->rel, outer);
	Strategy strategy =
		strategy_for(table, list_concat_copy(table->rel->baserestrictinfo,
											 join ? join->ppi_clauses : NIL));
	Cost per_job = COST_PER_JOB + table->rel->baserestrictcost.per_tuple;
	Cost startup = COST_PER_JOB + table->rel->baserestrictcost.startup;

	/* Dearer, but by less than a sort, which would have to read every job. */
	if (order == AP_ORDER_BY_TIME)
		per_job += cpu_operator_cost;

	add_path(table->rel, (Path *) ap_foreign_path(
							 table->root, table->rel, strategy.rows, startup,
							 startup + strategy.jobs * per_job, keys, outer,
							 list_make2_int(order, descending)));
}

/* For generate_implied_equalities_for_column(); "arg" is a column's number. */
static bool
is_that_column(PlannerInfo *root, RelOptInfo *rel, EquivalenceClass *class,
			   EquivalenceMember *member, void *arg)
{
	Table table = table_of(root, rel);

	return column_of(&table, member->em_expr) == *(int *) arg;
}

static void
offer_paths(PlannerInfo *root, RelOptInfo *rel, Oid oid)
{
	Table table = table_of(root, rel);
	ApJobOrder order = AP_ORDER_BY_ID;
	bool descending = false;
	List *keys = choose_order(&table, &order, &descending);
	List *joins = list_copy(rel->joininfo);
	ListCell *cell;

	offer(&table, rel->lateral_relids, NIL, AP_ORDER_BY_ID, false);
	if (keys != NIL)
		offer(&table, rel->lateral_relids, keys, order, descending);

	for (int column = 0; rel->has_eclass_joins && column < JOB_COLUMNS;
		 column++)
	{
		if (ap_search_can_match(column))
			joins = list_concat(joins, generate_implied_equalities_for_column(
										   root, rel, is_that_column, &column,
										   rel->lateral_referencers));
	}
	foreach(cell, joins)
	{
		RestrictInfo *join = lfirst_node(RestrictInfo, cell);
		Relids outer =
			bms_del_member(bms_union(join->clause_relids, rel->lateral_relids),
						   (int) rel->relid);

		if (!bms_is_empty(outer) && join_clause_is_movable_to(join, rel) &&
			terms_for(&table, join->clause) != NIL)
			offer(&table, outer, NIL, AP_ORDER_BY_ID, false);
	}
}

/* Is the named column among the attributes that pull_varattnos() found? */
static bool
is_used(const Table *table, const Bitmapset *attributes, const char *name)
{
	return bms_is_member(-FirstLowInvalidHeapAttributeNumber, attributes) ||
		   bms_is_member(get_attnum(table->oid, name) -
							 FirstLowInvalidHeapAttributeNumber,
						 attributes);
}

static ForeignScan *
make_plan(PlannerInfo *root, RelOptInfo *rel, Oid oid, ForeignPath *path,
		  List *targets, List *conditions, Plan *outer_plan)
{
	Table table = table_of(root, rel);
	Strategy strategy = strategy_for(&table, conditions);
	List *private = list_copy(path->fdw_private);
	Bitmapset *used = NULL;
	List *values = NIL;
	ListCell *cell;

	pull_varattnos((Node *) rel->reltarget->exprs, rel->relid, &used);
	pull_varattnos((Node *) strategy.rechecked, rel->relid, &used);
	private = lappend_int(
		private,
		(is_used(&table, used, "args") ? AP_SHOW_ARGS : 0) |
			(is_used(&table, used, "settings") ? AP_SHOW_SETTINGS : 0));

	foreach(cell, strategy.terms)
	{
		const Term *term = lfirst(cell);

		private = lappend_int(lappend_int(private, term->use), term->column);
		values = lappend(values, copyObjectImpl(term->value));
	}

	/* EvalPlanQual brings back a row without a search, so it must check all. */
	return make_foreignscan(targets, strategy.rechecked, rel->relid, values,
							private, NIL, strategy.trusted, outer_plan);
}

/*
 * Tells the planner that ids are unique, which a foreign table has no other way
 * to say.  It would expect a join on them to multiply the rows.
 */
static bool
note_unique_ids(PlannerInfo *root, RangeTblEntry *entry, AttrNumber attribute,
				VariableStatData *statistics)
{
	const RelOptInfo *rel = statistics->rel;

	if (entry->relkind == RELKIND_FOREIGN_TABLE && rel && rel->fdwroutine &&
		rel->fdwroutine->GetForeignPlan == make_plan &&
		attribute == get_attnum(entry->relid, "id"))
		statistics->isunique = true;
	return next_stats_hook &&
		   next_stats_hook(root, entry, attribute, statistics);
}

/* Fills in the routines that the planner calls.  Needs no lock. */
void
ap_jobs_planning_routines(FdwRoutine *routine)
{
	static bool hooked = false;

	if (!hooked)
	{
		next_stats_hook = get_relation_stats_hook;
		get_relation_stats_hook = note_unique_ids;
		hooked = true;
	}
	routine->GetForeignRelSize = estimate_size;
	routine->GetForeignPaths = offer_paths;
	routine->GetForeignPlan = make_plan;
}
