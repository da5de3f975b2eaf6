/*-------------------------------------------------------------------------
 *
 * submit.c
 *	  Submitting a job.
 *
 * The job takes its room in the queue at once, as NEW and held.  A scheduled
 * one is published by its transaction's commit, and a spawned one at once.
 *
 * Only enter_queue() sleeps for room.  It takes the scheduler's lock once for
 * each try, and decides and goes to sleep in the same pass.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "admission/admit.h"
#include "admission/limits.h"
#include "admission/parent.h"
#include "admission/pool_config.h"
#include "commit/actions.h"
#include "commit/database.h"
#include "commit/job_ids.h"
#include "commit/locks.h"
#include "journal/foreign.h"
#include "journal/state.h"
#include "lookup/run_count.h"
#include "lookup/run_number.h"
#include "lookup/task.h"
#include "miscadmin.h"
#include "operations/hold.h"
#include "operations/submit.h"
#include "operations/unique.h"
#include "scheduler/job.h"
#include "scheduler/keys.h"
#include "scheduler/listing.h"
#include "scheduler/outside.h"
#include "shared/kept.h"
#include "shared/storage.h"
#include "utils/timestamp.h"
#include "waiting/sleep.h"

bool ap_checks_conditions = false;

static void
report_no_room(ApRoom room, const ApAdmission *admission)
{
	const char *pool_name = ap_job_row_pool(admission->row);

	if (room == AP_ROOM_GROUP_FULL || room == AP_ROOM_ROLE_FULL)
		ap_report_max_queued(admission->row,
							 room == AP_ROOM_GROUP_FULL ? AP_BY_GROUP :
														  AP_BY_ROLE,
							 admission->full_account == 0);
	if (room == AP_ROOM_TOO_LARGE)
		ereport(ERROR,
				errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("job is too large for asyncpool.max_memory"),
				errdetail("It needs %lld bytes of shared memory.",
						  (long long) admission->bytes),
				errhint("Pass large values through a table, or raise asyncpool.max_memory."));
	if (room == AP_ROOM_OVERRUN)
		ereport(ERROR,
				errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("queue of pool \"%s\" is full", pool_name),
				errdetail("Jobs that submit other jobs have filled it to %d times its capacity.",
						  AP_OVERFILL),
				errhint("Have each job submit fewer, or raise the pool's queue_capacity."));
	if (room == AP_ROOM_POOL_DROPPING)
		ereport(ERROR,
				errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("pool \"%s\" is being dropped by another transaction",
					   pool_name),
				errhint("Allow a longer max_wait, or use another pool."));
	ereport(ERROR,
			errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
			errmsg("queue of pool \"%s\" is full", pool_name),
			room == AP_ROOM_MEMORY_FULL ?
			errdetail("Jobs have used up asyncpool.max_memory.") :
			0,
			errhint("Allow a longer max_wait, or raise %s.",
					room == AP_ROOM_MEMORY_FULL ?
					"asyncpool.max_memory" :
					"the pool's queue_capacity"));
}

/* Returns how much shared memory the job needs. */
static int64
memory_needed(const ApRow *row, bool spawn)
{
	const int64 *dependencies;
	Size bytes =
		sizeof(ApJob) +
		sizeof(ApEdge) * ap_row_ids(row, JOB_DEPENDS_ON, &dependencies);

	if (!ap_row_has(row, JOB_COMMAND))
		bytes += sizeof(ApOutside);
	if (spawn)
		bytes +=
			heap_compute_data_size(ap_table_descriptor(AP_TABLE_JOB),
								   (Datum *) row->values, (bool *) row->nulls);
	return (int64) bytes;
}

/*
 * Has the job admitted, sleeping until there is room.  Returns its id, with the
 * job in admission->job; or the id of a job with the same dedupe key, which is
 * then pinned; or 0 if there is no room and "how" allows that.
 */
