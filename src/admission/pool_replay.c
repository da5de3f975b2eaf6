/*-------------------------------------------------------------------------
 *
 * pool_replay.c
 *	  Keeping the settings of pools up to date on a standby.
 *
 * What was last read is noted in the database's record, under the scheduler's
 * lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xlogrecovery.h"
#include "admission/pool_config.h"
#include "admission/pool_replay.h"
#include "commit/database.h"
#include "common/hashfn.h"
#include "journal/catalog.h"
#include "shared/segment.h"
#include "storage/bufmgr.h"
#include "storage/procarray.h"

/* Returns a number that changes whenever replay changes the table of pools. */
static uint64
table_stamp(void)
{
	Relation heap = ap_table_open(AP_TABLE_POOL, false);
	BlockNumber blocks = RelationGetNumberOfBlocks(heap);
	uint64 stamp = 1;

	for (BlockNumber block = 0; block < blocks; block++)
	{
		Buffer buffer = ReadBuffer(heap, block);

		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		stamp = hash_combine64(stamp, BufferGetLSNAtomic(buffer));
		UnlockReleaseBuffer(buffer);
	}
	ap_table_close(heap, false);
	return stamp;
}

/*
 * Brings memory up to date on a standby, where nothing is published and replay
 * changes the rows.  Every call of an SQL function comes here, so the rows are
 * read only if their pages have changed, or if a transaction that wrote to them
 * may have ended since.  The caller must not hold the lock.
 */
void
ap_pools_follow_primary(void)
{
	ApPoolsRead *last = &ap_db->pools_read;
	XLogRecPtr replayed = GetXLogReplayRecPtr(NULL);
	ApPoolsRead now;
	uint64 stamp;

	ap_lock();
	now = *last;
	ap_unlock();
	if (now.stamp != 0 && now.replayed >= replayed)
		return;

	stamp = table_stamp();
	if (stamp != now.stamp)
		now =
			(ApPoolsRead){.stamp = stamp, .next_xid = ReadNextTransactionId()};
	if (!now.settled)
	{
		now.settled = TransactionIdFollowsOrEquals(
			GetOldestNonRemovableTransactionId(NULL), now.next_xid);
		ap_pools_load();
	}
	now.replayed = replayed;

	ap_lock();
	if (replayed >= last->replayed)
		*last = now;
	ap_unlock();
}
