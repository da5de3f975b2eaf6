/*-------------------------------------------------------------------------
 *
 * gauges.c
 *	  Measuring pools, and resizing them as the scaling policy says.
 *
 * The launcher looks at the wait events of a pool's workers several times a
 * sample, and at their processor time, and likewise at the clients that the
 * pool gives way to.  A pool is measured only while it
 * has work, and has a gauge only while it has workers, so the cost does not
 * grow with the number of pools.  All that is kept here is the launcher's own,
 * and can be lost.  The scheduler's lock is taken for one pool at a time, and
 * system calls are made without it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/clock.h"
#include "miscadmin.h"
#include "process/gauges.h"
#include "process/host.h"
#include "process/neighbours.h"
#include "scheduler/condition.h"
#include "scheduler/dispatch.h"
#include "scheduler/pool.h"
#include "shared/segment.h"
#include "sizing/yield.h"
#include "storage/lock.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#define PROBES_PER_SAMPLE 4

/* The longest time between probes, even if a pool's samples are far apart */
#define MAX_PROBE_INTERVAL (USECS_PER_SEC / 4)

/* How often processors are counted, since a container's quota can change */
#define RECOUNT_INTERVAL (10 * USECS_PER_SEC)

/* A pool whose workers keep a resource this busy is a rival to other pools. */
#define RIVAL_USE 0.05

typedef struct Gauge
{
	int64 pool; /* its number; the hash key */
	ApKey database;
	bool measuring;
	bool yields;
	ApScaler scaler;
	ApYield yield;

	/* The time, and the pool's counters, at the start of the sample */
	int64 sampled_tick;
	int64 attempts_ended;
	int64 exec_time;
	int64 admitted_from_clients;

	ApProcessTimes times; /* of its workers, since then */
	int probes;
	ApScalingSample sample; /* being added up */

	bool row_wait;		   /* was seen at the latest probe */
	int64 glanced_tick;	   /* 0 unless glances are being taken */
	int64 ended_at_glance; /* the pool's attempts_ended */
} Gauge;

/* What the launcher last saw of a process */
typedef struct Meter
{
	int pid;
	int64 pool;
	ApProcessTimes times;
} Meter;

static HTAB *gauges = NULL;
static Meter *meters = NULL; /* by proc */
static int processors;
static int rivals; /* measured pools for which is_rival() is true */

#define database_key(pool) (((ApDatabase *) ap_at((pool)->database))->node.key)

static Gauge *
find_gauge(int64 pool)
{
	return hash_search(gauges, &pool, HASH_FIND, NULL);
}

/*
 * Credits each pool with the processor time of its workers.  This makes system
 * calls, so the caller must not hold the lock.
 */
static void
read_meters(const int *procs, int count)
{
	for (int i = 0; i < count; i++)
	{
		Meter *meter = &meters[procs[i]];
		Gauge *gauge = find_gauge(meter->pool);
		ApProcessTimes times = ap_host_process_times(meter->pid, meter->times);

		if (gauge && times.running >= 0 && meter->times.running >= 0)
		{
			gauge->times.running = Max(gauge->times.running, 0) +
								   times.running - meter->times.running;
			gauge->times.starved +=
				Max(times.starved - meter->times.starved, 0);
		}
		meter->times = times;
	}
}

/* Does the pool take a share of what clients leave over? */
static bool
is_rival(const Gauge *gauge)
{
	const ApYield *yield = &gauge->yield;

	return gauge->measuring && gauge->yields &&
		   (yield->pause_ratio > 0 ||
			yield->processors.taken + yield->storage.taken > RIVAL_USE);
}

/*
 * Adds what clients are doing to the samples of the pools that give way, and
 * counts the rivals.  The caller must not hold the lock.
 */
static void
probe_clients(void)
{
	HASH_SEQ_STATUS status;
	Gauge *gauge;

	rivals = 0;
	hash_seq_init(&status, gauges);
	while ((gauge = hash_seq_search(&status)) != NULL)
	{
		if (gauge->measuring && gauge->yields)
		{
			ApClientLoad load = ap_neighbours_look();

			gauge->sample.clients.running += load.running;
			gauge->sample.clients.starved += load.starved;
			gauge->sample.clients.storing += load.storing;
			rivals += is_rival(gauge);
		}
	}
}

