/*-------------------------------------------------------------------------
 *
 * checker.c
 *	  A checker: one short session of one role, which runs pools' conditions.
 *
 * Like a worker, it connects as the role, so a condition has that role's rights
 * and no others.  The query runs in a read-only transaction, which is rolled
 * back.  A checker goes on to any other condition of its role and database that
 * is about due, and then exits, so it keeps no slot between checks.
 *
 * It has no record in the scheduler, and takes the lock only to choose a
 * condition and to report on it; see scheduler/condition.c.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "admission/pool_config.h"
#include "base/clock.h"
#include "base/compat.h"
#include "catalog/pg_type.h"
#include "commit/database.h"
#include "exec/session.h"
#include "executor/spi.h"
#include "journal/catalog.h"
#include "journal/subscription.h"
#include "miscadmin.h"
#include "operations/submit.h"
#include "pgstat.h"
#include "process/cause.h"
#include "scheduler/condition.h"
#include "shared/launch.h"
#include "shared/segment.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timeout.h"

/* For how many microseconds a checker goes on to further conditions */
#define LONGEST_STAY 100000

/* How long before it is due such a further condition may be checked */
#define EARLINESS 250000

/* Milliseconds between attempts to cancel a query that is too slow */
#define CANCEL_INTERVAL 50

PGDLLEXPORT void asyncpool_checker_main(Datum arg);

/* The check in hand; its pool may be changed or dropped meanwhile. */
static struct
{
	int64 pool;	 /* its number, or 0 if there is no check */
	Oid journal; /* see ap_database_journal() */
	char name[AP_POOL_NAME_SIZE];
	ApPoolConfig config;
} check;

static const ApCause too_slow = {ERRCODE_QUERY_CANCELED,
								 "the query took longer than one second"};

static TimeoutId timer;
static volatile sig_atomic_t timed_out = false;

/* Takes up the pool's condition if it is for our role and database. */
static bool
begin_check(const ApPool *pool)
{
	ApDatabase *database = pool ? ap_pool_database(pool) : NULL;
	ApLaunch launch = ap_my_launch();

	Assert(ap_lock_is_held());
	if (pool == NULL || pool->config.condition_role != launch.role ||
		ap_database_oid(database) != launch.database)
		return false;
	check.pool = ap_pool_number(pool);
	check.journal = ap_database_journal(database);
	check.config = pool->config;
	strlcpy(check.name, pool->name, sizeof(check.name));
	return true;
}

/* Ends the check, and returns its pool if that still has the same condition. */
static ApPool *
end_check(ApPass *pass)
{
	ApPool *pool = ap_condition_find(pass, check.pool, AP_NEVER);

	check.pool = 0;
	return pool && ap_same_condition(&pool->config, &check.config) ? pool :
																	 NULL;
}

/* Says why the process is exiting in the middle of a check, if it knows. */
static void
report_at_exit(int code, Datum arg)
{
	ApCause fatal_error = ap_cause_of_exit();
	ApPass *pass;
	ApPool *pool;

	if (check.pool == 0 || fatal_error.code == 0 || ap_stranded)
		return;
	AbortOutOfAnyTransaction();
	LWLockReleaseAll();
	pass = ap_lock();
	pool = end_check(pass);
	if (pool)
		ap_condition_report_loss(pass, pool,
								 timed_out ? &too_slow : &fatal_error);
	ap_unlock();
}

/* Cancels the check whose time is up.  This is a signal handler. */
static void
cancel_query(void)
{
	timed_out = true;
	QueryCancelPending = true;
	InterruptPending = true;
}

/*
 * Returns the query to run.  Fails if it is not to be run, and exits if its
 * installation of the extension has been dropped.
 */
static const char *
read_query(void)
{
	const ApJournal *journal = ap_journal_if_installed();
	const char *query;

	/* The launcher takes this for a loss, and has the database examined. */
	if (journal == NULL || journal->tables[AP_TABLE_JOB] != check.journal)
		proc_exit(0);
	ap_database_attach();
	query = ap_pool_condition_text(check.name, &check.config);

	/* A restore or a subscription may have written the row. */
	if (query == NULL)
	{
		ap_pool_load(check.name);
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the pool's row no longer has this condition"));
	}

	/* The row may be a publisher's, which must not choose what runs here. */
	if (ap_journal_is_subscribed())
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("conditions are not run while a subscription writes the tables of asyncpool"));
	return query;
}

