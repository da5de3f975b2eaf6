/*-------------------------------------------------------------------------
 *
 * session.c
 *	  Keeping a worker's session as good as a new one.
 *
 * Between jobs, everything that DISCARD ALL resets is reset, but for plans.
 * Part of that needs a transaction, and is done only after a job has run a
 * utility statement, as any that leaves such state must.  For plans see
 * plans.c, and for what DISCARD ALL leaves, residue.c.
 *
 * Only a worker calls these functions, and not under the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "base/compat.h"
#include "catalog/namespace.h"
#include "catalog/pg_db_role_setting.h"
#include "commands/dbcommands.h"
#include "commands/prepare.h"
#include "commands/sequence.h"
#include "common/hashfn.h"
#include "exec/plans.h"
#include "exec/residue.h"
#include "exec/session.h"
#include "exec/syntax.h"
#include "exec/withheld.h"
#include "libpq/libpq-be.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/portal.h"
#include "utils/snapmgr.h"

/* How stale ALTER ROLE ... SET may be for jobs that were submitted before it */
#define RECHECK_INTERVAL (USECS_PER_SEC / 1000)

static ProcessUtility_hook_type next_utility_hook = NULL;
static bool ran_utility = false;

static Oid first_user;
static Oid first_role;
static uint32 first_fingerprint;
static int64 recheck_tick = 0;

/* Could this give the names in a function's source another meaning? */
static bool
may_change_names(Node *statement, ProcessUtilityContext context)
{
	const char *setting = IsA(statement, VariableSetStmt) ?
							  ((VariableSetStmt *) statement)->name :
							  NULL;

	if (setting && context == PROCESS_UTILITY_TOPLEVEL)
		return pg_strcasecmp(setting, "search_path") == 0;
	return GetCommandLogLevel(statement) == LOGSTMT_DDL;
}

static void
observe_utility(PlannedStmt *plan, const char *query, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *dest,
				QueryCompletion *completion)
{
	Node *statement = plan->utilityStmt;

	/* The server refuses these here; in "psql -c" they would do nothing. */
	if (IsA(statement, ListenStmt))
		return;

	ap_refuse_client_copy(statement);
	if (IsA(statement, LoadStmt))
		ap_residue_note();
	if (may_change_names(statement, context))
		ap_plans_note_change();
	if (!IsA(statement, CallStmt) && !IsA(statement, DoStmt) &&
		!IsA(statement, TransactionStmt) && !IsA(statement, NotifyStmt) &&
		!IsA(statement, VariableSetStmt))
		ran_utility = true;
	(next_utility_hook ? next_utility_hook : standard_ProcessUtility)(
		plan, query, read_only_tree, context, parameters, environment, dest,
		completion);
}

static uint32
hash_of(const char *string)
{
	return hash_bytes((const unsigned char *) string, (int) strlen(string));
}

/*
 * Returns a hash of what the server looks at only when a session starts:
 * whether its role is a superuser and may be the role that it is set to, the
 * libraries to load, and the rows of pg_db_role_setting that apply.  That
 * catalog sends no invalidations, so it has to be read each time.
 */
static uint32
fingerprint(void)
{
	Relation catalog = table_open(DbRoleSettingRelationId, AccessShareLock);
	bool is_empty = RelationGetNumberOfBlocks(catalog) == 0;
	Oid user = GetAuthenticatedUserId();
	uint32 hash = superuser_arg(user) + 2 * is_member_of_role(user, first_user);

	hash = hash_combine(hash, hash_of(session_preload_libraries_string));
	hash = hash_combine(hash, hash_of(local_preload_libraries_string));
	for (int i = 0; i < 4 && !is_empty; i++)
	{
		ScanKeyData keys[2];
		SysScanDesc scan;
		HeapTuple tuple;

		ScanKeyInit(&keys[0], Anum_pg_db_role_setting_setdatabase,
					BTEqualStrategyNumber, F_OIDEQ,
					ObjectIdGetDatum(i & 1 ? MyDatabaseId : InvalidOid));
		ScanKeyInit(&keys[1], Anum_pg_db_role_setting_setrole,
					BTEqualStrategyNumber, F_OIDEQ,
					ObjectIdGetDatum(i & 2 ? user : InvalidOid));
		scan = systable_beginscan(catalog, DbRoleSettingDatidRolidIndexId, true,
								  NULL, 2, keys);
		tuple = systable_getnext(scan);
		if (tuple)
			hash = hash_combine(hash + i,
								HeapTupleHeaderGetRawXmin(tuple->t_data));
		systable_endscan(scan);
	}
	table_close(catalog, AccessShareLock);
	return hash;
}

