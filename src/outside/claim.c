/*-------------------------------------------------------------------------
 *
 * claim.c
 *	  Claiming jobs, and waiting for jobs to claim.
 *
 * A claim changes only shared memory; see scheduler/outside.c.  It takes a
 * batch of jobs in each pass under the scheduler's lock, and reads their rows
 * without the lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlog.h"
#include "admission/pool_config.h"
#include "base/clock.h"
#include "base/scratch.h"
#include "commit/actions.h"
#include "commit/database.h"
#include "commit/durability.h"
#include "commit/own_attempt.h"
#include "common/pg_prng.h"
#include "journal/read.h"
#include "libpq/libpq.h"
#include "miscadmin.h"
#include "outside/claim.h"
#include "outside/roles.h"
#include "scheduler/dispatch.h"
#include "scheduler/outside.h"
#include "shared/latch.h"
#include "shared/launch.h"
#include "storage/ipc.h"
#include "utils/inval.h"
#include "utils/snapmgr.h"

/* Jobs claimed in one pass, divided by the number of handlers */
#define BATCH 128

/*
 * A database's tokens count up from a random number in this range, which sets
 * them apart from those given before a restart, or by another server.
 */
#define LOWEST_FIRST_TOKEN (UINT64CONST(1) << 48)
#define HIGHEST_FIRST_TOKEN (UINT64CONST(1) << 52)

/*
 * An idler looks for itself this often, since one that was called for a job may
 * never claim it.  It looks sooner while a pool holds jobs back.
 */
#define LOOK_INTERVAL (2 * USECS_PER_SEC)
#define HELD_BACK_INTERVAL (USECS_PER_SEC / 10)

typedef struct Search
{
	const ApDemand *demand;
	ApRoles roles;
	int64 retry_tick; /* when a pool that holds jobs back may let one go */
} Search;

/* What is noted of a job under the lock, since its claim may end at any time */
typedef struct Claimed
{
	int64 id;
	int64 token;
	uint64 locator;
	int attempt;
} Claimed;

static bool
pool_allows_start(const ApPass *pass, Search *search, const ApPool *pool)
{
	if (ap_pool_starts_allowed(pool, pass->tick) > 0)
		return true;
	search->retry_tick =
		Min(search->retry_tick, pass->tick + HELD_BACK_INTERVAL);
	if (pool->next_start_tick > pass->tick)
		search->retry_tick = Min(search->retry_tick, pool->next_start_tick);
	return false;
}

/*
 * Sets *best to the handler's first lane from which a job may be claimed, if
 * that comes before *best.  Returns false if the lock was let go.
 */
static bool
search_handler_relocking(ApPass *pass, Search *search, const ApName *name,
						 ApLane **best)
{
	ApHandler *handler = ap_handler_find(ap_db, name);
	const char *pool_name = search->demand->pool;

	for (ApNode *node = handler ? ap_tree_first(&handler->urgent) : NULL;
		 node &&
		 (!*best || ap_key_precedes(node->key, (*best)->by_urgency.key));
		 node = ap_tree_next(node))
	{
		ApLane *lane = ap_handler_lane(node);
		ApVerdict verdict;

		if (pool_name && strcmp(ap_lane_pool(lane)->name, pool_name) != 0)
			continue;
		verdict = ap_roles_ask_relocking(&search->roles, ap_lane_role(lane));
		if (verdict == AP_ASK_AGAIN)
			return false;
		if (verdict == AP_GRANTED &&
			pool_allows_start(pass, search, ap_lane_pool(lane)))
			*best = lane;
	}
	return true;
}

/*
 * Returns the lane to claim from, or NULL: the one with the highest priority,
 * and among equals each in turn.
 */
static ApLane *
find_lane_relocking(ApPass *pass, Search *search)
{
	ApLane *best = NULL;
	int next = 0;

	search->retry_tick = AP_NEVER;
	while (next < search->demand->count)
	{
		if (!search_handler_relocking(pass, search,
									  &search->demand->handlers[next++], &best))
		{
			best = NULL;
			next = 0;
		}
	}
	return best;
}

/*
 * Claims up to "wanted" jobs, and returns how many.  Raises *submitted to the
 * commits that submitted them, and *depended to those that let them start.
 */
static int
claim_batch(Search *search, int wanted, int64 lease, Claimed *claimed,
			XLogRecPtr *submitted, XLogRecPtr *depended)
{
	int count = 0;
	ApPass *pass;
	ApLane *lane;

	ap_actions_reserve(wanted);
	pass = ap_lock();
	if (search->demand->pool)
		(void) ap_pool_require_or_unlock(search->demand->pool);
	if (ap_db->last_token == 0)
		ap_db->last_token = (int64) pg_prng_uint64_range(
			&pg_global_prng_state, LOWEST_FIRST_TOKEN, HIGHEST_FIRST_TOKEN);

	while (count < wanted && (lane = find_lane_relocking(pass, search)) != NULL)
	{
		ApJob *job = ap_claim_take(pass, lane, lease);

		if (job)
		{
			claimed[count++] = (Claimed){ap_job_id(job), ap_job_token(job),
										 job->payload, job->attempts};
			*submitted = Max(*submitted, ap_job_outside(job)->lsn);
			if (job->satisfied || job->spoiled || job->turn)
				*depended = ap_db->commit_lsn;
		}
		else
			ap_relock_if_due(true);
	}
	ap_unlock();
	return count;
}

