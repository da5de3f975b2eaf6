/*-------------------------------------------------------------------------
 *
 * rig_commit.c
 *	  Committing, preparing and rolling back the transactions of the rig.
 *
 * The log and the commit protocol are the server's own.  A commit or rollback
 * goes one step at a time, so that other processes can act wherever the server
 * might let go of the lock, and the observer is told what each step did.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres_fe.h"

#include "rig_session.h"
#include "scheduler/graph.h"
#include "scheduler/keys.h"

/* The id of the job that a hold, an intent or a pin is about; otherwise 0 */
static int64
subject_of(const ApAction *action)
{
	if (action->kind == AP_ACTION_PIN)
		return ap_job_id(ap_at(((ApPin *) ap_at(action->target))->job));
	if (action->kind == AP_ACTION_HOLD || action->kind == AP_ACTION_INTENT)
		return ap_job_id(ap_at(action->target));
	return 0;
}

/* Tells the observer that an action has been published or undone. */
static void
report_end(Session *session, ApActionKind kind, int64 id, bool published)
{
	Process *process = &session->process;

	if (kind == AP_ACTION_HOLD)
	{
		rig_write_row(rig_job(id));
		rig_report(process, published ? EVENT_COMMITTED : EVENT_ROLLED_BACK, id,
				   0);
	}
	else if (kind == AP_ACTION_PIN)
		rig_report(process, EVENT_UNPINNED, id, 0);
	else if (kind == AP_ACTION_INTENT && !published)
		rig_report(process, EVENT_INTENDED, id, rig_job(id)->intent);
}

/* Writes an alteration that has been applied to its job's row. */
static void
report_alteration(Session *session, int action)
{
	int64 id = 0;
	int parts = 0;

	for (int i = 0; i < session->edit_count; i++)
	{
		const Edit *edit = &session->edits[i];
		JobSpec *spec = &rig_row(edit->id)->spec;

		if (edit->action != action)
			continue;
		id = edit->id;
		parts |= edit->parts;
		if (edit->parts & ALTER_RUN_AT)
			spec->run_at = edit->spec.run_at;
		if (edit->parts & ALTER_PRIORITY)
			spec->priority = edit->spec.priority;
		if (edit->parts & ALTER_POOL)
			spec->pool = edit->spec.pool;
	}
	rig_report(&session->process, EVENT_ALTERED, id, parts);
}

/* Each of these takes one step, and returns false if none was left. */

static bool
undo_step(Session *session)
{
	const ApAction *action;
	int64 id;

	if (ap_log->count == session->cursor)
		return false;
	action = &ap_log->actions[ap_log->count - 1];
	id = subject_of(action);
	ap_log_undo_step(&session->process.pass, session->cursor);
	report_end(session, action->kind, id, false);
	return true;
}

/* The server does this just before it commits; see callbacks.c. */
static bool
line_up_step(Session *session)
{
	ApJob *job = ap_actions_next_job(&session->cursor, AP_ACTION_HOLD);

	if (job && job->turn && job->state == AP_JOB_NEW)
	{
		int64 turn = ap_serial_commit(&session->process.pass, job);

		if (turn != 0)
			rig_row(ap_job_id(job))->turn = turn;
		rig_report(&session->process, EVENT_LINED_UP, ap_job_id(job), 0);
	}
	return job != NULL;
}

static bool
publish_step(Session *session)
{
	ApPublication *progress = &ap_log->publication;
	bool reviving = progress->revived < progress->end;
	int next = reviving ? progress->revived : progress->released;
	ApAction action = {AP_ACTION_DONE};
	int64 id;

	/* The job of an intent may have left memory by now. */
	if (next < progress->end && ap_log->actions[next].kind != AP_ACTION_INTENT)
		action = ap_log->actions[next];
	id = subject_of(&action);
	if (!ap_log_publish_step(&session->process.pass))
		return false;

	if (!reviving)
		report_end(session, action.kind, id, true);
	else if (action.kind == AP_ACTION_ALTER)
		report_alteration(session, next);
	else if (action.kind == AP_ACTION_HOLD &&
			 (rig_job(id)->intent & AP_INTENT_REVIVE))
	{
		/* The model has no notion of outdated news, so spread it at once. */
		ap_graph_work(&session->process.pass, PG_INT32_MAX);
		rig_report(&session->process, EVENT_REVIVED, id, 0);
	}
	return true;
}

