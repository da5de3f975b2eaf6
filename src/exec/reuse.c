/*-------------------------------------------------------------------------
 *
 * reuse.c
 *	  Whether a statement would be planned to mean the same thing again.
 *
 * Parsing and planning compute values ahead of time: literals are converted,
 * immutable functions are called, and simple SQL functions are parsed and
 * inlined.  A plan may be kept only if all of that depends on nothing but the
 * catalogs and the settings, which plans.c watches.  It must not depend on the
 * clock, as the literal 'now' does, nor on a table that some function reads
 * although it is marked immutable.
 *
 * Functions written in C are trusted to be marked correctly.  This reads the
 * catalogs, so the caller must not hold the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "base/proc_row.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "exec/reuse.h"
#include "exec/syntax.h"
#include "nodes/nodeFuncs.h"
#include "parser/parser.h"
#include "parser/scanner.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

/* The token for a string; scanner.h promises its number but has no name. */
#define STRING_TOKEN 261

static bool may_vary(Node *node, void *seen);

/* Could the same literal of this type be converted to another value later? */
static bool
input_may_vary(Oid type)
{
	Oid element = get_element_type(type);
	Oid function;
	Oid io_parameter;

	getTypeInputInfo(OidIsValid(element) ? element : type, &function,
					 &io_parameter);
	switch (function)
	{
		case F_ENUM_IN:
		case F_INTERVAL_IN:
		case F_REGCLASSIN:
		case F_REGCONFIGIN:
		case F_REGTYPEIN:
			/* These are stable, but consult only catalogs and settings. */
			return false;
		default:
			return func_volatile(function) != PROVOLATILE_IMMUTABLE;
	}
}

/* Could inlining this SQL function put a varying value into the plan? */
static bool
body_may_vary(HeapTuple function, void *seen)
{
	Form_pg_proc form = (Form_pg_proc) GETSTRUCT(function);
	char *parsed = ap_function_text(function, Anum_pg_proc_prosqlbody);
	List *statements;
	Node *statement;

	if (form->prosecdef ||
		!heap_attisnull(function, Anum_pg_proc_proconfig, NULL))
		return false;
	if (parsed)
		return may_vary(stringToNode(parsed), seen);

	/* Only a lone SELECT is inlined, and with FROM only if it returns a set. */
	statements = raw_parser(ap_function_text(function, Anum_pg_proc_prosrc),
							RAW_PARSE_DEFAULT);
	if (list_length(statements) != 1)
		return false;
	statement = linitial_node(RawStmt, statements)->stmt;
	return IsA(statement, SelectStmt) &&
		   (form->proretset || ((SelectStmt *) statement)->fromClause == NIL);
}

/*
 * Could planning a call of this function put a varying value into the plan?
 * "seen" points to a list of those examined so far, since functions may call
 * each other.
 */
static bool
function_may_vary(Oid function, void *seen)
{
	List **examined = seen;
	HeapTuple tuple;
	Form_pg_proc form;
	char *defaults;
	bool varies;

	if (function < FirstNormalObjectId || list_member_oid(*examined, function))
		return false;
	*examined = lappend_oid(*examined, function);

	tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	if (!HeapTupleIsValid(tuple))
		return true;
	form = (Form_pg_proc) GETSTRUCT(tuple);
	defaults = ap_function_text(tuple, Anum_pg_proc_proargdefaults);

	if (defaults && may_vary(stringToNode(defaults), seen))
		varies = true;
	else if (form->prolang == ClanguageId ||
			 form->prolang == INTERNALlanguageId)
		varies = false;
	else if (form->provolatile == PROVOLATILE_IMMUTABLE)
		varies = true;
	else
		varies = form->prolang == SQLlanguageId && body_may_vary(tuple, seen);
	ReleaseSysCache(tuple);
	return varies;
}

/* If "seen" is NULL, this looks only at literals, and not into functions. */
static bool
may_vary(Node *node, void *seen)
{
	if (node == NULL)
		return false;

	/* A constant that was read from the catalogs has no location. */
	if (IsA(node, Const))
	{
		Const *constant = (Const *) node;

		return constant->location >= 0 && !constant->constisnull &&
			   input_may_vary(constant->consttype);
	}
	if (IsA(node, Query))
	{
		Node *utility = ((Query *) node)->utilityStmt;

		if (utility == NULL)
			return query_tree_walker((Query *) node, may_vary, seen, 0);
		return !IsA(utility, CallStmt) ||
			   may_vary((Node *) ((CallStmt *) utility)->funcexpr->args, seen);
	}
	return (seen && check_functions_in_node(node, function_may_vary, seen)) ||
		   expression_tree_walker(node, may_vary, seen);
}

/*
 * Returns true if plans for these queries, which have been analyzed and
 * rewritten, stay right for as long as the catalogs and settings do not change.
 */
bool
ap_queries_are_reusable(List *queries)
{
	List *seen = NIL;

	return !may_vary((Node *) queries, &seen);
}

/* Does the string have a word for which a date's input reads the clock? */
static bool
has_clock_word(const char *string)
{
	static const char *const words[] = {"now", "today", "tomorrow",
										"yesterday"};

	while (*string)
	{
		size_t length = 0;

		while (isalpha((unsigned char) string[length]))
			length++;
		for (int i = 0; i < (int) lengthof(words); i++)
		{
			if (length == strlen(words[i]) &&
				pg_strncasecmp(string, words[i], length) == 0)
				return true;
		}
		string += Max(length, 1);
	}
	return false;
}

/* Does any string literal in this SQL have such a word? */
static bool
has_clock_literal(const char *source)
{
	core_yy_extra_type extra;
	core_yyscan_t scanner = ap_scanner_begin(source, &extra);
	core_YYSTYPE value;
	YYLTYPE location;
	bool found = false;
	int token;

	while (!found && (token = core_yylex(&value, &location, scanner)) != 0)
		found = token == STRING_TOKEN && has_clock_word(value.str);
	scanner_finish(scanner);
	return found;
}

/*
 * Returns true if analyzing the query, which came from "source", may have
 * turned a literal such as 'now' or 'today' into a constant.
 */
bool
ap_query_holds_time(Query *query, const char *source)
{
	if (source == NULL || !may_vary((Node *) query, NULL))
		return false;
	if (query->stmt_location >= 0 && query->stmt_len > 0)
		source = pnstrdup(source + query->stmt_location, query->stmt_len);
	return has_clock_literal(source);
}

/* Returns true if inlining the function might do the same. */
bool
ap_function_holds_time(Oid function)
{
	HeapTuple tuple;
	bool found = false;

	if (function < FirstNormalObjectId)
		return false;
	tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	if (!HeapTupleIsValid(tuple))
		return false;
	if (((Form_pg_proc) GETSTRUCT(tuple))->prolang == SQLlanguageId)
	{
		char *source = ap_function_text(tuple, Anum_pg_proc_prosrc);

		found = has_clock_word(source) && has_clock_literal(source);
		pfree(source);
	}
	ReleaseSysCache(tuple);
	return found;
}
