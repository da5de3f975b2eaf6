/*-------------------------------------------------------------------------
 *
 * submit.c
 *	  Submitting a job.
 *
 * The job takes its room in the queue at once, as NEW and held.  A scheduled
 * one is released by its transaction's commit, a spawned one before returning.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "admission/admit.h"
#include "admission/pool_config.h"
#include "admission/room.h"
#include "commit/database.h"
#include "commit/job_ids.h"
#include "commit/locks.h"
#include "journal/state.h"
#include "journal/write.h"
#include "lookup/lookup.h"
#include "lookup/task.h"
#include "miscadmin.h"
#include "operations/hold.h"
#include "operations/submit.h"
#include "scheduler/job.h"
#include "scheduler/keys.h"
#include "scheduler/pool.h"
#include "shared/blob.h"
#include "utils/timestamp.h"
#include "waiting/sleep.h"

/* One call's progress toward a place in the queue */
typedef struct Request
{
	const ApRow *row;
	const ApSubmission *how;
	const char *pool;
	int64 bytes;
	TransactionId xid;
	ApKey dedupe_key;
	ApSleep sleep;
	bool found_no_memory; /* to free, since it last slept */
	ApJob *job;			  /* once made */
	int64 id;			  /* of that, or of a job with the same key */
} Request;

static void
create_job(ApPass *pass, Request *request, ApPool *pool)
{
	request->id =
		request->how->spawn ? ap_shared->next_spawned_id++ : ap_job_id_take();
	if (request->id == 0)
	{
		ap_unlock();
		ap_job_ids_raise_limit();
		return;
	}
	request->job = ap_action_create_job(pass, ap_db, request->id,
										ap_row_oid(request->row, JOB_OWNER),
										AP_JOB_NEW, request->xid);
	ap_admit_to_pool(pass, request->job, pool, request->row);
	ap_room_take(request->bytes);
	ap_unlock();
}

static void
report_no_room(const Request *request, ApRoom room)
{
	if (room == AP_ROOM_TOO_LARGE)
		ereport(ERROR,
				errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("job is too large for asyncpool.max_memory"),
				errdetail("It needs %lld bytes of shared memory.",
						  (long long) request->bytes),
				errhint("Pass large values through a table, or raise asyncpool.max_memory."));
	if (room == AP_ROOM_OVERRUN)
		ereport(ERROR,
				errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("queue of pool \"%s\" is full", request->pool),
				errdetail("Jobs that submit other jobs have filled it to %d times its capacity.",
						  AP_OVERFILL),
				errhint("Have each job submit fewer, or raise the pool's queue_capacity."));
	if (room == AP_ROOM_POOL_DROPPING)
		ereport(ERROR,
				errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("pool \"%s\" is being dropped by another transaction",
					   request->pool),
				errhint("Allow a longer max_wait, or use another pool."));
	ereport(ERROR,
			errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
			errmsg("queue of pool \"%s\" is full", request->pool),
			room == AP_ROOM_MEMORY_FULL ?
			errdetail("Jobs have used up asyncpool.max_memory.") :
			0,
			errhint("Allow a longer max_wait, or raise %s.",
					room == AP_ROOM_MEMORY_FULL ?
					"asyncpool.max_memory" :
					"the pool's queue_capacity"));
}

/*
 * Unlocks, and sleeps until there may be room.  Returns false, or fails, if the
 * caller would rather not wait or there is no point.
 */
static bool
await_room(ApPass *pass, Request *request, ApPool *pool, ApRoom room)
{
	if (room == AP_ROOM_MEMORY_FULL && !request->found_no_memory)
	{
		ap_unlock();
		request->found_no_memory = !ap_room_free_memory(request->bytes);
		return true;
	}
	request->found_no_memory = false;

	pool->found_full = true;
	if (pass->tick >= request->how->deadline_tick ||
		room == AP_ROOM_TOO_LARGE || room == AP_ROOM_OVERRUN)
	{
		pool->stats.rejected++;
		ap_unlock();
		if (!request->how->may_refuse)
			report_no_room(request, room);
		return false;
	}

	pool->room_sleepers |= ap_channel(ap_my_proc());
	if (!request->sleep.begun)
		request->sleep.check_now = pool->jobs[AP_JOB_NEW] == pool->depth;
	ap_sleep_for_pool(pass, &request->sleep,
					  room == AP_ROOM_MEMORY_FULL ? AP_WAIT_MEMORY :
													AP_WAIT_ROOM,
					  pool, request->how->deadline_tick);
	return true;
}