/* Reads the rows of claimed jobs, and hands them to "receive". */
static void
deliver(const Claimed *claimed, int count, ApClaimReceiver receive, void *arg)
{
	Relation heap = ap_table_open(AP_TABLE_JOB, false);
	MemoryContext scratch = ap_scratch_begin();

	for (const Claimed *job = claimed; job < claimed + count; job++)
	{
		ApRow row;

		/* A job whose row was deleted by hand lapses until it fails. */
		if (ap_row_fetch_job_from(heap, &row, job->id, job->locator))
			receive(job->token, job->attempt, &row, arg);
		MemoryContextReset(scratch);
	}
	ap_scratch_end(scratch);
	ap_table_close(heap, false);
}

/*
 * Claims up to max_jobs ready jobs that the user may control, each for "lease"
 * microseconds, and hands them to "receive".  If the transaction rolls back,
 * they are ready again.  Fails if the pool does not exist.  The caller must not
 * hold the lock.
 */
void
ap_claim(const ApDemand *demand, int max_jobs, int64 lease,
		 ApClaimReceiver receive, void *arg)
{
	Search search = {demand};
	int batch = Max(BATCH / Max(demand->count, 1), 1);
	XLogRecPtr submitted = InvalidXLogRecPtr;
	XLogRecPtr depended = InvalidXLogRecPtr;
	int count = batch;

	for (int left = max_jobs; left > 0 && count == batch; left -= count)
	{
		Claimed claimed[BATCH];

		CHECK_FOR_INTERRUPTS();
		count = claim_batch(&search, Min(left, batch), lease, claimed,
							&submitted, &depended);
		if (count > 0)
			deliver(claimed, count, receive, arg);
	}

	/*
	 * No crash can undo what the handler does, so none may undo its cause.  A
	 * job of SQL commits without waiting, whatever its caller's settings are.
	 */
	if (!XLogRecPtrIsInvalid(depended))
		XLogFlush(depended);
	(void) ap_await_lsn(Max(submitted, depended), AP_NEVER);
}

static void
stop_idling(int code, Datum arg)
{
	ApIdler *idler = (ApIdler *) DatumGetPointer(arg);
	ApPass *pass;

	if (ap_stranded)
		return;
	pass = ap_lock();
	ap_idler_destroy(pass, idler);
	if (!ap_own_worker())
		ap_my_process()->listening = false;
	ap_unlock();
}

/* A client that has hung up must not take the call that another could use. */
static void
exit_if_client_is_gone(void)
{
	if (MyProcPort && WaitEventSetCanReportClosed() && !pq_check_connection())
		ClientConnectionLost = InterruptPending = true;
	CHECK_FOR_INTERRUPTS();
}

static void
idle(Search *search, ApIdler *idler, int64 deadline_tick)
{
	int64 look_tick = 0;

	for (int i = 0; i < search->demand->count; i++)
	{
		ApPass *pass = ap_lock_to_allocate();

		ap_idler_watch(pass, idler, ap_db, &search->demand->handlers[i]);
		ap_unlock();
	}

	for (;;)
	{
		ApPass *pass = ap_lock();
		int64 tick = pass->tick;
		bool done = tick >= deadline_tick;

		/* Processes share channels, so the wake-up may be for another. */
		if (!done && (idler->called || tick >= look_tick ||
					  search->retry_tick != AP_NEVER))
		{
			done = find_lane_relocking(pass, search) != NULL;
			if (done)
				idler->called = 0;
			else
				ap_idler_rest(pass, idler);
			look_tick = Min(tick + LOOK_INTERVAL, search->retry_tick);
		}
		ap_unlock();
		if (done)
			return;

		AcceptInvalidationMessages();
		ap_database_require_installed();
		ap_launch_launcher_if_missing();
		InvalidateCatalogSnapshot();
		ap_latch_wait(AP_EVENT_CLAIM, Min(look_tick, deadline_tick) - tick);
		exit_if_client_is_gone();
	}
}

/*
 * Sleeps until there may be a job to claim, or until the deadline.  Fails if
 * the pool does not exist, or if the extension is dropped.  It takes no
 * snapshot that lasts.  The caller must not hold the lock.
 */
void
ap_await_jobs(const ApDemand *demand, int64 deadline_tick)
{
	Search search = {demand, .retry_tick = AP_NEVER};
	ApPass *pass = ap_lock_to_allocate();
	ApIdler *idler = ap_idler_create(
		pass, ap_my_proc(),
		demand->pool ? ap_pool_require_or_unlock(demand->pool) : NULL);

	ap_my_process()->listening = true;
	ap_unlock();

	PG_ENSURE_ERROR_CLEANUP(stop_idling, PointerGetDatum(idler));
	{
		idle(&search, idler, deadline_tick);
	}
	PG_END_ENSURE_ERROR_CLEANUP(stop_idling, PointerGetDatum(idler));
	stop_idling(0, PointerGetDatum(idler));
}
