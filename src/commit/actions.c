/*-------------------------------------------------------------------------
 *
 * actions.c
 *	  What the current transaction has done to shared memory.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "commit/actions.h"
#include "scheduler/graph.h"
#include "scheduler/job.h"
#include "scheduler/keys.h"
#include "scheduler/pool.h"
#include "shared/handover.h"
#include "shared/orders.h"
#include "shared/segment.h"
#include "utils/memutils.h"

/* An empty log with more room than this is given back. */
#define KEPT_CAPACITY 1024

typedef struct Action
{
	uint8 kind;
	uint8 old_intent;
	SubTransactionId subtransaction;
	ApRef target;
} Action;

static Action *actions = NULL;
static int count = 0;
static int capacity = 0;

/* This many entries at the start of the log are known to hold back no job. */
static int harmless = 0;

/* For each AP_ACTION_POOL, in order: what the pool's editor was before it */
typedef struct PoolEdit
{
	int32 editor;
	bool dropping;
	ApPoolConfig edited;
} PoolEdit;

static PoolEdit *pool_edits = NULL;
static int pool_edit_count = 0;
static int pool_edit_capacity = 0;

/* A call of ap_actions_commit() that has begun and not finished */
typedef struct Publication
{
	bool begun;
	int mark;
	XLogRecPtr lsn;
} Publication;

static Publication publication;

/* Precedes the pool edits and the entries in a log that is handed over */
typedef struct LogHeader
{
	Publication publication;
	int count;
	int pool_edit_count;
} LogHeader;

static void *
with_room(void *array, int *allocated, int needed, Size size)
{
	int wanted;

	if (needed <= *allocated)
		return array;
	wanted = Max(needed, *allocated * 2 + 16);
	array = array ? repalloc(array, size * wanted) :
					MemoryContextAlloc(TopMemoryContext, size * wanted);
	*allocated = wanted;
	return array;
}

void
ap_actions_reserve(int more)
{
	actions = with_room(actions, &capacity, count + more, sizeof(Action));
	pool_edits = with_room(pool_edits, &pool_edit_capacity, pool_edit_count + 1,
						   sizeof(PoolEdit));
}

static Action *
add(ApActionKind kind, void *target)
{
	Assert(count < capacity);
	harmless = Min(harmless, count);
	actions[count] =
		(Action){kind, 0, GetCurrentSubTransactionId(), ap_ref(target)};
	return &actions[count++];
}

/* Under the lock: keeps a job in memory for as long as the new entry lasts. */
void
ap_action_reference(ApJob *job, ApActionKind kind)
{
	ap_job_retain(&ap_shared->scheduler, job);
	job->waiters += kind == AP_ACTION_WAIT;
	add(kind, job);
}

/* Makes a NEW job, which is then held, or a stand-in for a finished one. */
ApJob *
ap_action_create_job(ApPass *pass, ApDatabase *database, int64 id, Oid role,
					 ApJobState state, TransactionId xid)
{
	ApJob *job = ap_job_create(pass, database, id, role, state);

	add(AP_ACTION_REFERENCE, job);
	if (state == AP_JOB_NEW)
		ap_action_hold(pass, xid);
	return job;
}

/* Turns the latest entry, a reference, into a hold. */
void
ap_action_hold(ApPass *pass, TransactionId xid)
{
	Action *action = &actions[count - 1];

	Assert(action->kind == AP_ACTION_REFERENCE);
	action->kind = AP_ACTION_HOLD;
	ap_job_hold(pass, ap_at(action->target), ap_my_proc(), xid);
}

/*
 * Scopes the job of the latest entry, a hold.  The hold stays the latest, so
 * that it can be committed alone.
 */
void
ap_action_scope(void)
{
	ApJob *job = ap_action_job(count - 1, AP_ACTION_HOLD);

	job->scoped = true;
	actions[count - 1].kind = AP_ACTION_SCOPE;
	ap_action_reference(job, AP_ACTION_HOLD);
}

void
ap_action_intend(ApJob *job, int intent)
{
	Assert(job->holder == ap_my_proc());
	add(AP_ACTION_INTENT, job)->old_intent = job->intent;
	job->intent = intent;
}

void
ap_action_pin(ApPass *pass, ApJob *job)
{
	/* An earlier hold or pin lasts at least as long as this one would. */
	if (job->holder != ap_my_proc() && !ap_dedupe_pinned_by(job, ap_my_proc()))
		add(AP_ACTION_PIN, ap_dedupe_pin(pass, job, ap_my_proc()));
}

