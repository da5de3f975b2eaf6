/*-------------------------------------------------------------------------
 *
 * locks.h
 *	  Our heavyweight locks.
 *
 * We use them where a wait must be visible to the deadlock detector, or a lock
 * must last until the transaction ends.  pg_locks shows them as advisory, with
 * an objsubid that no SQL function can take.  None may be taken or released
 * under the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_COMMIT_LOCKS_H
#define AP_COMMIT_LOCKS_H

#include "common/hashfn.h"
#include "journal/catalog.h"
#include "miscadmin.h"
#include "storage/lock.h"

typedef enum ApLockKind
{
	AP_LOCK_LOAD,	 /* bringing the journal into memory */
	AP_LOCK_IDS,	 /* moving the limit of ids */
	AP_LOCK_HISTORY, /* moving finished jobs between memory and journal */
	AP_LOCK_POOL,	 /* changing a pool */
	AP_LOCK_TASK,	 /* numbering a task's next run */
	AP_LOCK_PIN,	 /* having a pin, as a prepared transaction */
	AP_LOCK_CRON,	 /* changing or firing a cron entry */
	AP_LOCK_KEY,	 /* storing a job whose key must be unique */
	AP_LOCK_VICTIM	 /* deciding to fail for a deadlock */
} ApLockKind;

#define AP_LOCK_SPACE 0x4150

/*
 * Returns the tag of a lock.  "name" and "role" are NULL and InvalidOid for the
 * kinds of which a database has only one.
 */
static inline LOCKTAG
ap_lock_tag(ApLockKind kind, const char *name, Oid role)
{
	LOCKTAG tag;
	uint32 key = name ? hash_combine(hash_bytes((const unsigned char *) name,
												(int) strlen(name)),
									 role) :
						0;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, kind, key, AP_LOCK_SPACE);
	return tag;
}

/*
 * Takes a lock until the transaction ends.  Returns false if someone else has
 * it and "wait" is false.  A wait can end in an error, as any wait for a lock
 * can.
 */
static inline bool
ap_heavy_lock(ApLockKind kind, const char *name, Oid role, bool wait)
{
	LOCKTAG tag = ap_lock_tag(kind, name, role);

	if (LockAcquire(&tag, ExclusiveLock, false, true) != LOCKACQUIRE_NOT_AVAIL)
		return true;

	/* The holder of one of these may itself be waiting for a table. */
	if (wait && ap_journal_wait_hook &&
		(kind == AP_LOCK_LOAD || kind == AP_LOCK_IDS ||
		 kind == AP_LOCK_HISTORY))
		ap_journal_wait_hook(&tag, ExclusiveLock);
	else if (wait)
		(void) LockAcquire(&tag, ExclusiveLock, false, false);
	return wait;
}

/* Releases, before the transaction ends, a lock that ap_heavy_lock() took. */
static inline void
ap_heavy_unlock(ApLockKind kind, const char *name, Oid role)
{
	LOCKTAG tag = ap_lock_tag(kind, name, role);

	LockRelease(&tag, ExclusiveLock, false);
}

#endif /* AP_COMMIT_LOCKS_H */
