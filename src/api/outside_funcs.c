/*-------------------------------------------------------------------------
 *
 * outside_funcs.c
 *	  claim(), await_jobs(), complete(), fail(), renew(), release(), signal().
 *
 * This file takes no lock itself; the functions that it calls do.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/xact.h"
#include "api/arguments.h"
#include "base/errors.h"
#include "commit/database.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "outside/claim.h"
#include "outside/idling.h"
#include "outside/settle.h"
#include "outside/signal.h"
#include "upkeep/enter.h"
#include "utils/timestamp.h"
#include "values/arrays.h"

#define DEFAULT_LEASE (30 * USECS_PER_SEC)

/* Each claim of a job looks at every handler, under the lock. */
#define MAX_HANDLERS 1000

/* Reads the handlers, which come first, and the pool, into new memory. */
static ApDemand
read_demand(FunctionCallInfo fcinfo, int pool_argno)
{
	ApDemand demand = {0};
	ApTexts names;

	ap_arg_require(fcinfo, 0, "handlers");
	names = ap_texts_unpack(PG_GETARG_DATUM(0));
	if (names.count > MAX_HANDLERS)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("cannot ask for more than %d handlers", MAX_HANDLERS));
	demand.handlers = palloc(sizeof(ApName) * names.count);
	for (; demand.count < names.count; demand.count++)
	{
		const char *name = ap_texts_get(&names, demand.count);

		if (name == NULL)
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("handlers must not contain a null"));
		ap_check_label("handler", names.values[demand.count], AP_HANDLER_SIZE);
		demand.handlers[demand.count] = ap_name(name, (int) strlen(name));
	}
	if (!PG_ARGISNULL(pool_argno))
		demand.pool = ap_arg_pool(fcinfo, pool_argno);
	return demand;
}

static int64
read_lease(FunctionCallInfo fcinfo, int argno, int64 otherwise)
{
	return PG_ARGISNULL(argno) ?
			   otherwise :
			   ap_read_duration(PG_GETARG_DATUM(argno), "lease", false);
}

static void
put_claimed(int64 token, int attempt, const ApRow *row, void *arg)
{
	ReturnSetInfo *result = arg;
	Datum values[] = {Int64GetDatum(token),		row->values[JOB_ID],
					  row->values[JOB_HANDLER], row->values[JOB_PAYLOAD],
					  Int32GetDatum(attempt),	row->values[JOB_META]};
	bool nulls[] = {false,
					false,
					row->nulls[JOB_HANDLER],
					row->nulls[JOB_PAYLOAD],
					false,
					row->nulls[JOB_META]};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

/*
 * claim() makes ready jobs of the given handlers running, and returns them with
 * their tokens.  It fails where they could not be completed, as on a standby.
 */
AP_SQL_FUNCTION(asyncpool_claim)
{
	ApDemand demand = read_demand(fcinfo, 3);
	int max_jobs = PG_ARGISNULL(1) ? 1 : PG_GETARG_INT32(1);
	int64 lease = read_lease(fcinfo, 2, DEFAULT_LEASE);

	ap_check_at_least("max_jobs", max_jobs, 0);
	PreventCommandIfReadOnly("asyncpool.claim()");
	PreventCommandIfParallelMode("asyncpool.claim()");
	ap_database_enter();
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	ap_claim(&demand, max_jobs, lease, put_claimed, fcinfo->resultinfo);
	return (Datum) 0;
}

/*
 * The procedure await_jobs() commits, which gives up its snapshot, and then
 * sleeps until there may be a job to claim or the timeout has passed.  It fails
 * inside a transaction block.
 */
AP_SQL_FUNCTION(asyncpool_await_jobs)
{
	int64 deadline = ap_read_deadline(ap_arg(fcinfo, 1), "timeout", AP_NEVER);
	ApDemand demand;

	PreventCommandIfReadOnly("asyncpool.await_jobs()");
	ap_check_may_commit(fcinfo, "asyncpool.await_jobs()", "Commit first.");

	/* Read the demand into SPI's memory, which here outlasts the commit. */
	SPI_connect_ext(SPI_OPT_NONATOMIC);
	demand = read_demand(fcinfo, 2);
	SPI_commit();

	ap_database_enter();
	ap_await_jobs(&demand, deadline);
	SPI_finish();
	PG_RETURN_VOID();
}

static void
refuse_stale(const ApIds *stale)
{
	if (stale->count > 0)
		ereport(ERROR,
				errcode(ERRCODE_AP_STALE_TOKEN),
				errmsg("token %lld is stale", (long long) stale->ids[0]),
				errdetail("Its lease or timeout has run out, its job has been canceled or settled, or the server has restarted."));
}

/*
 * complete() ends claimed jobs ok when this transaction commits.  It fails on a
 * stale token or, without raise_error, returns the stale ones.
 */
AP_SQL_FUNCTION(asyncpool_complete)
{
	ApIds tokens = ap_arg_id_list(fcinfo, 0, "token", "tokens");
	Jsonb *results = PG_ARGISNULL(1) ? NULL : PG_GETARG_JSONB_P(1);
	ApIds stale = {0};

	/* A scalar is stored as an array of one. */
	if (results &&
		tokens.count !=
			(JB_ROOT_IS_ARRAY(results) ? (int) JB_ROOT_COUNT(results) : 1))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("results must be a JSON array with one element for each token"));
	ap_database_enter();
	ap_complete(tokens, results, &stale);
	if (ap_arg_bool(fcinfo, 2, true))
		refuse_stale(&stale);
	return ap_ids_pack(stale.count, stale.ids);
}

