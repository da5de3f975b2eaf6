/*-------------------------------------------------------------------------
 *
 * refusal.c
 *	  Giving up on jobs whose workers die before they can start them.
 *
 * Each such death makes the lane pause, for twice as long as the last time, and
 * has the maintainer examine it.  If the role cannot connect, its ready jobs
 * fail at once.  For any other cause they are charged an attempt once several
 * examinations have passed without a job ending.  Counting examinations, and
 * not deaths, spares the jobs of a database that admits nobody for a while,
 * since its maintainer cannot connect either.
 *
 * This runs in the maintainer.  The functions take the lock themselves.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/errors.h"
#include "base/rights.h"
#include "commit/database.h"
#include "mb/pg_wchar.h"
#include "process/refusal.h"
#include "scheduler/job.h"
#include "scheduler/pool.h"
#include "shared/segment.h"

/* With the pauses between them, these take six seconds and five minutes. */
#define EXAMINATIONS 8
#define EXAMINATIONS_IF_TRANSIENT 37

/* A shortage, an administrator's signal or a failed fork() may not last. */
static bool
is_transient(const ApCause *cause)
{
	int category = ERRCODE_TO_CATEGORY(cause->code);

	return cause->code == 0 || category == ERRCODE_INSUFFICIENT_RESOURCES ||
		   category == ERRCODE_OPERATOR_INTERVENTION;
}

/*
 * Cuts off the ready jobs of that role's lane.  The lane is looked up for each
 * job, because it may be freed while the lock is let go.
 */
static void
refuse_jobs_relocking(ApPass *pass, ApPool *pool, Oid role, ApCutoff cutoff)
{
	ApLane *lane;

	while ((lane = ap_tree_find(&pool->lanes, ap_key(role, 0))) != NULL &&
		   lane->offered > 0 && !ap_pool_is_stopped(pool))
	{
		ApJob *job = ap_lane_front(lane);

		job->cutoff = cutoff;
		job->attempts += cutoff == AP_CUTOFF_NO_WORKER;
		ap_job_review(pass, job);
		ap_relock_if_due(true);
	}
}

/*
 * Examines one of this database's lanes that have lost a worker since they were
 * last examined.  Returns false if there is none.  The caller must be in a
 * transaction, and not hold the lock.
 */
bool
ap_refusal_examine_lane(void)
{
	ApPass *pass;
	ApLane *lane;
	Oid role;
	bool can_connect;

	ap_lock();
	ap_db->suspect = false;
	lane = ap_at(ap_db->suspect_lanes);
	role = lane ? ap_lane_role(lane) : InvalidOid;
	ap_unlock();
	if (lane == NULL)
		return false;

	can_connect = ap_role_can_run(role, false, false);

	pass = ap_lock();
	lane = ap_at(ap_db->suspect_lanes);
	if (lane && ap_lane_role(lane) == role)
	{
		ApPool *pool = ap_lane_pool(lane);
		int limit = is_transient(&lane->cause) ? EXAMINATIONS_IF_TRANSIENT :
												 EXAMINATIONS;

		ap_lane_set_suspect(lane, false);
		ap_pool_retain(pool);
		if (!can_connect)
			refuse_jobs_relocking(pass, pool, role, AP_CUTOFF_REFUSED);
		else if (++lane->examinations >= limit)
			refuse_jobs_relocking(pass, pool, role, AP_CUTOFF_NO_WORKER);
		ap_pool_unreference(pool);
	}
	ap_unlock();
	return true;
}

/*
 * Returns the error to record for a job that an examination has cut off, and
 * that this process has taken.  The caller must not hold the lock.
 */
ErrorData
ap_refusal_error(const ApJob *job)
{
	ErrorData error = {
		.sqlerrcode = ERRCODE_AP_CUT_OFF,
		.message = "could not start a worker for the job",
		.detail =
			"Each worker that was started for the job's owner died first.",
		.hint =
			"See the server log, and the settings that are stored for the role and the database."};
	ApCause cause;

	if (job->cutoff == AP_CUTOFF_REFUSED)
		return (ErrorData){
			.sqlerrcode = ERRCODE_INSUFFICIENT_PRIVILEGE,
			.message = "cannot run a job whose owner cannot connect",
			.detail =
				"The role has been dropped, or has lost LOGIN or CONNECT."};

	ap_lock();
	cause = ((ApLane *) ap_at(job->lane))->cause;
	ap_unlock();

	/* The message may have been cut in the middle of a character. */
	if (cause.code != 0)
	{
		error.sqlerrcode = cause.code;
		error.message = psprintf(
			"%s: %.*s", error.message,
			pg_encoding_verifymbstr(GetDatabaseEncoding(), cause.message,
									(int) strlen(cause.message)),
			cause.message);
	}
	return error;
}
