/*-------------------------------------------------------------------------
 *
 * admit.c
 *	  Telling the scheduler what a job's row says.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "admission/admit.h"
#include "common/cryptohash.h"
#include "common/sha2.h"
#include "journal/state.h"
#include "lookup/lookup.h"
#include "scheduler/graph.h"
#include "scheduler/job.h"
#include "scheduler/keys.h"
#include "scheduler/pool.h"

/* Stands for the owner and the text in a column; collisions cannot be found. */
ApKey
ap_key_digest(const ApRow *row, int column)
{
	pg_cryptohash_ctx *hash = pg_cryptohash_create(PG_SHA256);
	text *key = DatumGetTextPP(row->values[column]);
	Oid owner = ap_row_oid(row, JOB_OWNER);
	uint8 digest[PG_SHA256_DIGEST_LENGTH];
	ApKey result;

	if (pg_cryptohash_init(hash) < 0 ||
		pg_cryptohash_update(hash, (uint8 *) &owner, sizeof(owner)) < 0 ||
		pg_cryptohash_update(hash, (uint8 *) VARDATA_ANY(key),
							 VARSIZE_ANY_EXHDR(key)) < 0 ||
		pg_cryptohash_final(hash, digest, sizeof(digest)) < 0)
		elog(ERROR, "could not hash a job's key: %s",
			 pg_cryptohash_error(hash));
	pg_cryptohash_free(hash);
	memcpy(&result, digest, sizeof(result));
	return result;
}

/* Under a lock that allows allocating */
void
ap_admit_to_pool(ApPass *pass, ApJob *job, ApPool *pool, const ApRow *row)
{
	job->priority = job->initial_priority = ap_row_int32(row, JOB_PRIORITY, 0);
	job->run_at = ap_row_int64(row, JOB_RUN_AT);
	job->run_if = ap_job_row_run_if(row);
	job->notifies = ap_row_has(row, JOB_NOTIFY);
	ap_job_assign(job, ap_lane_open(pass, pool, job->role));
}

static void
check_dependency(const ApJob *job, const ApJob *parent)
{
	if (!job->spawn && parent->spawn)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a scheduled job cannot depend on spawned job %lld",
					   (long long) ap_job_id(parent)),
				errdetail("A spawned job does not survive a restart."));
	if (job->spawn && parent->state == AP_JOB_NEW)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("a spawned job cannot depend on job %lld, which is not committed",
					   (long long) ap_job_id(parent)),
				errhint("Commit first, or use asyncpool.schedule() for both."));
}

static void
link_dependency(ApJob *job, int64 id, bool for_user)
{
	ApSavepoint savepoint = ap_actions_savepoint();
	ApJob *parent;

	/* Someone guessed the id that this job, or a later one, would get. */
	if (ap_id_is_spawned(id) == (job->spawn != 0) && id >= ap_job_id(job))
		ap_report_unknown_job(id);

	/*
	 * One that has left the history had done its part before this job first
	 * ran.  That part may have been to fail, which nothing shows any more.
	 */
	parent = ap_job_recall(id, for_user);
	if (parent == NULL)
	{
		ap_lock();
		if (job->run_if == AP_RUN_IF_FAILED)
			job->run_if = AP_RUN_ALWAYS;
		ap_unlock();
		return;
	}
	check_dependency(job, parent);
	ap_graph_link(ap_lock_to_submit(sizeof(ApEdge)), parent, job);
	ap_unlock();
	ap_actions_undo(savepoint);
}

/* Adds dependencies and keys, without the lock. */
void
ap_admit_relations(ApJob *job, const ApRow *row, bool for_user)
{
	const int64 *dependencies;
	int count = ap_row_ids(row, JOB_DEPENDS_ON, &dependencies);

	for (int i = 0; i < count; i++)
		link_dependency(job, dependencies[i], for_user);

	if (ap_row_has(row, JOB_SERIAL_KEY))
	{
		ApKey digest = ap_key_digest(row, JOB_SERIAL_KEY);

		ap_serial_join(ap_lock_to_submit(0), job, digest,
					   ap_row_has(row, JOB_TURN) ? ap_row_int64(row, JOB_TURN) :
												   ap_job_id(job));
		ap_unlock();
	}
	if (ap_row_has(row, JOB_DEDUPE_KEY) && !job->has_state_row &&
		job->state == AP_JOB_NEW)
	{
		ApKey digest = ap_key_digest(row, JOB_DEDUPE_KEY);

		ap_dedupe_offer(ap_lock_to_submit(0), job, digest);
		ap_unlock();
	}
}
