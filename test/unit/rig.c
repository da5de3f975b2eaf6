/*-------------------------------------------------------------------------
 *
 * rig.c
 *	  Memory, passes and the journal for tests of the scheduler's core.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres_fe.h"
#include "rig.h"
#include "scheduler/dispatch.h"
#include "scheduler/graph.h"
#include "scheduler/job.h"
#include "scheduler/outside.h"
#include "scheduler/pool.h"
#include "scheduler/ties.h"
#include "tap.h"

Rig rig;

static Process administrator = {.proc = AP_NO_PROC};
static JobRow *rows;
static int row_capacity;

void
rig_fail(const char *fmt, ...)
{
	char message[256];
	va_list args;

	va_start(args, fmt);
	vsnprintf(message, sizeof(message), fmt, args);
	va_end(args);
	ok(false, "%s: %s", rig.context ? rig.context : "fault", message);
	exit(done_testing());
}

/* Chunks come dirty, since the server's do. */
void
rig_supply_chunks(ApArena *arena)
{
	while (!ap_arena_has_room(arena))
		ap_chunks[arena->chunks++] =
			memset(pg_malloc(AP_CHUNK_SIZE), 0xa5, AP_CHUNK_SIZE);
}

void
rig_free_chunks(ApArena *arena)
{
	while (arena->chunks > 0)
		pg_free(ap_chunks[--arena->chunks]);
}

void
rig_open(void)
{
	rig = (Rig){.scheduler.launcher_at = AP_NEVER,
				.now = 1000 * RIG_SECOND,
				.patience = PG_INT64_MAX};
	rig.database = ap_database_open(rig_lock(&administrator), ap_key(1, 1));
	rig.database->next_id = 1;
}

void
rig_collect_trash(void)
{
	ApPass *pass = rig_lock(&administrator);
	ApSpawn *spawn;

	while ((spawn = ap_at(rig.scheduler.trash)) != NULL)
	{
		ap_list_remove(&rig.scheduler.trash, spawn, link);
		ap_delete(pass, spawn);
	}
}

/*
 * Drops the database, once its workers and transactions are gone.  Returns the
 * bytes that are still in use.
 */
int64
rig_close(void)
{
	ApPass *pass = rig_lock(&administrator);
	int64 cursor = 0;

	for (int i = 1; i < Min(rig.database->next_id, row_capacity); i++)
		pg_free(unconstify(int64 *, rows[i].spec.dependencies));
	pg_free(rows);
	rows = NULL;
	row_capacity = 0;

	rig.observer = NULL;
	rig.database->dropped = true;
	while (ap_database_sweep(pass, rig.database, &cursor))
		rig_work(&administrator, PG_INT64_MAX);
	ap_dispatch(pass);
	rig_collect_trash();
	ap_database_unreference(rig.database);
	while (ap_database_tidy(pass, rig.database))
		;
	rig_free_chunks(&rig.scheduler.arena);
	return rig.scheduler.arena.used;
}

/* A pool that has a range of sizes is held at the lowest. */
void
rig_configure(int pool, ApPoolConfig config)
{
	ApPass *pass = rig_lock(&administrator);
	char name[AP_POOL_NAME_SIZE];

	snprintf(name, sizeof(name), "pool %d", pool);
	rig.pools[pool] = ap_pool_open(pass, rig.database, name);

	/* Or any backlog would wake the launcher, and hide a missing call. */
	rig.pools[pool]->watched = true;
	ap_pool_configure(pass, rig.pools[pool], &config);
	if (config.min_workers < config.max_workers)
		ap_pool_set_target(pass, rig.pools[pool], config.min_workers);
	rig_unlock(&administrator);
}

ApPass *
rig_lock(Process *process)
{
	rig_supply_chunks(&rig.scheduler.arena);
	process->pass.scheduler = &rig.scheduler;
	process->pass.now = process->pass.tick = rig.now;
	return &process->pass;
}

/* Delivers the pass's wake-ups, and tells the observer. */
void
rig_report(Process *process, EventKind kind, int64 id, int64 value)
{
	rig.latches |= process->pass.wake;
	rig.launcher_latch |= process->pass.wake_launcher;
	process->pass.wake = 0;
	process->pass.wake_launcher = false;
	if (rig.observer)
		rig.observer(&(Event){kind, process->proc, id, value});
}

void
rig_work(Process *process, int64 steps)
{
	if (!rig_is_busy(process))
		return;
	for (; rig_is_busy(process) && steps > 0; steps--, rig.steps++)
		ap_graph_work(&process->pass, 1);
	rig_report(process, EVENT_PROGRESS, 0, 0);
}

/* Ends a stay under the lock; also resumes a busy process. */
void
rig_unlock(Process *process)
{
	ApPass *pass = rig_lock(process);

	rig_work(process, rig.patience);
	ap_dispatch(pass);
	rig_report(process, EVENT_PROGRESS, 0, 0);
}

/* Reports an operation's last event, and unlocks. */
void
rig_conclude(Process *process, EventKind kind, int64 id, int64 value)
{
	rig_report(process, kind, id, value);
	rig_unlock(process);
}

/* Returns the new job's id. */
int64
rig_add_row(const JobSpec *spec)
{
	int64 number = rig.database->next_id++;
	size_t size = sizeof(int64) * spec->dependency_count;

	if (number >= row_capacity)
	{
		int capacity = (int) number * 2 + 64;

		rows = pg_realloc(rows, sizeof(JobRow) * capacity);
		memset(rows + row_capacity, 0,
			   sizeof(JobRow) * (capacity - row_capacity));
		row_capacity = capacity;
	}
	rows[number] = (JobRow){.spec = *spec, .turn = number};
	rows[number].spec.dependencies =
		size ? memcpy(pg_malloc(size), spec->dependencies, size) : NULL;
	return spec->spawn ? AP_FIRST_SPAWNED_ID + number : number;
}

JobRow *
rig_row(int64 id)
{
	return &rows[rig_number(id)];
}

static void
copy_outcome(JobRow *row, const ApJob *job)
{
	row->state = job->state;
	row->cause = job->cause;
	row->attempts = job->attempts;
	row->removed = job->removed;
	if (job->ties)
		row->expired = ap_job_ties(job)->expired;
	if (ap_job_expects_signal(job))
		row->signaled |= ap_job_outside(job)->signaled;
	else if (!ap_state_is_final(job->state))
		row->work_done = ap_job_work_is_done(job);
}

void
rig_write_row(const ApJob *job)
{
	copy_outcome(rig_row(ap_job_id(job)), job);
}

/* NULL if it has left memory */
ApJob *
rig_job(int64 id)
{
	return ap_job_find(rig.database, id);
}

/* A job as users see it: from memory if it is there, or else from its row */
JobRow
rig_inspect(int64 id)
{
	JobRow row = *rig_row(id);
	ApJob *job = rig_job(id);

	if (job)
		copy_outcome(&row, job);
	return row;
}

/* The rig runs one process at a time, so whoever runs has the lock. */
bool
ap_lock_is_held(void)
{
	return true;
}

/* Serves as ApLog.current_subtransaction; the rig has only savepoints. */
SubTransactionId
rig_subtransaction(void)
{
	return TopSubTransactionId;
}
