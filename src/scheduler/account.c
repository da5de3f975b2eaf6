/*-------------------------------------------------------------------------
 *
 * account.c
 *	  The limits on a pool's groups and roles, and what counts against them.
 *
 * A pool has an account for each group and each role that has jobs or limits
 * there, and an idle one costs nothing.  The accounts for AP_EACH_GROUP and
 * AP_EACH_ROLE have no jobs: they hold the defaults.
 *
 * Limits are exact because ap_lane_next() asks the accounts before each start.
 * What a lane offers to dispatch may lag behind them, since one change can bear
 * on any number of groups or jobs.  The launcher does such work a step at a
 * time, through the account's timer, which also ends a wait for a rate limit.
 *
 * Everything here runs under the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "scheduler/account.h"
#include "scheduler/dispatch.h"
#include "scheduler/job.h"
#include "scheduler/pool.h"
#include "scheduler/rate.h"
#include "scheduler/sublane.h"

/* Members that one review ranks anew; the launcher does the others. */
#define MEMBERS_AT_ONCE 16

#define account_size(key_length) (offsetof(ApAccount, key) + (key_length) + 1)

StaticAssertDecl(account_size(AP_MAX_GROUP_KEY_BYTES) <= AP_MAX_RECORD,
				 "record too large for the arena");

static ApPool *
pool_of(const ApAccount *account)
{
	return ap_at_nonnull(account->pool);
}

static ApDatabase *
database_of(const ApAccount *account)
{
	return ap_at_nonnull(pool_of(account)->database);
}

static ApAccount *
create(ApPass *pass, ApPool *pool, ApAccountKind kind, ApKey place,
	   ApGroupKey key)
{
	ApAccount *account =
		ap_arena_alloc(&pass->scheduler->arena, account_size(key.length));

	ap_node_init(account, by_tick);
	ap_tree_insert(&pool->accounts[kind], &account->node, place);
	account->pool = ap_ref(pool);
	account->kind = kind;
	account->limits = AP_NO_LIMITS;
	memcpy(account->key, key.bytes, key.length);
	return account;
}

/* Tenants may choose the keys, so each pool hashes them in its own way. */
static int64
hash_of(const ApPool *pool, ApGroupKey key)
{
	return ap_hash_name(key.bytes, key.length, pool->hash_seed);
}

/*
 * Returns the account of the pool's group with that key, or NULL.  The caller
 * holds the lock.
 */
ApAccount *
ap_group_find(const ApPool *pool, ApGroupKey key)
{
	int64 hash = hash_of(pool, key);

	for (ApAccount *account =
			 ap_tree_seek(&pool->accounts[AP_BY_GROUP], ap_key(hash, 0));
		 account && account->node.key.major == hash;
		 account = ap_tree_next(&account->node))
	{
		if (strncmp(account->key, key.bytes, key.length) == 0 &&
			account->key[key.length] == '\0')
			return account;
	}
	return NULL;
}

/*
 * Finds or makes the account of the pool's group with that key, and returns it
 * with a new reference.  The caller has taken the lock in a way that allows
 * allocating.
 */
ApAccount *
ap_group_open(ApPass *pass, ApPool *pool, ApGroupKey key)
{
	ApAccount *account = ap_group_find(pool, key);

	Assert(key.length <= AP_MAX_GROUP_KEY_BYTES);
	if (account == NULL)
	{
		account =
			create(pass, pool, AP_BY_GROUP,
				   ap_key(hash_of(pool, key), ++pass->scheduler->counter), key);
		if (strcmp(account->key, AP_EACH_GROUP) == 0)
			pool->default_account[AP_BY_GROUP] = ap_ref(account);
	}
	account->references++;
	return account;
}

/* Like ap_group_open(), for one of the pool's roles. */
ApAccount *
ap_role_open(ApPass *pass, ApPool *pool, uint32 role)
{
	ApAccount *account =
		ap_tree_find(&pool->accounts[AP_BY_ROLE], ap_key(role, 0));

	if (account == NULL)
	{
		account = create(pass, pool, AP_BY_ROLE, ap_key(role, 0),
						 ap_group_key(AP_NO_GROUP));
		if (role == AP_EACH_ROLE)
			pool->default_account[AP_BY_ROLE] = ap_ref(account);
	}
	account->references++;
	return account;
}

/*
 * Has the launcher come back to the account at that tick, or for AP_NEVER not.
 */