/* Returns whether the query gives true; a null, or no row, is false. */
static bool
run_query(const char *query)
{
	bool isnull = true;
	Datum answer = BoolGetDatum(false);

	debug_query_string = query;
	pgstat_report_activity(STATE_RUNNING, query);
	SPI_connect();
	if (SPI_execute(query, true, 2) != SPI_OK_SELECT ||
		SPI_tuptable->tupdesc->natts != 1 ||
		getBaseType(SPI_gettypeid(SPI_tuptable->tupdesc, 1)) != BOOLOID)
		ereport(ERROR,
				errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("the query must give one column, of type boolean"));
	if (SPI_processed > 1)
		ereport(ERROR,
				errcode(ERRCODE_CARDINALITY_VIOLATION),
				errmsg("the query gave more than one row"));
	if (SPI_processed == 1)
		answer = SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1,
							   &isnull);
	SPI_finish();
	return !isnull && DatumGetBool(answer);
}

/* Makes the check in hand.  An error goes into the verdict, not to the log. */
static void
make_check(ApVerdict *verdict)
{
	*verdict = (ApVerdict){0};
	timed_out = false;
	enable_timeout_every(timer, GetCurrentTimestamp() + AP_CONDITION_TIME_LIMIT,
						 CANCEL_INTERVAL);
	PG_TRY();
	{
		SetCurrentStatementStartTimestamp();
		ap_start_own_transaction();
		XactReadOnly = true;
		PushActiveSnapshot(GetTransactionSnapshot());
		verdict->is_true = run_query(read_query());
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(MessageContext);
		verdict->error = ap_cause_of(CopyErrorData());
		FlushErrorState();
	}
	PG_END_TRY();

	HOLD_INTERRUPTS();
	disable_all_timeouts(false);
	QueryCancelPending = false;
	debug_query_string = NULL;
	AbortOutOfAnyTransaction();
	LockReleaseSession(USER_LOCKMETHOD);
	MemoryContextReset(MessageContext);
	RESUME_INTERRUPTS();

	/* The query may have caught the cancellation, and answered after all. */
	if (timed_out)
		*verdict = (ApVerdict){.error = too_slow};
}

/* Begins another check, and returns false if none is ours to make now. */
static bool
begin_next_check(ApPass *pass)
{
	int64 due_tick;
	ApPool *pool = ap_condition_next(pass, AP_PROMPT_LINE, &due_tick);

	return due_tick <= pass->tick + EARLINESS && begin_check(pool);
}

static void
connect_as_role(ApLaunch launch)
{
	/* To the server, no role means the bootstrap superuser. */
	if (!OidIsValid(launch.role))
		ereport(FATAL,
				errcode(ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION),
				errmsg("the role that set run_while does not exist"));
	BackgroundWorkerInitializeConnectionByOid(launch.database, launch.role, 0);

	/* Extensions expect this context to exist, and to last for one command. */
	MessageContext = AllocSetContextCreate(TopMemoryContext, "asyncpool check",
										   ALLOCSET_DEFAULT_SIZES);
	ap_session_init();
	ap_checks_conditions = true;
	timer = RegisterTimeout(USER_TIMEOUT, cancel_query);
}

/*
 * The entry point of a checker.  It returns when it has no more checks to make,
 * and is called without the lock.
 */
void
asyncpool_checker_main(Datum arg)
{
	ApLaunch launch = ap_my_launch();
	int64 leave_tick;
	int64 due_tick;
	ApPass *pass;
	ApPool *pool;
	bool was_slow;
	bool more;

	pqsignal(SIGTERM, die);
	ap_cause_watch();
	ap_attach();
	pass = ap_lock();
	pool = ap_condition_find(pass, launch.number, pass->tick);
	more = begin_check(pool);
	was_slow = pool != ap_condition_next(pass, AP_PROMPT_LINE, &due_tick);
	ap_unlock();
	if (!more)
		return;
	before_shmem_exit(report_at_exit, 0);
	BackgroundWorkerUnblockSignals();
	connect_as_role(launch);

	leave_tick = ap_tick() + LONGEST_STAY;
	while (more)
	{
		int64 began_tick = ap_tick();
		ApVerdict verdict;

		make_check(&verdict);
		pass = ap_lock();
		pool = end_check(pass);
		if (pool)
			ap_condition_report(pass, pool, &verdict, pass->tick - began_tick);
		more = !was_slow && pass->tick < leave_tick && begin_next_check(pass);
		ap_unlock();
	}
}