static void
probe_worker(const ApPass *pass, const ApWorker *worker, Gauge *gauge)
{
	ApScalingSample *sample = &gauge->sample;
	uint32 wait_event =
		((volatile PGPROC *) GetPGProcByNumber(worker->proc))->wait_event_info;
	uint32 wait_class = wait_event & AP_WAIT_CLASS_MASK;

	sample->storing += ap_is_storage_wait(wait_event);

	/* A job that has waited longer is not queuing behind brief ones. */
	if (pass->tick - worker->job_started_tick < AP_GLANCE_INTERVAL)
		gauge->row_wait |= wait_event == (PG_WAIT_LOCK | LOCKTAG_TRANSACTION) ||
						   wait_event == (PG_WAIT_LOCK | LOCKTAG_TUPLE);

	/* A worker that is between two short jobs counts as computing. */
	if (wait_class == 0 || worker->state == AP_WORKER_AWAKE)
		sample->computing++;
	else if (wait_class == PG_WAIT_LOCK || wait_class == PG_WAIT_LWLOCK)
		sample->contending++;
	else
		sample->sleeping++;
}

/*
 * Adds each busy worker's wait event to its pool's sample.  Lists in "procs"
 * the processes whose meters are to be read, and returns how many there are.
 */
static int
probe_workers(ApPass *pass, int *procs)
{
	int count = 0;

	ap_tree_foreach(ApWorker, worker, &pass->scheduler->workers)
	{
		ApPool *pool = worker->lane ? ap_lane_pool(ap_at(worker->lane)) : NULL;
		Gauge *gauge = pool ? find_gauge(ap_pool_number(pool)) : NULL;
		Meter *meter;

		if (gauge == NULL || worker->proc == AP_NO_PROC)
			continue;
		meter = &meters[worker->proc];
		if (!gauge->measuring || worker->state == AP_WORKER_STARTING)
		{
			meter->pid = 0;
			continue;
		}
		if (worker->state == AP_WORKER_RUNNING ||
			worker->state == AP_WORKER_AWAKE)
			probe_worker(pass, worker, gauge);
		if (meter->pid != ap_shared->processes[worker->proc].pid)
			*meter = (Meter){ap_shared->processes[worker->proc].pid, 0, {-1}};
		meter->pool = gauge->pool;
		procs[count++] = worker->proc;
	}
	return count;
}

/* Sets the pool's target, and if that is a change, adds it to the log. */
static void
resize(ApPass *pass, ApPool *pool, int target, ApScalingReason reason,
	   double throughput)
{
	ApScalingDecision *decision =
		&ap_shared->scaling_log[ap_shared->decisions % AP_SCALING_LOG_SIZE];
	int before = pool->target;

	ap_pool_set_target(pass, pool, target);
	if (pool->target == before)
		return;
	*decision = (ApScalingDecision){pass->now, database_key(pool), "",
									before,	   pool->target,	   reason,
									throughput};
	strlcpy(decision->pool, pool->name, sizeof(decision->pool));
	ap_shared->decisions++;
}

static void
begin_sample(ApPass *pass, ApPool *pool, Gauge *gauge)
{
	memset(&gauge->sample, 0, sizeof(gauge->sample));
	gauge->probes = 0;
	gauge->times = (ApProcessTimes){-1};
	gauge->sampled_tick = pass->tick;
	gauge->attempts_ended = pool->attempts_ended;
	gauge->exec_time = pool->stats.exec_time;
	gauge->admitted_from_clients = pool->admitted_from_clients;
	gauge->yields = pool->config.yield_to_clients;
	pool->found_full = false;
}

static void
stop_yielding(ApPass *pass, ApPool *pool, Gauge *gauge)
{
	gauge->yield = (ApYield){0};
	ap_pool_set_pauses(pass, pool, 0);
}