/*
 * fail() ends a claimed job's attempt with an error when this transaction
 * commits.  It fails on a stale token.
 */
AP_SQL_FUNCTION(asyncpool_fail)
{
	ApIds tokens = ap_arg_id_list(fcinfo, 0, "token", "tokens");
	ErrorData error = {.sqlerrcode = ap_arg_bool(fcinfo, 3, true) ?
										 ERRCODE_RAISE_EXCEPTION :
										 ERRCODE_AP_DO_NOT_RETRY,
					   .message = "handler failed"};
	ApIds stale = {0};

	if (!PG_ARGISNULL(1))
		error.message = ap_arg_text(fcinfo, 1, "message");
	if (!PG_ARGISNULL(2))
		error.detail = ap_arg_text(fcinfo, 2, "detail");
	ap_database_enter();
	ap_fail(tokens, &error, &stale);
	refuse_stale(&stale);
	PG_RETURN_VOID();
}

/* renew() prolongs leases at once, and returns the tokens that are stale. */
AP_SQL_FUNCTION(asyncpool_renew)
{
	ApIds tokens = ap_arg_id_list(fcinfo, 0, "token", "tokens");
	int64 lease = read_lease(fcinfo, 1, 0);
	ApIds stale = {0};

	ap_database_enter();
	ap_renew(tokens, lease, &stale);
	return ap_ids_pack(stale.count, stale.ids);
}

/*
 * release() gives claimed jobs back when this transaction commits, and returns
 * the tokens that are stale.
 */
AP_SQL_FUNCTION(asyncpool_release)
{
	ApIds tokens = ap_arg_id_list(fcinfo, 0, "token", "tokens");
	TimestampTz run_at = PG_ARGISNULL(1) ? 0 : PG_GETARG_TIMESTAMPTZ(1);
	ApIds stale = {0};

	ap_check_not_infinity("run_at", run_at);
	ap_database_enter();
	ap_release(tokens, run_at > GetCurrentTimestamp() ? run_at : 0, &stale);
	return ap_ids_pack(stale.count, stale.ids);
}

/*
 * signal() ends the jobs that expect a signal when this transaction commits.
 * It returns false if it comes too late, and fails if no job expects it.
 */
AP_SQL_FUNCTION(asyncpool_signal)
{
	const char *name = ap_arg_text(fcinfo, 0, "name");
	Datum payload = PG_ARGISNULL(1) ?
						DirectFunctionCall1(jsonb_in, CStringGetDatum("null")) :
						PG_GETARG_DATUM(1);

	ap_check_size("payload", (int64) toast_raw_datum_size(payload),
				  AP_MAX_ARGUMENT_BYTES);
	ap_database_enter();
	PG_RETURN_BOOL(ap_signal(name, DatumGetJsonbP(payload)));
}
