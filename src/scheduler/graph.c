/*-------------------------------------------------------------------------
 *
 * graph.c
 *	  Dependencies between jobs, and what spreads along them.
 *
 * A job may have a million dependents and a chain may be a million deep, so
 * nothing spreads at once.  A change leaves chores on the job and puts it on
 * the pass's agenda; ap_graph_work() then does them an edge at a time, and the
 * caller may let go of the lock between calls.  A job that is already on
 * another pass's agenda stays there, and that pass does the new chores too.
 *
 * Each edge remembers what its dependent was last told, so telling it again is
 * harmless.  That is what makes diamonds, late additions and revivals safe.
 *
 * Everything here runs under the scheduler's lock, unless it says otherwise.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "scheduler/graph.h"
#include "scheduler/job.h"
#include "scheduler/keys.h"
#include "scheduler/ties.h"

#define PREFETCHED_EDGES 4

typedef enum Verdict
{
	VERDICT_PENDING,
	VERDICT_OK,
	VERDICT_BAD,
	VERDICT_SKIPPED
} Verdict;

static Verdict
verdict_on(const ApJob *job)
{
	if (!ap_state_is_final(job->state))
		return VERDICT_PENDING;
	if (job->state == AP_JOB_OK)
		return VERDICT_OK;
	return job->state == AP_JOB_SKIPPED ? VERDICT_SKIPPED : VERDICT_BAD;
}

static ApList *
list_for(ApJob *dependent, Verdict verdict)
{
	if (verdict == VERDICT_PENDING)
		return &dependent->awaited;
	return verdict == VERDICT_OK ? &dependent->satisfied : &dependent->spoiled;
}

static void
file_edge(ApJob *dependent, ApEdge *edge, Verdict verdict)
{
	ApJob *dependency = ap_at(edge->dependency);

	if (dependent->recovered && verdict != VERDICT_PENDING &&
		!ap_state_is_final(dependent->state))
		dependent->changed_at =
			Max(dependent->changed_at, dependency->changed_at);
	edge->verdict = verdict;
	ap_list_add(list_for(dependent, verdict), edge, &edge->of_dependent,
				verdict == VERDICT_BAD);
}

static void
unfile_edge(ApJob *dependent, ApEdge *edge)
{
	if (dependent->inherit_cursor == edge->self)
		dependent->inherit_cursor = edge->of_dependent.next;
	ap_list_remove(list_for(dependent, edge->verdict), edge, of_dependent);
}

/*
 * Gives a dependency to a job that the caller holds.  The caller has taken the
 * lock in a way that allows allocating.
 */
void
ap_graph_link(ApPass *pass, ApJob *dependency, ApJob *dependent)
{
	ApEdge *edge = ap_new(pass, ApEdge);

	edge->dependency = ap_ref(dependency);
	edge->dependent = ap_ref(dependent);
	ap_list_append(&dependency->dependents, edge, of_dependency);
	file_edge(dependent, edge, verdict_on(dependency));
	ap_job_settle(pass, dependency);
}

/*
 * Returns whether the job's dependencies rule out its running.  If so, sets
 * *fate to CANCELED or SKIPPED, and for CANCELED sets *cause to the job whose
 * end began the cascade.  The caller holds the lock.
 */
bool
ap_graph_dooms(const ApJob *job, ApJobState *fate, int64 *cause)
{
	ApEdge *worst = ap_at(job->spoiled);
	bool any_bad = worst && worst->verdict == VERDICT_BAD;

	*fate = AP_JOB_SKIPPED;
	if (job->run_if == AP_RUN_IF_FAILED)
		return !job->awaited && !any_bad;
	if (job->run_if == AP_RUN_ALWAYS || worst == NULL)
		return false;

	if (any_bad)
	{
		ApJob *dependency = ap_at(worst->dependency);

		*fate = AP_JOB_CANCELED;
		*cause = ap_job_first_cause(dependency);
	}
	return true;
}

/*
 * Returns the dependency whose failure would cancel the job, if a transaction
 * holds that dependency and may be retrying it; otherwise NULL.  The retry
 * cannot bring back jobs that are canceled after it has looked for them, so
 * this one must wait for the release.  The caller holds the lock.
 */
