/*-------------------------------------------------------------------------
 *
 * worker.c
 *	  Workers, as the scheduler sees them.
 *
 *	 STARTING --> AWAKE <--> RUNNING <--> WAITING
 *				  |   ^
 *				  v   |			 from any but RUNNING and WAITING:
 *				  IDLE, RESTING		 --> LEAVING
 *
 * A worker that ends a job is AWAKE and keeps its place, so the dependent
 * that this makes ready goes to it and no other process is woken.
 *
 * Everything here runs under the scheduler's lock, unless it says otherwise.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "scheduler/dispatch.h"
#include "scheduler/graph.h"
#include "scheduler/job.h"
#include "scheduler/keys.h"
#include "scheduler/pool.h"
#include "scheduler/rest.h"
#include "scheduler/slots.h"
#include "scheduler/ties.h"
#include "scheduler/worker.h"

/* Before starting another process after one failed; doubles each time */
#define FIRST_PAUSE 50000
#define LONGEST_PAUSE 10000000

static void
count_in_crew(ApCrew *crew, ApWorkerState from, ApWorkerState to)
{
	crew->in[from]--;
	crew->in[to]++;
	crew->total = -crew->in[AP_WORKER_GONE];
}

/* Like ap_worker_set_state(), but for use while the pool is dispatched. */
static void
change_state(ApPass *pass, ApWorker *worker, ApWorkerState state)
{
	ApLane *lane = ap_at(worker->lane);

	Assert(ap_lock_is_held());
	if (lane)
	{
		if (worker->state == AP_WORKER_IDLE)
			ap_list_remove(&lane->idle, worker, idling);
		if (state == AP_WORKER_IDLE)
			ap_list_prepend(&lane->idle, worker, idling);
		count_in_crew(&lane->crew, worker->state, state);
		count_in_crew(&ap_lane_pool(lane)->crew, worker->state, state);
		count_in_crew(&pass->scheduler->crew, worker->state, state);
	}
	if (state == AP_WORKER_IDLE || worker->state == AP_WORKER_IDLE ||
		worker->state == AP_WORKER_STARTING)
		worker->state_tick = pass->tick;
	worker->state = state;
}

/*
 * Changes a worker's state, and has its pool dispatched.  While it is WAITING,
 * its job does not count against max_running, or it could block the jobs that
 * it waits for.  The caller holds the lock.
 */
void
ap_worker_set_state(ApPass *pass, ApWorker *worker, ApWorkerState state)
{
	ApLane *lane = ap_at(worker->lane);

	change_state(pass, worker, state);
	if (lane && worker->job)
		ap_job_set_place(pass, ap_at(worker->job),
						 state == AP_WORKER_WAITING ? AP_PLACE_NONE :
													  AP_PLACE_TAKEN);
	if (lane)
		ap_pool_touch(pass, ap_lane_pool(lane));
}

static void
join_lane(ApPass *pass, ApWorker *worker, ApLane *lane, ApWorkerState state)
{
	worker->lane = ap_ref(lane);
	worker->tenure_tick = lane->served_tick = pass->tick;
	worker->granted = true;
	ap_worker_set_state(pass, worker, state);
}

static void
leave_lane(ApPass *pass, ApWorker *worker)
{
	((ApLane *) ap_at(worker->lane))->served_tick = pass->tick;
	ap_worker_set_state(pass, worker, AP_WORKER_GONE);
}

/*
 * Makes and returns a STARTING worker for a lane or, given none, the database's
 * maintainer.  The caller has taken the lock in a way that allows allocating.
 */
ApWorker *
ap_worker_create(ApPass *pass, ApDatabase *database, ApLane *lane)
{
	ApWorker *worker = ap_new(pass, ApWorker);

	ap_tree_insert(&pass->scheduler->workers, &worker->node,
				   ap_key(++pass->scheduler->counter, 0));
	worker->database = ap_ref(database);
	worker->proc = AP_NO_PROC;
	worker->launched_at = pass->now;
	ap_database_retain(database);

	if (lane)
		join_lane(pass, worker, lane, AP_WORKER_STARTING);
	else
	{
		worker->state = AP_WORKER_STARTING;
		database->maintainer = ap_ref(worker);
	}
	return worker;
}

/*
 * Gives an idle worker to another lane of the same database and role, and wakes
 * it.  The caller holds the lock.
 */
void
ap_worker_move(ApPass *pass, ApWorker *worker, ApLane *lane)
{
	Assert(worker->state == AP_WORKER_IDLE);
	leave_lane(pass, worker);
	join_lane(pass, worker, lane, AP_WORKER_AWAKE);
	worker->state_tick = pass->tick;
	pass->wake |= ap_channel(worker->proc);
}

/*
 * Gives an idle worker a place, and wakes it to take a job.  The caller holds
 * the lock.
 */
