/*-------------------------------------------------------------------------
 *
 * action_log.c
 *	  The commit protocol: logging actions, and publishing or undoing them.
 *
 * Everything that a transaction takes or promises in the scheduler is an action
 * in its process's log.  A commit publishes the actions, and an abort undoes
 * those of its own subtransaction, which are the last ones.  Neither can fail,
 * since whatever they need was allocated when the action was added.
 *
 * Only a job's holder writes its rows: the transaction that has an
 * AP_ACTION_HOLD for it or, while it runs, its worker.
 *
 * A log may have a million actions, so both publishing and undoing go a step at
 * a time.  Between two steps the caller finishes the pass's agenda, and may let
 * others have the lock.  All progress is kept in the log, so another process
 * can go on from a copy of it.  commit/actions.c takes the steps in the server,
 * and the model checker takes the same ones in test/unit/rig_commit.c.
 *
 * To add an action, the caller holds the lock and has made room in the log.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "scheduler/action_log.h"
#include "scheduler/graph.h"
#include "scheduler/job.h"
#include "scheduler/keys.h"
#include "scheduler/outside.h"
#include "scheduler/pool.h"

static ApAction *
add(ApActionKind kind, void *target)
{
	Assert(ap_lock_is_held() && ap_log->count < ap_log->capacity);
	ap_log->harmless = Min(ap_log->harmless, ap_log->count);
	ap_log->has_intents &= ap_log->count > 0;
	ap_log->actions[ap_log->count] = (ApAction){
		kind, 0, 0, ap_log->current_subtransaction(), ap_ref(target)};
	return &ap_log->actions[ap_log->count++];
}

/*
 * Keeps a job in memory for as long as the new action lasts.  Other files pass
 * AP_ACTION_REFERENCE or AP_ACTION_WAIT.  The caller holds the lock.
 */
void
ap_action_reference(ApJob *job, ApActionKind kind)
{
	ap_job_retain(ap_log->scheduler, job);
	job->waiters += kind == AP_ACTION_WAIT;
	add(kind, job);
}

/*
 * Makes and returns a job.  One that is NEW is held in the name of "xid"; a
 * stand-in for a finished one is only referenced.  The caller has taken the
 * lock in a way that allows allocating.
 */
ApJob *
ap_action_create_job(ApPass *pass, ApDatabase *database, int64 id, Oid role,
					 ApJobState state, uint32 xid)
{
	ApJob *job = ap_job_create(pass, database, id, role, state);

	add(state == AP_JOB_NEW ? AP_ACTION_HOLD : AP_ACTION_REFERENCE, job);
	if (state == AP_JOB_NEW)
		ap_job_hold(pass, job, ap_log->proc, xid);
	return job;
}

/*
 * Holds a job that has no holder and is not running, in the name of "xid".  The
 * hold has a reference of its own.  The caller holds the lock.
 */
void
ap_action_hold_job(ApPass *pass, ApJob *job, uint32 xid)
{
	ap_action_reference(job, AP_ACTION_HOLD);
	ap_job_hold(pass, job, ap_log->proc, xid);
}

/*
 * Has a job given back if this action is undone.  "claims" is the job's count
 * of claims, which tells this one from later ones.  The caller holds the lock.
 */
void
ap_action_claim(ApJob *job, uint8 claims)
{
	ap_job_retain(ap_log->scheduler, job);
	add(AP_ACTION_CLAIM, job)->claims = claims;
}

/*
 * Has a spawned job canceled and forgotten when this action is published or
 * undone, unless its "scoped" is cleared before.  The caller holds the lock.
 */
void
ap_action_scope_job(ApJob *job)
{
	job->scoped = true;
	ap_action_reference(job, AP_ACTION_SCOPE);
}

/*
 * Sets what is to happen at commit to a job that this transaction holds, in
 * place of any earlier intent.  The caller holds the lock.
 */
void
ap_action_intend(ApJob *job, int intent)
{
	Assert(job->holder == ap_log->proc);
	add(AP_ACTION_INTENT, job)->old_intent = job->intent;
	ap_log->has_intents = true;
	job->intent = intent;
	if (job->dedupe)
		ap_dedupe_refile(job);
}

/* Logs an alteration for ap_alteration_log().  The caller holds the lock. */
void
ap_action_alter(ApAlteration *alteration)
{
	add(AP_ACTION_ALTER, alteration);
	ap_log->has_intents = true;
}

