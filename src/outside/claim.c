/*-------------------------------------------------------------------------
 *
 * claim.c
 *	  Claiming jobs.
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
#include "base/scratch.h"
#include "commit/actions.h"
#include "commit/database.h"
#include "commit/durability.h"
#include "common/pg_prng.h"
#include "journal/read.h"
#include "miscadmin.h"
#include "outside/claim.h"
#include "scheduler/outside.h"
#include "shared/segment.h"

/* Jobs claimed in one pass, divided by the number of handlers */
#define BATCH 128

/*
 * A database's tokens count up from a random number in this range, which sets
 * them apart from those given before a restart, or by another server.
 */
#define LOWEST_FIRST_TOKEN (UINT64CONST(1) << 48)
#define HIGHEST_FIRST_TOKEN (UINT64CONST(1) << 52)

/* What is noted of a job under the lock, since its claim may end at any time */
typedef struct Claimed
{
	int64 id;
	int64 token;
	uint64 locator;
	int attempt;
} Claimed;

/*
 * Claims up to "wanted" jobs, and returns how many.  Raises *submitted to the
 * commits that submitted them, and *depended to those that let them start.
 */
static int
claim_batch(ApLaneSearch *search, int wanted, int64 lease, Claimed *claimed,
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

	while (count < wanted &&
		   (lane = ap_find_lane_relocking(pass, search)) != NULL)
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
	ApLaneSearch search = {demand};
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
