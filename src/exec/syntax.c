/*-------------------------------------------------------------------------
 *
 * syntax.c
 *	  Checking a command before it becomes a job.
 *
 * Only the grammar is consulted; names are resolved when the job runs.  The
 * verdicts on recent short commands are kept, as most are submitted in bulk.
 *
 * The caller must not hold the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/compat.h"
#include "base/typography.h"
#include "common/hashfn.h"
#include "exec/syntax.h"
#include "nodes/parsenodes.h"
#include "parser/parser.h"
#include "parser/scanner.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#define CACHE_SIZE 64
#define MAX_CACHED_BYTES 8192

static struct
{
	char *command;
	int parameters;
} cache[CACHE_SIZE];

/*
 * Makes a syntax error point into the command, not into the caller's query, and
 * names a likely cause that the message would not show.
 */
static void
relocate_error(void *command)
{
	int position = geterrposition();
	pg_wchar suspect;

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(command);
	}
	if (geterrcode() == ERRCODE_SYNTAX_ERROR &&
		(suspect = ap_first_look_alike(command)) != 0)
		errdetail(
			"The command contains the character U+%04X, which SQL does not take for a space, a hyphen or a quotation mark.",
			suspect);
}

/*
 * Is $1 in this statement a parameter of what it defines, and not of the job?
 */
static bool
defines_parameters(const RawStmt *statement)
{
	return IsA(statement->stmt, PrepareStmt) ||
		   IsA(statement->stmt, CreateFunctionStmt);
}

/* Returns whether a raw statement is one that the planner plans. */
bool
ap_statement_is_query(const Node *statement)
{
	return IsA(statement, SelectStmt) || IsA(statement, InsertStmt) ||
		   IsA(statement, UpdateStmt) || IsA(statement, DeleteStmt) ||
		   IsA(statement, MergeStmt);
}

/*
 * Returns a scanner of SQL that gives no warnings about escapes.  The caller
 * ends it with scanner_finish(), and "extra" must last until then.
 */
core_yyscan_t
ap_scanner_begin(const char *source, core_yy_extra_type *extra)
{
	core_yyscan_t scanner =
		scanner_init(source, extra, &ScanKeywords, ScanKeywordTokens);

	extra->escape_string_warning = false;
	return scanner;
}

/*
 * Returns the highest n for which the command refers to an argument as $n.
 * This looks at tokens, since no tree walker covers utility statements.
 */
static int
highest_parameter(const char *command, const List *statements)
{
	core_yy_extra_type extra;
	core_yyscan_t scanner = ap_scanner_begin(command, &extra);
	core_YYSTYPE value;
	YYLTYPE at;
	int current = 0;
	int highest = 0;

	while (core_yylex(&value, &at, scanner) != 0)
	{
		if (command[at] != '$' || !isdigit((unsigned char) command[at + 1]))
			continue;
		if (value.ival < 1)
			ereport(ERROR,
					errcode(ERRCODE_UNDEFINED_PARAMETER),
					errmsg("there is no parameter $%d", value.ival));
		while (
			current + 1 < list_length(statements) &&
			at >=
				list_nth_node(RawStmt, statements, current + 1)->stmt_location)
			current++;
		if (!defines_parameters(list_nth_node(RawStmt, statements, current)))
			highest = Max(highest, value.ival);
	}
	scanner_finish(scanner);
	return highest;
}

/* Raises an error for a COPY that would need a client. */
void
ap_refuse_client_copy(const Node *statement)
{
	if (IsA(statement, CopyStmt) &&
		((const CopyStmt *) statement)->filename == NULL)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a job cannot COPY to or from the client"),
				errhint("Use a file on the server, or a query and asyncpool.result()."));
}

static int
check(const char *command)
{
	ErrorContextCallback callback = {error_context_stack, relocate_error,
									 unconstify(char *, command)};
	List *statements;
	ListCell *cell;

	error_context_stack = &callback;
	statements = raw_parser(command, RAW_PARSE_DEFAULT);
	error_context_stack = callback.previous;

	/* An empty command most likely comes from a variable that was not set. */
	if (statements == NIL)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("command must not be empty"),
				command[0] != '\0' ?
				errdetail("It has nothing but white space, semicolons and comments.") :
				0,
				errhint("For a job that does nothing, write \"SELECT\"."));
	foreach(cell, statements)
		ap_refuse_client_copy(lfirst_node(RawStmt, cell)->stmt);
	return strchr(command, '$') ? highest_parameter(command, statements) : 0;
}

/*
 * Returns a command, detoasted, without the byte order mark that it begins with
 * if it was read from a file that has one.  psql skips that mark too.
 */
text *
ap_command_text(Datum command)
{
	text *whole = DatumGetTextPP(command);
	int length = (int) VARSIZE_ANY_EXHDR(whole);
	int mark = ap_byte_order_mark_length(VARDATA_ANY(whole), length);

	if (mark == 0)
		return whole;
	return cstring_to_text_with_len(VARDATA_ANY(whole) + mark, length - mark);
}

/*
 * Raises an error if the command cannot be a job, and otherwise returns how
 * many arguments it needs.
 */
int
ap_check_command(const char *command)
{
	size_t length = strlen(command);
	uint32 bucket;
	int parameters;
	char *copy;

	if (length > MAX_CACHED_BYTES)
		return check(command);

	bucket =
		hash_bytes((const unsigned char *) command, (int) length) % CACHE_SIZE;
	if (cache[bucket].command && strcmp(cache[bucket].command, command) == 0)
		return cache[bucket].parameters;

	parameters = check(command);
	copy = MemoryContextStrdup(TopMemoryContext, command);
	if (cache[bucket].command)
		pfree(cache[bucket].command);
	cache[bucket].command = copy;
	cache[bucket].parameters = parameters;
	return parameters;
}
