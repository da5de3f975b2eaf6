/*-------------------------------------------------------------------------
 *
 * stats.c
 *	  The views of pools, kinds of job, workers and the server.
 *
 * Each copies what it needs under the lock, and makes its rows afterwards.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "admission/pool_config.h"
#include "api/arguments.h"
#include "base/clock.h"
#include "base/scratch.h"
#include "base/settings.h"
#include "mb/pg_wchar.h"
#include "scheduler/condition.h"
#include "scheduler/pool.h"
#include "scheduler/sublane.h"
#include "shared/kept.h"
#include "shared/segment.h"
#include "views/output.h"

/* Jobs of one queue that are looked at for the oldest ready one */
#define MAX_SEARCHED 256

/* Pools that are copied at each taking of the lock */
#define POOLS_AT_ONCE 16

typedef struct PoolCopy
{
	ApPool pool;
	int64 ready_for; /* how long its oldest ready job has been so */
	ApVerdict verdict;
} PoolCopy;

/*
 * Returns when the longest-waiting of a pool's ready or parked jobs became so,
 * or AP_NEVER.  The caller holds the lock, which this lets go of now and then.
 */
static int64
oldest_ready_at_relocking(ApPool *pool)
{
	int64 oldest = AP_NEVER;
	int64 cursor = 0;
	ApLane *lane;
	ApNode *parked;

	Assert(ap_lock_is_held());
	ap_pool_retain(pool);
	while (pool->jobs[AP_JOB_READY] > 0 &&
		   (lane = ap_tree_seek(&pool->lanes, ap_key(cursor, 0))) != NULL)
	{
		int seen = 0;

		for (ApSublane *sublane = ap_at(lane->sublanes);
			 sublane && seen < MAX_SEARCHED;
			 seen++, sublane = ap_at(sublane->in_lane.next))
		{
			/* Within one urgency, the first has waited longest. */
			for (ApNode *node = ap_tree_first(&sublane->ready);
				 node && seen < MAX_SEARCHED; seen++)
			{
				oldest = Min(oldest, ap_queued_job(node)->changed_at);
				node = ap_tree_seek(&sublane->ready,
									ap_key(node->key.major, AP_NEVER));
			}
		}

		cursor = lane->by_role.key.major + 1;
		for (; seen >= 0; seen--)
			ap_relock_if_due(true);
	}
	ap_pool_unreference(pool);

	parked =
		pool->jobs[AP_JOB_PARKED] > 0 ? ap_tree_first(&ap_db->parked) : NULL;
	for (int seen = 0; parked && seen < MAX_SEARCHED;
		 seen++, parked = ap_tree_next(parked))
	{
		if (ap_job_pool(ap_queued_job(parked)) == pool)
			return Min(oldest, ap_queued_job(parked)->changed_at);
	}
	return oldest;
}

static Datum
milliseconds(int64 duration)
{
	return Float8GetDatum((double) duration / 1000);
}

/*
 * Puts the columns on a pool's condition.  Its text is guarded as a job's
 * command is, and its error as a job's error.
 */
static void
put_condition(ApOutput *out, const ApPool *pool, const ApVerdict *verdict)
{
	const char *const hidden = "<insufficient privilege>";
	const ApPoolConfig *config = ap_pool_config(pool, ap_my_proc());
	const char *query = ap_pool_condition_text(pool->name, config);
	const char *error = verdict->error.message;

	/* The verdict is not on a condition that this transaction has just set. */
	bool given = verdict->given && config->condition == pool->config.condition;

	/* The message may have been cut in the middle of a character. */
	error =
		pnstrdup(error, pg_encoding_verifymbstr(GetDatabaseEncoding(), error,
												(int) strlen(error)));
	if (!ap_may_see(config->condition_role) && query)
		query = hidden;
	if (!ap_may_read(config->condition_role))
		error = hidden;

	ap_put_text(out, query);
	ap_put_role(out, config->condition_role);
	ap_put_if(out, given, BoolGetDatum(verdict->is_true));
	ap_put_text(out, given && verdict->error.code != 0 ? error : NULL);
}