/* Drops what belonged to the actions that have left the log. */
static void
clear_up(Session *session)
{
	int kept = 0;

	for (int i = 0; i < session->edit_count; i++)
	{
		if (session->edits[i].action < session->log.count)
			session->edits[kept++] = session->edits[i];
	}
	session->edit_count = kept;
	session->prepared = false;
	if (session->log.count == 0)
	{
		pg_free(session->log.actions);

		/* Workers have no log, and cancel jobs through the last one used. */
		session->log =
			(ApLog){.cancel_running_job = session->log.cancel_running_job};
	}
	rig_unlock(&session->process);
}

/* The same rule as that of commit/prepare.c */
static bool
can_be_prepared(const ApAction *action)
{
	const ApJob *job = ap_at(action->target);

	if (action->kind == AP_ACTION_ALTER)
		return !ap_alteration_moves_job(ap_at(action->target));
	return action->kind != AP_ACTION_HOLD ||
		   (!ap_state_is_final(job->state) &&
			!(job->intent & ~(AP_INTENT_SUCCEED | AP_INTENT_SIGNAL)));
}

/*
 * Prepares the session's transaction, and leaves it to "keeper", which may then
 * only commit or roll back.  Returns false if the server would refuse, or if
 * the keeper has a transaction of its own.
 */
bool
session_prepare(Session *session, Session *keeper)
{
	ApLog *log = &session->log;
	ApPass *pass = session_enter(session, 0);

	if (log->count == 0 || keeper->log.count > 0 || session_is_busy(keeper))
		return false;
	for (int i = 0; i < log->count; i++)
	{
		if (!can_be_prepared(&log->actions[i]))
			return false;
	}

	for (session->cursor = 0; line_up_step(session);)
		;
	for (const ApAction *action = log->actions;
		 action < log->actions + log->count; action++)
	{
		ap_action_disown(pass, action);
		if (action->kind == AP_ACTION_HOLD)
			rig_report(&keeper->process, EVENT_HELD, subject_of(action), 0);
		else if (action->kind == AP_ACTION_PIN)
			rig_report(&session->process, EVENT_PIN_PASSED, subject_of(action),
					   keeper->process.proc);
	}

	session_enter(keeper, log->count);
	ap_actions_take_back(log->actions, log->count);
	memcpy(keeper->edits, session->edits, sizeof(keeper->edits));
	keeper->edit_count = session->edit_count;
	keeper->prepared = true;
	log->count = 0;
	clear_up(session);
	return true;
}

void
session_begin_commit(Session *session)
{
	session->phase = PHASE_LINING_UP;
	session->cursor = session->prepared ? session->log.count : 0;
	rig.committing++;
}

void
session_begin_rollback(Session *session, ApSavepoint savepoint)
{
	session->phase = PHASE_UNDOING;
	session->cursor = savepoint;
}

/* Takes a busy session one step further. */
void
session_resume(Session *session)
{
	session_enter(session, 0);
	if (session->phase == PHASE_OPEN)
		rig_unlock(&session->process);
	else if (rig_is_busy(&session->process))
		rig_work(&session->process, rig.patience);
	else if (session->phase == PHASE_LINING_UP)
	{
		if (line_up_step(session))
			return;
		ap_log_begin_publishing(0, ap_log->count, 0);
		session->phase = PHASE_PUBLISHING;
	}
	else if (session->phase == PHASE_UNDOING ? !undo_step(session) :
											   !publish_step(session))
	{
		rig.committing -= session->phase != PHASE_UNDOING;
		session->phase = PHASE_OPEN;
		clear_up(session);
	}
}

void
session_finish(Session *session)
{
	while (session_is_busy(session))
		session_resume(session);
}

void
session_commit(Session *session)
{
	session_begin_commit(session);
	session_finish(session);
}
