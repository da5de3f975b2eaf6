/*-------------------------------------------------------------------------
 *
 * invariants.c
 *	  Checks the scheduler's structures against each other.
 *
 * The model checker calls this after every operation.  A build of the extension
 * with assertions links it in too, and calls it from ap_unlock().
 *
 *-------------------------------------------------------------------------
 */
#ifdef FRONTEND
#include "postgres_fe.h"

#include "rig.h"
#else
#include "postgres.h"

#define require(cond, ...) \
	do \
	{ \
		if (!(cond)) \
			elog(PANIC, __VA_ARGS__); \
	} while (0)
#endif

#include "common/hashfn.h"
#include "invariants.h"
#include "scheduler/dispatch.h"
#include "scheduler/outside.h"
#include "scheduler/pool.h"
#include "scheduler/run.h"
#include "scheduler/sublane.h"
#include "scheduler/ties.h"

#define invariant(cond) require(cond, "%s() found false: %s", __func__, #cond)

/* The bytes of records that each call of check_scheduler_if_due() pays for */
#define BYTES_PER_CALL 16384

/* Checking more than this would hold the lock long enough to upset tests. */
#define MAX_BYTES (4 * 1024 * 1024)

/* The scheduler that is being checked */
static const ApScheduler *scheduler;

typedef struct Walk
{
	const ApTree *tree;
	const ApNode *previous;
	int count;
} Walk;

static bool
in_order(ApKey a, ApKey b)
{
	return a.major != b.major ? a.major < b.major : a.minor <= b.minor;
}

static int
check_subtree(Walk *walk, ApRef ref, ApRef parent)
{
	const ApNode *node = ap_at(ref);
	int left;
	int right;

	if (node == NULL)
		return 0;
	invariant(node->self == ref && node->parent == parent);
	invariant(parent == 0 || murmurhash32(parent) > murmurhash32(ref));

	left = check_subtree(walk, node->child[0], ref);
	invariant(walk->previous ? in_order(walk->previous->key, node->key) :
							   walk->tree->first == ref);
	walk->previous = node;
	walk->count++;
	right = check_subtree(walk, node->child[1], ref);
	return 1 + Max(left, right);
}

int
check_tree(const ApTree *tree)
{
	Walk walk = {tree};
	int height = check_subtree(&walk, tree->root, 0);

	invariant(tree->count == walk.count && tree->last == ap_ref(walk.previous));
	invariant(tree->root != 0 || tree->first == 0);
	return height;
}

static bool
is_in_tree(const ApNode *node, const ApTree *tree)
{
	while (node->parent)
		node = ap_at(node->parent);
	return tree->root == node->self;
}

/* The tree that a job should be queued in, if any */
static const ApTree *
queue_for(const ApJob *job)
{
	const ApDatabase *database = ap_at(job->database);
	const ApSpawn *spawn = ap_at(job->spawn);
	const ApTies *ties = ap_job_ties(job);

	if (job->state == AP_JOB_READY)
		return &ap_job_sublane(job)->ready;
	if (job->state == AP_JOB_DELAYED ||
		(ap_job_is_claimed(job) && job->holder == AP_NO_PROC))
		return &scheduler->timers;
	if (job->state == AP_JOB_PARKED)
		return &database->parked;
	if (job->state == AP_JOB_CUT_OFF)
		return &database->cut_off;
	if (ties && job->holder == AP_NO_PROC &&
		(job->state == AP_JOB_BLOCKED || job->state == AP_JOB_WAITING) &&
		(ties->expired || (ties->work_done && ties->children.count == 0)))
		return &database->ending;
	if (job->holder == AP_NO_PROC ?
			job->state == AP_JOB_BLOCKED || job->state == AP_JOB_WAITING :
			ap_state_is_final(job->state) && job->unrecorded)
		return &database->set_aside;
	if (!ap_state_is_final(job->state) || job->holder != AP_NO_PROC)
		return NULL;
	if (job->unrecorded)
		return &database->unrecorded;
	if (job->references > 0 || job->dependents || job->on_agenda ||
		(ties && ties->children.count > 0))
		return NULL;

	/* Any other job that nobody uses should have been freed. */
	invariant(spawn && !job->removed);
	return spawn->promised_until ? &scheduler->promised : &scheduler->kept;
}

/* Sums over jobs, less the same sums as kept elsewhere */
typedef struct Balance
{
	int edges;
	int chores;
	int queued;
	int assigned;
	int children;
	int ending;
	int timed;
	int places;
	int unstarted;
	int64 spawned_bytes; /* of those that are kept or promised */
} Balance;

