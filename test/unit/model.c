/*-------------------------------------------------------------------------
 *
 * model.c
 *	  A naive scheduler, to hold the core against.
 *
 * The model is an array of plain facts about each job, from which it works out
 * everything else anew after every event.  It has no queues, edges or agenda.
 *
 * Three things are left to the order in which the core does its chores:
 * which of several failures a canceled job names, how far a priority gets
 * before the job that lends it ends, and the order among jobs that become
 * ready in one event.  There the model checks that the core's choice is a
 * permitted one, and adopts it.  While chores are pending the core may be
 * behind the model, but never ahead; once none are, it must have caught up.
 * It likewise adopts the moment at which a passed deadline is noticed.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "model.h"
#include "scheduler/job.h"
#include "scheduler/run.h"
#include "scheduler/ties.h"

typedef struct Job
{
	int64 id;
	JobSpec spec;
	ApJobState end; /* once it is final */
	bool final;
	bool settled; /* its dependents have had time to hear of its end */
	int64 cause;

	bool committed;
	int holder;
	int intent;
	bool running;
	bool writing_off; /* "running" in the maintainer */
	bool cut_off;
	bool parked;
	int attempts;
	int64 run_at;
	int64 deadline_at;
	bool expired;
	bool work_done;

	int32 priority;
	int32 ceiling; /* the most that it can have inherited by now */

	int64 ready_since; /* these two count events; 0 is never */
	int64 lined_up;
	bool offered;
	uint64 pins;

	ApJobState seen; /* in the core, after the last event */
} Job;

typedef struct Totals
{
	int64 submitted;
	int64 retried;
	int64 ended[AP_JOB_STATES];
} Totals;

static Job jobs[MODEL_JOBS];
static Job *by_number[MODEL_JOBS];
static int job_count;
static Totals totals[RIG_POOLS];

/* Each max_running less AP_UNSET, so that 0 is none */
static int32 places[RIG_POOLS][AP_ACCOUNT_KINDS][RIG_GROUPS + 1];
static bool has_had_limits;
static int64 events;

#define foreach_job(job) \
	for (Job *job = jobs; (job) < jobs + job_count; (job)++)

#define agree(job, what, core, model) \
	require((core) == (model), "job %d has %s %lld, but should have %lld", \
			rig_number((job)->id), what, (long long) (core), \
			(long long) (model))

void
model_open(void)
{
	memset(places, 0, sizeof(places));
	has_had_limits = false;
	job_count = 0;
	memset(by_number, 0, sizeof(by_number));
	memset(totals, 0, sizeof(totals));
}

static Job *
dependency(const Job *job, int i)
{
	return by_number[rig_number(job->spec.dependencies[i])];
}

static Job *
parent_of(const Job *job)
{
	return by_number[rig_number(job->spec.parent)];
}

static bool
is_given_up(const Job *job)
{
	const Job *parent = parent_of(job);

	return parent && job->spec.run_if == AP_RUN_IF_OK &&
		   (parent->expired ||
			(parent->final && parent->end == AP_JOB_CANCELED));
}

static bool
is_overdue(const Job *job)
{
	return job->deadline_at != 0 && job->deadline_at <= rig.now;
}

static bool
is_bad(const Job *job)
{
	return job->final &&
		   (job->end == AP_JOB_FAILED || job->end == AP_JOB_CANCELED);
}

/* How a job's dependencies stand */
typedef struct Survey
{
	bool unfinished;
	bool bad;
	bool long_bad;
	bool held_bad;
	bool skipped;
} Survey;

static Survey
survey(const Job *job)
{
	Survey found = {0};

	for (int i = 0; i < job->spec.dependency_count; i++)
	{
		const Job *parent = dependency(job, i);

		found.unfinished |= !parent->final;
		found.bad |= is_bad(parent);
		found.long_bad |= is_bad(parent) && parent->settled;
		found.held_bad |= is_bad(parent) && parent->holder != AP_NO_PROC;
		found.skipped |= parent->final && parent->end == AP_JOB_SKIPPED;
	}
	return found;
}

