/*-------------------------------------------------------------------------
 *
 * room.c
 *	  Deciding whether a new job may enter its queue.
 *
 * A producer that finds the queue full waits until jobs have ended.  That does
 * not work for a "follow-up", which a running job submits to its own pool: the
 * producer takes whatever room comes free, and the jobs that should free
 * more are all waiting for room.  So follow-ups may overfill the queue, which
 * keeps the producer waiting until they have run.  So may a job of another
 * pool, if this one cannot move until that job ends.
 *
 * Likewise the last part of asyncpool.max_memory is only for what running jobs
 * need in order to end.
 *
 * Everything here but ap_room_free_memory() runs under the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "admission/limits.h"
#include "admission/room.h"
#include "base/settings.h"
#include "commit/database.h"
#include "commit/own_attempt.h"
#include "scheduler/pool.h"
#include "shared/blob.h"
#include "shared/kept.h"
#include "shared/segment.h"

/* Producers leave this fraction of the memory free. */
#define RESERVE_DIVISOR 16

/* Submissions of one attempt that may use that reserve */
#define RESERVE_SUBMISSIONS 16

/* The longest ring of pools, each feeding the next, that we recognize */
#define LONGEST_RING 8

/*
 * The number of jobs that the running job has submitted in this attempt.  One
 * that submits very many is a producer like any other.
 */
static int64 *
submitted_by_attempt(void)
{
	static int64 jobs_run = -1;
	static int64 submitted;

	if (jobs_run != ap_own_worker()->jobs_run)
	{
		jobs_run = ap_own_worker()->jobs_run;
		submitted = 0;
	}
	return &submitted;
}

/* Returns the pool in which the worker's job waits for room, or NULL. */
static const char *
wanted_pool(const ApWorker *worker)
{
	const ApWait *wait;

	if (worker->state != AP_WORKER_WAITING || !worker->lane ||
		worker->database != ap_ref(ap_db))
		return NULL;
	wait = &ap_shared->processes[worker->proc].wait;
	return wait->kind == AP_WAIT_ROOM ? wait->pool : NULL;
}

/*
 * Returns another pool, which is full and in which some job of this one waits
 * for room, or NULL.
 */
static const ApPool *
awaited_pool(ApPass *pass, const ApPool *pool)
{
	ap_tree_foreach(ApWorker, worker, &pass->scheduler->workers)
	{
		const char *wanted = wanted_pool(worker);

		if (wanted && ap_lane_pool(ap_at(worker->lane)) == pool &&
			strcmp(wanted, pool->name) != 0)
		{
			const ApPool *other = ap_pool_find(ap_db, wanted);

			/* If it has room by now, that job is about to wake up. */
			if (other && other->depth >= other->config.capacity)
				return other;
		}
	}
	return NULL;
}

/*
 * Counts the jobs of overfilled pools that wait for room in this one.
 * Producers must leave that much room to them, or a ring of pools would go on
 * filling up.
 */
static int
room_owed(ApPass *pass, const ApPool *pool)
{
	int owed = 0;

	ap_tree_foreach(ApWorker, worker, &pass->scheduler->workers)
	{
		const char *wanted = wanted_pool(worker);

		if (wanted && strcmp(wanted, pool->name) == 0)
		{
			const ApPool *own = ap_lane_pool(ap_at(worker->lane));

			owed += own->depth > own->config.capacity;
		}
	}
	return owed;
}

/* Is it the running job's own pool, or one whose jobs wait for room in that? */
static bool
feeds_back(ApPass *pass, const ApPool *pool)
{
	for (int i = 0; pool && i < LONGEST_RING; i++)
	{
		if (pool == ap_job_pool(ap_own_job()))
			return true;
		pool = awaited_pool(pass, pool);
	}
	return false;
}

/* Does the pool lack a worker because we, and all others, wait in our slots? */
static bool
needs_our_slot(const ApPass *pass, const ApPool *pool)
{
	const ApScheduler *scheduler = pass->scheduler;

	return pool->need != AP_NEED_NOTHING && scheduler->out_of_slots &&
		   scheduler->crew.in[AP_WORKER_WAITING] == scheduler->crew.total;
}