void
ap_action_edit_pool(ApPool *pool, const ApPoolConfig *config)
{
	pool_edits[pool_edit_count++] =
		(PoolEdit){pool->editor, pool->dropping, pool->edited};
	add(AP_ACTION_POOL, pool);
	pool->references++;
	pool->editor = ap_my_proc();
	pool->edited = *config;
	pool->dropping |= !config->exists;
}

void
ap_action_note(ApDatabase *database, ApActionKind kind)
{
	database->references++;
	add(kind, database);
}

int
ap_actions_count(void)
{
	return count;
}

/* The job of an entry, if the entry is of that kind */
ApJob *
ap_action_job(int position, ApActionKind kind)
{
	return actions[position].kind == kind ? ap_at(actions[position].target) :
											NULL;
}

/*
 * Returns whether some job could be waiting for this transaction to end.  Every
 * wait asks, so no entry is examined twice.  Needs no lock.
 */
bool
ap_actions_hold_back_jobs(void)
{
	while (harmless < count && actions[harmless].kind < AP_ACTION_HOLD)
		harmless++;
	return harmless < count;
}

static void
truncate_log(int mark)
{
	count = mark;
	if (count == 0 && capacity > KEPT_CAPACITY)
	{
		pfree(actions);
		actions = NULL;
		capacity = 0;
	}
}

static void
end_scope(ApPass *pass, ApJob *job)
{
	if (job->state == AP_JOB_RUNNING)
		ap_order_cancel(pass, job);
	else if (!ap_state_is_final(job->state))
		ap_job_conclude(pass, job, AP_JOB_CANCELED, false);
	ap_job_forget(pass, job);
}

static void
undo(ApPass *pass, const Action *action)
{
	ApJob *job = ap_at(action->target);
	ApPool *pool = ap_at(action->target);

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
		case AP_ACTION_INTENT:
			job->intent = action->old_intent;
			break;
		case AP_ACTION_PIN:
			ap_dedupe_unpin(pass, ap_at(action->target));
			break;
		case AP_ACTION_POOL:
			pool_edit_count--;
			pool->editor = pool_edits[pool_edit_count].editor;
			pool->dropping = pool_edits[pool_edit_count].dropping;
			pool->edited = pool_edits[pool_edit_count].edited;
			ap_pool_configure(pass, pool, &pool->config);
			pool->references--;
			break;
		case AP_ACTION_LOAD:
		case AP_ACTION_CRON:
		case AP_ACTION_ADOPT:
			((ApDatabase *) ap_at(action->target))->references--;
			break;
	}
}

void
ap_actions_undo(int mark)
{
	ApPass *pass;

	if (count == mark)
		return;

	pass = ap_lock();
	while (count > mark)
	{
		undo(pass, &actions[--count]);
		ap_finish_chores_relocking(true);
		ap_relock_if_due(true);
	}
	ap_unlock();
	truncate_log(mark);
}

/* Subtransactions are numbered in order, so this covers its children too. */
void
ap_actions_undo_subtransaction(SubTransactionId subtransaction)
{
	int mark = count;

	while (mark > 0 && actions[mark - 1].subtransaction >= subtransaction)
		mark--;
	ap_actions_undo(mark);
}

static void
commit_hold(ApPass *pass, Action *action, XLogRecPtr lsn)
{
	ApJob *job = ap_at(action->target);
	ApDatabase *database = ap_at(job->database);

	database->submissions++;
	if (job->intent != 0)
		database->commit_lsn = Max(database->commit_lsn, lsn);
	if (job->intent & AP_INTENT_REMOVE)
		database->has_removed = true;
	ap_job_release(pass, job, true);

	/* One that has dependencies is visited again, to pass on its priority. */
	if (job->awaited)
		action->kind = AP_ACTION_RELEASED;
	else
	{
		action->kind = AP_ACTION_DONE;
		ap_job_unreference(pass, job);
	}
}

static void
commit_note(ApPass *pass, const Action *action)
{
	ApDatabase *database = ap_at(action->target);

	if (action->kind == AP_ACTION_ADOPT)
	{
		database->last_foreign_id = 0;
		database->awaits_adoption = false;
	}
	if (action->kind == AP_ACTION_LOAD)
		database->loaded = true;
	else
		database->cron_at = 0;
	database->references--;
	ap_database_call_maintainer(pass, database);
}