/*
 * Keeps a job whose dedupe key has matched from starting until the transaction
 * ends.  The caller has taken the lock in a way that allows allocating.
 */
void
ap_action_pin(ApPass *pass, ApJob *job)
{
	/* An earlier hold or pin lasts at least as long as this one would. */
	if (job->holder != ap_log->proc && !ap_dedupe_pinned_by(job, ap_log->proc))
		add(AP_ACTION_PIN, ap_dedupe_pin(pass, job, ap_log->proc));
}

/*
 * Pins a job that this process is loading, for a prepared transaction that had
 * pinned it before.  The caller has taken the lock in a way that allows
 * allocating.
 */
void
ap_action_restore_pin(ApPass *pass, ApJob *job)
{
	/* Loading does not offer every key again, and pins hang on the offer. */
	if (job->dedupe == 0)
	{
		ap_dedupe_offer(pass, job, ap_key(0, 0));
		ap_dedupe_give_up(job);
	}
	add(AP_ACTION_PIN, ap_dedupe_pin(pass, job, ap_log->proc));
}

/*
 * Moves the holds in the name of "xid" to the end of the log, which has room
 * for them.  Needs no lock.
 */
void
ap_actions_gather_holds(uint32 xid)
{
	for (int i = 0, end = ap_log->count; i < end; i++)
	{
		ApAction *action = &ap_log->actions[i];

		if (action->kind == AP_ACTION_HOLD &&
			((ApJob *) ap_at(action->target))->holder_xid == xid)
		{
			Assert(ap_log->count < ap_log->capacity);
			ap_log->actions[ap_log->count++] = *action;
			action->kind = AP_ACTION_DONE;
		}
	}
}

/*
 * Makes the hold or pin that an action stands for that of a prepared
 * transaction, so that no process takes it for its own.  The caller holds the
 * lock, and has taken the action off its log.
 */
void
ap_action_disown(ApPass *pass, const ApAction *action)
{
	ApJob *job = ap_at(action->target);

	if (action->kind == AP_ACTION_PIN)
		((ApPin *) ap_at(action->target))->proc = AP_PREPARED_PROC;
	if (action->kind != AP_ACTION_HOLD)
		return;
	job->holder = AP_PREPARED_PROC;
	if (job->dedupe)
		ap_dedupe_refile(job);

	/* A job that is being loaded exists, however the transaction ends. */
	if (job->intent & AP_INTENT_REVIVE)
	{
		ap_job_revive(pass, job);
		job->intent &= ~AP_INTENT_REVIVE;
	}
	else if (job->state == AP_JOB_NEW && job->recovered)
		ap_job_set_state(pass, job, AP_JOB_BLOCKED);
}

/*
 * Adds the actions of a prepared transaction that has ended to the log, which
 * has room for them, to be published or undone at once.  Needs no lock.
 */
void
ap_actions_take_back(const ApAction *actions, int count)
{
	Assert(ap_log->count + count <= ap_log->capacity);
	memcpy(&ap_log->actions[ap_log->count], actions, sizeof(ApAction) * count);
	ap_log->harmless = Min(ap_log->harmless, ap_log->count);
	for (int i = 0; i < count; i++)
		ap_log->actions[ap_log->count++].subtransaction =
			ap_log->current_subtransaction();
	ap_log->has_intents = true;
}

/*
 * Gives a pool a configuration that this transaction sees at once, and others
 * when it commits.  The caller holds the lock, and keeps other editors away.
 */
void
ap_action_edit_pool(ApPool *pool, const ApPoolConfig *config)
{
	ap_log->pool_edits[ap_log->pool_edit_count++] =
		(ApPoolEdit){pool->editor, pool->dropping, pool->edited};
	add(AP_ACTION_POOL, pool);
	ap_pool_retain(pool);
	pool->editor = ap_log->proc;
	pool->edited = *config;
	pool->dropping |= !config->exists;
}

/* Has an edit of limits take effect at commit.  The caller holds the lock. */
void
ap_action_edit_limits(ApLimitEdit *edit)
{
	add(AP_ACTION_LIMIT, edit);
}

/*
 * Logs an AP_ACTION_LOAD, AP_ACTION_CRON or AP_ACTION_ADOPT, which has no
 * effect on the database until it is published.  The caller holds the lock.
 */
void
ap_action_note(ApDatabase *database, ApActionKind kind)
{
	ap_database_retain(database);
	add(kind, database);
}

/*
 * Returns the job of the first action of that kind after the cursor, and moves
 * the cursor past it.  Returns NULL if there is none.  Needs no lock.
 */