/*
 * Functions that SQL can call, such as sslinfo's, take it for granted that the
 * session has a client, and the log finds the user and database there.  So we
 * describe one: local, unencrypted, and with no socket.
 */
static void
describe_client(void)
{
	Port *port = MemoryContextAllocZero(TopMemoryContext, sizeof(Port));

	port->sock = PGINVALID_SOCKET;
	port->laddr.addr.ss_family = port->raddr.addr.ss_family = AF_UNIX;
	port->remote_host = "[local]";
	port->remote_port = "";
	port->database_name =
		MemoryContextStrdup(TopMemoryContext, get_database_name(MyDatabaseId));
	port->user_name = MemoryContextStrdup(
		TopMemoryContext, GetUserNameFromId(GetAuthenticatedUserId(), false));
	MyProcPort = port;
}

/*
 * Does for a worker that has just connected what the server does only for a
 * client's session.  Call it outside any transaction.
 */
void
ap_session_init(void)
{
	first_user = GetUserId();
	first_role = GetCurrentRoleId();

	ap_start_own_transaction();
	describe_client();

	/* The server loads these for clients only, and they may be for auditing. */
	process_session_preload_libraries();
	first_fingerprint = fingerprint();
	CommitTransactionCommand();

	next_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = observe_utility;
	ap_plans_init();
	ap_residue_init();
	ap_withheld_init();
}

/*
 * Rereads the configuration files, as after SIGHUP, and drops the plans that
 * were made under the old settings.
 */
void
ap_session_reload_config(void)
{
	ProcessConfigFile(PGC_SIGHUP);
	ap_plans_invalidate();
}

/*
 * Returns true if a new session would start with other settings than this one
 * did.  "sequence" is the scheduler's counter as it was when the job became
 * ready, "counter" as it was when the job was taken, and "tick" is the time.
 * The catalogs are read only if the job became ready after the last look, or
 * RECHECK_INTERVAL has passed.  Needs a transaction.
 */
bool
ap_session_is_outdated(int64 sequence, int64 counter, int64 tick)
{
	static int64 known_counter = 0;

	if (sequence <= known_counter && tick < recheck_tick)
		return false;
	known_counter = counter;
	recheck_tick = tick + RECHECK_INTERVAL;
	return fingerprint() != first_fingerprint;
}

static void
discard_objects(void)
{
	ap_start_own_transaction();
	XactReadOnly = false;
	PushActiveSnapshot(GetTransactionSnapshot());
	PortalHashTableDeleteAll();
	SetPGVariable("session_authorization", NIL, false);
	SetPGVariable("role", NIL, false);
	DropAllPreparedStatements();
	ResetTempTableNamespace();
	PopActiveSnapshot();
	CommitTransactionCommand();
	ran_utility = false;

	/* The job may have run ALTER ROLE ... SET. */
	recheck_tick = 0;
}

/*
 * Clears what the last job has left in the session, or else makes
 * ap_residue_remains() true.  Call it outside any transaction.
 */
void
ap_session_reset(void)
{
	ap_reset_settings();
	if (ran_utility || GetUserId() != first_user ||
		GetCurrentRoleId() != first_role ||
		GetSessionUserId() != GetAuthenticatedUserId())
		discard_objects();
	LockReleaseSession(USER_LOCKMETHOD);
	ResetSequenceCaches();
	ap_residue_clear();
}