static void
commit(ApPass *pass, Action *action, XLogRecPtr lsn)
{
	ApPool *pool = ap_at(action->target);

	switch ((ApActionKind) action->kind)
	{
		case AP_ACTION_HOLD:
			commit_hold(pass, action, lsn);
			return;
		case AP_ACTION_RELEASED:
			return;
		case AP_ACTION_INTENT:
			break;
		case AP_ACTION_POOL:
			pool_edit_count--;
			pool->editor = AP_NO_PROC;
			pool->dropping = false;
			ap_pool_configure(pass, pool, &pool->edited);
			pool->references--;
			break;
		case AP_ACTION_LOAD:
		case AP_ACTION_CRON:
		case AP_ACTION_ADOPT:
			commit_note(pass, action);
			break;
		default:
			undo(pass, action);
			break;
	}
	action->kind = AP_ACTION_DONE;
}

static void
step(void)
{
	ap_finish_chores_relocking(false);
	ap_relock_if_due(false);
}

/*
 * Carries out the entries from the mark on.  "lsn" is that of their commit.
 * The caller must not hold the lock.  Each step leaves its trace in the log, so
 * that the launcher can take over at any point if this process is stranded.
 */
void
ap_actions_commit(int mark, XLogRecPtr lsn)
{
	bool any_intent = false;
	ApPass *pass;
	ApJob *job;

	if (count == mark)
		return;
	for (int i = mark; i < count; i++)
		any_intent |= actions[i].kind == AP_ACTION_INTENT;

	pass = ap_lock();
	publication = (Publication){true, mark, lsn};
	for (int i = mark; any_intent && i < count; i++)
	{
		if ((job = ap_action_job(i, AP_ACTION_HOLD)) != NULL &&
			(job->intent & AP_INTENT_REVIVE))
			ap_job_revive(pass, job);
		step();
	}
	for (int i = mark; i < count; i++)
	{
		commit(pass, &actions[i], lsn);
		step();
	}

	/* Dependents first, or a chain of rising priorities would be quadratic */
	for (int i = count - 1; i >= mark; i--)
	{
		if ((job = ap_action_job(i, AP_ACTION_RELEASED)) != NULL)
		{
			actions[i].kind = AP_ACTION_DONE;
			ap_graph_add_chores(pass, job, AP_CHORE_INHERIT);
			ap_job_unreference(pass, job);
			step();
		}
	}
	ap_unlock();
	publication.begun = false;
	truncate_log(mark);
}

/*
 * In a stranded process whose transaction has ended, has the launcher carry out
 * or undo the log, and waits for that.  "lsn" is that of the commit, if any.
 */
void
ap_actions_hand_over(bool committed, XLogRecPtr lsn)
{
	LogHeader header = {committed ? (Publication){true, 0, lsn} : publication,
						count, pool_edit_count};
	ApSpan spans[] = {{&header, sizeof(header)},
					  {pool_edits, sizeof(PoolEdit) * pool_edit_count},
					  {actions, sizeof(Action) * count}};

	ap_handover_send(AP_HANDOVER_ACTIONS, spans, lengthof(spans));
	publication.begun = false;
	count = pool_edit_count = 0;
}

/*
 * In the launcher, whose own log is empty, finishes a log that a stranded
 * process has handed over.  The caller must not hold the lock.
 */
void
ap_actions_take_over(const char *message)
{
	const LogHeader *header = (const LogHeader *) message;
	const PoolEdit *edits = (const PoolEdit *) (header + 1);

	Assert(count == 0);
	actions = with_room(actions, &capacity, header->count + 1, sizeof(Action));
	pool_edits = with_room(pool_edits, &pool_edit_capacity,
						   header->pool_edit_count + 1, sizeof(PoolEdit));
	count = header->count;
	pool_edit_count = header->pool_edit_count;
	memcpy(pool_edits, edits, sizeof(PoolEdit) * pool_edit_count);
	memcpy(actions, edits + pool_edit_count, sizeof(Action) * count);

	if (header->publication.begun)
		ap_actions_commit(header->publication.mark, header->publication.lsn);
	ap_actions_undo(0);
}

void
ap_action_hold_job(ApPass *pass, ApJob *job, TransactionId xid)
{
	ap_action_reference(job, AP_ACTION_REFERENCE);
	ap_action_hold(pass, xid);
}

void
ap_action_scope_job(ApJob *job)
{
	Assert(ap_action_job(count - 1, AP_ACTION_HOLD) == job);
	ap_action_scope();
}

void
ap_action_publish_job(ApJob *job)
{
	Assert(ap_action_job(count - 1, AP_ACTION_HOLD) == job);
	ap_actions_commit(count - 1, InvalidXLogRecPtr);
}

ApSavepoint
ap_actions_savepoint(void)
{
	return count;
}

ApJob *
ap_actions_next_job(ApSavepoint *cursor, ApActionKind kind)
{
	ApJob *job = NULL;

	while (job == NULL && *cursor < count)
		job = ap_action_job((*cursor)++, kind);
	return job;
}