static void
put_pool(ApOutput *out, const ApPool *pool, int64 ready_for,
		 const ApVerdict *verdict)
{
	const ApPoolConfig *config = ap_pool_config(pool, ap_my_proc());
	const ApPoolStats *stats = &pool->stats;

	ap_put_text(out, pool->name);
	ap_put_text(out, ap_pool_is_stopped(pool) ? "stopped" : "running");
	ap_put_int32(out, config->min_workers);
	ap_put_int32(out, config->max_workers);
	ap_put_int32(out, pool->crew.total);
	ap_put_int32(out, pool->crew.in[AP_WORKER_RUNNING] +
						  pool->crew.in[AP_WORKER_WAITING]);
	ap_put_int32(out, config->capacity);
	ap_put_int64(out, pool->depth);
	ap_put_int64(out, pool->jobs[AP_JOB_NEW] + pool->jobs[AP_JOB_BLOCKED]);
	ap_put_int64(out, pool->jobs[AP_JOB_DELAYED]);
	ap_put_int64(out, pool->jobs[AP_JOB_READY] + pool->jobs[AP_JOB_PARKED]);
	ap_put_int64(out, pool->jobs[AP_JOB_RUNNING] + pool->jobs[AP_JOB_CUT_OFF]);
	ap_put_if(out, pool->jobs[AP_JOB_READY] + pool->jobs[AP_JOB_PARKED] > 0,
			  ap_interval(Max(ready_for, 0)));
	ap_put_int64(out, stats->submitted);
	ap_put_int64(out, stats->ended[AP_JOB_OK]);
	ap_put_int64(out, stats->ended[AP_JOB_FAILED]);
	ap_put_int64(out, stats->ended[AP_JOB_CANCELED]);
	ap_put_int64(out, stats->ended[AP_JOB_SKIPPED]);
	ap_put_int64(out, stats->retried);
	ap_put_int64(out, stats->rejected);
	ap_put(out, milliseconds(stats->queue_time));
	ap_put(out, milliseconds(stats->exec_time));
	ap_put_int64(out, stats->workers_started);
	ap_put_int64(out, stats->workers_stopped);
	ap_put_int64(out, stats->reset_at);
	ap_put_int32(out, pool->target);
	for (int i = 0; i < ap_pool_setting_count; i++)
	{
		if (ap_pool_settings[i].appended_to_view)
			ap_put(out, ap_pool_setting_get(&ap_pool_settings[i], config));
	}
	ap_put_int64(out, pool->jobs[AP_JOB_WAITING]);
	ap_put(out, BoolGetDatum(config->yield_to_clients));
	put_condition(out, pool, verdict);
	ap_output_row(out);
}

/*
 * Copies up to POOLS_AT_ONCE pools, from the cursor on, and moves the cursor
 * past them.  Returns how many.  Takes the lock.
 */
static int
copy_pools(int64 *cursor, PoolCopy *copies)
{
	ApPass *pass = ap_lock();
	int count = 0;

	for (ApPool *pool = ap_tree_seek(&ap_db->pools, ap_key(*cursor, 0));
		 pool && count < POOLS_AT_ONCE; pool = ap_tree_next(&pool->node))
	{
		int64 oldest_at = oldest_ready_at_relocking(pool);
		PoolCopy *copy = &copies[count++];

		copy->pool = *pool;
		copy->ready_for = pass->now - Min(oldest_at, pass->now);
		copy->verdict = ap_condition_verdict(pool, pass->tick);
		*cursor = ap_pool_number(pool) + 1;
	}
	ap_unlock();
	return count;
}

/*
 * _stat_pools() returns a row for each pool of this database.  It takes the
 * lock once for every few, so the rows are not of one moment.
 */
