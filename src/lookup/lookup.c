/*-------------------------------------------------------------------------
 *
 * lookup.c
 *	  Finding a job, in memory or in the journal.
 *
 * Memory is asked first, and has the last word.  A scheduled job leaves it
 * only after its final row has committed, so what is not there can be read
 * from the journal.
 *
 * The extern functions take the scheduler's lock themselves, unless they say
 * that the caller holds it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/rights.h"
#include "commit/database.h"
#include "commit/locks.h"
#include "journal/foreign.h"
#include "journal/read.h"
#include "journal/state.h"
#include "lookup/lookup.h"
#include "scheduler/condition.h"
#include "scheduler/dispatch.h"
#include "scheduler/job.h"
#include "scheduler/keys.h"
#include "scheduler/obstacle.h"
#include "scheduler/outside.h"
#include "scheduler/pool.h"
#include "shared/blob.h"
#include "shared/storage.h"
#include "utils/timestamp.h"

/*
 * A job that is in neither memory nor the history was retried between the two
 * looks.  We look this many times before we give up on it.
 */
#define LOOKS 3

static bool
is_visible(const ApJob *job, bool even_removed)
{
	if (job->state == AP_JOB_NEW)
		return job->holder == ap_my_proc();
	return even_removed || !job->removed;
}

/*
 * Returns the job if it is in memory and this transaction may know of it, and
 * otherwise NULL.  Checks no rights.  The caller holds the lock.
 */
ApJob *
ap_job_visible(int64 id)
{
	ApJob *job = ap_job_find(ap_db, id);

	Assert(ap_lock_is_held());
	return job && is_visible(job, false) ? job : NULL;
}

/*
 * Returns whether the job has ended, and no open transaction is retrying it.
 * The caller holds the lock.
 */
bool
ap_job_is_over(const ApJob *job)
{
	return ap_state_is_final(job->state) && !(job->intent & AP_INTENT_REVIVE);
}

/*
 * Returns whether this transaction's commit will revive the job.  The caller
 * holds the lock.
 */
bool
ap_job_is_retried_by_us(const ApJob *job)
{
	return job->holder == ap_my_proc() && (job->intent & AP_INTENT_REVIVE);
}

/*
 * Returns ap_job_held_state() for a job that this transaction holds, and the
 * present state of any other.  The caller holds the lock.
 */
ApJobState
ap_job_state_at_commit(const ApJob *job)
{
	return job->holder == ap_my_proc() ? ap_job_held_state(job) : job->state;
}

/* Returns the word that users see for why a job waits, or NULL. */
static const char *
wait_reason(const ApPass *pass, const ApJob *job)
{
	const ApPool *pool;
	const ApAccount *limiter;

	switch (ap_job_obstacle(job))
	{
		case AP_OBSTACLE_NONE:
		case AP_OBSTACLE_CUT_OFF:
		case AP_OBSTACLE_ENDING:
			return NULL;
		case AP_OBSTACLE_CHILDREN:
			return "children";
		case AP_OBSTACLE_HOLD:
		case AP_OBSTACLE_RETRY:
		case AP_OBSTACLE_PIN:
			return "held";
		case AP_OBSTACLE_DEPENDENCY:
			return "dependency";
		case AP_OBSTACLE_SERIAL_KEY:
			return "serial_key";
		case AP_OBSTACLE_TIME:
			return ap_job_has_started(job) ? "retry" : "run_at";
		case AP_OBSTACLE_READ_ONLY:
			return "read_only";
		case AP_OBSTACLE_SIGNAL:
			return "signal";
		case AP_OBSTACLE_CLAIM:
		case AP_OBSTACLE_POOL:
			break;
	}

	pool = ap_job_pool(job);
	if (ap_pool_is_stopped(pool))
		return "pool_stopped";
	if (ap_condition_holds_back(pool, pass->tick))
		return "condition";
	if (pass->tick < pool->resume_tick)
		return "yielding";
	if ((limiter = ap_job_limiter(job, pass->tick)) != NULL)
		return limiter->kind == AP_BY_GROUP ? "group_limit" : "role_limit";
	if (ap_pool_starts_allowed(pool, pass->tick) == 0)
		return "rate_limit";
	if (job->outside)
		return "unclaimed";
	if (ap_shared->launcher_pid == 0 ||
		(pool->need != AP_NEED_NOTHING && pass->scheduler->out_of_slots))
		return "no_worker_slot";
	return "pool_busy";
}

