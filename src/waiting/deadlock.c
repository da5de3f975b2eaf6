/*-------------------------------------------------------------------------
 *
 * deadlock.c
 *	  Finding waits that can never end.
 *
 * A sleeper looks once per deadlock_timeout, so short waits pay nothing.  It
 * asks whether what it waits for is "stuck": unable to move until the sleeper
 * itself does, through our waits and heavyweight locks in any mixture.  If
 * so the sleeper fails, and the jobs go on.
 *
 * A job that needs many others is judged by one of them.  If that one can
 * finish, a later check looks at the next; so each check walks a path and not
 * a graph.  A process met again while it is being judged is taken as stuck,
 * which is what a cycle means.
 *
 * A wait for room may depend on jobs whose run_at is far off.  If such jobs are
 * what fills the queue, that is an ordinary long wait.  If they are few, and
 * uncommitted jobs take up most of it, their end would not help, and the search
 * is "impatient": it takes them for stuck.
 *
 * The search takes the scheduler's lock for one short step at a time.  It thus
 * sees no single instant, so a verdict must be reached twice.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/ids.h"
#include "base/scratch.h"
#include "base/settings.h"
#include "commit/database.h"
#include "commit/locks.h"
#include "commit/own_attempt.h"
#include "miscadmin.h"
#include "scheduler/dispatch.h"
#include "scheduler/graph.h"
#include "scheduler/job.h"
#include "scheduler/keys.h"
#include "scheduler/obstacle.h"
#include "scheduler/pool.h"
#include "scheduler/sublane.h"
#include "shared/blob.h"
#include "shared/kept.h"
#include "shared/orders.h"
#include "shared/segment.h"
#include "storage/procarray.h"
#include "utils/array.h"
#include "utils/fmgrprotos.h"
#include "utils/hsearch.h"
#include "utils/timestamp.h"
#include "waiting/buffer_pin.h"
#include "waiting/deadlock.h"

/* Jobs visited in each pass */
#define BATCH 1024

/* An impatient search does not count on a job that starts later than this. */
#define FAR_OFF (10 * USECS_PER_SEC)

typedef enum Verdict
{
	UNJUDGED,
	JUDGING,
	STUCK,
	FREE
} Verdict;

typedef struct Search
{
	uint8 *verdicts; /* by proc */
	int depth;
	bool found_me;
	bool impatient;
	int64 held_back; /* a job that only our own transaction keeps waiting */

	/*
	 * Jobs that have been found stuck, so that a chain is followed only once.
	 * They are forgotten whenever a process is found to be free.
	 */
	HTAB *stuck_jobs;
} Search;

/* Processes that stand in something's way */
typedef struct Suspects
{
	bool any_suffices; /* one stuck suspect will do; else all must be */
	bool by_our_transaction;
	int count;
	int *procs;
} Suspects;

static bool process_is_stuck(Search *search, int proc);

static Suspects
no_suspects(void)
{
	return (Suspects){.procs = palloc(sizeof(int) * MaxBackends)};
}

static void
suspect(Suspects *suspects, int proc)
{
	if (suspects->count < MaxBackends)
		suspects->procs[suspects->count++] = proc;
}

/*
 * Adds a process whose open transaction is what stands in the way.  A prepared
 * transaction waits for nothing, so it is never stuck.
 */
static void
suspect_transaction(Suspects *suspects, int proc)
{
	suspects->by_our_transaction |= proc == ap_my_proc();
	if (proc != AP_PREPARED_PROC)
		suspect(suspects, proc);
}

/* Judges the suspects, and frees their array. With none, nothing is stuck. */
static bool
suspects_are_stuck(Search *search, Suspects *suspects)
{
	bool stuck = suspects->count > 0 && !suspects->any_suffices;

	for (int i = 0; i < suspects->count && stuck != suspects->any_suffices; i++)
		stuck = process_is_stuck(search, suspects->procs[i]);
	pfree(suspects->procs);
	return stuck;
}

