/*-------------------------------------------------------------------------
 *
 * rig_session.c
 *	  Transactions for the rig.
 *
 * A commit or rollback goes one log entry at a time, so that other processes
 * can act wherever the server might let go of the lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres_fe.h"

#include "rig_session.h"
#include "scheduler/graph.h"
#include "scheduler/job.h"
#include "scheduler/keys.h"
#include "scheduler/pool.h"

typedef enum EntryKind
{
	ENTRY_DONE,
	ENTRY_HOLD,
	ENTRY_INTENT,
	ENTRY_PIN
} EntryKind;

typedef struct LogEntry
{
	EntryKind kind;
	int old_intent;
	void *target;
} LogEntry;

static void
log_entry(Session *session, LogEntry entry)
{
	if (session->count == session->capacity)
	{
		session->capacity = session->capacity * 2 + 16;
		session->log =
			pg_realloc(session->log, sizeof(LogEntry) * session->capacity);
	}
	session->log[session->count++] = entry;
}

/* References a job, bringing it back from the journal if need be. */
static ApJob *
recall(Session *session, int64 id)
{
	ApJob *job = rig_job(id);
	JobRow *row = rig_row(id);

	if (job)
	{
		ap_job_retain(&rig.scheduler, job);
		return job;
	}
	job = ap_job_create(rig_lock(&session->process), rig.database, id,
						row->spec.role, row->state);
	job->cause = row->cause;
	job->attempts = row->attempts;
	job->removed = row->removed;
	return job;
}

/* Turns a reference into a hold. */
static void
hold(Session *session, ApJob *job)
{
	log_entry(session, (LogEntry){ENTRY_HOLD, 0, job});
	ap_job_hold(rig_lock(&session->process), job, session->process.proc, 1);
}

static void
intend(Session *session, ApJob *job, int intent)
{
	log_entry(session, (LogEntry){ENTRY_INTENT, job->intent, job});
	job->intent = intent;
	rig_conclude(&session->process, EVENT_INTENDED, ap_job_id(job), intent);
}

static void
admit(Session *session, ApJob *job)
{
	const JobRow *row = rig_row(ap_job_id(job));
	const JobSpec *spec = &row->spec;
	ApPass *pass = rig_lock(&session->process);

	job->priority = job->initial_priority = spec->priority;
	job->run_at = spec->run_at;
	job->run_if = spec->run_if;
	job->notifies = spec->notifies;
	ap_job_assign(job, ap_lane_open(pass, rig.pools[spec->pool], spec->role));

	for (int i = 0; i < spec->dependency_count; i++)
	{
		ApJob *parent = recall(session, spec->dependencies[i]);

		ap_graph_link(rig_lock(&session->process), parent, job);
		ap_job_unreference(pass, parent);
	}
	if (spec->serial_key)
		ap_serial_join(pass, job, ap_key(spec->serial_key, 0), row->turn);
	if (spec->dedupe_key && job->state == AP_JOB_NEW)
		ap_dedupe_offer(pass, job, ap_key(spec->dedupe_key, 0));
}

static int64
match(Session *session, int key)
{
	Process *process = &session->process;
	ApJob *job = ap_dedupe_match(rig.database, ap_key(key, 0), process->proc);
	int64 id = job ? ap_job_id(job) : 0;

	if (job && job->holder != process->proc &&
		!ap_dedupe_pinned_by(job, process->proc))
		log_entry(session, (LogEntry){ENTRY_PIN, 0,
									  ap_dedupe_pin(rig_lock(process), job,
													process->proc)});
	rig_report(process, EVENT_MATCHED, id, key);
	return id;
}

static void
begin_commit_from(Session *session, int mark)
{
	session->phase = PHASE_LINING_UP;
	session->cursor = session->mark = mark;
	rig.committing++;
}