/* One try, which may sleep.  False to give up. */
static bool
try_to_enter(Request *request)
{
	int64 deadline_tick = request->how->deadline_tick;
	ApPass *pass;
	ApPool *pool;
	ApJob *match;

	ap_actions_reserve(1);
	pass = ap_lock_to_submit(sizeof(ApJob));
	pool = ap_pool_require_or_unlock(request->pool);

	if (request->how->spawn &&
		(!pool->config.exists ||
		 (pool->dropping && pool->editor == ap_my_proc())))
	{
		ap_unlock();
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot spawn a job in pool \"%s\" before its creation is committed",
					   request->pool));
	}
	else if (ap_row_has(request->row, JOB_DEDUPE_KEY) &&
			 (match = ap_dedupe_match(ap_db, request->dedupe_key,
									  ap_my_proc())) != NULL)
	{
		ap_action_pin(pass, match);
		request->id = ap_job_id(match);
		ap_unlock();
	}
	else if (pool->dropping && pool->editor != ap_my_proc())
	{
		/* A heavyweight lock cannot be awaited up to a deadline. */
		if (deadline_tick != AP_NEVER)
			return await_room(pass, request, pool, AP_ROOM_POOL_DROPPING);
		ap_pool_unlock_and_await_editor(pool);
	}
	else
	{
		ApRoom room = ap_room_find(pass, pool, request->bytes,
								   pass->tick < deadline_tick);

		if (room != AP_ROOM_FOUND)
			return await_room(pass, request, pool, room);
		create_job(pass, request, pool);
	}
	return true;
}

static int64
memory_needed(const ApRow *row, bool spawn)
{
	const int64 *dependencies;
	Size bytes =
		sizeof(ApJob) +
		sizeof(ApEdge) * ap_row_ids(row, JOB_DEPENDS_ON, &dependencies);

	if (spawn)
		bytes +=
			heap_compute_data_size(ap_table_descriptor(AP_TABLE_JOB),
								   (Datum *) row->values, (bool *) row->nulls);
	return (int64) bytes;
}

static void
start_spawned(ApJob *job, const ApRow *row, bool scoped)
{
	Pointer flat = DatumGetPointer(ap_row_to_datum(row));
	int64 task = ap_row_has(row, JOB_TASK) ?
					 ap_task_hash(ap_row_text(row, JOB_TASK), job->role) :
					 0;

	job->payload = ap_blob_store(flat, VARSIZE(flat));
	((ApSpawn *) ap_at(job->spawn))->bytes = VARSIZE(flat);

	if (scoped || ap_row_has(row, JOB_TASK))
	{
		ap_actions_reserve(1);
		ap_lock();
		if (ap_row_has(row, JOB_TASK))
			ap_job_join_task(job, task, ap_row_int64(row, JOB_RUN));
		if (scoped)
			ap_action_scope_job(job);
		ap_unlock();
	}
	ap_action_publish_job(job);
}

/*
 * Waits for a place in the queue.  Returns true if it has made a job there, and
 * false if it found one with the same dedupe key or gave up.
 */
static bool
enter(Request *request, const ApRow *row, const ApSubmission *how)
{
	*request = (Request){row, how, ap_job_row_pool(row),
						 memory_needed(row, how->spawn)};

	if (!how->spawn || how->scoped)
		ap_refuse_parallel_worker(how->spawn ? "asyncpool.spawn() with scoped" :
											   "asyncpool.schedule()");
	if (how->spawn)
		ap_blobs_collect();
	else
		request->xid = GetCurrentTransactionId();
	if (ap_row_has(row, JOB_DEDUPE_KEY))
		request->dedupe_key = ap_key_digest(row, JOB_DEDUPE_KEY);

	while (request->id == 0 && try_to_enter(request))
		CHECK_FOR_INTERRUPTS();
	ap_sleep_end(&request->sleep);
	return request->job != NULL;
}

/* Gives the job that enter() has made its relations and its row. */
static void
complete(const Request *request, ApRow *row)
{
	ap_row_set_int64(row, JOB_ID, request->id);
	ap_row_make_ours(row);
	ap_row_set_int64(row, JOB_SUBMITTED_AT, GetCurrentTimestamp());
	ap_admit_relations(request->job, row, true);

	/* Nobody else looks at a NEW job's payload. */
	if (request->how->spawn)
		start_spawned(request->job, row, request->how->scoped);
	else
	{
		ap_memory_unreserve();
		ap_row_insert(row);
		request->job->payload = ap_row_locator(row);
	}
}

/*
 * Submits a job, and fills in the row's id, origin and time.  Returns that id,
 * or the id of a job with the same dedupe key, or 0 if there is no room and
 * "how" allows that.  The caller must not hold the lock.
 */
int64
ap_submit(ApRow *row, const ApSubmission *how)
{
	Request request;

	if (enter(&request, row, how))
		complete(&request, row);
	return request.id;
}

/*
 * Like ap_submit(), but puts the job in the run of the row's task that this
 * transaction begins.
 */
int64
ap_submit_in_new_run(ApRow *row, const ApSubmission *how)
{
	const char *task = ap_row_text(row, JOB_TASK);
	Oid owner = ap_row_oid(row, JOB_OWNER);
	int64 run = ap_task_begun_run(task, owner);
	Request request;

	/* Wait for room first, since those who need the task's lock cannot time
	 * out. */
	if (!enter(&request, row, how))
		return request.id;

	/* A number is claimed by the first row that bears it. */
	if (run == 0)
		ap_heavy_lock(AP_LOCK_TASK, task, owner, true);
	ap_row_set_int64(row, JOB_RUN,
					 run != 0 ? run : ap_task_begin_run(task, owner));
	complete(&request, row);
	if (run == 0)
		ap_heavy_unlock(AP_LOCK_TASK, task, owner);
	return request.id;
}