/*
 * Adds the processes that must all be stuck for a ready job of the pool never
 * to start.  The caller holds the lock.
 */
static void
suspect_workers(ApPass *pass, const ApPool *pool, Suspects *suspects)
{
	bool pool_is_full = ap_crew_placed(&pool->crew) >= pool->config.max_workers;

	if (ap_pool_is_stopped(pool))
	{
		if (pool->editor != AP_NO_PROC)
			suspect_transaction(suspects, pool->editor);
		return;
	}
	if (!pool_is_full && !pass->scheduler->out_of_slots)
		return;

	ap_tree_foreach(ApWorker, worker, &pass->scheduler->workers)
	{
		if (!worker->lane ||
			(pool_is_full && (ap_lane_pool(ap_at(worker->lane)) != pool ||
							  worker->state == AP_WORKER_WAITING)))
			continue;
		if (!worker->job)
		{
			suspects->count = 0;
			return;
		}
		suspect(suspects, worker->proc);
	}
}

/*
 * Adds the workers whose jobs have all the places under the account's
 * max_running, if that is so.  For a job that has yet to start, those that are
 * waiting to have their places back count too.  The caller holds the lock.
 */
static void
suspect_place_holders(ApPass *pass, const ApAccount *account, bool has_started,
					  Suspects *suspects)
{
	int32 places = ap_account_limits(account).max_running;

	if (places == AP_UNSET || (places == 0 && !has_started))
		return;
	ap_tree_foreach(ApWorker, worker, &pass->scheduler->workers)
	{
		ApJob *job = ap_at(worker->job);

		if (job &&
			(job->place == AP_PLACE_TAKEN ||
			 (job->place == AP_PLACE_WANTED && !has_started)) &&
			ap_job_is_of(job, ap_ref(account)))
			suspect(suspects, worker->proc);
	}
	if (suspects->count < places)
		suspects->count = 0;
}

/*
 * Adds the processes that stand in the job's way to the suspects.  If another
 * job is in its way, returns that job instead.  The caller holds the lock.
 */
static ApJob *
find_suspects(const Search *search, ApPass *pass, const ApJob *job,
			  Suspects *suspects)
{
	ApObstacle obstacle = ap_job_obstacle(job);
	const ApJob *retried = ap_graph_retried_blocker(job);

	if (job->place == AP_PLACE_WANTED && ap_job_lacks_place(job))
		suspect_place_holders(pass, ap_job_lacks_place(job), true, suspects);
	else if (job->worker)
		suspect(suspects, ((ApWorker *) ap_at(job->worker))->proc);
	else if (job->holder != AP_NO_PROC && (!ap_state_is_final(job->state) ||
										   (job->intent & AP_INTENT_REVIVE)))
		suspect_transaction(suspects, job->holder);
	else if (obstacle == AP_OBSTACLE_NONE)
		return NULL;
	else if (retried)
		suspect_transaction(suspects, retried->holder);
	else if (ap_graph_blocker(job))
		return ap_graph_blocker(job);
	else if (ap_dedupe_pins(job))
	{
		/* Even a pin that is no obstacle yet will be before the job starts. */
		suspects->any_suffices = true;
		ap_list_foreach(ApPin, pin, ap_dedupe_pins(job), link)
			suspect_transaction(suspects, pin->proc);
	}
	else if (obstacle == AP_OBSTACLE_POOL && ap_job_limiter(job, pass->tick))
		suspect_place_holders(pass, ap_job_limiter(job, pass->tick), false,
							  suspects);
	else if (obstacle == AP_OBSTACLE_POOL)
		suspect_workers(pass, ap_job_pool(job), suspects);
	else if (obstacle == AP_OBSTACLE_TIME && search->impatient &&
			 !ap_job_has_started(job) && job->run_at > pass->now + FAR_OFF)
		suspect(suspects, ap_my_proc());
	return NULL;
}