static void
check_edges(const ApJob *job, Balance *balance)
{
	ApList lists[] = {job->awaited, job->satisfied, job->spoiled};

	for (int i = 0; i < (int) lengthof(lists); i++)
	{
		ap_list_foreach(ApEdge, edge, lists[i], of_dependent)
		{
			ApJob *dependency = ap_at(edge->dependency);

			invariant(edge->dependent == ap_ref(job));
			invariant(dependency->on_agenda ||
					  i == (!ap_state_is_final(dependency->state) ? 0 :
							dependency->state == AP_JOB_OK		  ? 1 :
																	2));
			invariant(i == 0 || job->inherit_cursor != edge->self);
			balance->edges++;
		}
	}
	ap_list_foreach(ApEdge, edge, job->dependents, of_dependency)
	{
		invariant(edge->dependency == ap_ref(job));
		balance->edges--;
	}
}

static void
check_ties(const ApJob *job, Balance *balance)
{
	const ApTies *ties = ap_job_ties(job);
	const ApJob *parent = ap_job_parent(job);
	bool is_final = ap_state_is_final(job->state);
	int unfinished = 0;

	check_tree(&ties->children);
	ap_tree_foreach(ApTies, child, &ties->children)
	{
		invariant(child->parent == ap_ref(job));
		unfinished += !ap_state_is_final(((ApJob *) ap_at(child->job))->state);
	}
	invariant(ties->job == ap_ref(job) && ties->unfinished == unfinished);
	invariant(
		ties->is_ending ==
		(!is_final && (ties->expired || (ties->work_done && unfinished == 0))));
	invariant(ties->is_timed ?
				  is_in_tree(&ties->by_deadline, &scheduler->deadlines) :
				  is_final || job->state == AP_JOB_NEW ||
					  ties->deadline_at == 0 || ties->is_ending);
	invariant(job->state != AP_JOB_WAITING ||
			  (ties->work_done ? !job->turn : ap_job_expects_signal(job)));
	invariant(!parent || !is_final || job->unrecorded || job->on_agenda ||
			  job->holder != AP_NO_PROC);
	balance->children += (parent != NULL) - ties->children.count;
	balance->ending += ties->is_ending;
	balance->timed += ties->is_timed;
}

static void
check_job(const ApJob *job, Balance *balance)
{
	const ApTree *queue = queue_for(job);
	const ApWorker *worker = ap_at(job->worker);

	invariant(queue ? is_in_tree(&job->queued, queue) : job->home == 0);
	invariant(
		(job->state == AP_JOB_RUNNING) ==
		(worker != NULL || (ap_job_handler(job) && ap_job_token(job) != 0)));
	invariant(!ap_job_is_claimed(job) ||
			  is_in_tree(&ap_job_outside(job)->node,
						 &((ApDatabase *) ap_at(job->database))->claimed));
	invariant(!job->lane || ((ApLane *) ap_at(job->lane))->handler ==
								ap_ref(ap_job_handler(job)));
	invariant(worker == NULL || worker->job == ap_ref(job));
	invariant(job->on_agenda || job->chores == 0);
	invariant(job->references >= job->waiters + (job->holder != AP_NO_PROC));
	if (!ap_state_is_final(job->state))
		invariant(job->lane != 0);
	else if (!job->on_agenda && job->holder == AP_NO_PROC)
	{
		invariant(!job->lane && !job->turn);
		invariant(job->unrecorded ||
				  !(job->awaited || job->satisfied || job->spoiled));
	}

	check_edges(job, balance);
	if (job->ties)
		check_ties(job, balance);
	balance->chores += job->on_agenda;
	balance->queued += queue != NULL;
	balance->assigned += job->lane != 0;
	invariant(job->place == AP_PLACE_NONE || job->state == AP_JOB_RUNNING);
	balance->places += AP_ACCOUNT_KINDS * (job->place != AP_PLACE_NONE);
	balance->unstarted += AP_ACCOUNT_KINDS * ap_state_is_queued(job->state);
	if (queue == &scheduler->kept || queue == &scheduler->promised)
		balance->spawned_bytes += (int64) (sizeof(ApJob) + sizeof(ApSpawn)) +
								  ((ApSpawn *) ap_at(job->spawn))->bytes;
}