static void
set_timer(ApPass *pass, ApAccount *account, int64 tick)
{
	ApTree *timers = &pass->scheduler->account_timers;

	if (account->is_timed && account->by_tick.key.major == tick)
		return;
	if (account->is_timed)
		ap_tree_remove(timers, &account->by_tick);
	account->is_timed = tick != AP_NEVER;
	if (account->is_timed)
	{
		ap_tree_insert(timers, &account->by_tick, ap_key(tick, 0));
		ap_launcher_call_by(pass, pass->now + (tick - pass->tick));
	}
}

/*
 * Sets the account's timer, or frees it if it is of no further use.  It stays
 * until its rate limit allows the next start, or a group could get round that
 * limit by submitting one job at a time.
 */
static void
settle(ApPass *pass, ApAccount *account)
{
	ApPool *pool = pool_of(account);

	if (account->members_due > 0 || account->accounts_due || account->jobs_due)
		set_timer(pass, account, pass->tick);
	else if (account->next_start_tick > account->reviewed_tick &&
			 !database_of(account)->dropped)
		set_timer(pass, account, account->next_start_tick);
	else
		set_timer(pass, account, AP_NEVER);
	if (account->is_timed || account->references > 0 ||
		ap_limits_are_set(account->limits))
		return;

	if (pool->default_account[account->kind] == ap_ref(account))
		pool->default_account[account->kind] = 0;
	ap_tree_remove(&pool->accounts[account->kind], &account->node);
	ap_arena_free(&pass->scheduler->arena, account,
				  account_size(strlen(account->key)));
}

/*
 * Gives back a reference, which may free the account.  The caller holds the
 * lock.
 */
void
ap_account_unreference(ApPass *pass, ApAccount *account)
{
	Assert(account->references > 0);
	if (--account->references == 0)
		settle(pass, account);
}

/*
 * Returns an account's own limits, with the pool's defaults for those that it
 * has not set.  NULL stands for a group or role that has no account.  The
 * caller holds the lock.
 */
ApLimits
ap_limits_in_force(const ApPool *pool, ApAccountKind kind,
				   const ApAccount *account)
{
	const ApAccount *each = ap_at(pool->default_account[kind]);
	ApLimits limits = account ? account->limits : AP_NO_LIMITS;

	if (each == NULL)
		return limits;
	if (limits.max_running == AP_UNSET)
		limits.max_running = each->limits.max_running;
	if (limits.max_queued == AP_UNSET)
		limits.max_queued = each->limits.max_queued;
	if (limits.max_priority == AP_UNSET)
		limits.max_priority = each->limits.max_priority;
	if (limits.rate_limit == AP_UNSET)
		limits.rate_limit = each->limits.rate_limit;
	return limits;
}

/*
 * Returns how many more of the account's jobs may start at this moment.  The
 * caller holds the lock.
 */
int
ap_account_allows(const ApAccount *account, int64 tick)
{
	ApLimits limits = ap_account_limits(account);
	int starts =
		ap_rate_allows(limits.rate_limit, account->next_start_tick, tick);

	if (limits.max_running == AP_UNSET)
		return starts;
	return Min(
		starts,
		Max(limits.max_running - account->running - account->returning, 0));
}

/* Ranks some of the members anew, going round from where it last stopped. */
static void
rank_members(ApPass *pass, ApAccount *account)
{
	account->members_due = Min(account->members_due, account->members.count);
	for (int i = 0; i < MEMBERS_AT_ONCE && account->members_due > 0; i++)
	{
		ApNode *member =
			ap_tree_seek(&account->members, ap_key(account->member_cursor, 0));

		if (member == NULL)
			member = ap_tree_first(&account->members);
		account->member_cursor = member->key.major + 1;
		account->members_due--;
		if (account->kind == AP_BY_GROUP)
			ap_sublane_rank(pass, (ApSublane *) member);
		else
			ap_lane_offer(pass, ap_node_owner(ApLane, in_account, member));
		ap_pool_touch(pass, pool_of(account));
	}
}

/*
 * Tells dispatch that what the account allows may have changed.  This may free
 * an account that has no reference.  The caller holds the lock.
 */
void
ap_account_review(ApPass *pass, ApAccount *account)
{
	account->members_due = account->members.count;
	account->reviewed_tick = pass->tick;
	rank_members(pass, account);
	settle(pass, account);
}

/* Lets a new rate limit apply to the wait that the old one began. */
static void
review_for_new_limits(ApPass *pass, ApAccount *account)
{
	double rate = ap_account_limits(account).rate_limit;

	account->next_start_tick =
		rate > 0 ?
			Min(account->next_start_tick, pass->tick + ap_rate_interval(rate)) :
			0;
	ap_account_review(pass, account);
}

/*
 * Puts limits into effect.  No job starts beyond them from now on; the launcher
 * soon finds those that they set free.  This may free an account that has no
 * reference.  The caller holds the lock.
 */
