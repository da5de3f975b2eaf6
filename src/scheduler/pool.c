/*-------------------------------------------------------------------------
 *
 * pool.c
 *	  Databases, pools and lanes: finding, making and freeing them.
 *
 * These are made on first use and freed only by ap_database_tidy(), so a
 * pointer to one is good for as long as the lock is held, and beyond that if
 * it has a job, a worker or a reference.
 *
 * Everything here runs under the scheduler's lock, unless it says otherwise.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "scheduler/condition.h"
#include "scheduler/dispatch.h"
#include "scheduler/graph.h"
#include "scheduler/job.h"
#include "scheduler/outside.h"
#include "scheduler/pool.h"
#include "scheduler/run.h"

StaticAssertDecl(sizeof(ApPool) <= AP_MAX_RECORD &&
					 sizeof(ApDatabase) <= AP_MAX_RECORD,
				 "record too large for the arena");

/*
 * Finds or makes the database with that key, and returns it with a new
 * reference.  The caller has taken the lock in a way that allows allocating.
 */
ApDatabase *
ap_database_open(ApPass *pass, ApKey key)
{
	ApTree *databases = &pass->scheduler->databases;
	ApDatabase *database = ap_tree_find(databases, key);

	if (database == NULL)
	{
		database = ap_new(pass, ApDatabase);
		ap_tree_insert(databases, &database->node, key);
		database->number = ++pass->scheduler->counter;
		database->cron_at = database->oldest_at = AP_NEVER;
	}
	ap_database_retain(database);
	return database;
}

/*
 * Has the pass wake the database's maintainer or, if there is none, the
 * launcher.  The caller holds the lock.
 */
void
ap_database_call_maintainer(ApPass *pass, ApDatabase *database)
{
	ApWorker *maintainer = ap_at(database->maintainer);

	if (maintainer)
		pass->wake |= ap_channel(maintainer->proc);
	else
		pass->wake_launcher = true;
}

/*
 * Makes sure that the launcher is awake at the given time on the wall clock.
 * The caller holds the lock.
 */
void
ap_launcher_call_by(ApPass *pass, int64 time)
{
	if (time < pass->scheduler->launcher_at)
	{
		pass->scheduler->launcher_at = time;
		pass->wake_launcher = true;
	}
}

/*
 * Discards the next job of a dropped database, unless a worker or a transaction
 * still has it.  *cursor starts at 0.  Returns false once it is beyond the last
 * job.  The caller holds the lock.
 */
bool
ap_database_sweep(ApPass *pass, ApDatabase *database, int64 *cursor)
{
	ApJob *job = ap_job_seek(database, *cursor);

	if (job == NULL)
		return false;

	*cursor = ap_job_id(job) + 1;
	if (job->holder != AP_NO_PROC || job->worker)
		return true;
	if (!ap_state_is_final(job->state))
		ap_job_conclude(pass, job, AP_JOB_CANCELED, true);
	job->unrecorded = false;
	ap_graph_add_chores(pass, job, AP_CHORE_DETACH);
	ap_job_forget(pass, job);
	return true;
}

static void
tidy_lane(ApPass *pass, ApPool *pool, ApLane *lane)
{
	if (lane->jobs > 0 || lane->reserved > 0 || lane->crew.total > 0)
		return;
	ap_lane_set_suspect(lane, false);
	ap_lane_strip(pass, lane);
	if (lane->handler)
		ap_handler_close(pass, ap_at(lane->handler));
	ap_tree_remove(&pool->lanes, &lane->by_role);
	ap_delete(pass, lane);
}

static void
tidy_pool(ApPass *pass, ApDatabase *database, ApPool *pool)
{
	/* Among other things, this takes a pool without jobs out of line. */
	ap_pool_dispatch(pass, pool);

	if ((database->dropped || !pool->config.exists) && pool->lanes.count == 0 &&
		pool->accounts[AP_BY_GROUP].count + pool->accounts[AP_BY_ROLE].count ==
			0 &&
		pool->references == 0)
	{
		ap_tree_remove(&database->pools, &pool->node);
		ap_tree_remove(&database->pool_names, &pool->by_name);
		ap_condition_free(pass, pool);
		ap_delete(pass, pool);
	}
}