static void
end_sample(ApPass *pass, ApPool *pool, Gauge *gauge)
{
	ApScalingSample *sample = &gauge->sample;
	double seconds =
		(double) (pass->tick - gauge->sampled_tick) / USECS_PER_SEC;
	ApScalingReason reason;

	sample->now = pass->tick;
	sample->elapsed = pass->tick - gauge->sampled_tick;
	sample->sample_interval = pool->config.sample_interval;
	sample->cooldown = pool->config.cooldown;
	sample->min_workers = pool->config.min_workers;
	sample->max_workers = pool->config.max_workers;
	sample->processors = processors;
	sample->workers =
		ap_crew_available(&pool->crew) - pool->crew.in[AP_WORKER_STARTING];
	sample->busy =
		pool->crew.in[AP_WORKER_RUNNING] + pool->crew.in[AP_WORKER_AWAKE];
	sample->ready =
		pool->crew.in[AP_WORKER_RESTING] > 0 ?
			0 :
			Min(pool->offered, ap_pool_starts_allowed(pool, pass->tick));
	sample->completed = pool->attempts_ended - gauge->attempts_ended;
	sample->computing /= gauge->probes;
	sample->sleeping /= gauge->probes;
	sample->contending /= gauge->probes;
	sample->storing /= gauge->probes;
	sample->cpu =
		gauge->times.running < 0 ? -1 : gauge->times.running / seconds;
	sample->starved = gauge->times.starved / seconds;
	sample->queue_full = pool->found_full;

	/* stat_reset() may have zeroed the first of these. */
	sample->job_time = Max(pool->stats.exec_time - gauge->exec_time, 0);
	sample->submitted =
		pool->admitted_from_clients - gauge->admitted_from_clients;
	sample->clients.running /= gauge->probes;
	sample->clients.starved /= gauge->probes;
	sample->clients.storing /= gauge->probes;
	sample->rivals = Max(rivals - is_rival(gauge), 0);

	if (pool->config.yield_to_clients)
		ap_yield_step(&gauge->yield, sample);
	else
		stop_yielding(pass, pool, gauge);
	ap_pool_set_pauses(pass, pool, gauge->yield.pause_ratio);
	sample->ceiling = gauge->yield.ceiling;
	reason = ap_scaler_step(&gauge->scaler, sample);
	resize(pass, pool, gauge->scaler.target, reason,
		   (double) sample->completed / seconds);
	begin_sample(pass, pool, gauge);
}

/*
 * Gives the policy a glance, if it wants them and one is due.  Returns the tick
 * of the next, or AP_NEVER.
 */
static int64
glance_at_pool(ApPass *pass, ApPool *pool, Gauge *gauge)
{
	ApScalingSample glance = {.now = pass->tick,
							  .elapsed = pass->tick - gauge->glanced_tick,
							  .sample_interval = pool->config.sample_interval,
							  .workers = ap_crew_available(&pool->crew),
							  .completed =
								  pool->attempts_ended - gauge->ended_at_glance,
							  .row_wait = gauge->row_wait};
	ApScalingReason reason = AP_SCALE_HOLD;

	if (pool->offered == 0 || glance.workers < 2 ||
		!ap_scaler_wants_glance(&gauge->scaler, pool->config.min_workers))
	{
		gauge->glanced_tick = 0;
		return AP_NEVER;
	}
	if (glance.elapsed < AP_GLANCE_INTERVAL)
		return gauge->glanced_tick + AP_GLANCE_INTERVAL;

	if (gauge->glanced_tick != 0)
		reason = ap_scaler_glance(&gauge->scaler, &glance);
	if (reason != AP_SCALE_HOLD)
	{
		resize(pass, pool, gauge->scaler.target, reason,
			   (double) glance.completed * USECS_PER_SEC / glance.elapsed);
		begin_sample(pass, pool, gauge);
	}
	gauge->glanced_tick = pass->tick;
	gauge->ended_at_glance = pool->attempts_ended;
	return pass->tick + AP_GLANCE_INTERVAL;
}

/*
 * Begins, continues or ends the pool's sample, and resizes the pool if that is
 * called for.  Returns the tick at which to look at it again.
 */
static int64
sample_pool(ApPass *pass, ApPool *pool, Gauge *gauge)
{
	bool has_work = pool->crew.in[AP_WORKER_RUNNING] > 0 ||
					pool->crew.in[AP_WORKER_WAITING] > 0 ||
					(pool->offered > 0 && !ap_pool_is_stopped(pool) &&
					 !ap_condition_holds_back(pool, pass->tick));
	int initial =
		ap_initial_size(pool->config.min_workers, pool->config.max_workers);
	int64 interval;
	int64 next_tick;

	if (pool->shrank && ap_crew_available(&pool->crew) < pool->target)
		resize(pass, pool,
			   Max(ap_crew_available(&pool->crew), Min(initial, pool->target)),
			   AP_SCALE_IDLE, 0);
	pool->shrank = false;
	if (gauge->scaler.target != pool->target)
		ap_scaler_init(&gauge->scaler, pool->target);

	/* A lull between two probes is not the end of the work. */
	has_work |=
		gauge->measuring && pool->attempts_ended != gauge->attempts_ended;
	has_work &= pool->crew.total > 0;
	if (has_work && !gauge->measuring)
	{
		ap_scaler_begin_work(&gauge->scaler);
		gauge->glanced_tick = 0;
		begin_sample(pass, pool, gauge);
	}
	else if (has_work)
		gauge->probes++;
	gauge->measuring = pool->watched = has_work;
	if (!has_work)
	{
		stop_yielding(pass, pool, gauge);
		if (pool->target < initial)
			resize(pass, pool, initial, AP_SCALE_IDLE, 0);
		return AP_NEVER;
	}

	interval =
		ap_scaler_next_sample(&gauge->scaler, pool->config.sample_interval);
	if (gauge->probes > 0 && pass->tick - gauge->sampled_tick >= interval)
		end_sample(pass, pool, gauge);
	next_tick = glance_at_pool(pass, pool, gauge);
	gauge->row_wait = false;

	interval =
		ap_scaler_next_sample(&gauge->scaler, pool->config.sample_interval);
	next_tick = Min(next_tick, gauge->sampled_tick + interval);
	return Min(next_tick, pass->tick + Min(interval / PROBES_PER_SAMPLE,
										   MAX_PROBE_INTERVAL));
}

