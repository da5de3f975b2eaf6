/*-------------------------------------------------------------------------
 *
 * admit.c
 *	  Putting a job in its pool, with its dependencies and keys.
 *
 * Submission, loading, adoption and retry all come through
 * ap_admit_relocking().  It is called under the lock, but lets go of that to
 * find dependencies and to hash keys.  The job is held meanwhile, so nothing
 * can start or end it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "admission/admit.h"
#include "admission/limits.h"
#include "admission/parent.h"
#include "base/clock.h"
#include "base/digest.h"
#include "commit/database.h"
#include "commit/job_ids.h"
#include "common/pg_prng.h"
#include "journal/state.h"
#include "lookup/lookup.h"
#include "lookup/run_count.h"
#include "miscadmin.h"
#include "scheduler/graph.h"
#include "scheduler/job.h"
#include "scheduler/keys.h"
#include "scheduler/listing.h"
#include "scheduler/outside.h"
#include "scheduler/pool.h"
#include "scheduler/ties.h"
#include "utils/timestamp.h"

/* See link_dependencies(). */
#define MAX_UNSHUFFLED 16

/*
 * Returns a digest that stands for the job's owner and the key in the given
 * column.  It is a cryptographic one, so that nobody can find a key that
 * collides with another role's.  The caller must not hold the lock.
 */
ApKey
ap_key_digest(const ApRow *row, int column)
{
	text *key = DatumGetTextPP(row->values[column]);
	Oid owner = ap_row_oid(row, JOB_OWNER);
	ApDigest digest = ap_digest(&owner, sizeof(owner), VARDATA_ANY(key),
								VARSIZE_ANY_EXHDR(key));
	ApKey result;

	memcpy(&result, digest.bytes, sizeof(result));
	return result;
}

static void
check_dependency(const ApJob *job, const ApJob *dependency)
{
	if (!job->spawn && dependency->spawn)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a scheduled job cannot depend on spawned job %lld",
					   (long long) ap_job_id(dependency)),
				errdetail("A spawned job does not survive a restart."));
	if (job->spawn && dependency->state == AP_JOB_NEW)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("a spawned job cannot depend on job %lld, which is not committed",
					   (long long) ap_job_id(dependency)),
				errhint("Commit first, or use asyncpool.schedule() for both."));
}

/*
 * Makes the job depend on the one with that id.  The caller must not hold the
 * lock.
 */
static void
link_dependency(ApJob *job, int64 id, bool for_user)
{
	ApSavepoint savepoint = ap_actions_savepoint();
	ApPass *pass;
	ApJob *dependency;

	/* Someone guessed the id that this job, or a later one, would get. */
	if (ap_id_is_spawned(id) == (job->spawn != 0) && id >= ap_job_id(job))
		ap_report_unknown_job(id);

	/*
	 * A dependency that has left the history had let this job run before.  It
	 * may have done so by failing, which nothing shows any more, so a job that
	 * asks for a failure now runs in any case.
	 */
	dependency = ap_job_recall(id, for_user);
	if (dependency == NULL)
	{
		ap_lock();
		if (job->run_if == AP_RUN_IF_FAILED)
			job->run_if = AP_RUN_ALWAYS;
		ap_unlock();
		return;
	}
	check_dependency(job, dependency);
	pass = ap_lock_to_submit(sizeof(ApEdge));
	ap_graph_link(pass, dependency, job);
	ap_unlock();
	ap_actions_undo(savepoint);
}

/*
 * Links the dependencies that the job's row names.  The caller must not hold
 * the lock.
 *
 * A job that several of them rule out blames the one that was linked last, and
 * is linked anew whenever that one is retried.  A long list is therefore
 * shuffled: in whatever order its n failures are then retried one by one, that
 * happens about log n times.
 */
static void
link_dependencies(ApJob *job, const ApRow *row, bool is_new)
{
	const int64 *ids;
	int count = ap_row_ids(row, JOB_DEPENDS_ON, &ids);

	if (ap_state_is_final(job->state) && count > MAX_UNSHUFFLED)
	{
		int64 *shuffled = palloc0(sizeof(int64) * count);

		for (int i = 0; i < count; i++)
		{
			int other = (int) pg_prng_uint64_range(&pg_global_prng_state, 0, i);

			shuffled[i] = shuffled[other];
			shuffled[other] = ids[i];
		}
		ids = shuffled;
	}
	for (int i = 0; i < count; i++)
		link_dependency(job, ids[i], is_new);
}

/*
 * Gives a held job that has no lane the handler or the signal that its row
 * names, if any.  The caller has taken the lock with room to allocate.
 */
void
ap_admit_outside(ApPass *pass, ApJob *job, const ApRow *row)
{
	int column = ap_row_has(row, JOB_HANDLER) ? JOB_HANDLER : JOB_SIGNAL;
	Pointer text = DatumGetPointer(row->values[column]);
	ApName name;

	if (!ap_row_has(row, column))
		return;

	/* These columns have plain storage, so there is nothing to detoast. */
	name = ap_name(VARDATA_ANY(text),
				   Min((int) VARSIZE_ANY_EXHDR(text), AP_HANDLER_SIZE));
	if (column == JOB_SIGNAL)
		ap_outside_give_signal(pass, job, name.hash);
	else
		ap_outside_give_handler(pass, job, &name,
								ap_row_has(row, JOB_TIMEOUT) ?
									ap_duration(row->values[JOB_TIMEOUT]) :
									0);
}

