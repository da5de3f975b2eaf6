/*-------------------------------------------------------------------------
 *
 * rig_session.c
 *	  What the transactions of the rig can do to jobs.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres_fe.h"
#include "rig_session.h"
#include "scheduler/graph.h"
#include "scheduler/job.h"
#include "scheduler/keys.h"
#include "scheduler/outside.h"
#include "scheduler/pool.h"
#include "scheduler/run.h"
#include "scheduler/ties.h"

ApLog *ap_log;

/* A running job may always be too far on to stop, so the rig lets it run. */
static void
let_run(ApPass *pass, ApJob *job)
{
}

/* Makes this the running session, with room for that many more actions. */
ApPass *
session_enter(Session *session, int actions)
{
	ap_log = &session->log;
	ap_log->scheduler = &rig.scheduler;
	ap_log->proc = session->process.proc;
	ap_log->current_subtransaction = rig_subtransaction;
	ap_log->cancel_running_job = let_run;
	if (ap_log->count + actions > ap_log->capacity)
	{
		ap_log->capacity = ap_log->capacity * 2 + actions;
		ap_log->actions =
			pg_realloc(ap_log->actions, sizeof(ApAction) * ap_log->capacity);
	}
	return rig_lock(&session->process);
}

/* Likewise, with room for a few. */
static ApPass *
enter(Session *session)
{
	return session_enter(session, 2);
}

/* References a job, bringing it back from the journal if need be. */
static ApJob *
recall(Session *session, int64 id)
{
	ApPass *pass = enter(session);
	ApJob *job = rig_job(id);
	JobRow *row = rig_row(id);

	if (job)
	{
		ap_action_reference(job, AP_ACTION_REFERENCE);
		return job;
	}
	job = ap_action_create_job(pass, rig.database, id, row->spec.role,
							   row->state, 0);
	job->cause = row->cause;
	job->attempts = row->attempts;
	job->removed = row->removed;
	return job;
}

/* If the test has made a run, every scheduled job belongs to it. */
static void
enroll(Session *session, ApJob *job)
{
	ApRun *run = ap_tree_first(&rig.database->runs);

	if (run && job->run == 0 && !job->spawn)
		ap_run_join(rig_lock(&session->process), run, job,
					ap_state_is_final(job->state));
}

static void
intend(Session *session, ApJob *job, int intent)
{
	enroll(session, job);
	enter(session);
	ap_action_intend(job, intent);
	rig_conclude(&session->process, EVENT_INTENDED, ap_job_id(job), intent);
}

static ApTies *
open_ties(Session *session, ApJob *job)
{
	if (job->ties == 0)
		ap_ties_open(rig_lock(&session->process), job)->expired =
			rig_row(ap_job_id(job))->expired;
	return ap_job_ties(job);
}

/* Returns whether the job's own work is done; a reset starts it over. */
static bool
tie(Session *session, ApJob *job)
{
	const JobRow *row = rig_row(ap_job_id(job));
	ApTies *ties = open_ties(session, job);

	ties->work_done = row->work_done && job->state != AP_JOB_OK;
	ties->child_may_fail = job->state != AP_JOB_NEW;
	ties->allowance = row->spec.allowance;
	if (row->spec.parent != 0)
	{
		ApSavepoint savepoint = session->log.count;
		ApJob *parent = recall(session, row->spec.parent);

		open_ties(session, parent);
		ap_child_link(rig_lock(&session->process), parent, job);
		ap_log_undo_step(&session->process.pass, savepoint);
	}
	return ties->work_done;
}

