/*-------------------------------------------------------------------------
 *
 * model_compare.c
 *	  Working out what follows from the model's facts, and checking the core.
 *
 * Three things are left to the order in which the core does its chores:
 * which of several failures a canceled job names, how far a priority gets
 * before the job that lends it ends, and the order among jobs that become
 * ready in one event.  There the model checks that the core's choice is a
 * permitted one, and adopts it.  While chores are pending the core may be
 * behind the model, but never ahead; once none are, it must have caught up.
 * It likewise adopts the moment at which a passed deadline is noticed, and that
 * at which a signal that came early takes effect.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "model_facts.h"
#include "scheduler/run.h"
#include "scheduler/ties.h"

static bool
is_given_up(const Job *job)
{
	const Job *parent = parent_of(job);

	return parent && job->spec.run_if == AP_RUN_IF_OK &&
		   (parent->expired ||
			(parent->final && parent->end == AP_JOB_CANCELED));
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
		const Job *needed = dependency(job, i);

		found.unfinished |= !needed->final;
		found.bad |= is_bad(needed);
		found.long_bad |= is_bad(needed) && needed->settled;
		found.held_bad |= is_bad(needed) && needed->holder != AP_NO_PROC;
		found.skipped |= needed->final && needed->end == AP_JOB_SKIPPED;
	}
	return found;
}

/* Has the core found an unfinished job free, that had its signal early? */
static bool
has_used_signal(const Job *job)
{
	return job->signaled && ap_job_work_is_done(rig_job(job->id));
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
			!has_used_signal(other) &&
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
		return job->seen == AP_JOB_WAITING ? AP_JOB_WAITING : AP_JOB_BLOCKED;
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
	if (job->spec.expects)
		return AP_JOB_WAITING;
	return job->parked ? AP_JOB_PARKED : AP_JOB_READY;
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
		for (int j = model.job_count - 1; j >= 0; j--)
		{
			Job *job = &model.jobs[j];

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

	if (job->final || job->spec.allowance == 0 || job->signaled)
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

/* Notes that a signaled job's work counts as done, once the core has. */
static void
adopt_signal(Job *job)
{
	if (job->final || job->work_done || !has_used_signal(job))
		return;
	agree(job, "state", AP_JOB_WAITING, state_of(job));
	job->work_done = true;
}

static bool
may_end_so(const Job *job, const JobRow *core)
{
	const Job *giver = is_given_up(job) ? parent_of(job) : NULL;
	Survey found = survey(job);

	/* A parent may miss its deadline and be canceled, in one event. */
	if (giver && core->state == AP_JOB_CANCELED &&
		(core->cause == (giver->cause ? giver->cause : giver->id) ||
		 (core->cause == giver->id && is_overdue(giver))))
		return true;
	if (core->state == AP_JOB_SKIPPED)
		return core->cause == 0 && (job->spec.run_if == AP_RUN_IF_FAILED ||
									(found.skipped && !found.long_bad));
	for (int i = 0; i < job->spec.dependency_count; i++)
	{
		const Job *needed = dependency(job, i);

		if (core->state == AP_JOB_CANCELED && is_bad(needed) &&
			core->cause == (needed->cause ? needed->cause : needed->id))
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
	model_end_job(job, core.state, core.cause);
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
	if ((state == AP_JOB_READY || state == AP_JOB_WAITING) &&
		core.state == AP_JOB_DELAYED && job->seen == AP_JOB_DELAYED &&
		(rig.launcher_latch || rig.scheduler.launcher_at <= rig.now))
		state = AP_JOB_DELAYED;

	agree(job, "state", core.state, state);
	agree(job, "cause", core.cause, job->cause);
	agree(job, "attempts", core.attempts, job->attempts);

	job->seen = state;
	job->parked = state == AP_JOB_PARKED;
	if (state == AP_JOB_DELAYED)
		job->ready_since = 0;
	else if (state == AP_JOB_READY && job->ready_since == 0)
		job->ready_since = model.events;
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
		const Job *needed = dependency(job, i);

		if (!needed->final && !job->work_done)
			agree(needed, "priority", needed->priority,
				  Max(needed->priority, job->priority));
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
	const Totals *expected = &model.totals[number];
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

/* Fails unless the core agrees with the facts, and with what follows. */
void
model_compare(void)
{
	bool chores_pending = rig.database->chores > 0;

	raise_ceilings();
	foreach_job(job)
	{
		adopt_deadline(job);
		adopt_end(job);
	}
	foreach_job(job)
	{
		adopt_signal(job);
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
