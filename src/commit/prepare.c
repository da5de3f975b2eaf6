/*-------------------------------------------------------------------------
 *
 * prepare.c
 *	  Readying a transaction's actions for PREPARE TRANSACTION.
 *
 * A prepared transaction outlives shared memory, so it may have only actions
 * that admission/load_prepared.c can make again.  Most follow from its rows.  A
 * pin writes none, so it is noted as a heavyweight lock, which the server keeps
 * with the transaction through a restart or failover.
 *
 * The functions here must be called without the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "commit/locks.h"
#include "commit/own_attempt.h"
#include "commit/prepare.h"
#include "commit/prepared.h"
#include "scheduler/keys.h"
#include "shared/segment.h"

/*
 * The server's lock table is small.  A transaction with more pins than this
 * takes one lock, for the id EVERY_JOB.
 */
#define MAX_PIN_LOCKS 32
#define EVERY_JOB 0

#define PREPARABLE_INTENTS (AP_INTENT_SUCCEED | AP_INTENT_SIGNAL)

/* Returns what the user did to get this action if it is refused, else NULL. */
static const char *
objection_to(const ApAction *action)
{
	const ApJob *job = ap_at(action->target);

	switch ((ApActionKind) action->kind)
	{
		case AP_ACTION_DONE:
		case AP_ACTION_REFERENCE:
		case AP_ACTION_WAIT:
		case AP_ACTION_RELEASED:
		case AP_ACTION_PIN:
			return NULL;
		case AP_ACTION_HOLD:
		case AP_ACTION_INTENT:
			if (job->intent & ~PREPARABLE_INTENTS)
				return "canceled, removed, retried, failed or released asyncpool jobs";
			return ap_state_is_final(job->state) ?
					   "controlled finished asyncpool jobs" :
					   NULL;
		case AP_ACTION_ALTER:
			return ap_alteration_moves_job(ap_at(action->target)) ?
					   "changed the pool or owner of asyncpool jobs" :
					   NULL;
		case AP_ACTION_SCOPE:
			return "spawned scoped asyncpool jobs";
		case AP_ACTION_POOL:
		case AP_ACTION_LIMIT:
			return "changed asyncpool pools or limits";
		case AP_ACTION_CRON:
			return "changed asyncpool cron entries";
		case AP_ACTION_LOAD:
		case AP_ACTION_ADOPT:
			return "adopted asyncpool jobs";
		case AP_ACTION_CLAIM:
			if (job->holder == ap_my_proc() && job->intent == AP_INTENT_SUCCEED)
				return NULL;
			return "claimed asyncpool jobs without completing them";
	}
	pg_unreachable();
}

/* Fails if the current transaction has done what cannot be prepared. */
void
ap_prepare_check(void)
{
	if (ap_own_job())
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot PREPARE a transaction of an asyncpool job"));

	for (int i = 0; i < ap_log->count; i++)
	{
		const char *objection = objection_to(&ap_log->actions[i]);

		if (objection)
			ereport(ERROR,
					errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot PREPARE a transaction that has %s", objection),
					errhint("Do that in a transaction of its own."));
	}
}

/* Jobs whose ids differ only in the high bits share a tag, which is safe. */
static LOCKTAG
pin_tag(int64 id)
{
	LOCKTAG tag = ap_lock_tag(AP_LOCK_PIN, NULL, InvalidOid);

	tag.locktag_field3 = (uint32) id;
	return tag;
}

static void
lock_pins(void)
{
	int64 ids[MAX_PIN_LOCKS + 1];
	int count = 0;

	for (int i = 0; i < ap_log->count && count <= MAX_PIN_LOCKS; i++)
	{
		const ApPin *pin = ap_at(ap_log->actions[i].target);

		if (ap_log->actions[i].kind == AP_ACTION_PIN)
			ids[count++] = ap_job_id(ap_at(pin->job));
	}
	if (count > MAX_PIN_LOCKS)
	{
		ids[0] = EVERY_JOB;
		count = 1;
	}
	for (int i = 0; i < count; i++)
	{
		LOCKTAG tag = pin_tag(ids[i]);

		(void) LockAcquire(&tag, ShareLock, false, false);
	}
}

/*
 * Leaves the current transaction's actions, which have been checked, to
 * commit/prepared.c.  If PREPARE fails after all, they are undone from there.
 * Fails if shared memory runs out.
 */
void
ap_prepare(void)
{
	ApPrepared *prepared;
	ApPass *pass;

	if (ap_actions_savepoint() == 0)
		return;
	lock_pins();
	prepared =
		ap_prepared_store(GetTopTransactionId(), 0, ap_actions_savepoint());
	pass = ap_lock();
	ap_prepared_hand_over_relocking(pass, prepared, 0);
	ap_unlock();
}

static List *
add_lock_holders(List *xids, int64 id)
{
	LOCKTAG tag = pin_tag(id);
	int count;
	VirtualTransactionId *holders =
		GetLockConflicts(&tag, ExclusiveLock, &count);

	for (int i = 0; i < count; i++)
	{
		if (VirtualTransactionIdIsRecoveredPreparedXact(holders[i]))
			xids = lappend_oid(xids, holders[i].localTransactionId);
	}
	pfree(holders);
	return xids;
}

/*
 * Returns, as a list of oids, the ids of the transactions that were prepared
 * before the restart and may have pinned a job.  The server must not be in
 * recovery.
 */
List *
ap_prepare_pinners(int64 id)
{
	return add_lock_holders(add_lock_holders(NIL, id), EVERY_JOB);
}
