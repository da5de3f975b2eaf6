/*-------------------------------------------------------------------------
 *
 * storage.c
 *	  A job's row and outcome, wherever they are kept.
 *
 * A scheduled job has them in the journal, and a spawned one in blobs.
 * ApJob.payload says where the row is in either case.
 *
 * No function here may be called under the scheduler's lock.  To read a spawned
 * job that it neither holds nor runs, the caller must have called
 * ap_blobs_lock() before it fetched the job's pointers.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "journal/read.h"
#include "journal/write.h"
#include "shared/blob.h"
#include "shared/storage.h"

/*
 * Stores the row of a NEW job that this transaction holds, and ends the
 * reservation of memory that was made for it.  Fails if the table or shared
 * memory cannot take the row.  Nobody else reads a NEW job's payload, so the
 * lock is not needed, and must not be held.
 */
void
ap_storage_write_row(ApJob *job, ApRow *row)
{
	if (job->spawn)
	{
		Pointer flat = DatumGetPointer(ap_row_to_datum(row));

		job->payload = ap_blob_store(flat, VARSIZE(flat));
		ap_job_spawn(job)->bytes = VARSIZE(flat);
		return;
	}
	ap_memory_unreserve();
	ap_row_insert(row);
	job->payload = ap_row_locator(row);
}

/*
 * Reads the row of the job with that id and ApJob.payload.  Returns false if
 * someone has deleted it from the journal.  The caller must not hold the lock.
 */
bool
ap_storage_read_row(ApRow *row, int64 id, uint64 payload)
{
	if (!ap_id_is_spawned(id))
		return ap_row_fetch_job(row, id, payload);
	if (DsaPointerIsValid(payload))
		ap_row_from_datum(row, AP_TABLE_JOB,
						  PointerGetDatum(ap_blob_copy(payload)));
	return true;
}

/*
 * Reads a job's latest state row into "row", which must come in all null and
 * stays so if there is none.  "blob" is a spawned job's ApSpawn.outcome.  The
 * result may be left out unless it is asked for.  The caller must not hold the
 * lock.
 */
void
ap_storage_read_outcome(ApRow *row, int64 id, uint64 blob, bool with_result)
{
	if (!ap_id_is_spawned(id))
		ap_row_fetch(row, AP_TABLE_STATE, id,
					 with_result ? STATE_COLUMNS : STATE_RESULT_NAMES);
	else if (DsaPointerIsValid(blob))
		ap_row_from_datum(row, AP_TABLE_STATE,
						  PointerGetDatum(ap_blob_copy(blob)));
}