void
ap_worker_wake(ApPass *pass, ApWorker *worker)
{
	Assert(worker->state == AP_WORKER_IDLE);
	change_state(pass, worker, AP_WORKER_AWAKE);
	worker->granted = true;
	pass->wake |= ap_channel(worker->proc);
}

/* Tells a worker that has no job to exit.  The caller holds the lock. */
void
ap_worker_dismiss(ApPass *pass, ApWorker *worker)
{
	Assert(worker->job == 0);
	ap_worker_set_state(pass, worker, AP_WORKER_LEAVING);
	pass->wake |= ap_channel(worker->proc);
}

static void
start_job(ApPass *pass, ApWorker *worker, ApJob *job)
{
	worker->job = ap_ref(job);
	worker->job_started_at = pass->now;
	worker->job_started_tick = pass->tick;
	job->worker = ap_ref(worker);
	change_state(pass, worker, AP_WORKER_RUNNING);
	ap_job_set_state(pass, job, AP_JOB_RUNNING);
}

/* Parts a worker from its job, whose state is for the caller to change. */
static ApJob *
stop_job(ApPass *pass, ApWorker *worker)
{
	ApJob *job = ap_at(worker->job);

	worker->job = job->worker = 0;
	change_state(pass, worker, AP_WORKER_AWAKE);
	ap_serial_stopped(pass, job);
	return job;
}

/*
 * Frees the record of a worker that is gone, or never came.  Any job that it
 * had is cut off, for the given reason.  The caller holds the lock.
 */
void
ap_worker_destroy(ApPass *pass, ApWorker *worker, ApCutoff cutoff)
{
	ApDatabase *database = ap_at(worker->database);

	if (worker->job)
	{
		ApJob *job = stop_job(pass, worker);

		if (worker->lane)
			job->cutoff = cutoff;
		job->changed_at = pass->now;
		ap_job_resume_waiting(pass, job);
	}

	if (worker->lane)
		leave_lane(pass, worker);
	else
		database->maintainer = 0;
	if (pass->scheduler->soloist == ap_ref(worker))
		pass->scheduler->soloist = 0;
	ap_database_unreference(database);
	ap_tree_remove(&pass->scheduler->workers, &worker->node);
	ap_delete(pass, worker);
	pass->wake_launcher = true;
}

static int64
pause_after(int failures)
{
	return Min((int64) FIRST_PAUSE << Min(failures, 20), LONGEST_PAUSE);
}

/*
 * Counts a process that died before it could do any work, holds off its
 * successor, and asks a maintainer to look into it.  The cause may be NULL.
 * The caller holds the lock, and goes on to destroy the record.
 */
void
ap_worker_note_failure(ApPass *pass, const ApWorker *worker,
					   const ApCause *cause)
{
	ApDatabase *database = ap_at(worker->database);
	ApLane *lane = ap_at(worker->lane);

	pass->scheduler->start_failures++;
	database->suspect = true;
	if (lane)
	{
		lane->cause = cause ? *cause : (ApCause){0};
		if (pass->tick < lane->retry_tick)
			return;
		lane->retry_tick = pass->tick + pause_after(lane->start_failures++);
		ap_lane_set_suspect(lane, true);
		ap_lane_yield(pass, lane);
	}
	else
	{
		database->maintain_tick =
			pass->tick + pause_after(database->start_failures++);

		/* It may have cleared these for work that it then did not do. */
		if (database->loaded)
		{
			database->cron_at = 0;
			database->has_removed = true;
		}
	}
}

static bool
may_start_job(ApPass *pass, ApWorker *worker, ApLane *lane)
{
	ApPool *pool = ap_lane_pool(lane);

	return lane->offered > 0 && !ap_solo_is_on(pass) &&
		   ap_crew_placed(&pool->crew) <= pool->target &&
		   ap_pool_starts_allowed(pool, pass->tick) > 0 &&
		   (worker->granted || ap_lane_keeps_place(pass, lane, worker));
}

/*
 * Returns the next job of a lane that offers one, and counts its start against
 * its pool, limits and keys.  NULL means that something has changed instead, so
 * the caller may ask again.  The caller holds the lock, and goes on to make the
 * job RUNNING.
 */
ApJob *
ap_lane_take(ApPass *pass, ApLane *lane)
{
	ApPool *pool = ap_lane_pool(lane);
	ApJob *job = ap_lane_next(pass, lane);

	if (job == NULL)
		return NULL;
	ap_dedupe_give_up(job);
	if (ap_dedupe_holds_back(job) ||
		(job->ties && ap_deadline_check(pass, job)))
	{
		ap_job_review(pass, job);
		return NULL;
	}

	ap_pool_count_start(pool, pass->tick);
	pool->stats.queue_time += Max(pass->now - job->changed_at, 0);
	ap_serial_started(job);
	ap_group_start(pass, job);
	return job;
}

