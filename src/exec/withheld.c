/*-------------------------------------------------------------------------
 *
 * withheld.c
 *	  Keeping row security from judging by a setting that the job lacks.
 *
 * A custom setting of the submitting session is "withheld" if the job does not
 * get it.  A policy that read it would match no rows, and the job would report
 * success.  So whenever the server applies a table's policies for such a job,
 * we look at what they read, and raise an error instead.
 *
 * A job's row lists the names, separated by commas, each after a sign that says
 * whether it was excluded on purpose.  Version 1.0 stored just one of the
 * names, with no sign.  Since the others are unknown, such a job runs with
 * row_security off, which makes every policy raise an error.
 *
 * The caller must not hold the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/compat.h"
#include "base/errors.h"
#include "commit/own_attempt.h"
#include "exec/mentions.h"
#include "exec/plans.h"
#include "exec/withheld.h"
#include "miscadmin.h"
#include "rewrite/rowsecurity.h"
#include "utils/rel.h"

/* What comes before a name of each kind.  This is a stored format. */
static const char *const signs[] = {[AP_WITHHELD_UNLISTED] = "+",
									[AP_WITHHELD_EXCLUDED] = "-",
									[AP_WITHHELD_AMONG_OTHERS] = ""};

static row_security_policy_hook_type next_policy_hook = NULL;

/*
 * Appends an ApWithheld to a list, and returns the list.  The name is not
 * copied.
 */
List *
ap_withheld_add(List *list, const char *name, ApWithheldKind kind)
{
	ApWithheld *setting = palloc(sizeof(ApWithheld));

	*setting = (ApWithheld){name, kind};
	return lappend(list, setting);
}

/* Stores a list of ApWithheld in a job's row.  Fails if it is too long. */
void
ap_withheld_store(ApRow *row, const List *list)
{
	StringInfoData stored;
	ListCell *cell;

	if (list == NIL)
		return;
	initStringInfo(&stored);
	foreach(cell, list)
	{
		const ApWithheld *setting = lfirst(cell);

		if (stored.len > 0)
			appendStringInfoChar(&stored, ',');
		appendStringInfoString(&stored, signs[setting->kind]);
		appendStringInfoString(&stored, setting->name);
	}
	ap_check_size("the list of custom settings", stored.len,
				  AP_MAX_SETTINGS_BYTES);
	ap_row_set_text(row, JOB_WITHHELD, stored.data);
}

/* Returns the list of ApWithheld that a job's row holds. */
List *
ap_withheld_read(const ApRow *row)
{
	char *item = ap_row_text(row, JOB_WITHHELD);
	List *list = NIL;

	while (item)
	{
		char *next = strchr(item, ',');
		ApWithheldKind kind = AP_WITHHELD_AMONG_OTHERS;

		if (next)
			*next++ = '\0';
		if (item[0] == signs[AP_WITHHELD_UNLISTED][0])
			kind = AP_WITHHELD_UNLISTED;
		else if (item[0] == signs[AP_WITHHELD_EXCLUDED][0])
			kind = AP_WITHHELD_EXCLUDED;
		list = ap_withheld_add(list, item + strlen(signs[kind]), kind);
		item = next;
	}
	return list;
}

/*
 * Returns the one name that is known if version 1.0 submitted this job, or the
 * job that submitted it, and withheld any settings.  Otherwise returns NULL.
 */
const char *
ap_withheld_among_others(const ApRow *row)
{
	ListCell *cell;

	foreach(cell, ap_withheld_read(row))
	{
		const ApWithheld *setting = lfirst(cell);

		if (setting->kind == AP_WITHHELD_AMONG_OTHERS)
			return setting->name;
	}
	return NULL;
}

/* Returns the withheld settings that the running job has not set by itself. */
static List *
still_lacking(void)
{
	List *list = ap_withheld_read(ap_own_job_row());
	ListCell *cell;

	foreach(cell, list)
	{
		const struct config_generic *setting =
			ap_find_setting(((ApWithheld *) lfirst(cell))->name);

		if (setting && setting->source == PGC_S_SESSION)
		{
			/* The next job to use this plan might not set it. */
			ap_plans_invalidate();
			list = foreach_delete_current(list, cell);
		}
	}
	return list;
}