void
ap_account_set_limits(ApPass *pass, ApAccount *account, ApLimits limits)
{
	ApPool *pool = pool_of(account);

	if (pool->default_account[account->kind] == ap_ref(account) &&
		(limits.max_running != account->limits.max_running ||
		 limits.rate_limit != account->limits.rate_limit))
	{
		account->accounts_due = true;
		account->account_cursor = ap_key(PG_INT64_MIN, 0);
	}
	if (limits.max_priority != account->limits.max_priority)
	{
		account->jobs_due = true;
		account->job_cursor = 0;
	}
	pool->limited +=
		ap_limits_are_set(limits) - ap_limits_are_set(account->limits);
	account->limits = limits;
	account->limits_stamp = ++pass->scheduler->counter;
	ap_pass_wake(pass, &pool->room_sleepers);
	review_for_new_limits(pass, account);
}

/*
 * Removes the limits of one of the accounts of a dropped database's pool, so
 * that it can be freed.  Returns false if there is nothing to do for now.  The
 * caller holds the lock.
 */
bool
ap_accounts_sweep(ApPass *pass, ApPool *pool)
{
	for (int kind = 0; kind < AP_ACCOUNT_KINDS; kind++)
	{
		ApAccount *account = ap_tree_first(&pool->accounts[kind]);

		if (account && ap_limits_are_set(account->limits))
		{
			ap_account_set_limits(pass, account, AP_NO_LIMITS);
			return true;
		}
	}
	return false;
}

/*
 * Returns an edit that will give the account those limits.  It takes over one
 * of the caller's references.  The caller has taken the lock in a way that
 * allows allocating.
 */
ApLimitEdit *
ap_limit_edit_begin(ApPass *pass, ApAccount *account, ApLimits limits)
{
	ApLimitEdit *edit = ap_new(pass, ApLimitEdit);

	edit->account = ap_ref(account);
	edit->limits = limits;
	database_of(account)->limit_edits_begun++;
	return edit;
}

/* Frees an edit, after applying it if "commit".  The caller holds the lock. */
void
ap_limit_edit_end(ApPass *pass, ApLimitEdit *edit, bool commit)
{
	ApAccount *account = ap_at(edit->account);

	database_of(account)->limit_edits_ended++;
	if (commit)
		ap_account_set_limits(pass, account, edit->limits);
	ap_account_unreference(pass, account);
	ap_delete(pass, edit);
}

/* Reviews the next account to which this default applies, if there is one. */
static bool
review_next_account(ApPass *pass, ApAccount *each)
{
	ApAccount *account = ap_tree_seek(&pool_of(each)->accounts[each->kind],
									  each->account_cursor);

	if (account == NULL)
		return false;
	each->account_cursor =
		ap_key(account->node.key.major, account->node.key.minor + 1);
	if (account != each)
		review_for_new_limits(pass, account);
	return true;
}

/* Applies a new max_priority to the database's next job, if there is one. */
static bool
cap_next_job(ApPass *pass, ApAccount *account)
{
	ApJob *job = ap_job_seek(database_of(account), account->job_cursor);

	if (job == NULL)
		return false;
	account->job_cursor = ap_job_id(job) + 1;
	if (!ap_state_is_final(job->state) && ap_job_pool(job) == pool_of(account))
	{
		job->priority =
			ap_job_capped(job, Max(job->priority, job->initial_priority));
		ap_job_settle(pass, job);
	}
	return true;
}

static ApAccount *
first_timed(const ApScheduler *scheduler)
{
	return ap_node_owner(ApAccount, by_tick,
						 ap_tree_first(&scheduler->account_timers));
}

/*
 * Returns when, on the wall clock, ap_account_fire() will next have something
 * to do, or AP_NEVER.  The caller holds the lock.
 */
int64
ap_account_next_timer(const ApPass *pass)
{
	ApAccount *account = first_timed(pass->scheduler);

	return account ? pass->now + (account->by_tick.key.major - pass->tick) :
					 AP_NEVER;
}

/*
 * Takes one step for the first account whose time has come, and returns false
 * if there is none.  The caller holds the lock.
 */
bool
ap_account_fire(ApPass *pass)
{
	ApAccount *account = first_timed(pass->scheduler);

	if (account == NULL || account->by_tick.key.major > pass->tick)
		return false;

	if (account->members_due > 0)
	{
		rank_members(pass, account);
		settle(pass, account);
	}
	else if (account->accounts_due)
		account->accounts_due = review_next_account(pass, account);
	else if (account->jobs_due)
		account->jobs_due = cap_next_job(pass, account);
	else
		ap_account_review(pass, account);
	return true;
}
