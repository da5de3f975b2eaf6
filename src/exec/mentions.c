/*-------------------------------------------------------------------------
 *
 * mentions.c
 *	  Which custom settings an expression may read.
 *
 * We follow the expression into the functions and views that it uses, and
 * collect every word in a string or a function's source that could name a
 * setting.  Source text is only split into words, not parsed, so any function
 * or view with the name of a word counts as used.  That errs on the side of
 * finding too much.
 *
 * This reads the catalogs, so the caller must not hold the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "base/proc_row.h"
#include "catalog/pg_class.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "exec/mentions.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/scansup.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#define BLANKS " \t\r\n"

static bool scan_node(Node *node, void *mentions);
static bool scan_function(Oid function, void *context);

static void
scan_view(Oid view, ApMentions *mentions)
{
	Relation relation;

	if (view < FirstNormalObjectId || list_member_oid(mentions->views, view))
		return;
	mentions->views = lappend_oid(mentions->views, view);
	relation = try_table_open(view, AccessShareLock);
	if (relation == NULL)
		return;
	scan_node((Node *) get_view_query(relation), mentions);
	table_close(relation, AccessShareLock);
}

/* Scans the functions and views of that name, in whatever schema. */
static void
scan_name(const char *name, ApMentions *mentions)
{
	CatCList *functions =
		SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
	Relation catalog;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	for (int i = 0; i < functions->n_members; i++)
		scan_function(
			((Form_pg_proc) GETSTRUCT(&functions->members[i]->tuple))->oid,
			mentions);
	ReleaseSysCacheList(functions);

	catalog = table_open(RelationRelationId, AccessShareLock);
	ScanKeyInit(&key, Anum_pg_class_relname, BTEqualStrategyNumber, F_NAMEEQ,
				CStringGetDatum(name));
	scan =
		systable_beginscan(catalog, ClassNameNspIndexId, true, NULL, 1, &key);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_class form = (Form_pg_class) GETSTRUCT(tuple);

		if (form->relkind == RELKIND_VIEW)
			scan_view(form->oid, mentions);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}

/* Given the source after a function's name: is its first argument a literal? */
static bool
starts_with_literal_argument(const char *at)
{
	at += strspn(at, BLANKS "(");
	if (*at != '\'' || (at = strchr(at + 1, '\'')) == NULL)
		return false;
	at += 1 + strspn(at + 1, BLANKS);
	return *at == ',' || *at == ')';
}

static bool
is_in_word(char c)
{
	return isalnum((unsigned char) c) || IS_HIGHBIT_SET(c) || c == '_' ||
		   c == '.';
}

static void
scan_text(const char *string, bool is_source, ApMentions *mentions)
{
	const char *at = string;

	while (*at)
	{
		const char *start = at;
		char *word;
		char *dot;
		char *name;

		CHECK_FOR_INTERRUPTS();
		while (is_in_word(*at))
			at++;
		if (at == start)
		{
			at++;
			continue;
		}

		word = pnstrdup(start, at - start);
		dot = strrchr(word, '.');
		if (dot)
			mentions->words = lappend(mentions->words, word);
		if (!is_source)
			continue;

		name = dot ? dot + 1 : word;
		name = downcase_identifier(name, (int) strlen(name), false, false);
		if (*at == '"')
			name = pstrdup(dot ? dot + 1 : word);
		truncate_identifier(name, (int) strlen(name), false);

		if (strcmp(name, "current_setting") == 0)
			mentions->opaque |= !starts_with_literal_argument(at);
		else if (strcmp(name, "execute") == 0)
			mentions->opaque = true;
		else
			scan_name(name, mentions);
	}
}

static bool
scan_function(Oid function, void *context)
{
	static const AttrNumber trees[] = {Anum_pg_proc_prosqlbody,
									   Anum_pg_proc_proargdefaults};
	ApMentions *mentions = context;
	HeapTuple tuple;
	Form_pg_proc form;

	if (function < FirstNormalObjectId ||
		list_member_oid(mentions->functions, function))
		return false;
	check_stack_depth();
	mentions->functions = lappend_oid(mentions->functions, function);
	tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	if (!HeapTupleIsValid(tuple))
		return false;
	form = (Form_pg_proc) GETSTRUCT(tuple);

	for (int i = 0; i < (int) lengthof(trees); i++)
	{
		char *tree = ap_function_text(tuple, trees[i]);

		if (tree != NULL)
			scan_node(stringToNode(tree), mentions);
	}

	if (form->prolang == ClanguageId || form->prolang == INTERNALlanguageId)
		mentions->opaque |= form->provolatile != PROVOLATILE_IMMUTABLE;
	else
	{
		scan_text(ap_function_text(tuple, Anum_pg_proc_prosrc), true, mentions);
		mentions->opaque |=
			form->prolang != SQLlanguageId &&
			strcmp(get_language_name(form->prolang, false), "plpgsql") != 0;
	}
	ReleaseSysCache(tuple);
	return false;
}

static bool
scan_node(Node *node, void *mentions)
{
	if (node == NULL)
		return false;

	if (IsA(node, Query))
		return query_tree_walker((Query *) node, scan_node, mentions,
								 QTW_EXAMINE_RTES_BEFORE);
	if (IsA(node, RangeTblEntry))
	{
		RangeTblEntry *entry = (RangeTblEntry *) node;

		if (entry->rtekind == RTE_RELATION && entry->relkind == RELKIND_VIEW)
			scan_view(entry->relid, mentions);
		return false;
	}
	if (IsA(node, Const))
	{
		Const *constant = (Const *) node;

		if (!constant->constisnull && (constant->consttype == TEXTOID ||
									   constant->consttype == VARCHAROID))
			scan_text(TextDatumGetCString(constant->constvalue), false,
					  mentions);
	}
	else if (IsA(node, FuncExpr))
	{
		FuncExpr *call = (FuncExpr *) node;

		if ((call->funcid == F_CURRENT_SETTING_TEXT ||
			 call->funcid == F_CURRENT_SETTING_TEXT_BOOL) &&
			!IsA(linitial(call->args), Const))
			((ApMentions *) mentions)->opaque = true;
	}
	(void) check_functions_in_node(node, scan_function, mentions);
	return expression_tree_walker(node, scan_node, mentions);
}

/*
 * Adds what an expression mentions to "mentions", which starts out as zeros.
 * Allocates in the current memory context, and needs a transaction.
 */
void
ap_mentions_collect(ApMentions *mentions, Expr *expression)
{
	(void) scan_node((Node *) expression, mentions);
}

/*
 * Returns true if the setting's name was found.  If the expression may compute
 * names, finding a prefix of it such as "request." is enough.
 */
bool
ap_mentions_include(const ApMentions *mentions, const char *name)
{
	ListCell *cell;

	foreach(cell, mentions->words)
	{
		const char *word = lfirst(cell);
		size_t length = strlen(word);

		if (pg_strncasecmp(word, name, length) == 0 &&
			(name[length] == '\0' ||
			 (mentions->opaque && strchr("._", word[length - 1]))))
			return true;
	}
	return false;
}