/* Recounts a lane's workers, or a pool's, or all. */
static void
check_crew(const ApCrew *kept, const ApPool *pool, const ApLane *lane)
{
	ApCrew counted = {0};

	ap_tree_foreach(ApWorker, worker, &scheduler->workers)
	{
		ApLane *own = ap_at(worker->lane);

		if (own && (!lane || own == lane) &&
			(!pool || ap_lane_pool(own) == pool))
		{
			counted.in[worker->state]++;
			counted.in[AP_WORKER_GONE] = -++counted.total;
		}
	}
	invariant(memcmp(kept, &counted, sizeof(ApCrew)) == 0);
}

/* Less is offered than is ready only for a limit, or until a timer fires. */
static void
check_offer(const ApAccount *account, int offered, int ready)
{
	const ApPool *pool = ap_at(account->pool);
	const ApAccount *each = ap_at(pool->default_account[account->kind]);
	ApLimits limits = ap_account_limits(account);

	invariant(offered >= 0 && offered <= ready);
	if (account->is_timed || (each && each->accounts_due) ||
		((ApDatabase *) ap_at(pool->database))->dropped)
		return;
	if (limits.rate_limit > 0)
		ready = Min(ready, 1);
	if (limits.max_running != AP_UNSET)
		ready = Min(ready,
					limits.max_running - account->running - account->returning);
	invariant(offered >= ready);
}

static void
check_sublane(const ApSublane *sublane, Balance *balance)
{
	const ApLane *lane = ap_at(sublane->lane);
	const ApNode *front = ap_tree_first(&sublane->ready);

	check_tree(&sublane->ready);
	check_offer(ap_at(sublane->accounts[AP_BY_GROUP]), sublane->offered,
				sublane->ready.count);
	invariant(sublane->references > 0 &&
			  sublane->jobs[AP_JOB_READY] == sublane->ready.count);
	invariant(sublane->offered == 0 ||
			  (is_in_tree(&sublane->by_turn, &lane->turns) &&
			   sublane->by_turn.key.major == front->key.major));
	balance->queued -= sublane->ready.count;
}

static void
check_accounts(const ApPool *pool, Balance *balance)
{
	int limited = 0;

	for (int kind = 0; kind < AP_ACCOUNT_KINDS; kind++)
	{
		check_tree(&pool->accounts[kind]);
		ap_tree_foreach(ApAccount, account, &pool->accounts[kind])
		{
			invariant(account->references >= account->members.count);
			invariant(account->references > 0 || account->is_timed ||
					  ap_limits_are_set(account->limits));
			invariant(account->queued >= 0 && account->running >= 0 &&
					  account->returning >= 0);
			limited += ap_limits_are_set(account->limits);
			balance->places -= account->running + account->returning;
			balance->unstarted -= account->queued;
		}
	}
	invariant(limited == pool->limited);
}

static void
check_lane(const ApLane *lane, Balance *balance)
{
	const ApPool *pool = ap_lane_pool(lane);
	const ApJob *best = ap_lane_front(lane);
	const ApHandler *handler = ap_at(lane->handler);
	int idle = 0;
	int offered = 0;
	int turns = 0;

	check_tree(&lane->turns);
	ap_list_foreach(ApSublane, sublane, lane->sublanes, in_lane)
	{
		check_sublane(sublane, balance);
		offered += sublane->offered;
		turns += sublane->offered > 0;
	}
	invariant(offered == lane->offered_by_groups && turns == lane->turns.count);
	check_offer(ap_at(lane->account), lane->offered, offered);
	check_crew(&lane->crew, pool, lane);
	invariant(best == NULL ||
			  (is_in_tree(&lane->by_urgency,
						  handler ? &handler->urgent : &pool->urgent) &&
			   lane->by_urgency.key.major == -best->priority));
	ap_list_foreach(ApWorker, worker, lane->idle, idling)
	{
		invariant(worker->state == AP_WORKER_IDLE);
		idle++;
	}
	invariant(idle == lane->crew.in[AP_WORKER_IDLE]);
	balance->assigned -= lane->jobs;
}