static bool
is_known_stuck(const Search *search, int64 id)
{
	return search->stuck_jobs &&
		   hash_search(search->stuck_jobs, &id, HASH_FIND, NULL) != NULL;
}

static void
remember_stuck(Search *search, const ApIds *ids)
{
	HASHCTL options = {.keysize = sizeof(int64),
					   .entrysize = sizeof(int64),
					   .hcxt = CurrentMemoryContext};

	if (search->stuck_jobs == NULL)
		search->stuck_jobs = hash_create("asyncpool stuck jobs", 16, &options,
										 HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	for (int i = 0; i < ids->count; i++)
		(void) hash_search(search->stuck_jobs, &ids->ids[i], HASH_ENTER, NULL);
}

/* Follows the jobs that block this one to the end, and judges the last. */
static bool
job_is_stuck(Search *search, int64 id)
{
	Suspects suspects = no_suspects();
	int64 *steps = palloc(sizeof(int64) * BATCH);
	ApIds path = {0};
	int64 next = id;
	bool known = false;
	bool circular = false;
	bool stuck;

	while (next != 0 && !known && !circular)
	{
		ApPass *pass = ap_lock();
		ApJob *job = ap_job_find(ap_db, next);
		int count = 0;

		while (job && count < BATCH &&
			   !(known = is_known_stuck(search, ap_job_id(job))))
		{
			steps[count++] = ap_job_id(job);
			job = find_suspects(search, pass, job, &suspects);
		}
		next = job ? ap_job_id(job) : 0;
		ap_unlock();
		CHECK_FOR_INTERRUPTS();

		/*
		 * Parents and serial keys can form a circle.  If so, a job is soon met
		 * that was also met half as far along.
		 */
		for (int i = 0; i < count; i++)
		{
			circular |= path.count > 0 && path.ids[path.count / 2] == steps[i];
			ap_ids_add(&path, steps[i]);
		}
	}
	pfree(steps);

	if (search->depth == 0 && suspects.by_our_transaction)
		search->held_back = path.ids[path.count - 1];
	stuck = suspects_are_stuck(search, &suspects) || known;
	if (stuck)
		remember_stuck(search, &path);
	if (path.ids)
		pfree(path.ids);
	return stuck;
}

/* Would judging this job tell anything about whether the pool can empty? */
static bool
bears_on(const ApJob *job, const char *pool_name, ApRef account,
		 int *last_holder)
{
	ApJob *blocker = ap_graph_blocker(job);

	if (ap_state_is_final(job->state) ||
		(pool_name && strcmp(ap_job_pool(job)->name, pool_name) != 0))
		return false;
	if (account &&
		!(ap_state_is_queued(job->state) && ap_job_is_of(job, account)))
		return false;
	if (job->holder == AP_NO_PROC)
		return account || blocker == NULL ||
			   ap_job_pool(blocker) != ap_job_pool(job);
	if (job->holder == *last_holder)
		return false;
	*last_holder = job->holder;
	return true;
}

/*
 * Returns whether all the unfinished jobs in the tree are stuck.  If a pool is
 * named, only its jobs count, and if an account is, only those queued under it.
 */
static bool
all_jobs_are_stuck(Search *search, ApTree *jobs, const char *pool_name,
				   ApRef account)
{
	int last_holder = AP_NO_PROC;
	int64 cursor = 0;

	while (cursor != AP_NEVER)
	{
		int64 found = 0;
		ApJob *job;

		ap_lock();
		job = ap_tree_seek(jobs, ap_key(cursor, 0));
		for (int i = 0; job && found == 0 && i < BATCH;
			 i++, job = ap_tree_next(&job->by_id))
		{
			if (bears_on(job, pool_name, account, &last_holder))
				found = ap_job_id(job);
		}
		cursor = job ? ap_job_id(job) : AP_NEVER;
		ap_unlock();

		if (found != 0 && !job_is_stuck(search, found))
			return false;
		CHECK_FOR_INTERRUPTS();
	}
	return true;
}

static bool
queue_is_stuck(Search *search, const char *pool_name, ApRef account,
			   bool impatient)
{
	/* Another process's impatience is for that process to act on. */
	if (search->depth == 0)
		search->impatient = impatient;
	return all_jobs_are_stuck(search, &ap_db->scheduled, pool_name, account) &&
		   all_jobs_are_stuck(search, &ap_db->spawned, pool_name, account);
}

static bool
room_is_stuck(Search *search, const char *pool_name)
{
	const ApPool *pool;
	bool impatient;

	ap_lock();
	pool = ap_pool_find(ap_db, pool_name);
	impatient = pool && pool->jobs[AP_JOB_NEW] > pool->depth / 2;
	ap_unlock();
	return queue_is_stuck(search, pool_name, 0, impatient);
}

/* Returns whether no job, in any database, can be expected to free memory. */
static bool
memory_is_stuck(Search *search)
{
	ApPass *pass = ap_lock();
	bool will_shrink =
		pass->scheduler->trash != 0 ||
		pass->scheduler->kept_bytes + pass->scheduler->promised_bytes >
			ap_kept_share();
	int64 committed = 0;
	int64 elsewhere = 0;
	int64 moving_elsewhere = 0;
	bool impatient;

	ap_tree_foreach(ApDatabase, database, &pass->scheduler->databases)
	{
		will_shrink |= database->unrecorded.count > 0 || database->chores > 0;
		ap_tree_foreach(ApPool, pool, &database->pools)
		{
			ap_pool_retain(pool);
			ap_relock_if_due(true);
			ap_pool_unreference(pool);

			committed += pool->depth - pool->jobs[AP_JOB_NEW];
			if (database == ap_db)
				continue;
			elsewhere += pool->depth - pool->jobs[AP_JOB_NEW];
			moving_elsewhere += pool->jobs[AP_JOB_RUNNING];
			if (!ap_pool_is_stopped(pool))
				moving_elsewhere += pool->jobs[AP_JOB_READY] + pool->retrying;
		}
	}
	ap_unlock();

	impatient = committed * (int64) sizeof(ApJob) < ap_max_memory() / 8;
	will_shrink |= (impatient ? moving_elsewhere : elsewhere) > 0;

	/*
	 * This wait may be hopeless even if no job is in the way, because the
	 * memory is too small for ours.
	 */
	search->found_me |= search->depth == 0;
	return !will_shrink && queue_is_stuck(search, NULL, 0, impatient);
}

/* Returns whether a wait for the pool to stop, or to drain, is stuck. */
static bool
quiet_is_stuck(Search *search, const char *pool_name, bool draining)
{
	Suspects running = no_suspects();
	Suspects ready = no_suspects();
	ApPass *pass = ap_lock();
	ApPool *pool = ap_pool_find(ap_db, pool_name);

	running.any_suffices = true;
	ap_tree_foreach(ApWorker, worker, &pass->scheduler->workers)
	{
		if (worker->job && ap_job_pool(ap_at(worker->job)) == pool)
			suspect(&running, worker->proc);
	}
	if (pool && draining && pool->offered > 0)
		suspect_workers(pass, pool, &ready);
	ap_unlock();
	return suspects_are_stuck(search, &running) ||
		   suspects_are_stuck(search, &ready);
}

/*
 * Returns whether the process waits for a heavyweight lock, a safe snapshot or
 * a page that a stuck process has.
 */
static bool
locks_are_stuck(Search *search, int proc)
{
	static const PGFunction finders[] = {pg_blocking_pids,
										 pg_safe_snapshot_blocking_pids};
	Suspects blockers = no_suspects();

	blockers.any_suffices = true;
	if (ap_awaits_our_buffer_pin(proc))
		suspect(&blockers, ap_my_proc());
	for (int i = 0; i < (int) lengthof(finders); i++)
	{
		ArrayType *pids = DatumGetArrayTypeP(DirectFunctionCall1(
			finders[i], Int32GetDatum(GetPGProcByNumber(proc)->pid)));

		for (int j = 0; j < ArrayGetNItems(ARR_NDIM(pids), ARR_DIMS(pids)); j++)
		{
			PGPROC *blocker =
				BackendPidGetProc(((int32 *) ARR_DATA_PTR(pids))[j]);

			if (blocker)
				suspect(&blockers, ap_proc_number(blocker));
		}
	}
	return suspects_are_stuck(search, &blockers);
}

static bool
wait_is_stuck(Search *search, int proc)
{
	int64 *ids = NULL;
	int count = 0;
	ApWait wait;

	ap_blobs_lock();
	ap_lock();
	wait = ap_shared->processes[proc].wait;
	ap_unlock();
	if (DsaPointerIsValid(wait.jobs))
	{
		ids = ap_blob_copy(wait.jobs);
		count = (int) (ap_blob_size(wait.jobs) / sizeof(int64));
	}
	ap_blobs_unlock();

	if (wait.failing)
		return false;
	switch (wait.database == ap_ref(ap_db) ? wait.kind : AP_WAIT_NONE)
	{
		case AP_WAIT_NONE:
			break;
		case AP_WAIT_JOB:
			return job_is_stuck(search, wait.job);
		case AP_WAIT_ANY_JOB:
			for (int i = 0; i < count; i++)
			{
				if (!job_is_stuck(search, ids[i]))
					return false;
			}
			return count > 0;
		case AP_WAIT_ROOM:
			return room_is_stuck(search, wait.pool);
		case AP_WAIT_QUOTA:
			return queue_is_stuck(search, wait.pool, wait.account, true);
		case AP_WAIT_MEMORY:
			return memory_is_stuck(search);
		case AP_WAIT_DRAIN:
		case AP_WAIT_STOP:
			return quiet_is_stuck(search, wait.pool,
								  wait.kind == AP_WAIT_DRAIN);
	}
	return locks_are_stuck(search, proc);
}

static bool
process_is_stuck(Search *search, int proc)
{
	bool stuck;

	if (ap_order_is_stopping(proc))
		return false;

	/* The leader of a parallel query cannot go on without its workers. */
	if (GetPGProcByNumber(proc) == MyProc->lockGroupLeader)
		proc = ap_my_proc();
	search->found_me |= proc == ap_my_proc();
	if (search->verdicts[proc] != UNJUDGED)
		return search->verdicts[proc] != FREE;

	check_stack_depth();
	search->verdicts[proc] = JUDGING;
	search->depth++;
	stuck = wait_is_stuck(search, proc);
	search->depth--;

	/* Others may have been found stuck on the assumption that this one was. */
	for (int other = 0; !stuck && other < MaxBackends; other++)
	{
		if (search->verdicts[other] == STUCK)
			search->verdicts[other] = UNJUDGED;
	}
	if (!stuck && search->stuck_jobs)
	{
		hash_destroy(search->stuck_jobs);
		search->stuck_jobs = NULL;
	}
	search->verdicts[proc] = stuck ? STUCK : FREE;
	return stuck;
}

static bool
search_once(int64 *held_back)
{
	MemoryContext scratch = ap_scratch_begin();
	Search search = {palloc0(MaxBackends)};
	bool stuck;

	search.verdicts[ap_my_proc()] = JUDGING;
	stuck = wait_is_stuck(&search, ap_my_proc()) && search.found_me;
	*held_back = search.held_back;
	ap_scratch_end(scratch);
	return stuck;
}

/*
 * Searches again and, if this process is still stuck, tells the others that its
 * wait is about to fail, and returns true.  One process does this at a time, so
 * that a cycle has one victim even if its members all find it at once.  One
 * that finds the lock taken tries again at its next check.
 */
static bool
become_victim(int64 *held_back)
{
	bool stuck;

	if (!ap_heavy_lock(AP_LOCK_VICTIM, NULL, InvalidOid, false))
		return false;
	stuck = search_once(held_back);
	if (stuck)
	{
		ap_lock();
		ap_my_process()->wait.failing = true;
		ap_unlock();
	}
	ap_heavy_unlock(AP_LOCK_VICTIM, NULL, InvalidOid);
	return stuck;
}

/*
 * When a lane lacks a slot and every worker is waiting, returns the worker
 * whose job started last, which is the one to fail.  Otherwise returns
 * AP_NO_PROC.
 */
static int
youngest_slot_holder(void)
{
	ApPass *pass = ap_lock();
	ApScheduler *scheduler = pass->scheduler;
	ApWorker *youngest = NULL;
	int proc;

	if (scheduler->out_of_slots &&
		scheduler->crew.in[AP_WORKER_WAITING] == scheduler->crew.total)
	{
		ap_tree_foreach(ApWorker, worker, &scheduler->workers)
		{
			if (worker->lane &&
				(youngest == NULL ||
				 worker->job_started_tick >= youngest->job_started_tick))
				youngest = worker;
		}
	}
	proc = youngest ? youngest->proc : AP_NO_PROC;
	ap_unlock();
	return proc;
}

/*
 * Raises the error for a wait for a job that this very transaction keeps from
 * starting.  The caller must not hold the lock.
 */
void
ap_report_held_back(int64 id)
{
	ereport(ERROR,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot wait for job %lld, which does not start until this transaction ends",
				   (long long) id),
			errhint("Commit first, or use asyncpool.spawn() for a job that starts at once."));
}