/* A spawned job leaves the session busy with its commit. */
int64
session_submit(Session *session, JobSpec spec)
{
	int64 id = spec.dedupe_key ? match(session, spec.dedupe_key) : 0;
	ApJob *job;

	if (id != 0)
		return id;
	id = rig_add_row(&spec);
	job = ap_job_create(rig_lock(&session->process), rig.database, id,
						spec.role, AP_JOB_NEW);
	hold(session, job);
	admit(session, job);
	if (spec.spawn)
		begin_commit_from(session, session->count - 1);
	rig_conclude(&session->process, EVENT_SUBMITTED, id, 0);
	return id;
}

void
session_prioritize(Session *session, int64 id, int32 priority)
{
	ApJob *job = rig_job(id);

	if (job)
		ap_graph_raise(rig_lock(&session->process), job, priority);
	rig_conclude(&session->process, EVENT_PRIORITIZED, id, priority);
}

/* Holds a scheduled job, unless that would mean waiting. */
static ApJob *
try_to_hold(Session *session, int64 id)
{
	ApJob *job = rig_job(id);

	if (job && job->holder == session->process.proc)
		return job->on_agenda ? NULL : job;
	if (job && (job->holder != AP_NO_PROC || job->on_agenda ||
				job->state == AP_JOB_RUNNING))
		return NULL;
	job = recall(session, id);
	hold(session, job);
	rig_conclude(&session->process, EVENT_HELD, id, 0);
	return job;
}

/* The state that a held job will have after the commit, or one not final */
static ApJobState
held_state(const ApJob *job)
{
	if (job->intent & AP_INTENT_CANCEL)
		return AP_JOB_CANCELED;
	return job->intent & AP_INTENT_REVIVE ? AP_JOB_BLOCKED : job->state;
}

static bool
cancel_spawned(Session *session, ApJob *job, bool remove)
{
	ApPass *pass = rig_lock(&session->process);

	if (job == NULL || job->state == AP_JOB_RUNNING || job->state == AP_JOB_NEW)
		return false;
	if (!ap_state_is_final(job->state))
	{
		ap_job_conclude(pass, job, AP_JOB_CANCELED, false);
		rig_report(&session->process, EVENT_CANCELED, ap_job_id(job), 0);
	}
	rig_write_row(job);
	if (remove)
		ap_job_forget(pass, job);
	rig_unlock(&session->process);
	return true;
}

bool
session_cancel(Session *session, int64 id, bool remove)
{
	ApJob *job;

	if (ap_id_is_spawned(id))
		return cancel_spawned(session, rig_job(id), remove);
	if ((job = try_to_hold(session, id)) == NULL)
		return false;
	intend(
		session, job,
		(ap_state_is_final(held_state(job)) ? job->intent : AP_INTENT_CANCEL) |
			(remove ? AP_INTENT_REMOVE : 0));
	return true;
}

/* Unlike retry(), this leaves the job's dependents to the caller. */
bool
session_retry(Session *session, int64 id)
{
	ApJob *job = ap_id_is_spawned(id) ? NULL : try_to_hold(session, id);

	if (job == NULL || (job->intent & AP_INTENT_REMOVE) ||
		(held_state(job) != AP_JOB_FAILED &&
		 held_state(job) != AP_JOB_CANCELED))
		return false;
	if (job->lane == 0)
		admit(session, job);
	intend(session, job, AP_INTENT_REVIVE);
	return true;
}

/* Writes the row of one job that a cascade ended, as the maintainer does. */
bool
session_record(Session *session)
{
	ApJob *job = ap_queued_job(ap_tree_first(&rig.database->unrecorded));

	if (job == NULL)
		return false;
	ap_job_retain(&rig.scheduler, job);
	hold(session, job);
	rig_report(&session->process, EVENT_HELD, ap_job_id(job), 0);
	intend(session, job, AP_INTENT_RECORD);
	return true;
}

