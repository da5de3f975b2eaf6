/*-------------------------------------------------------------------------
 *
 * lookup.c
 *	  Finding a job, in memory or in the journal.
 *
 * Memory is asked first, and has the last word.  A scheduled job leaves it
 * only after its final row has committed, so what is not there can be read
 * from the journal.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "shared/storage.h"
#include "scheduler/obstacle.h"
#include "access/xlog.h"
#include "base/rights.h"
#include "commit/database.h"
#include "commit/locks.h"
#include "journal/read.h"
#include "journal/state.h"
#include "lookup/lookup.h"
#include "scheduler/dispatch.h"
#include "scheduler/job.h"
#include "scheduler/keys.h"
#include "scheduler/pool.h"
#include "shared/blob.h"
#include "utils/timestamp.h"

/* A job can slip between the two looks only by being retried just then. */
#define LOOKS 3

static bool
is_visible(const ApJob *job, bool even_removed)
{
	if (job->state == AP_JOB_NEW)
		return job->holder == ap_my_proc();
	return even_removed || !job->removed;
}

/* Under the lock: the job, if in memory and this transaction may know it. */
ApJob *
ap_job_visible(int64 id)
{
	ApJob *job = ap_job_find(ap_db, id);

	return job && is_visible(job, false) ? job : NULL;
}

/* Returns the word that users see for why a job waits, or NULL. */
static const char *
wait_reason(const ApPass *pass, const ApJob *job)
{
	switch (ap_job_obstacle(job))
	{
		case AP_OBSTACLE_NONE:
		case AP_OBSTACLE_CUT_OFF:
			return NULL;
		case AP_OBSTACLE_HOLD:
		case AP_OBSTACLE_RETRY:
		case AP_OBSTACLE_PIN:
			return "held";
		case AP_OBSTACLE_DEPENDENCY:
			return "dependency";
		case AP_OBSTACLE_SERIAL_KEY:
			return "serial_key";
		case AP_OBSTACLE_TIME:
			return job->attempts > 0 ? "retry" : "run_at";
		case AP_OBSTACLE_READ_ONLY:
			return "read_only";
		case AP_OBSTACLE_POOL:
			break;
	}
	if (ap_pool_is_stopped(ap_job_pool(job)))
		return "pool_stopped";
	if (ap_pool_starts_allowed(ap_job_pool(job), pass->tick) == 0)
		return "rate_limit";
	if (ap_shared->launcher_pid == 0 ||
		(ap_job_pool(job)->needy && pass->scheduler->out_of_slots))
		return "no_worker_slot";
	return "pool_busy";
}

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
	info->priority = job->priority;
	info->waiters = job->waiters;
	info->wait_reason = wait_reason(pass, job);
	info->serial_blocker = blocker ? ap_job_id(blocker) : 0;
	if (worker && worker->lane)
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
		ap_blobs_pin();
	pass = ap_lock();
	job = ap_job_find(ap_db, info->id);
	if (job && is_visible(job, flags & AP_INSPECT_REMOVED))
	{
		describe(pass, job, info);
		payload = job->payload;
		outcome = spawned ? ((ApSpawn *) ap_at(job->spawn))->outcome :
							job->has_state_row;
	}
	ap_unlock();

	if (outcome != 0 && (flags & (AP_INSPECT_OUTCOME | AP_INSPECT_RESULT)))
		ap_storage_read_outcome(&info->outcome, info->id, outcome,
								flags & AP_INSPECT_RESULT);
	if (info->in_memory && (flags & AP_INSPECT_ROW))
		info->in_memory = ap_storage_read_row(&info->row, info->id, payload);
	if (spawned)
		ap_blobs_unpin();
	return job != NULL;
}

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
	return !info->removed || (flags & AP_INSPECT_REMOVED);
}

/* As far as the rows of an unfinished job tell; the primary knows better. */
static ApJobState
state_on_standby(ApJobInfo *info)
{
	ap_row_fetch(&info->row, AP_TABLE_JOB, info->id, JOB_COLUMNS);
	if (info->state == AP_JOB_CUT_OFF)
		return AP_JOB_CUT_OFF;
	if (Max(ap_row_int64(&info->row, JOB_RUN_AT),
			ap_row_int64(&info->outcome, STATE_RETRY_AT)) >
		GetCurrentTimestamp())
		return AP_JOB_DELAYED;
	return ap_row_has(&info->row, JOB_DEPENDS_ON) ? AP_JOB_BLOCKED :
													AP_JOB_READY;
}

/* False if there is no such job.  Checks no rights. */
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

	info->stranded = true;
	info->state = ap_db->loaded ? AP_JOB_BLOCKED : state_on_standby(info);
	info->wait_reason = ap_db->loaded ? "not_adopted" : "read_only";
	return true;
}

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

void
ap_job_require(int64 id, int flags, ApJobInfo *info)
{
	if (!ap_job_inspect(id, flags, info))
		ap_report_unknown_job(id);
}

/* Raises the error for a job that must be adopted before it can be used. */
void
ap_report_not_adopted(int64 id)
{
	ereport(ERROR,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("job %lld belongs to the database that this one was copied from",
				   (long long) id),
			errhint("Call asyncpool.adopt() first; asyncpool.stop() keeps the jobs from starting meanwhile."));
}

static void
refuse_if_inert(const ApJobInfo *info)
{
	if (!info->stranded)
		return;
	if (!ap_db->loaded)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("job %lld is unfinished, and runs only on the primary",
					   (long long) info->id));
	ap_report_not_adopted(info->id);
}

static ApJob *
reference(int64 id, ApActionKind kind, bool even_removed)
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

/* NULL unless it is in memory.  Checks no rights. */
ApJob *
ap_job_reference(int64 id)
{
	return reference(id, AP_ACTION_REFERENCE, false);
}

/*
 * Finds a job that the user may control, or fails.  If it is in memory, makes
 * an entry of the given kind for it.  Otherwise it is final: returns NULL, and
 * fills in "info".
 */
ApJob *
ap_job_resolve(int64 id, ApActionKind kind, ApJobInfo *info)
{
	ApJob *job;

	CHECK_FOR_INTERRUPTS();
	while ((job = reference(id, kind, false)) == NULL)
	{
		ap_job_require(id, 0, info);
		if (!info->in_memory)
		{
			ap_check_control(info->role, id);
			refuse_if_inert(info);
			return NULL;
		}
	}
	ap_check_control(job->role, id);
	return job;
}

/*
 * References a job, bringing a stand-in into memory if it has left; that keeps
 * its rows from being pruned, and gives it a place for a holder.  For a user,
 * fails as ap_job_resolve() does.  Otherwise a removed job will do, and NULL
 * means that there is none.
 */
ApJob *
ap_job_recall(int64 id, bool for_user)
{
	ApJob *job = reference(id, AP_ACTION_REFERENCE, !for_user);
	ApJobInfo info;
	ApPass *pass;

	CHECK_FOR_INTERRUPTS();
	info.stranded = false;
	if (job == NULL)
	{
		/* Keeps out the pruner, and whoever else would recall it. */
		ap_heavy_lock(AP_LOCK_HISTORY, NULL, InvalidOid, true);
		while ((job = reference(id, AP_ACTION_REFERENCE, !for_user)) == NULL &&
			   ap_job_inspect(id, for_user ? 0 : AP_INSPECT_REMOVED, &info) &&
			   !info.stranded)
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

	if (!for_user)
		return job;
	if (job == NULL && !info.stranded)
		ap_report_unknown_job(id);
	ap_check_control(job ? job->role : info.role, id);
	if (job == NULL)
		refuse_if_inert(&info);
	return job;
}
