/*-------------------------------------------------------------------------
 *
 * actions.h
 *	  What the current transaction has done to shared memory.
 *
 * Everything that a transaction takes or promises there is an entry in a local
 * log.  Commit carries the entries out, and an abort undoes those of its own
 * subtransaction, which are a suffix.  Neither can fail: whatever they need
 * was allocated when the entry was made.
 *
 * Only a job's holder writes its rows: the transaction that has an
 * AP_ACTION_HOLD for it or, while it runs, its worker.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_COMMIT_ACTIONS_H
#define AP_COMMIT_ACTIONS_H

#include "scheduler/records.h"

typedef enum ApActionKind
{
	AP_ACTION_DONE,
	AP_ACTION_REFERENCE, /* keeps a job in memory */
	AP_ACTION_WAIT,		 /* likewise, and counts among its waiters */
	AP_ACTION_SCOPE,	 /* likewise, and ends it with the transaction */
	AP_ACTION_HOLD,		 /* likewise, and holds it */
	AP_ACTION_RELEASED,	 /* a hold whose commit has been half carried out */
	AP_ACTION_INTENT,	 /* changed the intent for a held job */
	AP_ACTION_PIN,		 /* matched a dedupe key */
	AP_ACTION_POOL,		 /* edited a pool */
	AP_ACTION_LOAD,		 /* loaded a database's journal */
	AP_ACTION_CRON,		 /* changed a database's cron entries */
	AP_ACTION_ADOPT		 /* adopted a database's foreign rows */
} ApActionKind;

/* Without the lock, before making that many entries under it */
extern void ap_actions_reserve(int more);

/* Under the lock */
extern void ap_action_reference(ApJob *job, ApActionKind kind);
extern ApJob *ap_action_create_job(ApPass *pass, ApDatabase *database, int64 id,
								   Oid role, ApJobState state,
								   TransactionId xid);
extern void ap_action_hold(ApPass *pass, TransactionId xid);
extern void ap_action_scope(void);
extern void ap_action_intend(ApJob *job, int intent);
extern void ap_action_pin(ApPass *pass, ApJob *job);
extern void ap_action_edit_pool(ApPool *pool, const ApPoolConfig *config);
extern void ap_action_note(ApDatabase *database, ApActionKind kind);

/* The end of the log at some moment; the actions since can be undone. */
typedef int ApSavepoint;

extern void ap_action_hold_job(ApPass *pass, ApJob *job, TransactionId xid);
extern void ap_action_publish_job(ApJob *job);
extern ApSavepoint ap_actions_savepoint(void);
extern ApJob *ap_actions_next_job(ApSavepoint *cursor, ApActionKind kind);
extern void ap_action_scope_job(ApJob *job);

/* Without the lock.  A mark is a value of ap_actions_count(). */
extern int ap_actions_count(void);
extern ApJob *ap_action_job(int position, ApActionKind kind);
extern bool ap_actions_hold_back_jobs(void);
extern void ap_actions_commit(int mark, XLogRecPtr lsn);
extern void ap_actions_undo(int mark);
extern void ap_actions_hand_over(bool committed, XLogRecPtr lsn);
extern void ap_actions_take_over(const char *message);
extern void ap_actions_undo_subtransaction(SubTransactionId subtransaction);

#endif /* AP_COMMIT_ACTIONS_H */
