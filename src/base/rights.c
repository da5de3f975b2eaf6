/*-------------------------------------------------------------------------
 *
 * rights.c
 *	  Who may see, control and run jobs.
 *
 * Everything here reads the catalogs, so it needs a transaction, and the caller
 * must not hold the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "base/compat.h"
#include "base/rights.h"
#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/syscache.h"

/*
 * What the catalogs say of a role.  It is needed both to submit and to run each
 * job, so the latest is cached.
 */
typedef struct Standing
{
	bool valid;
	Oid role;
	bool exists;
	bool can_login;
	bool can_connect;
} Standing;

static Standing standing;

/* Returns true if the current user may control the jobs of this owner. */
bool
ap_may_control(Oid owner)
{
	return has_privs_of_role(GetUserId(), owner);
}

/*
 * Returns true if the views may show the current user everything about the jobs
 * of this owner: arguments, keys, settings and the texts of errors too.
 * pg_read_all_data could read all that from the journal anyway.
 */
bool
ap_may_read(Oid owner)
{
	return ap_may_control(owner) ||
		   has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_DATA);
}

/*
 * Returns true if the current user may see the jobs of this owner, though
 * perhaps not what ap_may_read() guards.
 */
bool
ap_may_see(Oid owner)
{
	return ap_may_read(owner) ||
		   has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
}

/* Raises an error about job "id" unless ap_may_control() is true. */
void
ap_check_control(Oid owner, int64 id)
{
	if (!ap_may_control(owner))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for job %lld", (long long) id),
				errdetail("Only roles with the privileges of a job's owner may do this."));
}

/*
 * Becomes that role under the restrictions that index expressions run with,
 * until ap_restriction_end() or an error.
 */
ApRestriction
ap_restriction_begin(Oid role)
{
	ApRestriction saved;

	GetUserIdAndSecContext(&saved.user, &saved.context);
	SetUserIdAndSecContext(role, saved.context | SECURITY_RESTRICTED_OPERATION);
	saved.level = NewGUCNestLevel();
	return saved;
}

/* Goes back to the earlier user, and undoes what has been set since. */
void
ap_restriction_end(ApRestriction saved)
{
	AtEOXact_GUC(false, saved.level);
	SetUserIdAndSecContext(saved.user, saved.context);
}

static void
forget_standing(Datum arg, int cache, uint32 hash)
{
	standing.valid = false;
}

static const Standing *
standing_of(Oid role)
{
	static bool listening = false;

	if (!listening)
	{
		CacheRegisterSyscacheCallback(AUTHOID, forget_standing, 0);
		CacheRegisterSyscacheCallback(AUTHMEMROLEMEM, forget_standing, 0);
		CacheRegisterSyscacheCallback(DATABASEOID, forget_standing, 0);
		listening = true;
	}

	while (!standing.valid || standing.role != role)
	{
		HeapTuple tuple;

		/* An invalidation during the look-ups makes the loop repeat. */
		standing = (Standing){.valid = true};
		tuple = SearchSysCache1(AUTHOID, ObjectIdGetDatum(role));
		if (HeapTupleIsValid(tuple))
		{
			standing.exists = true;
			standing.can_login =
				((Form_pg_authid) GETSTRUCT(tuple))->rolcanlogin;
			ReleaseSysCache(tuple);
			standing.can_connect =
				ap_database_aclcheck(MyDatabaseId, role, ACL_CONNECT) ==
				ACLCHECK_OK;
		}
		standing.role = role;
	}
	return &standing;
}

/* Returns true if the role exists and has LOGIN. */
bool
ap_role_can_login(Oid role)
{
	return standing_of(role)->can_login;
}

/*
 * Returns true if a job of this role can run in this database.  Otherwise
 * returns false or, if "raise" is set, raises an error that says why not.  The
 * role needs CONNECT.  It also needs LOGIN before PostgreSQL 17, and if
 * "needs_login" says that it had LOGIN when it submitted the job: taking that
 * away is how a DBA locks a role out.
 */
bool
ap_role_can_run(Oid role, bool needs_login, bool raise)
{
	const Standing *known = standing_of(role);
	bool login_suffices =
		known->can_login || !(needs_login || AP_WORKERS_NEED_LOGIN);

	if (known->can_connect && login_suffices)
		return true;
	if (!raise)
		return false;

	if (!known->exists)
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("cannot run a job whose owner has been dropped"));
	if (!login_suffices)
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("cannot run a job as role \"%s\", which is not permitted to log in",
					   GetUserNameFromId(role, false)),
				errhint("A job runs in a session of its owner. Give the role LOGIN; it needs no password."));
	ereport(ERROR,
			errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("cannot run a job as role \"%s\", which lacks CONNECT on this database",
				   GetUserNameFromId(role, false)));
}

/*
 * Returns a role's name as a value of type name, or sets *isnull if the role
 * has been dropped.
 */
Datum
ap_role_name(Oid role, bool *isnull)
{
	char *name = GetUserNameFromId(role, true);

	*isnull = name == NULL;
	return name ? DirectFunctionCall1(namein, CStringGetDatum(name)) :
				  (Datum) 0;
}