static int64
enter_queue(ApAdmission *admission, const ApSubmission *how)
{
	const char *pool_name = ap_job_row_pool(admission->row);

	/* An idempotency key needs a job of its own in which to be kept. */
	bool dedupes = ap_row_has(admission->row, JOB_DEDUPE_KEY) &&
				   !ap_row_has(admission->row, JOB_IDEMPOTENCY_KEY) &&
				   !how->replaces;
	ApKey key =
		dedupes ? ap_key_digest(admission->row, JOB_DEDUPE_KEY) : ap_key(0, 0);
	bool may_free_memory = true;
	ApSleep sleep = {0};
	ApRoom room = AP_ROOM_FOUND;
	ApJob *job;
	int64 id;

	for (;;)
	{
		ApPass *pass;
		ApPool *pool;

		CHECK_FOR_INTERRUPTS();
		ap_actions_reserve(1);
		pass = ap_lock_to_submit(sizeof(ApJob));
		pool = ap_pool_require_or_unlock(pool_name);
		if (how->spawn && (!pool->config.exists ||
						   (pool->dropping && pool->editor == ap_my_proc())))
		{
			ap_unlock();
			ereport(ERROR,
					errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("cannot spawn a job in pool \"%s\" before its creation is committed",
						   pool_name));
		}

		job = dedupes ? ap_dedupe_match(ap_db, key, ap_my_proc()) : NULL;
		if (job)
		{
			ap_action_pin(pass, job);
			break;
		}

		admission->would_wait = pass->tick < how->deadline_tick;
		room =
			ap_admit_relocking(pass, pool, admission, AP_ADMIT_WITHIN_CAPACITY);
		job = admission->job;
		if (job)
			break;

		if (room == AP_ROOM_OUT_OF_IDS)
		{
			ap_unlock();
			ap_job_ids_raise_limit();
		}
		else if (room == AP_ROOM_MEMORY_FULL && may_free_memory)
		{
			ap_unlock();
			may_free_memory = ap_room_free_memory(admission->bytes);
		}
		else if (room == AP_ROOM_POOL_DROPPING &&
				 how->deadline_tick == AP_NEVER)
		{
			/* This wait cannot time out, so one with a deadline polls below. */
			ap_pool_unlock_and_await_editor(pool);
		}
		else if (room == AP_ROOM_GROUP_FULL || room == AP_ROOM_ROLE_FULL)
		{
			if (!admission->would_wait || admission->full_account == 0)
			{
				pool->stats.rejected++;
				break;
			}
			pool->room_sleepers |= ap_channel(ap_my_proc());
			sleep.check_now =
				!sleep.begun && pool->jobs[AP_JOB_NEW] == pool->depth;
			ap_my_process()->wait.account = admission->full_account;
			ap_unlock_and_sleep_for_pool(pass, &sleep, AP_WAIT_QUOTA, pool,
										 how->deadline_tick);
		}
		else if (!admission->would_wait || room == AP_ROOM_TOO_LARGE ||
				 room == AP_ROOM_OVERRUN)
		{
			pool->found_full = true;
			pool->stats.rejected++;
			break;
		}
		else
		{
			may_free_memory = pool->found_full = true;
			pool->room_sleepers |= ap_channel(ap_my_proc());

			/* A queue full of uncommitted jobs may well be full of ours. */
			if (!sleep.begun)
				sleep.check_now = pool->jobs[AP_JOB_NEW] == pool->depth;
			ap_unlock_and_sleep_for_pool(
				pass, &sleep,
				room == AP_ROOM_MEMORY_FULL ? AP_WAIT_MEMORY : AP_WAIT_ROOM,
				pool, how->deadline_tick);
		}
	}
	id = job ? ap_job_id(job) : 0;
	ap_unlock();
	ap_sleep_end(&sleep);

	if (id == 0 && !how->may_refuse)
		report_no_room(room, admission);
	return id;
}

/* Lets the view jobs find a spawned job by that column of its row. */
static void
add_label(ApJob *job, const ApRow *row, int column)
{
	int64 hash;
	ApPass *pass;

	if (!ap_row_has(row, column))
		return;
	hash = ap_label_hash(ap_row_text(row, column));
	pass = ap_lock_to_submit(0);
	ap_listing_add_label(pass, job, hash);
	ap_unlock();
}