static bool
is_fixed(const ApPool *pool)
{
	return pool->config.min_workers == pool->config.max_workers;
}

/* Makes a gauge for each pool that has a worker and whose size is not fixed. */
static void
add_gauges(void)
{
	Gauge missing[64];
	ApPass *pass = ap_lock();
	int count = 0;

	ap_tree_foreach(ApWorker, worker, &pass->scheduler->workers)
	{
		ApPool *pool = worker->lane ? ap_lane_pool(ap_at(worker->lane)) : NULL;

		if (pool && is_fixed(pool))
			pool->watched = true;
		else if (pool && count < (int) lengthof(missing) &&
				 find_gauge(ap_pool_number(pool)) == NULL)
			missing[count++] =
				(Gauge){ap_pool_number(pool), database_key(pool)};
	}
	ap_unlock();

	for (int i = 0; i < count; i++)
		*(Gauge *) hash_search(gauges, &missing[i].pool, HASH_ENTER, NULL) =
			missing[i];
}

/* Returns the gauge's pool, or NULL if it has gone. */
static ApPool *
pool_of(ApPass *pass, const Gauge *gauge)
{
	ApDatabase *database =
		ap_tree_find(&pass->scheduler->databases, gauge->database);

	return database ? ap_tree_find(&database->pools, ap_key(gauge->pool, 0)) :
					  NULL;
}

static void
report(const ApScalingDecision *decision)
{
	elog(DEBUG1, "asyncpool launcher resized pool \"%s\" from %d to %d: %s",
		 decision->pool, decision->before, decision->after,
		 ap_scaling_reason_name(decision->reason));
}

static void
initialize(void)
{
	HASHCTL control = {.keysize = sizeof(int64), .entrysize = sizeof(Gauge)};

	gauges =
		hash_create("asyncpool gauges", 16, &control, HASH_ELEM | HASH_BLOBS);
	meters =
		MemoryContextAllocZero(TopMemoryContext, sizeof(Meter) * MaxBackends);
}

/*
 * Probes the pools that have workers, resizes those whose sample is complete,
 * and returns the tick at which to be called again.  The launcher calls it
 * without the lock.
 */
int64
ap_gauges_resize_pools(void)
{
	static int64 recount_tick = 0;
	int *procs = palloc(sizeof(int) * MaxBackends);
	int64 next_tick = AP_NEVER;
	HASH_SEQ_STATUS status;
	Gauge *gauge;
	ApPass *pass;
	int count;

	if (gauges == NULL)
		initialize();
	add_gauges();
	if (hash_get_num_entries(gauges) > 0 && ap_tick() >= recount_tick)
	{
		processors = ap_host_processors();
		recount_tick = ap_tick() + RECOUNT_INTERVAL;
	}

	pass = ap_lock();
	count = probe_workers(pass, procs);
	ap_unlock();
	read_meters(procs, count);
	probe_clients();

	hash_seq_init(&status, gauges);
	while ((gauge = hash_seq_search(&status)) != NULL)
	{
		ApPool *pool;
		int64 logged = ap_shared->decisions; /* only we change it */
		bool needed;

		pass = ap_lock();
		pool = pool_of(pass, gauge);
		if (pool && !is_fixed(pool))
			next_tick = ap_earlier(next_tick, sample_pool(pass, pool, gauge));
		needed = pool && !is_fixed(pool) && pool->crew.total > 0;
		ap_unlock();

		while (logged < ap_shared->decisions)
			report(&ap_shared->scaling_log[logged++ % AP_SCALING_LOG_SIZE]);
		if (!needed)
			hash_search(gauges, &gauge->pool, HASH_REMOVE, NULL);
	}
	return next_tick;
}
