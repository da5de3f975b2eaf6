/*-------------------------------------------------------------------------
 *
 * model.c
 *	  A naive scheduler, to hold the core against.
 *
 * The model is an array of plain facts about each job, from which it works out
 * everything else anew after every event.  It has no queues, edges or agenda.
 * This file applies events to the facts, and model_compare.c does the rest.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "model_facts.h"

Model model;

/* Each max_running less AP_UNSET, so that 0 is none */
static int32 places[RIG_POOLS][AP_ACCOUNT_KINDS][RIG_GROUPS + 1];
static bool has_had_limits;

/* Forgets all jobs and limits. */
void
model_open(void)
{
	memset(places, 0, sizeof(places));
	has_had_limits = false;
	memset(&model, 0, sizeof(model));
}

/* Ends a job in a final state. */
void
model_end_job(Job *job, ApJobState state, int64 cause)
{
	if (job->committed && !job->final)
		model.totals[job->spec.pool].ended[state]++;
	job->final = true;
	job->end = state;
	job->cause = cause;
	job->expired = state == AP_JOB_FAILED && is_overdue(job);
	job->offered = job->cut_off = job->parked = false;
}

static void
submit(int64 id, int proc)
{
	const JobSpec *spec = &rig_row(id)->spec;

	require(rig_number(id) < MODEL_JOBS, "too many jobs for the model");
	model.by_number[rig_number(id)] = &model.jobs[model.job_count];
	model.jobs[model.job_count++] = (Job){.id = id,
										  .spec = *spec,
										  .holder = proc,
										  .run_at = spec->run_at,
										  .priority = spec->priority,
										  .ceiling = spec->priority,
										  .offered = spec->dedupe_key != 0};
}

/* A key may match any of the jobs that offer it, and must if there is one. */
static void
match(const Event *event)
{
	int64 expected = 0;

	foreach_job(job)
	{
		if (job->spec.dedupe_key != event->value || !job->offered ||
			(job->holder != AP_NO_PROC &&
			 (job->holder != event->proc || (job->intent & AP_INTENT_CANCEL))))
			continue;
		expected = job->id;
		if (job->id != event->id)
			continue;
		if (job->holder == AP_NO_PROC)
			job->pins |= ap_channel(event->proc);
		break;
	}
	require(event->id == expected, "a dedupe key matched job %d, not job %d",
			rig_number(event->id), rig_number(expected));
}

static void
revive(Job *job)
{
	job->work_done &=
		!job->final || (job->end != AP_JOB_OK && !job->spec.expects);
	if (!job->work_done)
		job->attempts = 0;
	job->cut_off = job->expired = false;
	job->deadline_at = 0;
	if (!job->final)
		return;
	model.totals[job->spec.pool].retried++;
	job->final = job->settled = false;
	job->cause = job->ready_since = 0;
	job->run_at = job->spec.run_at;
	job->priority = job->ceiling = job->spec.priority;

	/* It took its parent's priority when it was held. */
	if (parent_of(job))
		job->ceiling = rig_job(job->id)->priority;
}

static void
alter(Job *job, int parts)
{
	job->spec = rig_row(job->id)->spec;
	if (parts & ALTER_RUN_AT)
		job->run_at = job->spec.run_at;
	if (parts & ALTER_PRIORITY)
		job->priority = job->ceiling = job->spec.priority;
}

/* No parent ends before its children, or succeeds if one of them has not. */
static void
judge(const Job *job, bool fails)
{
	bool any_bad = false;

	require(job->expired || job->work_done, "job %d is ended for no reason",
			rig_number(job->id));
	foreach_job(child)
	{
		if (parent_of(child) != job)
			continue;
		require(job->expired || child->final,
				"job %d is ended before its child %d", rig_number(job->id),
				rig_number(child->id));
		any_bad |= is_bad(child) && !rig_row(child->id)->removed;
	}
	agree(job, "failure", fails, job->expired || any_bad);
}

static void
release(Job *job, bool commit)
{
	if (commit && !job->committed)
	{
		job->committed = true;
		model.totals[job->spec.pool].submitted++;
	}
	if (commit && (job->intent & AP_INTENT_SIGNAL))
	{
		job->signaled = true;
		job->expired = false;
		job->deadline_at = 0;
	}
	if (commit ? job->intent & AP_INTENT_CANCEL : !job->committed)
		model_end_job(job, AP_JOB_CANCELED, 0);
	if (commit && (job->intent & (AP_INTENT_SUCCEED | AP_INTENT_FAIL)))
		model_end_job(
			job, job->intent & AP_INTENT_FAIL ? AP_JOB_FAILED : AP_JOB_OK, 0);
	job->holder = AP_NO_PROC;
	job->intent = 0;
}

static bool
goes_before(const Job *a, const Job *b)
{
	if (a->priority != b->priority)
		return a->priority > b->priority;
	if (a->spec.priority != b->spec.priority)
		return a->spec.priority > b->spec.priority;
	return a->ready_since < b->ready_since;
}

/* Notes the max_running of a group or a role, or for RIG_GROUPS of each. */
void
model_limit(int pool, ApAccountKind kind, int which, int32 max_running)
{
	places[pool][kind][which] = max_running - AP_UNSET;
	has_had_limits = true;
}