/*
 * Like enter_queue(), for a job whose key allows no other; see unique.c.  If it
 * admits the job, it returns with that key locked.
 */
static int64
enter_queue_alone(ApAdmission *admission, const ApSubmission *how)
{
	for (;;)
	{
		int64 id = ap_unique_find(admission->row);
		ApSavepoint savepoint = ap_actions_savepoint();

		if (id == 0)
			id = enter_queue(admission, how);
		if (admission->job == NULL || ap_unique_lock(admission->row, savepoint))
			return id;
		admission->job = NULL;
	}
}

/* Publishes a spawned job at once, after giving it its task and scope. */
static void
publish_spawned(ApJob *job, const ApRow *row, bool scoped)
{
	const char *task = ap_row_text(row, JOB_TASK);

	add_label(job, row, JOB_NAME);
	add_label(job, row, JOB_TASK);
	if (scoped || task)
	{
		ap_actions_reserve(1);
		ap_lock();
		if (task)
			ap_job_join_task(job, ap_task_hash(task, job->role),
							 ap_row_int64(row, JOB_RUN));
		if (scoped)
			ap_action_scope_job(job);
		ap_unlock();
	}
	ap_action_publish_job(job);
}

/*
 * Submits a job, and fills in the row's id, origin and time.  Returns that id,
 * or 0 if there is no room and "how" allows that.  If another job has the same
 * dedupe key or idempotency key, returns its id and leaves the row's null.
 * Fails if the pool or a dependency will not do, or if the wait for room times
 * out or can never end.  May take AP_LOCK_KEY and then AP_LOCK_TASK.  The
 * caller must not hold the scheduler's lock.
 */
int64
ap_submit(ApRow *row, const ApSubmission *how)
{
	ApAdmission admission = {.row = row,
							 .spawn = how->spawn,
							 .bytes = memory_needed(row, how->spawn),
							 .stop_waiting = ap_sleep_resume};
	const char *task = how->in_new_run ? ap_row_text(row, JOB_TASK) : NULL;
	Oid owner = ap_row_oid(row, JOB_OWNER);
	int64 run = task && !how->in_own_run ? ap_task_begun_run(task, owner) : 0;
	bool begins_run = task && run == 0;
	bool unique = how->replaces ||
				  (ap_row_has(row, JOB_IDEMPOTENCY_KEY) && !how->owns_key);
	int64 id;

	if (how->spawn && ap_checks_conditions)
		ereport(ERROR,
				errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
				errmsg("cannot spawn a job in a pool's run_while"));
	if (!how->spawn || how->scoped)
		ap_refuse_parallel_worker(how->spawn ? "asyncpool.spawn() with scoped" :
											   "asyncpool.schedule()");
	if (how->spawn)
		ap_kept_collect();
	else
	{
		admission.xid = GetCurrentTransactionId();
		ap_parent_choose(row);
	}

	id = unique ? enter_queue_alone(&admission, how) :
				  enter_queue(&admission, how);
	if (admission.job == NULL)
		return id;

	/*
	 * A run's number is claimed by the first row that bears it, so the task's
	 * lock is kept until the row is stored.  It is taken only after the wait
	 * for room, because those who wait for the lock cannot time out.
	 */
	if (begins_run)
	{
		ap_heavy_lock(AP_LOCK_TASK, task, owner, true);
		run = ap_task_begin_run(task, owner);
	}
	if (task)
		ap_row_set_int64(row, JOB_RUN, run);
	ap_row_set_int64(row, JOB_ID, id);
	ap_row_make_ours(row);
	ap_row_set_int64(row, JOB_SUBMITTED_AT, admission.admitted_at);
	ap_run_enroll(admission.job, row);
	ap_storage_write_row(admission.job, row);
	if (how->spawn)
		publish_spawned(admission.job, row, how->scoped);
	if (begins_run)
		ap_heavy_unlock(AP_LOCK_TASK, task, owner);
	if (unique)
		ap_unique_unlock(row);
	return id;
}