ApJob *
ap_actions_next_job(ApSavepoint *cursor, ApActionKind kind)
{
	while (*cursor < ap_log->count)
	{
		if (ap_log->actions[(*cursor)++].kind == kind)
			return ap_at(ap_log->actions[*cursor - 1].target);
	}
	return NULL;
}

/* Like ap_actions_next_job(), but goes towards the start of the log. */
ApJob *
ap_actions_previous_job(ApSavepoint *cursor, ApActionKind kind)
{
	while (*cursor > 0)
	{
		if (ap_log->actions[--*cursor].kind == kind)
			return ap_at(ap_log->actions[*cursor].target);
	}
	return NULL;
}

/* Returns whether an action of this kind can keep no job from running. */
static bool
is_harmless(ApActionKind kind)
{
	return kind == AP_ACTION_DONE || kind == AP_ACTION_REFERENCE ||
		   kind == AP_ACTION_WAIT || kind == AP_ACTION_SCOPE;
}

/*
 * Returns whether some job could be waiting for this transaction to end.  Every
 * wait asks this, so the log remembers how far it has been examined.  Needs no
 * lock.
 */
bool
ap_actions_hold_back_jobs(void)
{
	while (ap_log->harmless < ap_log->count &&
		   is_harmless(ap_log->actions[ap_log->harmless].kind))
		ap_log->harmless++;
	return ap_log->harmless < ap_log->count;
}

static void
end_scope(ApPass *pass, ApJob *job)
{
	/* A job that is still NEW will be canceled when its hold is undone. */
	if (job->state == AP_JOB_RUNNING)
		ap_log->cancel_running_job(pass, job);
	else if (job->state != AP_JOB_NEW && !ap_state_is_final(job->state))
		ap_job_conclude(pass, job, AP_JOB_CANCELED, false);
	ap_job_forget(pass, job);
}

static void
undo(ApPass *pass, const ApAction *action)
{
	ApJob *job = ap_at(action->target);
	ApPool *pool = ap_at(action->target);
	const ApPoolEdit *edit;

	switch ((ApActionKind) action->kind)
	{
		case AP_ACTION_DONE:
			break;
		case AP_ACTION_REFERENCE:
		case AP_ACTION_WAIT:
		case AP_ACTION_SCOPE:
		case AP_ACTION_HOLD:
		case AP_ACTION_RELEASED:
			job->waiters -= action->kind == AP_ACTION_WAIT;
			if (action->kind == AP_ACTION_SCOPE && job->scoped)
				end_scope(pass, job);
			if (action->kind == AP_ACTION_HOLD)
				ap_job_release(pass, job, false);
			ap_job_unreference(pass, job);
			break;
		case AP_ACTION_CLAIM:
			ap_claim_undo(pass, job, action->claims);
			ap_job_unreference(pass, job);
			break;
		case AP_ACTION_INTENT:
			job->intent = action->old_intent;
			if (job->dedupe)
				ap_dedupe_refile(job);
			break;
		case AP_ACTION_ALTER:
			ap_alteration_end(pass, ap_at(action->target));
			break;
		case AP_ACTION_LIMIT:
			ap_limit_edit_end(pass, ap_at(action->target), false);
			break;
		case AP_ACTION_PIN:
			ap_dedupe_unpin(pass, ap_at(action->target));
			break;
		case AP_ACTION_POOL:
			edit = &ap_log->pool_edits[--ap_log->pool_edit_count];
			pool->editor = edit->editor;
			pool->dropping = edit->dropping;
			pool->edited = edit->edited;
			ap_pool_configure(pass, pool, &pool->config);
			ap_pool_unreference(pool);
			break;
		case AP_ACTION_LOAD:
		case AP_ACTION_CRON:
		case AP_ACTION_ADOPT:
			ap_database_unreference(ap_at(action->target));
			break;
	}
}

/*
 * Undoes the latest action and takes it off the log.  Returns false instead if
 * none is left after the savepoint.  The caller holds the lock.
 */
bool
ap_log_undo_step(ApPass *pass, ApSavepoint savepoint)
{
	if (ap_log->count <= savepoint)
		return false;
	undo(pass, &ap_log->actions[--ap_log->count]);
	return true;
}

/*
 * Prepares for ap_log_publish_step() to publish the actions between two
 * savepoints.  "lsn" is that of their commit, or 0.  Needs no lock.
 */