AP_SQL_FUNCTION(asyncpool_stat_pools)
{
	PoolCopy *copies = palloc(sizeof(PoolCopy) * POOLS_AT_ONCE);
	int64 cursor = 0;
	ApOutput out;
	int count;

	ap_output_begin(&out, fcinfo);

	/*
	 * A monitor that polls this view should not write a temporary file each
	 * time.  A row is about as large as the pool's record in shared memory, so
	 * the same limit suits both.
	 */
	ap_output_allow_memory(&out, ap_max_memory());
	while ((count = copy_pools(&cursor, copies)) > 0)
	{
		MemoryContext scratch = ap_scratch_begin();

		for (PoolCopy *copy = copies; copy < copies + count; copy++)
		{
			if (ap_pool_config(&copy->pool, ap_my_proc())->exists)
				put_pool(&out, &copy->pool, copy->ready_for, &copy->verdict);
		}
		ap_scratch_end(scratch);
	}
	return (Datum) 0;
}

/*
 * Copies the kind at that position and the name of its pool, and returns true,
 * if it is a current one of this database.  Takes the lock.
 */
static bool
copy_kind(int position, ApKind *copy, char *pool_name)
{
	const ApKind *kind = &ap_shared->kinds.entries[position];
	ApPool *pool;

	ap_lock();
	pool = ap_kind_pool(kind, ap_db);
	if (pool)
	{
		*copy = *kind;
		strlcpy(pool_name, pool->name, AP_POOL_NAME_SIZE);
	}
	ap_unlock();
	return pool != NULL;
}

/*
 * _stat_jobs() returns a row for each kind of job of this database that the
 * caller may see.  It takes the lock once for each.
 */
AP_SQL_FUNCTION(asyncpool_stat_jobs)
{
	ApOutput out;
	int used;

	ap_output_begin(&out, fcinfo);
	ap_lock();
	used = ap_shared->kinds.used;
	ap_unlock();

	for (int position = 1; position <= used; position++)
	{
		char pool[AP_POOL_NAME_SIZE];
		ApKind kind;

		if (!copy_kind(position, &kind, pool) || !ap_may_see(kind.role))
			continue;
		ap_put_text(&out, pool);
		ap_put_role(&out, kind.role);
		ap_put_text(&out, pnstrdup(kind.name.text, kind.name.length));
		ap_put_int64(&out, kind.counters.succeeded);
		ap_put_int64(&out, kind.counters.failed);
		ap_put(&out, milliseconds(kind.counters.queue_time));
		ap_put(&out, milliseconds(kind.counters.exec_time));
		ap_put(&out, milliseconds(kind.counters.max_exec_time));
		ap_put_int64(&out, kind.counters.retried);
		ap_put_int64(&out, kind.counters.since);
		ap_output_row(&out);
	}
	return (Datum) 0;
}

typedef struct WorkerCopy
{
	ApWorker worker;
	int pid;
	Oid database;
	Oid role;
	int64 job;
	char pool[AP_POOL_NAME_SIZE];
	char job_name[NAMEDATALEN];
} WorkerCopy;

/*
 * Copies the first worker at or after the cursor that has a process, and
 * returns false if there is none.  Takes the lock.
 */
static bool
copy_worker(int64 cursor, WorkerCopy *copy)
{
	ApPass *pass = ap_lock();
	ApWorker *worker =
		ap_tree_seek(&pass->scheduler->workers, ap_key(cursor, 0));

	while (worker && (!worker->lane || worker->proc == AP_NO_PROC))
		worker = ap_tree_next(&worker->node);
	if (worker)
	{
		ApProcess *process = &ap_shared->processes[worker->proc];
		ApLane *lane = ap_at(worker->lane);

		*copy = (WorkerCopy){*worker, process->pid,
							 ap_database_oid(ap_at(worker->database)),
							 ap_lane_role(lane),
							 worker->job ? ap_job_id(ap_at(worker->job)) : 0};
		strlcpy(copy->pool, ap_lane_pool(lane)->name, sizeof(copy->pool));
		strlcpy(copy->job_name, worker->job ? process->job_name : "",
				sizeof(copy->job_name));
	}
	ap_unlock();
	return worker != NULL;
}

/*
 * Returns the name, or NULL if it is empty or not valid in our encoding, as one
 * from another database may not be.
 */