static bool
awaits_serial_key(const Job *job)
{
	if (job->spec.serial_key == 0)
		return false;
	foreach_job(other)
	{
		if (other->spec.serial_key == job->spec.serial_key && !other->final &&
			other->lined_up != 0 && !other->work_done &&
			((other->running && !other->writing_off) ||
			 other->lined_up < job->lined_up))
			return true;
	}
	return false;
}

static ApJobState
state_of(const Job *job)
{
	Survey found;

	if (job->final)
		return job->end;
	if (!job->committed)
		return AP_JOB_NEW;
	if (job->running)
		return AP_JOB_RUNNING;
	if (job->work_done)
		return AP_JOB_WAITING;
	if (job->holder != AP_NO_PROC)
		return AP_JOB_BLOCKED;
	if (job->cut_off)
		return AP_JOB_CUT_OFF;
	if (job->expired)
		return AP_JOB_BLOCKED;

	found = survey(job);
	if (job->spec.run_if == AP_RUN_IF_OK && (found.bad || found.skipped))
		return found.bad ? AP_JOB_CANCELED : AP_JOB_SKIPPED;
	if (job->spec.run_if == AP_RUN_IF_FAILED && !found.unfinished && !found.bad)
		return AP_JOB_SKIPPED;
	if (found.unfinished || awaits_serial_key(job) ||
		(job->pins && !job->offered))
		return AP_JOB_BLOCKED;
	if (job->run_at > rig.now)
		return AP_JOB_DELAYED;
	return job->parked ? AP_JOB_PARKED : AP_JOB_READY;
}

static void
end_job(Job *job, ApJobState state, int64 cause)
{
	if (job->committed && !job->final)
		totals[job->spec.pool].ended[state]++;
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
	by_number[rig_number(id)] = &jobs[job_count];
	jobs[job_count++] = (Job){.id = id,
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
	job->work_done &= !job->final || job->end != AP_JOB_OK;
	if (!job->work_done)
		job->attempts = 0;
	job->cut_off = job->expired = false;
	job->deadline_at = 0;
	if (!job->final)
		return;
	totals[job->spec.pool].retried++;
	job->final = job->settled = false;
	job->cause = job->ready_since = 0;
	job->run_at = job->spec.run_at;
	job->priority = job->ceiling = job->spec.priority;

	/* It took its parent's priority when it was held. */
	if (parent_of(job))
		job->ceiling = rig_job(job->id)->priority;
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
		totals[job->spec.pool].submitted++;
	}
	if (commit ? job->intent & AP_INTENT_CANCEL : !job->committed)
		end_job(job, AP_JOB_CANCELED, 0);
	if (commit && (job->intent & (AP_INTENT_SUCCEED | AP_INTENT_FAIL)))
		end_job(job, job->intent & AP_INTENT_FAIL ? AP_JOB_FAILED : AP_JOB_OK,
				0);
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
		end_job(job, (ApJobState) event->value, 0);
	else if (event->kind == EVENT_WAITING)
		job->work_done = true;
	else if (event->kind == EVENT_PUT_BACK)
	{
		job->attempts--;
		job->parked = event->value;
	}
	else if (event->kind == EVENT_POSTPONED)
	{
		totals[job->spec.pool].retried++;
		job->run_at = event->value;
		job->ready_since = 0;
	}
}

