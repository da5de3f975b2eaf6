/*-------------------------------------------------------------------------
 *
 * job_ids.c
 *	  Giving out the ids of scheduled jobs.
 *
 * They come from a counter in shared memory, since nextval() is slower and
 * would overwrite the caller's lastval().  The sequence id_limit stays ahead of
 * the counter, so that no id is given out again after a restart.
 *
 * The scheduler's lock guards the counter, and AP_LOCK_IDS the sequence.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "commit/database.h"
#include "commit/job_ids.h"
#include "commit/locks.h"
#include "journal/marker.h"
#include "journal/read.h"
#include "journal/sequence.h"
#include "shared/segment.h"

/* Ids given out for each write of the sequence; a restart skips the rest. */
#define ID_BLOCK 4096

/*
 * Returns a new id, or 0 if ap_job_ids_raise_limit() must be called first.
 * The caller holds the scheduler's lock.
 */
int64
ap_job_id_take(void)
{
	Assert(ap_lock_is_held());
	return ap_db->next_id < ap_db->id_limit ? ap_db->next_id++ : 0;
}

/*
 * Returns an id for a row that is not a job's and whose id no user sees.  These
 * ids ascend, and are unlikely to be those of a publisher or a copy, since the
 * counter of spawned jobs starts from the clock.  They are negative so as to be
 * no job's.  Takes the scheduler's lock.
 */
int64
ap_hidden_id_take(void)
{
	int64 id;

	ap_lock();
	id = PG_INT64_MIN + ap_shared->next_spawned_id++;
	ap_unlock();
	return id;
}

/*
 * Returns the highest id in table "job", committed or not, or 0.  The caller
 * must be in a transaction, and not hold the scheduler's lock.
 */
int64
ap_job_ids_highest_stored(void)
{
	ApScan scan;
	ApRow row;

	ap_scan_init(&scan, AP_TABLE_JOB, AP_INDEX_PRIMARY);
	scan.backward = scan.uncommitted = true;
	scan.wanted = JOB_ID + 1;
	ap_scan_one(&scan, &row);
	return Max(ap_row_int64(&row, JOB_ID), 0);
}

/*
 * Makes more ids available, above any that a restore has brought.  Fails if the
 * extension has been dropped.  The caller must be in a transaction, and not
 * hold the scheduler's lock.
 */
void
ap_job_ids_raise_limit(void)
{
	Oid sequence = ap_journal()->id_limit;
	int64 floor = ap_job_ids_highest_stored();
	int64 marked = ap_markers_highest_id();
	int64 stored;

	/* A restore may have brought rows, markers and another limit. */
	floor = Max(floor, marked) + 1;

	ap_heavy_lock(AP_LOCK_IDS, NULL, InvalidOid, true);
	if (!ap_sequence_read(sequence, &stored))
		ap_report_extension_dropped();

	ap_lock();
	if (stored != ap_db->id_limit)
		floor = Max(floor, stored);
	floor = Max(floor, ap_db->next_id);
	ap_unlock();

	stored = Max(stored, floor + ID_BLOCK);
	ap_sequence_set(sequence, stored);

	ap_lock();
	ap_db->next_id = Max(ap_db->next_id, floor);
	ap_db->id_limit = stored;
	ap_unlock();
	ap_heavy_unlock(AP_LOCK_IDS, NULL, InvalidOid);
}