/*
 * Looks at the database's next lane or pool, and frees it if it is unused.
 * After the last one it returns false and starts over, and it may then have
 * freed the database itself.  Only the launcher calls this, under the lock.
 */
bool
ap_database_tidy(ApPass *pass, ApDatabase *database)
{
	ApPool *pool =
		ap_tree_seek(&database->pools, ap_key(database->tidy_pool, 0));

	if (pool)
	{
		ApLane *lane =
			ap_tree_seek(&pool->lanes, ap_key(database->tidy_role, 0));

		if (lane == NULL && database->dropped && ap_accounts_sweep(pass, pool))
			return true;
		database->tidy_pool = ap_pool_number(pool) + (lane ? 0 : 1);
		database->tidy_role = lane ? lane->by_role.key.major + 1 : 0;
		if (lane)
			tidy_lane(pass, pool, lane);
		else
			tidy_pool(pass, database, pool);
		return true;
	}

	database->tidy_pool = 0;
	if (database->dropped && database->references == 0 &&
		database->pools.count == 0 && database->scheduled.count == 0 &&
		database->spawned.count == 0 && database->handlers.count == 0)
	{
		if (database->runs.count > 0)
		{
			ap_run_drop(pass, database, ap_tree_first(&database->runs));
			return true;
		}
		ap_tree_remove(&pass->scheduler->databases, &database->node);
		ap_delete(pass, database);
	}
	return false;
}

static ApKey
name_key(const char *name)
{
	return ap_key(ap_hash_name(name, strlen(name), 0), 0);
}

/*
 * Returns the record of that name, or NULL; its configuration says whether the
 * pool exists.  The caller holds the lock.
 */
ApPool *
ap_pool_find(ApDatabase *database, const char *name)
{
	ApKey key = name_key(name);

	for (ApNode *node = ap_tree_seek(&database->pool_names, key);
		 node && ap_key_equal(node->key, key); node = ap_tree_next(node))
	{
		ApPool *pool = ap_node_owner(ApPool, by_name, node);

		if (strcmp(pool->name, name) == 0)
			return pool;
	}
	return NULL;
}

/*
 * Finds or makes the record of that name, and returns it.  A new one's
 * configuration says that the pool does not exist.  The caller has taken the
 * lock in a way that allows allocating.
 */
ApPool *
ap_pool_open(ApPass *pass, ApDatabase *database, const char *name)
{
	ApPool *pool = ap_pool_find(database, name);

	if (pool == NULL)
	{
		pool = ap_new(pass, ApPool);
		ap_tree_insert(&database->pools, &pool->node,
					   ap_key(++pass->scheduler->counter, 0));
		strlcpy(pool->name, name, sizeof(pool->name));
		ap_node_init(pool, by_name);
		ap_node_init(pool, by_need);
		ap_tree_insert(&database->pool_names, &pool->by_name,
					   name_key(pool->name));
		pool->database = ap_ref(database);
		pool->editor = AP_NO_PROC;
		pool->hash_seed = (uint64) (pass->now ^ pass->tick);
		pool->stats.reset_at = pass->now;
	}
	return pool;
}

/*
 * Returns the pool's configuration as the given process's transaction sees it.
 * The caller holds the lock.
 */
const ApPoolConfig *
ap_pool_config(const ApPool *pool, int proc)
{
	return pool->editor == proc ? &pool->edited : &pool->config;
}

/*
 * Puts a configuration into effect, and wakes every process that waits.  If it
 * says that the pool does not exist, resets the statistics.  If it has a
 * condition, ap_condition_reserve() must have been called.  The caller holds
 * the lock.
 */