/*
 * Checks that a job which is starting, or going on after a wait, has a place
 * under both of its limits.
 */
static void
check_places(const Job *job)
{
	for (int kind = 0; has_had_limits && kind < AP_ACCOUNT_KINDS; kind++)
	{
		const int32 *set = places[job->spec.pool][kind];
		int32 own = set[kind == AP_BY_GROUP ? job->spec.group :
											  (int) job->spec.role - 1];
		int32 limit = (own ? own : set[RIG_GROUPS]) + AP_UNSET;
		int running = 0;

		foreach_job(other)
		{
			running +=
				other != job && other->running && !other->writing_off &&
				other->spec.pool == job->spec.pool &&
				(kind == AP_BY_GROUP ? other->spec.group == job->spec.group :
									   other->spec.role == job->spec.role) &&
				((ApWorker *) ap_at(rig_job(other->id)->worker))->state !=
					AP_WORKER_WAITING;
		}
		require(limit == AP_UNSET || running < Max(limit, job->running),
				"job %d runs beyond a limit", rig_number(job->id));
	}
}

/* Checks that a job which has gone on after a wait was free to. */
void
model_resume(int64 id)
{
	foreach_job(job)
	{
		if (job->id == id)
			check_places(job);
	}
}

/* Is "other" to start before "job"?  Across groups, only urgency says so. */
static bool
is_ahead(const Job *other, const Job *job)
{
	if (other->seen != AP_JOB_READY || other->spec.role != job->spec.role)
		return false;
	if (other->spec.group == job->spec.group)
		return goes_before(other, job);
	return !has_had_limits && other->priority > job->priority;
}

static void
choose(Job *job, bool started)
{
	const ApPool *pool = rig.pools[job->spec.pool];
	int running = 0;

	agree(job, "state", job->seen, AP_JOB_READY);
	foreach_job(other)
	{
		if (other->spec.pool != job->spec.pool)
			continue;
		running += other->running;
		require(!is_ahead(other, job), "job %d was chosen before job %d",
				rig_number(job->id), rig_number(other->id));
	}
	require(!pool->config.stopped &&
				running - pool->crew.in[AP_WORKER_WAITING] <
					pool->config.min_workers,
			"job %d was chosen in a stopped or full pool", rig_number(job->id));

	check_places(job);
	agree(job, "leave to start", started, job->pins == 0 && !is_overdue(job));
	job->offered = false;
	job->running = started;
	job->attempts += started;
}

static void
end_attempt(Job *job, const Event *event)
{
	job->running = job->writing_off = false;
	job->cut_off = event->kind == EVENT_LOST;
	if (event->kind == EVENT_FINISHED)
		model_end_job(job, (ApJobState) event->value, 0);
	else if (event->kind == EVENT_WAITING)
		job->work_done = true;
	else if (event->kind == EVENT_PUT_BACK)
	{
		job->attempts--;
		job->parked = event->value;
	}
	else if (event->kind == EVENT_POSTPONED)
	{
		model.totals[job->spec.pool].retried++;
		job->run_at = event->value;
		job->ready_since = 0;
	}
}

static void
apply(const Event *event)
{
	Job *job = model.by_number[rig_number(event->id)];

	switch (event->kind)
	{
		case EVENT_PROGRESS:
			break;
		case EVENT_SUBMITTED:
			submit(event->id, event->proc);
			break;
		case EVENT_MATCHED:
			match(event);
			break;
		case EVENT_UNPINNED:
			job->pins &= ~ap_channel(event->proc);
			break;
		case EVENT_PIN_PASSED:
			job->pins &= ~ap_channel(event->proc);
			job->pins |= ap_channel((int) event->value);
			break;
		case EVENT_HELD:
			job->holder = event->proc;
			break;
		case EVENT_INTENDED:
			job->intent = (int) event->value;
			break;
		case EVENT_LINED_UP:
			job->lined_up = model.events;
			break;
		case EVENT_REVIVED:
			revive(job);
			break;
		case EVENT_ALTERED:
			alter(job, (int) event->value);
			break;
		case EVENT_COMMITTED:
		case EVENT_ROLLED_BACK:
			release(job, event->kind == EVENT_COMMITTED);
			break;
		case EVENT_CANCELED:
			model_end_job(job, AP_JOB_CANCELED, 0);
			break;
		case EVENT_PRIORITIZED:
			job->priority = Max(job->priority, (int32) event->value);
			job->ceiling = Max(job->ceiling, job->priority);
			break;
		case EVENT_CHOSEN:
			choose(job, event->value);
			break;
		case EVENT_WRITING_OFF:
			agree(job, "state", job->seen, AP_JOB_CUT_OFF);
			job->running = job->writing_off = true;
			break;
		case EVENT_JUDGED:
			judge(job, event->value);
			break;
		case EVENT_FINISHED:
		case EVENT_WAITING:
		case EVENT_POSTPONED:
		case EVENT_PUT_BACK:
		case EVENT_LOST:
			end_attempt(job, event);
			break;
		case EVENT_UNPARKED:
			job->parked = false;
			break;
	}
}

/* Applies an event, and then fails unless the core agrees with the model. */
void
model_observe(const Event *event)
{
	model.events++;
	apply(event);
	model_compare();
}