/* Gives the job its ties, if it needs any.  The lock allows allocating. */
static void
tie_relocking(ApPass *pass, const ApAdmission *admission, bool is_new)
{
	const ApRow *row = admission->row;
	ApTies *ties;

	if (!ap_row_has(row, JOB_PARENT) && !ap_row_has(row, JOB_TOTAL_TIMEOUT) &&
		!ap_row_bool(row, JOB_WAIT_FOR_CHILDREN) && !admission->work_done)
		return;
	ties = ap_ties_open(pass, admission->job);
	ties->work_done = admission->work_done;
	ties->child_may_fail = !is_new;
	if (ap_row_has(row, JOB_TOTAL_TIMEOUT))
		ties->allowance = ap_duration(row->values[JOB_TOTAL_TIMEOUT]);
	ap_ties_settle(pass, admission->job);
	if (ap_row_has(row, JOB_PARENT))
		ap_parent_link_relocking(pass, admission->job,
								 ap_row_int64(row, JOB_PARENT));
}

/* Hashes a key without the lock, and takes that again with room to allocate. */
static ApKey
digest_relocking(const ApRow *row, int column)
{
	ApKey digest;

	ap_unlock();
	digest = ap_key_digest(row, column);
	ap_lock_to_submit(0);
	return digest;
}

/*
 * Puts a job in the pool, with the parent, dependencies and keys that its row
 * names, and returns AP_ROOM_FOUND.  If admission->job is NULL, the job is made
 * here, NEW and held, for which the caller has reserved an action.  If the rule
 * turns the job away, this returns why, having changed nothing and kept the
 * lock throughout, so that the caller can sleep without missing a wake-up.
 *
 * The caller has taken the lock with room to allocate, and has it on return.  A
 * new job's dependencies are checked as a user's; the error for a bad one is
 * raised without the lock.
 */
ApRoom
ap_admit_relocking(ApPass *pass, ApPool *pool, ApAdmission *admission,
				   ApAdmitRule rule)
{
	const ApRow *row = admission->row;
	ApJob *job = admission->job;
	bool is_new = job == NULL;
	ApRoom room = AP_ROOM_FOUND;

	if (rule != AP_ADMIT_ALWAYS && pool->dropping &&
		pool->editor != ap_my_proc())
		return AP_ROOM_POOL_DROPPING;
	if (rule == AP_ADMIT_WITHIN_CAPACITY && pool->limited > 0)
		room = ap_room_within_limits(pool, row, &admission->full_account);
	if (rule == AP_ADMIT_WITHIN_CAPACITY && room == AP_ROOM_FOUND)
		room =
			ap_room_find(pass, pool, admission->bytes, admission->would_wait);
	if (room != AP_ROOM_FOUND)
		return room;

	if (is_new)
	{
		int64 id =
			admission->spawn ? ap_shared->next_spawned_id++ : ap_job_id_take();

		if (id == 0)
			return AP_ROOM_OUT_OF_IDS;
		job = admission->job =
			ap_action_create_job(pass, ap_db, id, ap_row_oid(row, JOB_OWNER),
								 AP_JOB_NEW, admission->xid);
		ap_room_take(admission->bytes);
		pool->admitted_from_clients += MyBackendType == B_BACKEND;

		/* Reading the clock under the lock keeps times in the order of ids. */
		admission->admitted_at = GetCurrentTimestamp();
		ap_chronology_note(&ap_db->chronology[admission->spawn], id,
						   admission->admitted_at);
	}
	job->priority = job->initial_priority = ap_row_int32(row, JOB_PRIORITY, 0);
	job->run_at = ap_row_int64(row, JOB_RUN_AT);
	job->run_if = ap_job_row_run_if(row);
	job->notifies = ap_row_has(row, JOB_NOTIFY);
	ap_admit_outside(pass, job, row);
	ap_job_assign(
		job, ap_sublane_open(pass, ap_lane_for_job(pass, pool, job->role, job),
							 ap_row_group_key(row)));
	tie_relocking(pass, admission, is_new);
	if (ap_job_row_is_signaled(row))
		ap_signal_keep(job);

	/* A new job's run is not known yet; see ap_submit(). */
	if (!is_new && ap_row_has(row, JOB_TASK))
	{
		ap_unlock();
		ap_run_enroll(job, row);
		ap_lock();
	}
	if (admission->work_done)
		return AP_ROOM_FOUND;

	if (ap_row_has(row, JOB_DEPENDS_ON))
	{
		ap_unlock();
		if (admission->stop_waiting)
			admission->stop_waiting();
		link_dependencies(job, row, is_new);
		ap_lock();
	}
	if (ap_row_has(row, JOB_SERIAL_KEY))
		ap_serial_join(pass, job, digest_relocking(row, JOB_SERIAL_KEY),
					   ap_row_has(row, JOB_TURN) ? ap_row_int64(row, JOB_TURN) :
												   ap_job_id(job));
	if (is_new && ap_job_parent(job) &&
		(ap_row_has(row, JOB_DEPENDS_ON) || job->turn))
	{
		ap_unlock();
		ap_parent_refuse_cycle(job, row);
		ap_lock();
	}

	/* A job that has ever started can no longer stand for a duplicate. */
	if (ap_row_has(row, JOB_DEDUPE_KEY) && !job->has_state_row &&
		job->state == AP_JOB_NEW)
		ap_dedupe_offer(pass, job, digest_relocking(row, JOB_DEDUPE_KEY));
	return AP_ROOM_FOUND;
}