void
ap_log_begin_publishing(ApSavepoint first, ApSavepoint end, uint64 lsn)
{
	ap_log->publication = (ApPublication){
		first, end, lsn, ap_log->has_intents ? first : end, first, end};
}

/*
 * Likewise for nothing but the hold on one job, as when it is spawned.  The
 * actions after that one move up, so savepoints among them become invalid.
 */
void
ap_log_begin_publishing_job(const ApJob *job)
{
	ApSavepoint hold = ap_log->count;

	while (ap_actions_previous_job(&hold, AP_ACTION_HOLD) != job)
		Assert(hold > 0);
	ap_log_begin_publishing(hold, hold + 1, 0);
}

/* Does the second sweep's work on an action; returns its kind from now on. */
static ApActionKind
publish(ApPass *pass, const ApAction *action)
{
	ApJob *job = ap_at(action->target);
	ApPool *pool = ap_at(action->target);
	ApDatabase *database = ap_at(action->target);

	switch ((ApActionKind) action->kind)
	{
		case AP_ACTION_HOLD:
			database = ap_job_database(job);
			if (job->intent != 0)
				database->commit_lsn =
					Max(database->commit_lsn, ap_log->publication.lsn);
			if (job->intent & AP_INTENT_REMOVE)
				database->has_removed = true;
			ap_job_release(pass, job, true);
			if (job->awaited)
				return AP_ACTION_RELEASED;
			ap_job_unreference(pass, job);
			break;
		case AP_ACTION_CLAIM:
			ap_job_unreference(pass, job);
			break;
		case AP_ACTION_INTENT:
			break;
		case AP_ACTION_LIMIT:
			ap_limit_edit_end(pass, ap_at(action->target), true);
			break;
		case AP_ACTION_POOL:
			ap_log->pool_edit_count--;
			pool->editor = AP_NO_PROC;
			pool->dropping = false;
			ap_pool_configure(pass, pool, &pool->edited);
			ap_pool_unreference(pool);
			break;
		case AP_ACTION_LOAD:
		case AP_ACTION_CRON:
		case AP_ACTION_ADOPT:
			if (action->kind == AP_ACTION_ADOPT)
			{
				database->last_foreign_id = 0;
				database->awaits_adoption = false;
			}
			if (action->kind == AP_ACTION_LOAD)
				database->loaded = true;
			else
				database->cron_at = 0;
			ap_database_unreference(database);
			ap_database_call_maintainer(pass, database);
			break;
		default:
			/* The others only last for as long as the transaction. */
			undo(pass, action);
			break;
	}
	return AP_ACTION_DONE;
}

/*
 * Takes one step of the publication that has begun.  When none is left, takes
 * its actions off the log and returns false.  The caller holds the lock.
 *
 * There are three sweeps over the actions.  The first revives retried jobs, all
 * of them before any is released, or one could be canceled anew by a dependency
 * that still stands as failed.  It also applies alterations, while their jobs
 * are held.  The second publishes each action.  In the third the jobs lend
 * their priorities to their dependencies.  It goes backwards, because a chain
 * of rising priorities would otherwise take quadratic time.
 */
bool
ap_log_publish_step(ApPass *pass)
{
	ApPublication *progress = &ap_log->publication;
	ApAction *action;

	if (progress->revived < progress->end)
	{
		ApJob *job;

		action = &ap_log->actions[progress->revived++];
		job = ap_at(action->target);
		if (action->kind == AP_ACTION_HOLD && (job->intent & AP_INTENT_REVIVE))
			ap_job_revive(pass, job);
		else if (action->kind == AP_ACTION_ALTER)
			ap_alteration_apply(pass, ap_at(action->target));
	}
	else if (progress->released < progress->end)
	{
		action = &ap_log->actions[progress->released++];
		action->kind = publish(pass, action);
		progress->lenders += action->kind == AP_ACTION_RELEASED;
	}
	else if (progress->lenders > 0)
	{
		action = &ap_log->actions[--progress->lent];
		if (action->kind == AP_ACTION_RELEASED)
		{
			action->kind = AP_ACTION_DONE;
			progress->lenders--;
			ap_graph_add_chores(pass, ap_at(action->target), AP_CHORE_INHERIT);
			ap_job_unreference(pass, ap_at(action->target));
		}
	}
	else
	{
		while (progress->end < ap_log->count)
			ap_log->actions[progress->first++] =
				ap_log->actions[progress->end++];
		ap_log->count = progress->first;
		*progress = (ApPublication){0};
		return false;
	}
	return true;
}