ApJob *
ap_graph_retried_blocker(const ApJob *job)
{
	ApEdge *worst = ap_at(job->spoiled);
	ApJob *dependency;

	if (worst == NULL || worst->verdict != VERDICT_BAD ||
		job->run_if != AP_RUN_IF_OK)
		return NULL;
	dependency = ap_at(worst->dependency);
	if (dependency->holder == AP_NO_PROC ||
		dependency->intent == AP_INTENT_RECORD ||
		dependency->intent == AP_INTENT_REMOVE)
		return NULL;
	return dependency;
}

/*
 * Raises an unfinished job's priority, and leaves a chore to raise those of its
 * dependencies and children.  Returns false if nothing changed.  The caller
 * holds the lock.
 */
bool
ap_graph_raise(ApPass *pass, ApJob *job, int32 priority)
{
	ApWorker *worker = ap_at(job->worker);

	if (ap_state_is_final(job->state))
		return false;
	if (job->lane)
		priority = ap_job_capped(job, priority);
	if (priority <= job->priority)
		return false;

	job->priority = priority;
	pass->raised++;
	if (job->awaited && job->state != AP_JOB_NEW)
		ap_graph_add_chores(pass, job, AP_CHORE_INHERIT);
	if (job->ties && ap_job_ties(job)->children.count > 0)
		ap_graph_add_chores(pass, job, AP_CHORE_DESCEND);

	/* A job that waits lends its priority, and now has more to lend. */
	if (worker && worker->state == AP_WORKER_WAITING)
		pass->wake |= ap_channel(worker->proc);
	ap_job_settle(pass, job);
	return true;
}

/*
 * Returns one of the jobs that must end before this one can start or, if its
 * work is done, end; or NULL.  The caller holds the lock.
 */
ApJob *
ap_graph_blocker(const ApJob *job)
{
	ApEdge *edge = ap_at(job->awaited);

	if (ap_job_work_is_done(job))
		return ap_state_is_final(job->state) ? NULL : ap_child_seek(job, 0);
	return edge ? ap_at(edge->dependency) : ap_serial_blocker(job);
}

/*
 * Returns the job's edge to a dependency that comes after "edge", or with NULL
 * the first; or NULL if none is left.  The caller holds the lock throughout.
 */
ApEdge *
ap_graph_next_dependency(const ApJob *job, const ApEdge *edge)
{
	ApRef next = edge ? edge->of_dependent.next : job->awaited;
	Verdict verdict = edge ? edge->verdict : VERDICT_PENDING;

	if (next == 0 && verdict == VERDICT_PENDING)
		next = job->satisfied;
	if (next == 0 && (verdict == VERDICT_PENDING || verdict == VERDICT_OK))
		next = job->spoiled;
	return ap_at(next);
}

/*
 * Starts fetching into the cache the first few neighbors of a job that is
 * starting.  Its end will touch them, and would otherwise wait for memory under
 * the lock.  The caller holds the lock.
 */
void
ap_graph_prefetch(const ApJob *job)
{
	ApEdge *edge = ap_at(job->satisfied);

	ap_prefetch(job->dependents, sizeof(ApEdge));
	for (int i = 0; edge && i < PREFETCHED_EDGES; i++)
	{
		ap_prefetch(edge->dependency, sizeof(ApJob));
		ap_prefetch(edge->of_dependency.prev, sizeof(ApEdge));
		ap_prefetch(edge->of_dependency.next, sizeof(ApEdge));
		edge = ap_at(edge->of_dependent.next);
	}
}

/*
 * Gives a job AP_CHORE_* flags, starting over on any that is half done.  The
 * job goes on this pass's agenda, unless it is on one already, and stays in
 * memory until it leaves that.  The caller holds the lock.
 */
void
ap_graph_add_chores(ApPass *pass, ApJob *job, int chores)
{
	job->chores |= chores;
	if (chores & AP_CHORE_NOTIFY)
		job->notify_cursor = job->dependents;
	if (chores & AP_CHORE_INHERIT)
		job->inherit_cursor = job->awaited;
	if (chores & AP_CHORE_DESCEND)
		ap_job_ties(job)->cursor = 0;

	if (!job->on_agenda)
	{
		job->on_agenda = true;
		job->agenda_next = pass->agenda;
		pass->agenda = ap_ref(job);
		ap_job_database(job)->chores++;
	}
}

