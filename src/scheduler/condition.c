/*-------------------------------------------------------------------------
 *
 * condition.c
 *	  When the conditions of pools are checked, and what came of it.
 *
 * A pool's run_while is its condition.  No job starts unless the latest check
 * found it true, and that verdict lapses unless another soon follows.  So a
 * checker that is late or lost holds jobs back, and never lets them through.
 *
 * Conditions wait for their next check in two lines, each served by one checker
 * at a time.  Those that were slow last time have a line to themselves, where
 * they cannot make the verdicts of the others lapse.
 *
 * Everything here runs under the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "scheduler/condition.h"
#include "scheduler/dispatch.h"

#define NO_LINE (-1)

/* A check that takes longer puts its condition in the slow line. */
#define PROMPT_CHECK 100000

/* From the end of a check to the next; longer if it cost a process */
#define CHECK_INTERVAL 1000000
#define LOSS_INTERVAL 5000000

/* A true verdict allows for the next check to be late, and then to be slow. */
#define VERDICT_LIFE (2 * CHECK_INTERVAL + AP_CONDITION_TIME_LIMIT)

/* How often we see whether a database has been loaded */
#define LOAD_INTERVAL 250000

/* Conditions that one search of a line may set aside */
#define MAX_SET_ASIDE 64

typedef struct ApCondition
{
	ApNode node; /* in its line, by the tick at which it is due */
	ApRef pool;
	int32 line;
	ApVerdict verdict;
} ApCondition;

static void
join_line(ApPass *pass, ApCondition *condition, int line, int64 due_tick)
{
	ApTree *lines = pass->scheduler->conditions;

	Assert(ap_lock_is_held());
	if (condition->line != NO_LINE)
		ap_tree_remove(&lines[condition->line], &condition->node);
	condition->line = line;
	if (line != NO_LINE)
		ap_tree_insert(&lines[line], &condition->node, ap_key(due_tick, 0));
}

/*
 * Makes sure that the pool has the record that a condition needs, so that a
 * commit can give it one without allocating.  The caller has taken the lock in
 * a way that allows allocating.
 */
void
ap_condition_reserve(ApPass *pass, ApPool *pool)
{
	if (pool->condition == 0)
	{
		ApCondition *condition = ap_new(pass, ApCondition);

		condition->pool = ap_ref(pool);
		condition->line = NO_LINE;
		pool->condition = ap_ref(condition);
	}
}

/*
 * Forgets the verdict of a pool whose condition has just changed, and makes the
 * new one, if any, due at once.  The caller holds the lock.
 */
void
ap_condition_restart(ApPass *pass, ApPool *pool)
{
	ApCondition *condition = ap_at_nonnull(pool->condition);

	pool->true_until = 0;
	condition->verdict = (ApVerdict){0};
	join_line(pass, condition,
			  pool->config.condition ? AP_PROMPT_LINE : NO_LINE, pass->tick);
}

/* Frees that record, if the pool has one.  The caller holds the lock. */
void
ap_condition_free(ApPass *pass, ApPool *pool)
{
	ApCondition *condition = ap_at(pool->condition);

	if (condition)
	{
		join_line(pass, condition, NO_LINE, 0);
		ap_delete(pass, condition);
		pool->condition = 0;
	}
}

/*
 * Returns the pool whose condition is first in a line, if it can be checked,
 * and otherwise NULL.  Sets *due_tick to when it is due, or to when to ask
 * again.  The caller holds the lock.
 */
ApPool *
ap_condition_next(ApPass *pass, int line, int64 *due_tick)
{
	for (int i = 0; i < MAX_SET_ASIDE; i++)
	{
		ApCondition *first = ap_tree_first(&pass->scheduler->conditions[line]);
		ApPool *pool = first ? ap_at(first->pool) : NULL;
		ApDatabase *database = pool ? ap_pool_database(pool) : NULL;

		*due_tick = first ? first->node.key.major : AP_NEVER;
		if (database && database->loaded && !database->dropped)
			return pool;
		if (*due_tick > pass->tick)
			break;

		/* A standby knows its pools, but its databases are never loaded. */
		join_line(pass, first, database->dropped ? NO_LINE : line,
				  pass->tick + LOAD_INTERVAL);
	}
	return NULL;
}

/*
 * Returns the pool with that number if its condition is due by the given tick,
 * and otherwise NULL.  The caller holds the lock.
 */
ApPool *
ap_condition_find(ApPass *pass, int64 pool_number, int64 due_by)
{
	ap_tree_foreach(ApDatabase, database, &pass->scheduler->databases)
	{
		ApPool *pool = ap_tree_find(&database->pools, ap_key(pool_number, 0));
		ApCondition *condition = pool ? ap_at(pool->condition) : NULL;

		if (condition && condition->line != NO_LINE &&
			condition->node.key.major <= due_by)
			return pool;
	}
	return NULL;
}

static void
record(ApPass *pass, ApPool *pool, const ApVerdict *verdict, int line,
	   int64 interval)
{
	ApCondition *condition = ap_at_nonnull(pool->condition);

	condition->verdict = *verdict;
	condition->verdict.given = true;
	pool->true_until = verdict->is_true ? pass->tick + VERDICT_LIFE : 0;
	join_line(pass, condition, line, pass->tick + interval);
	ap_pool_touch(pass, pool);
}

/*
 * Puts into effect the verdict of a check that took so many microseconds, and
 * plans the next.  The caller holds the lock.
 */
void
ap_condition_report(ApPass *pass, ApPool *pool, const ApVerdict *verdict,
					int64 duration)
{
	record(pass, pool, verdict,
		   duration > PROMPT_CHECK ? AP_SLOW_LINE : AP_PROMPT_LINE,
		   CHECK_INTERVAL);
}

/*
 * Like ap_condition_report(), for a check whose process died.  The cause may be
 * that the database is gone, so it is looked into.  The caller holds the lock.
 */
void
ap_condition_report_loss(ApPass *pass, ApPool *pool, const ApCause *cause)
{
	ap_pool_database(pool)->suspect = true;
	record(pass, pool, &(ApVerdict){.error = *cause}, AP_SLOW_LINE,
		   LOSS_INTERVAL);
}

/*
 * Returns the verdict that is in effect; one that has lapsed counts as not
 * given.  The caller holds the lock.
 */
ApVerdict
ap_condition_verdict(const ApPool *pool, int64 tick)
{
	const ApCondition *condition = ap_at(pool->condition);

	if (condition == NULL ||
		(condition->verdict.is_true && ap_condition_holds_back(pool, tick)))
		return (ApVerdict){0};
	return condition->verdict;
}