static const char *
if_readable(const char *name)
{
	return name[0] != '\0' && pg_verifymbstr(name, (int) strlen(name), true) ?
			   name :
			   NULL;
}

static const char *
worker_state_name(ApWorkerState state)
{
	if (state == AP_WORKER_STARTING)
		return "starting";
	if (state == AP_WORKER_RUNNING)
		return "active";
	return state == AP_WORKER_WAITING ? "waiting" : "idle";
}

/*
 * _stat_workers() returns a row for each worker of the server, with its job if
 * the caller may see that.  It takes the lock once for each.
 */
AP_SQL_FUNCTION(asyncpool_stat_workers)
{
	WorkerCopy copy;
	ApOutput out;

	ap_output_begin(&out, fcinfo);
	for (int64 cursor = 0; copy_worker(cursor, &copy);
		 cursor = copy.worker.node.key.major + 1)
	{
		bool shows_job = copy.job != 0 && ap_may_see(copy.role);

		ap_put_int32(&out, copy.pid);
		ap_put(&out, ObjectIdGetDatum(copy.database));
		ap_put_text(&out, if_readable(copy.pool));
		ap_put(&out, ObjectIdGetDatum(copy.role));
		ap_put_text(&out, worker_state_name(copy.worker.state));
		ap_put_nonzero(&out, shows_job ? copy.job : 0);
		ap_put_text(&out, shows_job ? if_readable(copy.job_name) : NULL);
		ap_put_nonzero(&out, shows_job ? copy.worker.job_started_at : 0);
		ap_put_int64(&out, copy.worker.launched_at);
		ap_put_int64(&out, copy.worker.jobs_run);
		ap_output_row(&out);
	}
	return (Datum) 0;
}

/*
 * _stat_scaling() returns the recent decisions to resize this database's pools,
 * oldest first.  It takes the lock.
 */
AP_SQL_FUNCTION(asyncpool_stat_scaling)
{
	ApScalingDecision *log = palloc(sizeof(ap_shared->scaling_log));
	ApOutput out;
	int64 count;

	ap_output_begin(&out, fcinfo);
	ap_lock();
	count = ap_shared->decisions;
	memcpy(log, ap_shared->scaling_log,
		   sizeof(ApScalingDecision) * Min(count, AP_SCALING_LOG_SIZE));
	ap_unlock();

	for (int64 i = Max(count - AP_SCALING_LOG_SIZE, 0); i < count; i++)
	{
		const ApScalingDecision *decision = &log[i % AP_SCALING_LOG_SIZE];

		if (!ap_key_equal(decision->database, ap_db->node.key))
			continue;
		ap_put_int64(&out, decision->decided_at);
		ap_put_text(&out, decision->pool);
		ap_put_int32(&out, decision->before);
		ap_put_int32(&out, decision->after);
		ap_put_text(&out, ap_scaling_reason_name(decision->reason));
		ap_put(&out, Float8GetDatum(decision->throughput));
		ap_output_row(&out);
	}
	return (Datum) 0;
}

/*
 * _stat_server() returns one row on the server's workers and shared memory.  It
 * takes the lock.
 */
AP_SQL_FUNCTION(asyncpool_stat_server)
{
	ApScheduler scheduler;
	ApPass *pass;
	ApOutput out;
	int launcher;
	int64 memory;

	ap_output_begin(&out, fcinfo);
	ap_kept_collect();
	pass = ap_lock();
	scheduler = *pass->scheduler;
	launcher = ap_shared->launcher_pid;
	memory = ap_memory_in_use();
	ap_unlock();

	ap_put(&out, BoolGetDatum(ap_preloaded));
	ap_put_if(&out, launcher != 0, Int32GetDatum(launcher));
	ap_put_int32(&out, scheduler.crew.total);
	ap_put_int32(&out, ap_max_workers());
	ap_put_int64(&out, scheduler.start_failures);
	ap_put_int64(&out, memory);
	ap_put_int64(&out, ap_max_memory());
	ap_output_row(&out);
	return (Datum) 0;
}
