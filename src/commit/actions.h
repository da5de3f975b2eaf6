/*-------------------------------------------------------------------------
 *
 * actions.h
 *	  Keeping this process's action log, and publishing or undoing it.
 *
 * The functions that add actions are in scheduler/action_log.h.  Those here
 * take the scheduler's lock if they need it, so the caller must not hold it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_COMMIT_ACTIONS_H
#define AP_COMMIT_ACTIONS_H

#include "access/xlogdefs.h"
#include "scheduler/action_log.h"

extern void ap_actions_reserve(int more);
extern void ap_actions_commit(ApSavepoint savepoint, XLogRecPtr lsn);
extern void ap_action_publish_job(ApJob *job);
extern void ap_actions_undo(ApSavepoint savepoint);
extern void ap_actions_finish_and_unlock(ApPass *pass, ApSavepoint savepoint,
										 bool committed, XLogRecPtr lsn);
extern void ap_actions_undo_subtransaction(SubTransactionId subtransaction);
extern void ap_actions_hand_over(bool committed, XLogRecPtr lsn);
extern void ap_actions_take_over(const char *message);

#endif /* AP_COMMIT_ACTIONS_H */