/* Returns how much memory may be in use after this process's submission. */
static int64
memory_limit(void)
{
	if (ap_own_job() && *submitted_by_attempt() < RESERVE_SUBMISSIONS)
		return ap_max_memory();
	return ap_max_memory() - ap_max_memory() / RESERVE_DIVISOR;
}

/*
 * Tells whether there is room in the pool for a job that needs that much
 * memory.  "would_wait" says that the caller is prepared to wait; otherwise the
 * pool's capacity applies even to a follow-up.  The caller holds the lock.
 */
ApRoom
ap_room_find(ApPass *pass, const ApPool *pool, int64 bytes, bool would_wait)
{
	int64 capacity = ap_pool_config(pool, ap_my_proc())->capacity;
	int64 limit = memory_limit();

	if (bytes > limit)
		return AP_ROOM_TOO_LARGE;
	if (pool->depth >= capacity)
	{
		if (!ap_own_job() || !would_wait ||
			*submitted_by_attempt() >= capacity ||
			!(feeds_back(pass, pool) || needs_our_slot(pass, pool)))
			return AP_ROOM_QUEUE_FULL;
		if (pool->depth >= capacity * AP_OVERFILL)
			return AP_ROOM_OVERRUN;
	}
	else if (!ap_own_job() &&
			 pool->depth + pass->scheduler->crew.in[AP_WORKER_WAITING] >=
				 capacity &&
			 pool->depth + room_owed(pass, pool) >= capacity)
		return AP_ROOM_QUEUE_FULL;
	if (ap_memory_in_use() + bytes > limit)
		return AP_ROOM_MEMORY_FULL;
	return AP_ROOM_FOUND;
}

/*
 * Tells whether the max_queued of the job's group and role let it into the
 * pool.  If not, sets *full to the account whose jobs must make room, or to 0
 * if the limit is 0 and waiting is no use.  The caller holds the lock.
 */
ApRoom
ap_room_within_limits(const ApPool *pool, const ApRow *row, ApRef *full)
{
	const ApAccount *accounts[AP_ACCOUNT_KINDS] = {
		[AP_BY_GROUP] = ap_group_find(pool, ap_row_group_key(row)),
		[AP_BY_ROLE] = ap_tree_find(&pool->accounts[AP_BY_ROLE],
									ap_key(ap_row_oid(row, JOB_OWNER), 0))};
	ApRoom room = AP_ROOM_FOUND;

	for (int kind = 0; kind < AP_ACCOUNT_KINDS; kind++)
	{
		const ApAccount *account = accounts[kind];
		int32 most = ap_limits_in_force(pool, kind, account).max_queued;

		if (most == AP_UNSET || (account ? account->queued : 0) < most)
			continue;
		room = kind == AP_BY_GROUP ? AP_ROOM_GROUP_FULL : AP_ROOM_ROLE_FULL;
		*full = most > 0 ? ap_ref(account) : 0;
		if (most == 0)
			break;
	}
	return room;
}

/*
 * Takes the room that was found, once the job's own record has been made.  The
 * rest of its memory is reserved; see ap_memory_reserve().  The caller has held
 * the lock since ap_room_find().
 */
void
ap_room_take(int64 bytes)
{
	Assert(ap_lock_is_held());
	ap_memory_reserve(bytes - (int64) sizeof(ApJob));
	if (ap_own_job())
		(*submitted_by_attempt())++;
}

/*
 * After AP_ROOM_MEMORY_FULL, tries to make room at the expense of finished
 * spawned jobs, and returns whether there may be enough now.  They keep their
 * usual share, unless the new job is larger than that: then nothing else might
 * ever make room.  The caller must not hold the lock.
 */
bool
ap_room_free_memory(int64 bytes)
{
	ApPass *pass;
	int64 lacking;
	int64 spare;

	ap_kept_collect();
	pass = ap_lock();
	lacking = ap_memory_in_use() + bytes - memory_limit();
	spare = pass->scheduler->kept_bytes + pass->scheduler->promised_bytes -
			(bytes > ap_kept_share() ? 0 : ap_kept_share());
	ap_unlock();
	return lacking <= 0 || (lacking <= spare && ap_kept_evict(lacking, true));
}