static void
apply(const Event *event)
{
	Job *job = by_number[rig_number(event->id)];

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
		case EVENT_HELD:
			job->holder = event->proc;
			break;
		case EVENT_INTENDED:
			job->intent = (int) event->value;
			break;
		case EVENT_LINED_UP:
			job->lined_up = events;
			break;
		case EVENT_REVIVED:
			revive(job);
			break;
		case EVENT_COMMITTED:
		case EVENT_ROLLED_BACK:
			release(job, event->kind == EVENT_COMMITTED);
			break;
		case EVENT_CANCELED:
			end_job(job, AP_JOB_CANCELED, 0);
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

static bool
lends_priority(const Job *job)
{
	return job->committed && !job->final;
}

static bool
raise_ceiling(Job *job, int32 ceiling)
{
	if (ceiling <= job->ceiling)
		return false;
	job->ceiling = ceiling;
	return true;
}

/* Priorities pass to dependencies, which are older, and to children. */
static void
raise_ceilings(void)
{
	bool again = true;

	while (again)
	{
		again = false;
		for (int j = job_count - 1; j >= 0; j--)
		{
			Job *job = &jobs[j];

			if (parent_of(job) && lends_priority(parent_of(job)))
				again |= raise_ceiling(job, parent_of(job)->ceiling);
			for (int i = 0;
				 lends_priority(job) && i < job->spec.dependency_count; i++)
			{
				if (raise_ceiling(dependency(job, i), job->ceiling))
					again |= dependency(job, i)->spec.waits;
			}
		}
	}
}

/* Notes that a job's clock has started, or run out, once the core has. */
static void
adopt_deadline(Job *job)
{
	const ApTies *core;

	if (job->final || job->spec.allowance == 0)
		return;
	core = rig_job(job->id) ? ap_job_ties(rig_job(job->id)) : NULL;
	if (core == NULL || ap_state_is_final(rig_job(job->id)->state))
		return;
	if (job->deadline_at == 0 && core->deadline_at != 0)
	{
		require(job->committed && (job->work_done || job->run_at <= rig.now),
				"the clock of job %d started early", rig_number(job->id));
		job->deadline_at = rig.now + job->spec.allowance;
	}
	agree(job, "deadline", core->deadline_at, job->deadline_at);
	require(job->deadline_at != 0 || job->seen != AP_JOB_READY,
			"job %d is ready, but has no deadline", rig_number(job->id));
	require(!core->expired || is_overdue(job), "job %d expired early",
			rig_number(job->id));
	job->expired = core->expired;
	job->offered &= !job->expired;
}

static bool
may_end_so(const Job *job, const JobRow *core)
{
	const Job *giver = is_given_up(job) ? parent_of(job) : NULL;
	Survey found = survey(job);

	if (giver && core->state == AP_JOB_CANCELED &&
		core->cause == (giver->cause ? giver->cause : giver->id))
		return true;
	if (core->state == AP_JOB_SKIPPED)
		return core->cause == 0 && (job->spec.run_if == AP_RUN_IF_FAILED ||
									(found.skipped && !found.long_bad));
	for (int i = 0; i < job->spec.dependency_count; i++)
	{
		const Job *parent = dependency(job, i);

		if (core->state == AP_JOB_CANCELED && is_bad(parent) &&
			core->cause == (parent->cause ? parent->cause : parent->id))
			return true;
	}
	return false;
}

/*
 * Ends a job that its dependencies or its parent rule out, once the core has.
 */
static void
adopt_end(Job *job)
{
	JobRow core;

	if (job->final || !(is_given_up(job) || ap_state_is_final(state_of(job))))
		return;
	core = rig_inspect(job->id);
	if (!ap_state_is_final(core.state))
		return;
	require(may_end_so(job, &core), "job %d may not end in state %d, cause %d",
			rig_number(job->id), core.state, rig_number(core.cause));
	end_job(job, core.state, core.cause);
}

static void
compare_state(Job *job, bool chores_pending)
{
	JobRow core = rig_inspect(job->id);
	ApJobState state = state_of(job);

	/* Either news is on its way, or the launcher is. */
	if (chores_pending && core.state == AP_JOB_BLOCKED && !job->final &&
		job->committed && !job->running && !job->cut_off)
		state = AP_JOB_BLOCKED;

	/* A revived parent is blocked until its release. */
	if (state == AP_JOB_WAITING && core.state == AP_JOB_BLOCKED &&
		(job->intent & AP_INTENT_REVIVE))
		state = AP_JOB_BLOCKED;

	/* The holder of a failed dependency may be retrying it. */
	if (state == AP_JOB_CANCELED && core.state == AP_JOB_BLOCKED &&
		!job->final && survey(job).held_bad)
		state = AP_JOB_BLOCKED;
	if (state == AP_JOB_READY && core.state == AP_JOB_DELAYED &&
		job->seen == AP_JOB_DELAYED &&
		(rig.launcher_latch || rig.scheduler.launcher_at <= rig.now))
		state = AP_JOB_DELAYED;

	agree(job, "state", core.state, state);
	agree(job, "cause", core.cause, job->cause);
	agree(job, "attempts", core.attempts, job->attempts);

	job->seen = state;
	job->parked = state == AP_JOB_PARKED;
	if (state == AP_JOB_READY && job->ready_since == 0)
		job->ready_since = events;
}

static void
compare_priority(Job *job)
{
	int32 core = rig_job(job->id)->priority;

	agree(job, "priority", core, Min(Max(core, job->priority), job->ceiling));
	job->priority = core;
}

/* With no chore or commit under way, all that can spread has spread. */
static void
compare_at_rest(Job *job)
{
	for (int i = 0; lends_priority(job) && i < job->spec.dependency_count; i++)
	{
		const Job *parent = dependency(job, i);

		if (!parent->final && !job->work_done)
			agree(parent, "priority", parent->priority,
				  Max(parent->priority, job->priority));
	}
	if (parent_of(job) && lends_priority(parent_of(job)) && !job->final)
		agree(job, "priority", job->priority,
			  Max(job->priority, parent_of(job)->priority));
	require(job->final || !is_given_up(job) || job->running || job->cut_off ||
				job->holder != AP_NO_PROC,
			"job %d outlives a parent that has given up", rig_number(job->id));
	job->ceiling = job->priority;
	job->settled = job->final;
}

static void
compare_pool(int number)
{
	const ApPool *pool = rig.pools[number];
	const Totals *expected = &totals[number];
	int32 in_state[AP_JOB_STATES] = {0};
	int depth = 0;
	int retrying = 0;

	foreach_job(job)
	{
		if (job->spec.pool != number || job->final)
			continue;
		depth++;
		in_state[job->seen]++;
		retrying += job->seen == AP_JOB_DELAYED && job->attempts > 0;
	}
	require(pool->depth == depth && pool->retrying == retrying &&
				memcmp(pool->jobs, in_state, sizeof(in_state)) == 0,
			"pool %d miscounts its jobs", number);
	require(pool->stats.submitted == expected->submitted &&
				pool->stats.retried == expected->retried &&
				memcmp(pool->stats.ended, expected->ended,
					   sizeof(expected->ended)) == 0,
			"pool %d has the wrong totals", number);
}

static void
compare_history(void)
{
	int64 history[AP_JOB_STATES] = {0};

	foreach_job(job)
	{
		history[job->end] += job->final && job->committed && !job->spec.spawn;
	}
	require(memcmp(rig.database->history, history, sizeof(history)) == 0,
			"the database miscounts its history");
}

/* check_scheduler() recounts the unfinished jobs, which are all in memory. */
static void
compare_run(void)
{
	ApRun *run = ap_tree_first(&rig.database->runs);
	int64 expected[AP_TALLIES] = {0};

	if (run == NULL)
		return;
	foreach_job(job)
	{
		if (job->final && job->committed && !job->spec.spawn &&
			!rig_inspect(job->id).removed)
			expected[ap_tally_of(job->end, true)]++;
	}
	for (int tally = AP_TALLY_OK; tally < AP_TALLIES; tally++)
		require(run->counts.jobs[tally] == expected[tally],
				"the run has %lld jobs under tally %d, not %lld",
				(long long) run->counts.jobs[tally], tally,
				(long long) expected[tally]);
}

void
model_observe(const Event *event)
{
	bool chores_pending = rig.database->chores > 0;

	events++;
	apply(event);
	raise_ceilings();
	foreach_job(job)
	{
		adopt_deadline(job);
		adopt_end(job);
	}
	foreach_job(job)
	{
		compare_state(job, chores_pending);
		if (!job->final)
			compare_priority(job);
		if (!chores_pending && rig.committing == 0)
			compare_at_rest(job);
	}
	for (int pool = 0; pool < RIG_POOLS && rig.pools[pool]; pool++)
		compare_pool(pool);
	compare_history();
	compare_run();
}
