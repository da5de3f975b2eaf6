/*-------------------------------------------------------------------------
 *
 * action_log.h
 *	  A transaction's log of what it has done to the scheduler.
 *
 * The log is private to its process.  The records that it refers to are
 * guarded by the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SCHEDULER_ACTION_LOG_H
#define AP_SCHEDULER_ACTION_LOG_H

#include "scheduler/alteration.h"

typedef enum ApActionKind
{
	AP_ACTION_DONE,		 /* has been published */
	AP_ACTION_REFERENCE, /* keeps a job in memory */
	AP_ACTION_WAIT,		 /* likewise, and counts among its waiters */
	AP_ACTION_SCOPE,	 /* likewise, and ends it with the transaction */
	AP_ACTION_HOLD,		 /* likewise, and holds it */
	AP_ACTION_RELEASED,	 /* likewise, until it has passed on its priority */
	AP_ACTION_CLAIM,	 /* likewise, and gives it back if undone */
	AP_ACTION_INTENT,	 /* changed the intent for a held job */
	AP_ACTION_PIN,		 /* matched a dedupe key */
	AP_ACTION_ALTER,	 /* changed a held job; see alteration.c */
	AP_ACTION_POOL,		 /* edited a pool */
	AP_ACTION_LIMIT,	 /* edited the limits of a group or a role */
	AP_ACTION_LOAD,		 /* loaded a database's journal */
	AP_ACTION_CRON,		 /* changed a database's cron entries */
	AP_ACTION_ADOPT		 /* adopted a database's foreign rows */
} ApActionKind;

typedef struct ApAction
{
	uint8 kind;
	uint8 old_intent; /* for AP_ACTION_INTENT */
	uint8 claims;	  /* for AP_ACTION_CLAIM */
	SubTransactionId subtransaction;
	ApRef target; /* a job, or the other record that "kind" is about */
} ApAction;

/* The fields of a pool that an AP_ACTION_POOL has overwritten */
typedef struct ApPoolEdit
{
	int32 editor;
	bool dropping;
	ApPoolConfig edited;
} ApPoolEdit;

/* Names the end of the log at some moment, and so the actions added since. */
typedef int ApSavepoint;

/*
 * The progress of publishing the actions from "first" up to "end".  It is all
 * zeroes while no publication is under way.
 */
typedef struct ApPublication
{
	ApSavepoint first;
	ApSavepoint end;
	uint64 lsn;	  /* of the commit, or 0 */
	int revived;  /* the first sweep has come this far, ... */
	int released; /* ... and the second; ... */
	int lent;	  /* ... the third goes backwards */
	int lenders;  /* actions of kind AP_ACTION_RELEASED */
} ApPublication;

typedef struct ApLog
{
	/* The process sets these, and keeps room in the arrays for what it adds. */
	ApScheduler *scheduler;
	int proc;
	SubTransactionId (*current_subtransaction)(void);
	void (*cancel_running_job)(ApPass *pass, ApJob *job);
	ApAction *actions;
	int capacity;
	ApPoolEdit *pool_edits; /* one for each AP_ACTION_POOL, in order */

	int count;
	int pool_edit_count;
	int harmless;	  /* this many at the start are known to hold back no job */
	bool has_intents; /* it may contain an AP_ACTION_INTENT or _ALTER */
	ApPublication publication;
} ApLog;

/* The log of the running process, which the scheduler's caller defines */
extern ApLog *ap_log;

/* These add an action each. */
extern void ap_action_reference(ApJob *job, ApActionKind kind);
extern ApJob *ap_action_create_job(ApPass *pass, ApDatabase *database, int64 id,
								   Oid role, ApJobState state, uint32 xid);
extern void ap_action_hold_job(ApPass *pass, ApJob *job, uint32 xid);
extern void ap_action_claim(ApJob *job, uint8 claims);
extern void ap_action_scope_job(ApJob *job);
extern void ap_action_intend(ApJob *job, int intent);
extern void ap_action_pin(ApPass *pass, ApJob *job);
extern void ap_action_alter(ApAlteration *alteration);
extern void ap_action_edit_pool(ApPool *pool, const ApPoolConfig *config);
extern void ap_action_edit_limits(ApLimitEdit *edit);
extern void ap_action_note(ApDatabase *database, ApActionKind kind);

/* These are for prepared transactions. */
extern void ap_action_restore_pin(ApPass *pass, ApJob *job);
extern void ap_actions_gather_holds(uint32 xid);
extern void ap_action_disown(ApPass *pass, const ApAction *action);
extern void ap_actions_take_back(const ApAction *actions, int count);

extern ApJob *ap_actions_next_job(ApSavepoint *cursor, ApActionKind kind);
extern ApJob *ap_actions_previous_job(ApSavepoint *cursor, ApActionKind kind);
extern bool ap_actions_hold_back_jobs(void);

extern bool ap_log_undo_step(ApPass *pass, ApSavepoint savepoint);
extern void ap_log_begin_publishing(ApSavepoint first, ApSavepoint end,
									uint64 lsn);
extern void ap_log_begin_publishing_job(const ApJob *job);
extern bool ap_log_publish_step(ApPass *pass);

/* Returns the present end of the log, which is 0 if it is empty.  No lock. */
static inline ApSavepoint
ap_actions_savepoint(void)
{
	return ap_log->count;
}

#endif /* AP_SCHEDULER_ACTION_LOG_H */