/* Copies what memory knows of the job. The caller holds the lock. */
static void
describe(const ApPass *pass, const ApJob *job, ApJobInfo *info)
{
	ApWorker *worker = ap_at(job->worker);
	ApJob *blocker =
		job->state == AP_JOB_BLOCKED ? ap_serial_blocker(job) : NULL;

	info->in_memory = true;
	info->role = job->role;
	info->state = job->state;
	info->removed = job->removed;
	info->cause = job->cause;
	info->finished_at = ap_state_is_final(job->state) ? job->changed_at : 0;
	info->attempts = job->attempts;
	info->has_started = ap_job_has_started(job);
	info->priority = job->priority;
	info->waiters = job->waiters;
	info->wait_reason = wait_reason(pass, job);
	info->serial_blocker = blocker ? ap_job_id(blocker) : 0;
	if (ap_job_is_claimed(job))
	{
		info->started_at = ap_job_outside(job)->started_at;
		info->lease_until = ap_claim_expiry(job);
	}
	else if (worker && worker->lane)
	{
		info->pid = ap_shared->processes[worker->proc].pid;
		info->started_at = worker->job_started_at;
		info->progress = ap_shared->processes[worker->proc].progress;
	}
}

/*
 * Returns whether memory has the job.  If so, info->in_memory tells whether
 * this transaction may know it, and then the rest is filled in.
 */
static bool
inspect_memory(int flags, ApJobInfo *info)
{
	bool spawned = ap_id_is_spawned(info->id);
	uint64 payload = 0;
	uint64 outcome = 0; /* nonzero if there is one */
	ApPass *pass;
	ApJob *job;

	if (spawned)
		ap_blobs_lock();
	pass = ap_lock();
	job = ap_job_find(ap_db, info->id);
	if (job && is_visible(job, flags & AP_INSPECT_REMOVED))
	{
		describe(pass, job, info);
		payload = job->payload;
		outcome = spawned ? ap_job_spawn(job)->outcome : job->has_state_row;
	}
	ap_unlock();

	if (outcome != 0 && (flags & (AP_INSPECT_OUTCOME | AP_INSPECT_RESULT)))
		ap_storage_read_outcome(&info->outcome, info->id, outcome,
								flags & AP_INSPECT_RESULT);
	if (info->in_memory && (flags & AP_INSPECT_ROW))
		info->in_memory = ap_storage_read_row(&info->row, info->id, payload);
	if (spawned)
		ap_blobs_unlock();
	return job != NULL;
}

/* Fills in "info" from the job's rows. Returns false if there is no job. */
static bool
inspect_journal(int flags, ApJobInfo *info)
{
	ap_storage_read_outcome(&info->outcome, info->id, 0,
							flags & AP_INSPECT_RESULT);
	if (!ap_row_fetch(&info->row, AP_TABLE_JOB, info->id,
					  flags & AP_INSPECT_ROW ? JOB_COLUMNS : JOB_OWNER + 1))
		return false;

	info->role = ap_row_oid(&info->row, JOB_OWNER);
	info->state = ap_state_row_status(&info->outcome);
	info->removed = ap_row_bool(&info->outcome, STATE_REMOVED);
	info->cause = ap_row_int64(&info->outcome, STATE_CAUSE);
	info->finished_at = ap_row_int64(&info->outcome, STATE_FINISHED_AT);
	info->attempts = ap_row_int32(&info->outcome, STATE_ATTEMPTS, 0);
	info->has_started =
		info->attempts > 0 || ap_row_has(&info->outcome, STATE_STARTED_AT);
	return !info->removed || (flags & AP_INSPECT_REMOVED);
}

/* Guesses the state of an unfinished job from its rows alone. */
static ApJobState
state_on_standby(ApJobInfo *info)
{
	ap_row_fetch(&info->row, AP_TABLE_JOB, info->id, JOB_COLUMNS);
	if (info->state == AP_JOB_CUT_OFF || info->state == AP_JOB_WAITING)
		return info->state;
	if (Max(ap_row_int64(&info->row, JOB_RUN_AT),
			ap_row_int64(&info->outcome, STATE_RETRY_AT)) >
		GetCurrentTimestamp())
		return AP_JOB_DELAYED;
	if (ap_row_has(&info->row, JOB_DEPENDS_ON))
		return AP_JOB_BLOCKED;
	return ap_row_has(&info->row, JOB_SIGNAL) ? AP_JOB_WAITING : AP_JOB_READY;
}

/*
 * Fills in "info" for a job, wherever it is.  The AP_INSPECT flags say which
 * rows to read as well.  Returns false if there is no such job.  Checks no
 * rights.  The caller must not hold the lock.
 */
bool
ap_job_inspect(int64 id, int flags, ApJobInfo *info)
{
	memset(info, 0, offsetof(ApJobInfo, row));
	info->id = id;
	ap_row_init(&info->row, AP_TABLE_JOB);
	ap_row_init(&info->outcome, AP_TABLE_STATE);

	for (int look = 0; look < LOOKS; look++)
	{
		if (inspect_memory(flags, info) || ap_id_is_spawned(id))
			return info->in_memory;
		if (!inspect_journal(flags, info))
			return false;
		if (ap_state_is_final(info->state))
			return true;
		if (!ap_db->loaded || ap_row_is_foreign(&info->row))
			break;
	}

	info->inert = true;
	info->state = ap_db->loaded ? AP_JOB_BLOCKED : state_on_standby(info);
	info->wait_reason = ap_db->loaded ? "not_adopted" : "read_only";
	return true;
}