/*
 * Starts a worker's next job and returns it.  On NULL, the worker's state says
 * what to do: sleep if IDLE, exit if LEAVING, and ask again if AWAKE.  The
 * caller holds the lock.
 */
ApJob *
ap_worker_take(ApPass *pass, ApWorker *worker)
{
	ApLane *lane = ap_at(worker->lane);
	ApPool *pool = ap_lane_pool(lane);
	ApJob *job;

	if (worker->state == AP_WORKER_LEAVING)
		return NULL;
	if (ap_crew_available(&pool->crew) > pool->config.max_workers ||
		((ApDatabase *) ap_at(worker->database))->dropped ||
		ap_slots_give_up(pass, worker))
	{
		ap_worker_dismiss(pass, worker);
		return NULL;
	}
	if (worker->state == AP_WORKER_IDLE)
		return NULL;

	if (!may_start_job(pass, worker, lane))
	{
		ap_worker_set_state(pass, worker, AP_WORKER_IDLE);
		if (pass->scheduler->slots_wanted > 0 && pass->scheduler->poorest == 0)
			pass->wake_launcher = true;
		return NULL;
	}

	job = ap_lane_take(pass, lane);
	if (job == NULL)
		return NULL;
	worker->granted = false;
	start_job(pass, worker, job);
	job->attempts++;
	ap_graph_prefetch(job);
	return job;
}

/*
 * Gives the maintainer the first job that was cut off and returns it, or
 * returns NULL.  A job whose worker was lost is only given to a maintainer that
 * was launched afterwards.  That is because a worker cannot tell being
 * terminated from a shutdown, which costs no attempt; but no process starts
 * once a shutdown has begun.  The caller holds the lock.
 */
ApJob *
ap_worker_take_cut_off(ApPass *pass, ApWorker *maintainer)
{
	ApDatabase *database = ap_at(maintainer->database);
	ApJob *job = ap_queued_job(ap_tree_first(&database->cut_off));

	if (job == NULL || (job->cutoff == AP_CUTOFF_LOST &&
						job->changed_at >= maintainer->launched_at &&
						job->changed_at <= pass->now))
		return NULL;
	start_job(pass, maintainer, job);
	return job;
}

/*
 * Ends an attempt whose outcome is recorded.  "state" is a final one, WAITING,
 * or DELAYED for another attempt at "retry_at".  The caller holds the lock.
 */
void
ap_worker_finish(ApPass *pass, ApWorker *worker, ApJobState state,
				 int64 retry_at)
{
	ApJob *job = stop_job(pass, worker);
	ApPool *pool = ap_job_pool(job);

	if (worker->lane && worker->jobs_run == 0)
	{
		ApLane *lane = ap_at(worker->lane);

		lane->start_failures = lane->examinations = 0;
	}
	worker->jobs_run++;
	ap_pool_count_end(pass, pool, worker->job_started_tick);
	ap_rest_note_end(pass, worker, job);
	job->cutoff = AP_CUTOFF_NONE;
	job->has_state_row = true;

	if (ap_state_is_final(state))
		ap_job_conclude(pass, job, state, true);
	else if (job->removed)
		ap_job_conclude(pass, job, AP_JOB_CANCELED, false);
	else if (state == AP_JOB_WAITING)
	{
		ap_job_ties(job)->work_done = true;
		ap_serial_leave(pass, job);
		ap_job_set_state(pass, job, AP_JOB_WAITING);
		ap_job_review(pass, job);
	}
	else
	{
		pool->stats.retried++;
		job->run_at = retry_at;
		job->sequence = 0;
		ap_job_resume_waiting(pass, job);
	}
}

/*
 * Like ap_worker_finish() with DELAYED, but the attempt is not spent, and does
 * not count as a retry.  The caller holds the lock.
 */
void
ap_worker_snooze(ApPass *pass, ApWorker *worker, int64 until)
{
	ApJob *job = ap_at(worker->job);
	ApPool *pool = ap_job_pool(job);
	int64 retried = pool->stats.retried;

	job->attempts--;
	job->snoozed = true;
	ap_worker_finish(pass, worker, AP_JOB_DELAYED, until);
	pool->stats.retried = retried;
}

/*
 * Gives back a job that the worker took but did not begin, at no cost in
 * attempts.  With "park", it waits for the database to become writable.  The
 * caller holds the lock.
 */
void
ap_worker_put_back(ApPass *pass, ApWorker *worker, bool park)
{
	ApJob *job = stop_job(pass, worker);

	job->attempts--;
	if (job->removed)
		ap_job_conclude(pass, job, AP_JOB_CANCELED, false);
	else
	{
		ap_job_set_state(pass, job, park ? AP_JOB_PARKED : AP_JOB_BLOCKED);
		ap_job_review(pass, job);
	}
}