static bool
is_for_command(const RowSecurityPolicy *policy, CmdType command)
{
	return policy->polcmd == '*' ||
		   (command == CMD_SELECT && policy->polcmd == ACL_SELECT_CHR) ||
		   (command == CMD_INSERT && policy->polcmd == ACL_INSERT_CHR) ||
		   (command == CMD_UPDATE && policy->polcmd == ACL_UPDATE_CHR) ||
		   (command == CMD_DELETE && policy->polcmd == ACL_DELETE_CHR);
}

static bool
is_for_current_role(const RowSecurityPolicy *policy)
{
	const Oid *roles = (const Oid *) ARR_DATA_PTR(policy->roles);

	for (int i = 0; i < ARR_DIMS(policy->roles)[0]; i++)
	{
		if (roles[i] == ACL_ID_PUBLIC ||
			has_privs_of_role(GetUserId(), roles[i]))
			return true;
	}
	return false;
}

static void
append_name(StringInfo names, const char *name)
{
	appendStringInfo(names, "%s\"%s\"", names->len > 0 ? ", " : "", name);
}

/*
 * Raises an error if the policy reads, or may read, a setting in "lacking".
 *
 * By excluding a setting, the user says that no policy needs it.  We believe
 * that unless we can see that this policy reads it and is for the current role.
 * A policy for another role may apply too, through that role's view, but we
 * cannot tell whether it does.
 */
static void
check_policy(const RowSecurityPolicy *policy, Relation table,
			 const List *lacking)
{
	bool applies = is_for_current_role(policy);
	ApMentions mentions = {0};
	StringInfoData read;
	StringInfoData others;
	bool in_doubt = false;
	ListCell *cell;

	ap_mentions_collect(&mentions, policy->qual);
	ap_mentions_collect(&mentions, policy->with_check_qual);
	initStringInfo(&read);
	initStringInfo(&others);
	foreach(cell, lacking)
	{
		const ApWithheld *setting = lfirst(cell);
		bool excluded = setting->kind == AP_WITHHELD_EXCLUDED;
		bool needed = (applies || !excluded) &&
					  ap_mentions_include(&mentions, setting->name);

		append_name(needed ? &read : &others, setting->name);
		in_doubt |= mentions.opaque && !excluded;
	}

	if (read.len > 0)
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("policy \"%s\" for table \"%s\" reads a setting that the job lacks",
					   policy->policy_name, RelationGetRelationName(table)),
				errhint("The policy reads %s, which the submitting session had set. "
						"List that in asyncpool.inherit_settings, after any item that excludes it, or give it in settings.%s",
						read.data,
						others.len > 0 ?
						psprintf(" The job also lacks %s.", others.data) :
						""));
	if (in_doubt)
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("policy \"%s\" for table \"%s\" may read a setting that the job lacks",
					   policy->policy_name, RelationGetRelationName(table)),
				errdetail("It computes the name of a setting, or calls a function that cannot be examined."),
				errhint("The submitting session had set %s. "
						"List those that the policy reads in asyncpool.inherit_settings, and the others with a leading \"-\".",
						others.data));
}

/* The server calls this as it applies a table's policies.  We add none. */
static List *
check_policies(CmdType command, Relation table)
{
	if (ap_own_job() && ap_own_job_row() &&
		ap_row_has(ap_own_job_row(), JOB_WITHHELD))
	{
		List *lacking = still_lacking();
		ListCell *cell;

		foreach(cell, table->rd_rsdesc->policies)
		{
			if (is_for_command(lfirst(cell), command))
				check_policy(lfirst(cell), table, lacking);
		}
	}
	return next_policy_hook ? next_policy_hook(command, table) : NIL;
}

/* Starts checking policies.  A worker calls this once, before its first job. */
void
ap_withheld_init(void)
{
	next_policy_hook = row_security_policy_hook_restrictive;
	row_security_policy_hook_restrictive = check_policies;
}