static void
admit(Session *session, ApJob *job)
{
	const JobRow *row = rig_row(ap_job_id(job));
	const JobSpec *spec = &row->spec;
	ApPass *pass = rig_lock(&session->process);

	enroll(session, job);
	job->priority = job->initial_priority = spec->priority;
	job->run_at = spec->run_at;
	job->run_if = spec->run_if;
	job->notifies = spec->notifies;
	if (spec->expects)
		ap_outside_give_signal(pass, job, 0);
	ap_job_assign(job,
				  ap_sublane_open(pass,
								  ap_lane_for_job(pass, rig.pools[spec->pool],
												  spec->role, job),
								  rig_group_key(spec->group)));
	if ((spec->parent || spec->waits || spec->allowance || spec->expects) &&
		tie(session, job))
		return;
	if (row->signaled)
		ap_signal_keep(job);

	for (int i = 0; i < spec->dependency_count; i++)
	{
		ApSavepoint savepoint = session->log.count;
		ApJob *dependency = recall(session, spec->dependencies[i]);

		ap_graph_link(rig_lock(&session->process), dependency, job);
		ap_log_undo_step(pass, savepoint);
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

	if (job)
		ap_action_pin(enter(session), job);
	rig_report(process, EVENT_MATCHED, id, key);
	return id;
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
	job = ap_action_create_job(enter(session), rig.database, id, spec.role,
							   AP_JOB_NEW, 1);
	admit(session, job);
	if (spec.spawn)
	{
		ap_log_begin_publishing_job(job);
		session->phase = PHASE_PUBLISHING;
		rig.committing++;
	}
	rig_conclude(&session->process, EVENT_SUBMITTED, id, 0);
	return id;
}

/* References a job until the transaction ends, as a wait for it would. */
void
session_await(Session *session, int64 id)
{
	enter(session);
	if (rig_job(id))
		ap_action_reference(rig_job(id), AP_ACTION_WAIT);
	rig_unlock(&session->process);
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
	if (job && !ap_job_can_be_held(job))
		return NULL;
	job = recall(session, id);
	ap_action_hold_job(enter(session), job, 1);
	rig_conclude(&session->process, EVENT_HELD, id, 0);
	return job;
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
	intend(session, job,
		   (ap_state_is_final(ap_job_held_state(job)) ? job->intent :
														AP_INTENT_CANCEL) |
			   (remove ? AP_INTENT_REMOVE : 0));
	return true;
}

/* Unlike retry(), this leaves the job's dependents to the caller. */
bool
session_retry(Session *session, int64 id)
{
	ApJob *job = ap_id_is_spawned(id) ? NULL : try_to_hold(session, id);

	if (job == NULL || (job->intent & AP_INTENT_REMOVE) ||
		!ap_state_is_final(ap_job_held_state(job)) ||
		(rig_row(id)->spec.run_if == AP_RUN_IF_OK &&
		 ap_job_held_state(job) != AP_JOB_FAILED &&
		 ap_job_held_state(job) != AP_JOB_CANCELED))
		return false;
	if (job->lane == 0)
		admit(session, job);
	intend(session, job,
		   AP_INTENT_REVIVE | (rig_row(id)->signaled ? AP_INTENT_SIGNAL : 0));
	return true;
}

static bool
can_be_altered(const ApJob *job)
{
	ApJobState state = ap_job_held_state(job);

	if (ap_state_is_final(state))
		return state == AP_JOB_FAILED && !(job->intent & AP_INTENT_REMOVE);
	return job->state != AP_JOB_WAITING && job->cutoff == AP_CUTOFF_NONE;
}

/* Like alter_job(), gives a job those parts of "spec" at the commit. */
bool
session_alter(Session *session, int64 id, int parts, JobSpec spec)
{
	ApJob *job = ap_id_is_spawned(id) ? NULL : try_to_hold(session, id);
	const JobSpec *old = &rig_row(id)->spec;
	Edit edit = {session->log.count, id, parts, spec};

	if (job == NULL || !can_be_altered(job) || session->edit_count == MAX_EDITS)
		return false;
	ap_alteration_log(
		enter(session), job,
		&(ApChange){.sets_run_at = (parts & ALTER_RUN_AT) != 0,
					.run_at = spec.run_at,
					.sets_priority = (parts & ALTER_PRIORITY) != 0,
					.priority = spec.priority,
					.pool = parts & ALTER_POOL ? rig.pools[spec.pool] : NULL,
					.role = old->role,
					.group_key = rig_group_key(old->group)});

	/* If the log has not grown, the job's latest alteration was reused. */
	for (int i = session->edit_count - 1; edit.action == session->log.count;
		 i--)
	{
		if (session->edits[i].id == id)
			edit.action = session->edits[i].action;
	}
	session->edits[session->edit_count++] = edit;
	rig_unlock(&session->process);
	return true;
}

/* Like signal(), for one job. */
bool
session_signal(Session *session, int64 id)
{
	ApJob *job = rig_job(id);

	if (job == NULL || !ap_job_expects_signal(job) ||
		!try_to_hold(session, id) || !ap_signal_is_in_time(enter(session), job))
		return false;
	intend(session, job,
		   job->state == AP_JOB_WAITING ? AP_INTENT_SUCCEED :
										  job->intent | AP_INTENT_SIGNAL);
	return true;
}

/* Writes the row of one job that a cascade ended, as the maintainer does. */
bool
session_record(Session *session)
{
	ApJob *job = ap_queued_job(ap_tree_first(&rig.database->unrecorded));

	if (job == NULL)
		return false;
	ap_action_hold_job(enter(session), job, 1);
	rig_report(&session->process, EVENT_HELD, ap_job_id(job), 0);
	intend(session, job, AP_INTENT_RECORD);
	return true;
}

static bool
has_failed_child(int64 parent)
{
	for (int64 id = parent + 1; id < rig.database->next_id; id++)
	{
		const JobRow *row = rig_row(id);

		if (row->spec.parent == parent && !row->removed &&
			(row->state == AP_JOB_FAILED || row->state == AP_JOB_CANCELED))
			return true;
	}
	return false;
}

/* Ends one job for its children or its deadline, as the maintainer does. */
bool
session_end_job(Session *session)
{
	ApJob *job = ap_queued_job(ap_tree_first(&rig.database->ending));
	bool fails;

	if (job == NULL)
		return false;
	fails = ap_job_ties(job)->expired || (ap_job_ties(job)->child_may_fail &&
										  has_failed_child(ap_job_id(job)));
	ap_action_hold_job(enter(session), job, 1);
	rig_report(&session->process, EVENT_HELD, ap_job_id(job), 0);
	rig_report(&session->process, EVENT_JUDGED, ap_job_id(job), fails);
	intend(session, job, fails ? AP_INTENT_FAIL : AP_INTENT_SUCCEED);
	return true;
}