static void
check_pool(const ApPool *pool, Balance *balance)
{
	const ApLane *first =
		ap_node_owner(ApLane, by_urgency, ap_tree_first(&pool->urgent));
	ApDatabase *database = ap_at(pool->database);
	int urgent = 0;

	check_tree(&pool->urgent);
	check_accounts(pool, balance);
	check_crew(&pool->crew, pool, NULL);
	ap_tree_foreach(ApLane, lane, &pool->lanes)
	{
		check_lane(lane, balance);
		urgent += !lane->handler && lane->offered > 0;
	}
	invariant(urgent == pool->urgent.count);
	balance->ending -= pool->ending;
	invariant(ap_pool_find(database, pool->name) == pool);
	invariant(pool->need == AP_NEED_NOTHING ||
			  is_in_tree(&pool->by_need, &scheduler->needs[pool->need]));

	/* These hold jobs back for reasons that the rule below does not know. */
	if (pool->config.rate_limit != 0 || pool->editor != AP_NO_PROC ||
		pool->config.condition != 0 || pool->resume_tick != 0 ||
		database->dropped || scheduler->soloist ||
		pool->need == AP_NEED_SOLO_END)
		return;

	/*
	 * After dispatch, an open place is the launcher's business or nobody's,
	 * unless a resting worker is to come back for the jobs.
	 */
	if (pool->references == 0 && first && !ap_pool_is_stopped(pool) &&
		first->crew.in[AP_WORKER_RESTING] == 0 &&
		ap_crew_placed(&pool->crew) < pool->target &&
		first->offered > first->crew.in[AP_WORKER_AWAKE] +
							 first->crew.in[AP_WORKER_STARTING])
		invariant(pool->need != AP_NEED_NOTHING && !first->idle);
}

static void
check_queue(const ApTree *queue, Balance *balance)
{
	check_tree(queue);
	balance->queued -= queue->count;
}

/* Recounts the unfinished jobs of all runs together, and their members. */
static void
check_runs(const ApDatabase *database)
{
	const ApTree *indexes[] = {&database->scheduled, &database->spawned};
	int64 jobs[AP_TALLIES] = {0};
	int64 members = 0;

	check_tree(&database->runs);
	for (int i = 0; i < (int) lengthof(indexes); i++)
	{
		ap_tree_foreach(ApJob, job, indexes[i])
		{
			if (job->run == 0)
				continue;
			invariant(is_in_tree(ap_at(job->run), &database->runs));
			invariant(job->removed ?
						  job->tally == AP_TALLY_NONE :
						  job->tally == ap_tally_of(job->state, true) ||
							  job->tally == ap_tally_of(job->state, false));
			jobs[job->tally]++;
			members++;
		}
	}
	ap_tree_foreach(ApRun, run, &database->runs)
	{
		members -= run->members;
		for (int tally = 0; tally < AP_TALLIES; tally++)
			jobs[tally] -= run->counts.jobs[tally];
	}
	invariant(members == 0);
	for (int tally = AP_TALLY_NEW; tally < AP_TALLY_OK; tally++)
		invariant(jobs[tally] == 0);
}

static void
check_database(const ApDatabase *database, Balance *balance)
{
	const ApTree *indexes[] = {&database->scheduled, &database->spawned};

	balance->chores = 0;
	for (int i = 0; i < (int) lengthof(indexes); i++)
	{
		check_tree(indexes[i]);
		ap_tree_foreach(ApJob, job, indexes[i])
			check_job(job, balance);
	}
	check_runs(database);
	check_queue(&database->unrecorded, balance);
	check_queue(&database->cut_off, balance);
	check_queue(&database->ending, balance);
	check_queue(&database->parked, balance);
	check_queue(&database->set_aside, balance);
	ap_tree_foreach(ApPool, pool, &database->pools)
		check_pool(pool, balance);
	invariant(balance->edges == 0);
	invariant(balance->children == 0 && balance->ending == 0);
	invariant(balance->assigned == 0);
	invariant(balance->places == 0 && balance->unstarted == 0);
	invariant(balance->chores == database->chores);
}

/* Checks everything, and does not return if something is wrong. */
void
check_scheduler(const ApScheduler *checked)
{
	Balance balance = {0};

	scheduler = checked;
	ap_tree_foreach(ApDatabase, database, &scheduler->databases)
		check_database(database, &balance);
	check_queue(&scheduler->timers, &balance);
	check_queue(&scheduler->kept, &balance);
	check_queue(&scheduler->promised, &balance);
	check_crew(&scheduler->crew, NULL, NULL);
	check_tree(&scheduler->deadlines);
	invariant(balance.timed == scheduler->deadlines.count);
	invariant(balance.queued == 0);
	invariant(balance.spawned_bytes ==
			  scheduler->kept_bytes + scheduler->promised_bytes);
}

/*
 * Checks a small scheduler every time, and a larger one so much more rarely
 * that the average cost stays the same.  One of more than MAX_BYTES, or about
 * 20,000 jobs, is not checked until it has shrunk.  The caller holds the lock.
 */
void
check_scheduler_if_due(const ApScheduler *checked)
{
	static int64 credit = 0;

	credit += BYTES_PER_CALL;
	if (checked->arena.used > Min(credit, MAX_BYTES))
		return;
	credit = 0;
	check_scheduler(checked);
}