static void
release(Session *session, ApJob *job, bool commit)
{
	ap_job_release(&session->process.pass, job, commit);
	rig_write_row(job);
	rig_report(&session->process, commit ? EVENT_COMMITTED : EVENT_ROLLED_BACK,
			   ap_job_id(job), 0);
}

static void
unpin(Session *session, ApPin *pin)
{
	int64 id = ap_job_id(ap_at(pin->job));

	ap_dedupe_unpin(&session->process.pass, pin);
	rig_report(&session->process, EVENT_UNPINNED, id, 0);
}

static void
undo_entry(Session *session, const LogEntry *entry)
{
	ApJob *job = entry->target;

	if (entry->kind == ENTRY_PIN)
		unpin(session, entry->target);
	else if (entry->kind == ENTRY_INTENT)
	{
		job->intent = entry->old_intent;
		rig_report(&session->process, EVENT_INTENDED, ap_job_id(job),
				   job->intent);
	}
	else
	{
		release(session, job, false);
		ap_job_unreference(&session->process.pass, job);
	}
}

static void
line_up(Session *session, ApJob *job)
{
	int64 turn = ap_serial_commit(&session->process.pass, job);

	if (turn != 0)
		rig_row(ap_job_id(job))->turn = turn;
	rig_report(&session->process, EVENT_LINED_UP, ap_job_id(job), 0);
}

/* The dependents hear at once: the model has no notion of outdated news. */
static void
revive(Session *session, ApJob *job)
{
	ap_job_revive(&session->process.pass, job);
	ap_graph_work(&session->process.pass, PG_INT32_MAX);
	rig_report(&session->process, EVENT_REVIVED, ap_job_id(job), 0);
}

static void
commit_entry(Session *session, LogEntry *entry)
{
	ApPass *pass = &session->process.pass;
	ApJob *job = entry->target;

	if (entry->kind == ENTRY_PIN && session->phase == PHASE_RELEASING)
		unpin(session, entry->target);
	if (entry->kind != ENTRY_HOLD)
		return;

	if (session->phase == PHASE_LINING_UP && job->turn &&
		job->state == AP_JOB_NEW)
		line_up(session, job);
	else if (session->phase == PHASE_REVIVING &&
			 (job->intent & AP_INTENT_REVIVE))
		revive(session, job);
	else if (session->phase == PHASE_RELEASING)
	{
		release(session, job, true);
		if (!job->awaited)
		{
			entry->kind = ENTRY_DONE;
			ap_job_unreference(pass, job);
		}
	}
	else if (session->phase == PHASE_INHERITING)
	{
		ap_graph_add_chores(pass, job, AP_CHORE_INHERIT);
		ap_job_unreference(pass, job);
	}
}

static void
end_transaction(Session *session)
{
	rig.committing -= session->phase != PHASE_UNDOING;
	session->phase = PHASE_OPEN;
	if (session->count == 0)
	{
		pg_free(session->log);
		session->log = NULL;
		session->capacity = 0;
	}
	rig_unlock(&session->process);
}

void
session_begin_commit(Session *session)
{
	begin_commit_from(session, 0);
}

void
session_begin_rollback(Session *session, int savepoint)
{
	session->phase = PHASE_UNDOING;
	session->mark = savepoint;
}

/* Takes a busy session one step further. */
void
session_resume(Session *session)
{
	rig_lock(&session->process);
	if (session->phase == PHASE_OPEN)
		rig_unlock(&session->process);
	else if (rig_is_busy(&session->process))
		rig_work(&session->process, rig.patience);
	else if (session->count == session->mark)
		end_transaction(session);
	else if (session->phase == PHASE_UNDOING)
		undo_entry(session, &session->log[--session->count]);
	else if (session->phase == PHASE_INHERITING)
		commit_entry(session, &session->log[--session->count]);
	else if (session->cursor < session->count)
		commit_entry(session, &session->log[session->cursor++]);
	else
	{
		session->phase++;
		session->cursor = session->mark;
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