/* Each of these does one step of a chore, or returns false if none is left. */

static bool
notify_step(ApPass *pass, ApJob *job)
{
	ApEdge *edge = ap_at(job->notify_cursor);
	ApJob *dependent;
	bool is_news;

	if (edge == NULL)
		return false;
	job->notify_cursor = edge->of_dependency.next;
	ap_prefetch(job->notify_cursor, sizeof(ApEdge));
	ap_prefetch(edge->dependent, sizeof(ApJob));
	dependent = ap_at(edge->dependent);
	is_news = edge->verdict != verdict_on(job);
	if (is_news)
	{
		unfile_edge(dependent, edge);
		file_edge(dependent, edge, verdict_on(job));
	}

	/* A job that was revived or demoted takes its dependents' priorities. */
	if (edge->verdict == VERDICT_PENDING && dependent->state != AP_JOB_NEW &&
		!ap_state_is_final(dependent->state))
		ap_graph_raise(pass, job, dependent->priority);

	/* Without news, it may have been waiting for a retry that did not come. */
	if (is_news || edge->verdict == VERDICT_BAD)
		ap_job_review(pass, dependent);
	return true;
}

static bool
inherit_step(ApPass *pass, ApJob *job)
{
	ApEdge *edge = ap_at(job->inherit_cursor);

	if (edge == NULL || ap_state_is_final(job->state))
		return false;
	job->inherit_cursor = edge->of_dependent.next;
	ap_graph_raise(pass, ap_at(edge->dependency), job->priority);
	return true;
}

static bool
detach_step(ApPass *pass, ApJob *job)
{
	ApEdge *edge = ap_at(job->awaited	? job->awaited :
						 job->satisfied ? job->satisfied :
										  job->spoiled);
	ApJob *dependency;

	if (job->lane)
	{
		ap_serial_leave(pass, job);
		ap_dedupe_give_up(job);
		((ApLane *) ap_at(job->lane))->jobs--;
		ap_job_pool(job)->assigned--;
		ap_sublane_unreference(pass, ap_job_sublane(job));
		job->lane = job->sublane = 0;
	}

	/* Until its own row is written, recovery needs its dependencies' rows. */
	if (job->unrecorded)
		return false;
	if (job->ties)
		ap_child_unlink(pass, job);
	if (edge == NULL)
		return false;

	dependency = ap_at(edge->dependency);
	unfile_edge(job, edge);
	if (dependency->notify_cursor == edge->self)
		dependency->notify_cursor = edge->of_dependency.next;
	ap_list_remove(&dependency->dependents, edge, of_dependency);
	ap_delete(pass, edge);
	ap_job_settle(pass, dependency);
	return true;
}

static void
leave_agenda(ApPass *pass, ApJob *job)
{
	ApDatabase *database = ap_job_database(job);

	pass->agenda = job->agenda_next;
	job->on_agenda = false;
	database->chores--;
	ap_job_settle(pass, job);
}

/*
 * Does up to that many steps of the agenda, each of constant cost.  This may
 * free jobs that have no reference.  The caller holds the lock.
 */
void
ap_graph_work(ApPass *pass, int steps)
{
	for (; pass->agenda && steps > 0; steps--)
	{
		ApJob *job = ap_at(pass->agenda);

		if (job->chores & AP_CHORE_NOTIFY)
		{
			if (!notify_step(pass, job))
				job->chores &= ~AP_CHORE_NOTIFY;
		}
		else if (job->chores & AP_CHORE_INHERIT)
		{
			if (!inherit_step(pass, job))
				job->chores &= ~AP_CHORE_INHERIT;
		}
		else if (job->chores & AP_CHORE_DESCEND)
		{
			if (!ap_parent_descend_step(pass, job))
				job->chores &= ~AP_CHORE_DESCEND;
		}
		else if (job->chores & AP_CHORE_DETACH)
		{
			if (!detach_step(pass, job))
				job->chores &= ~AP_CHORE_DETACH;
		}
		else
			leave_agenda(pass, job);
	}
}