void
ap_pool_configure(ApPass *pass, ApPool *pool, const ApPoolConfig *config)
{
	bool new_condition = !ap_same_condition(config, &pool->config);

	if (!config->exists)
	{
		pool->stats = (ApPoolStats){.reset_at = pass->now};
		pool->target = 0;
	}
	else if (!pool->config.exists)
		pool->target =
			ap_initial_size(config->min_workers, config->max_workers);
	if (config->rate_limit != pool->config.rate_limit)
		pool->next_start_tick = 0;
	pool->config = *config;
	if (new_condition)
		ap_condition_restart(pass, pool);
	ap_pool_set_target(pass, pool, Max(pool->target, config->min_workers));

	/* The launcher's next sample brings the pauses back if they still apply. */
	ap_pool_set_pauses(pass, pool, 0);

	/* Anything that anyone waits for may have changed. */
	pass->wake = PG_UINT64_MAX;
	pass->wake_launcher = true;
}

/*
 * Sets the pool's number of places, within 1 and max_workers.  The caller holds
 * the lock.
 */
void
ap_pool_set_target(ApPass *pass, ApPool *pool, int target)
{
	pool->target = Min(Max(target, 1), pool->config.max_workers);
	ap_pool_touch(pass, pool);
}

/*
 * Returns whether the pool is stopped.  stop() takes effect at once; start()
 * only at commit.  The caller holds the lock.
 */
bool
ap_pool_is_stopped(const ApPool *pool)
{
	return pool->config.stopped ||
		   (pool->editor != AP_NO_PROC && pool->edited.stopped);
}

/*
 * Returns whether any job belongs to the pool.  Unlike "depth", this counts
 * finished jobs that a transaction is about to revive.  The caller holds the
 * lock.
 */
bool
ap_pool_has_jobs(const ApPool *pool)
{
	return pool->assigned > 0;
}

/*
 * Returns whether the pool has no job that is due, in an attempt, awaiting a
 * retry or about to end.  Chores pending in the database may still make more
 * jobs ready.  The caller holds the lock.
 */
bool
ap_pool_is_drained(const ApPool *pool)
{
	return pool->jobs[AP_JOB_READY] + pool->jobs[AP_JOB_PARKED] +
			   pool->jobs[AP_JOB_RUNNING] + pool->jobs[AP_JOB_CUT_OFF] +
			   pool->retrying + pool->ending ==
		   0;
}

/*
 * Finds or makes the lane that the job would have in that pool and with that
 * owner, and returns it.  The caller has taken the lock in a way that allows
 * allocating.
 */
ApLane *
ap_lane_for_job(ApPass *pass, ApPool *pool, uint32 role, const ApJob *job)
{
	ApHandler *handler = ap_job_handler(job);

	/*
	 * The lanes of a handler come after those of workers.  References are even,
	 * and halving one keeps the key positive.
	 */
	ApKey key = ap_key(((int64) (ap_ref(handler) / 2) << 32) + role, 0);
	ApLane *lane = ap_tree_find(&pool->lanes, key);

	if (lane == NULL)
	{
		lane = ap_new(pass, ApLane);
		ap_node_init(lane, by_urgency);
		ap_tree_insert(&pool->lanes, &lane->by_role, key);
		lane->pool = ap_ref(pool);
		lane->handler = ap_ref(handler);
		if (handler)
			handler->references++;
		lane->served_tick = pass->tick;
		ap_lane_equip(pass, lane);
	}
	return lane;
}

/*
 * Adds a lane to those that its database's maintainer is to look into, or takes
 * it off that list.  The caller holds the lock.
 */
void
ap_lane_set_suspect(ApLane *lane, bool suspect)
{
	ApDatabase *database = ap_pool_database(ap_lane_pool(lane));

	if (suspect && !lane->suspect)
		ap_list_append(&database->suspect_lanes, lane, in_suspects);
	else if (!suspect && lane->suspect)
		ap_list_remove(&database->suspect_lanes, lane, in_suspects);
	lane->suspect = suspect;
}
