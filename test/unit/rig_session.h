/*-------------------------------------------------------------------------
 *
 * rig_session.h
 *	  Transactions for the rig, on the real src/scheduler/action_log.c.
 *
 *-------------------------------------------------------------------------
 */
#ifndef RIG_SESSION_H
#define RIG_SESSION_H

#include "rig.h"
#include "scheduler/action_log.h"

/* Sessions have the procs below this. */
#define RIG_SESSIONS 4

typedef enum SessionPhase
{
	PHASE_OPEN,
	PHASE_LINING_UP,
	PHASE_PUBLISHING,
	PHASE_UNDOING
} SessionPhase;

/* A change to a job's row that has yet to commit */
typedef struct Edit
{
	int action; /* the position in the log of the alteration that has it */
	int64 id;
	int parts; /* ALTER flags */
	JobSpec spec;
} Edit;

#define MAX_EDITS 32

typedef struct Session
{
	Process process;
	ApLog log;
	Edit edits[MAX_EDITS];
	int edit_count;
	bool prepared; /* its log is that of a prepared transaction */

	/* Of a commit or rollback in progress */
	SessionPhase phase;
	ApSavepoint cursor; /* how far it has lined up, or is to undo */
} Session;

extern ApPass *session_enter(Session *session, int actions);
extern int64 session_submit(Session *session, JobSpec spec);
extern void session_await(Session *session, int64 id);
extern void session_prioritize(Session *session, int64 id, int32 priority);

/* These return false where the server would wait, or would do nothing. */
extern bool session_cancel(Session *session, int64 id, bool remove);
extern bool session_retry(Session *session, int64 id);
extern bool session_alter(Session *session, int64 id, int parts, JobSpec spec);
extern bool session_signal(Session *session, int64 id);
extern bool session_record(Session *session);
extern bool session_end_job(Session *session);

/* in rig_commit.c */
extern bool session_prepare(Session *session, Session *keeper);
extern void session_begin_commit(Session *session);
extern void session_begin_rollback(Session *session, ApSavepoint savepoint);
extern void session_resume(Session *session);
extern void session_finish(Session *session);
extern void session_commit(Session *session);

static inline bool
session_is_busy(const Session *session)
{
	return session->phase != PHASE_OPEN || rig_is_busy(&session->process);
}

#endif /* RIG_SESSION_H */