/*
 * Raises the error for an id that names no job.  The caller must not hold the
 * lock.
 */
void
ap_report_unknown_job(int64 id)
{
	ereport(ERROR,
			errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("job %lld does not exist", (long long) id),
			ap_id_is_spawned(id) ?
			errdetail("Spawned jobs are forgotten at a restart, and when newer ones need the memory.") :
			0);
}

/* Does what ap_job_inspect() does, but fails if there is no such job. */
void
ap_job_require(int64 id, int flags, ApJobInfo *info)
{
	if (!ap_job_inspect(id, flags, info))
		ap_report_unknown_job(id);
}

/*
 * Like ap_job_require(), with no rows, but also fails if the user may not see
 * the job.
 */
void
ap_job_require_seen(int64 id, ApJobInfo *info)
{
	ap_job_require(id, 0, info);
	if (!ap_may_see(info->role))
		ap_check_control(info->role, id);
}

/*
 * Raises the error for a job that must be adopted before it can be used.  The
 * caller must not hold the lock.
 */
void
ap_report_not_adopted(int64 id)
{
	ereport(ERROR,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("job %lld belongs to the database that this one was copied from",
				   (long long) id),
			errhint("Call asyncpool.adopt() first; asyncpool.stop() keeps the jobs from starting meanwhile."));
}

/* Fails if the job is not the user's to control, or is inert. */
static void
check_control(const ApJobInfo *info)
{
	ap_check_control(info->role, info->id);
	if (info->inert && !ap_db->loaded)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("job %lld is unfinished, and runs only on the primary",
					   (long long) info->id));
	if (info->inert)
		ap_report_not_adopted(info->id);
}

/*
 * Takes a reference of the given kind to a job, as an action of this
 * transaction, and returns the job.  Returns NULL if it is not in memory, or
 * not visible.  Checks no rights.  The caller must not hold the lock.
 */
ApJob *
ap_job_reference(int64 id, ApActionKind kind, bool even_removed)
{
	ApJob *job;

	ap_actions_reserve(1);
	ap_lock();
	job = ap_job_find(ap_db, id);
	if (job && is_visible(job, even_removed))
		ap_action_reference(job, kind);
	else
		job = NULL;
	ap_unlock();
	return job;
}

/*
 * Finds a job that the user may control; fails if there is none, or if it is
 * inert.  If the job is in memory, this takes a reference of the given kind and
 * returns it.  Otherwise the job has ended, and this fills in "info" and
 * returns NULL.  The caller must not hold the lock.
 */
ApJob *
ap_job_resolve(int64 id, ApActionKind kind, ApJobInfo *info)
{
	ApJob *job;

	CHECK_FOR_INTERRUPTS();
	while ((job = ap_job_reference(id, kind, false)) == NULL)
	{
		ap_job_require(id, 0, info);
		if (!info->in_memory)
		{
			check_control(info);
			return NULL;
		}
	}
	ap_check_control(job->role, id);
	return job;
}

/*
 * Takes a reference to a job and returns it, making a stand-in for it if it has
 * left memory.  That keeps its rows from being pruned, and lets it be held.
 * With "for_user", this fails as ap_job_resolve() does.  Without, it finds a
 * removed job too, and returns NULL for one that is unknown or inert.  May take
 * AP_LOCK_HISTORY.  The caller must not hold the scheduler's lock.
 */
ApJob *
ap_job_recall(int64 id, bool for_user)
{
	ApJob *job = ap_job_reference(id, AP_ACTION_REFERENCE, !for_user);
	ApJobInfo info;
	ApPass *pass;

	CHECK_FOR_INTERRUPTS();
	info.inert = false;
	if (job == NULL)
	{
		/* This keeps out pruning, and anyone else who would make a stand-in. */
		ap_heavy_lock(AP_LOCK_HISTORY, NULL, InvalidOid, true);
		while ((job = ap_job_reference(id, AP_ACTION_REFERENCE, !for_user)) ==
				   NULL &&
			   ap_job_inspect(id, for_user ? 0 : AP_INSPECT_REMOVED, &info) &&
			   !info.inert)
		{
			if (info.in_memory)
				continue;
			pass = ap_lock_to_allocate();
			job = ap_action_create_job(pass, ap_db, id, info.role, info.state,
									   InvalidTransactionId);
			job->cause = info.cause;
			job->changed_at = info.finished_at;
			job->attempts = info.attempts;
			job->removed = info.removed;
			job->has_state_row = true;
			ap_unlock();
			break;
		}
		ap_heavy_unlock(AP_LOCK_HISTORY, NULL, InvalidOid);
	}

	if (for_user && job)
		ap_check_control(job->role, id);
	else if (for_user && info.inert)
		check_control(&info);
	else if (for_user)
		ap_report_unknown_job(id);
	return job;
}