/*
 * Fails if the wait that this process has announced in its ApProcess can never
 * end.  This must run in a transaction.  The caller must not hold the lock.
 */
void
ap_deadlock_check(void)
{
	ApWait *wait = &ap_my_process()->wait;
	int youngest = ap_own_job() ? youngest_slot_holder() : AP_NO_PROC;
	int64 held_back;

	if (youngest == ap_my_proc())
		ereport(ERROR,
				errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("every worker slot is held by a job that waits for another"),
				errhint("Use depends_on instead of waiting, or increase max_worker_processes and asyncpool.max_workers."));
	if (youngest != AP_NO_PROC || !search_once(&held_back) ||
		!become_victim(&held_back))
		return;

	if (wait->kind == AP_WAIT_ROOM || wait->kind == AP_WAIT_MEMORY)
		ereport(ERROR,
				errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("queue of pool \"%s\" is full, and cannot empty while this transaction waits",
					   wait->pool),
				errhint("Commit in smaller batches, or raise %s.",
						wait->kind == AP_WAIT_MEMORY ?
						"asyncpool.max_memory" :
						"the pool's queue_capacity"));
	if (wait->kind == AP_WAIT_QUOTA)
		ereport(ERROR,
				errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("max_queued is reached in pool \"%s\", and no room can be made while this transaction waits",
					   wait->pool),
				errhint("Commit in smaller batches, or raise the limit of the job's group or role."));
	if (held_back != 0)
		ap_report_held_back(held_back);
	ereport(ERROR,
			errcode(ERRCODE_T_R_DEADLOCK_DETECTED),
			errmsg("deadlock detected"),
			wait->kind == AP_WAIT_JOB ?
			errdetail("Job %lld cannot end until this session releases a lock, a snapshot or a page that it is reading, or stops waiting.",
					  (long long) wait->job) :
			errdetail("The jobs cannot end until this session releases a lock, a snapshot or a page that it is reading, or stops waiting."),
			errhint("CALL asyncpool.watch() holds neither locks nor a snapshot while it waits."));
}
