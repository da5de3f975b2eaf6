/*-------------------------------------------------------------------------
 *
 * account.h
 *	  The limits on a pool's groups and roles, and what counts against them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SCHEDULER_ACCOUNT_H
#define AP_SCHEDULER_ACCOUNT_H

#include "scheduler/records.h"

#define AP_MAX_GROUP_KEY_BYTES 512

/* The key and the role whose limits are the default for each of the others */
#define AP_EACH_GROUP "*"
#define AP_EACH_ROLE 0

/* The key of the group of jobs that have none */
#define AP_NO_GROUP ""

/* A group's key, which need not end in a zero byte */
typedef struct ApGroupKey
{
	const char *bytes;
	int length;
} ApGroupKey;

#define AP_UNSET (-1)

/* A limit that is AP_UNSET is the default's, and if that is too, absent. */
typedef struct ApLimits
{
	int32 max_running;
	int32 max_queued;
	int32 max_priority;
	double rate_limit;
} ApLimits;

#define AP_NO_LIMITS ((ApLimits){AP_UNSET, AP_UNSET, AP_UNSET, AP_UNSET})

typedef struct ApAccount
{
	ApNode node;	/* in its pool's tree, by role or by a hash of the key */
	ApNode by_tick; /* in the scheduler's tree, while "is_timed" */
	ApTree members; /* a group's sublanes, or a role's lanes */
	ApRef pool;
	int32 references;
	ApLimits limits;
	int64 limits_stamp; /* the scheduler's counter when they were last set */

	int32 queued;	 /* jobs that are waiting to start */
	int32 running;	 /* jobs whose place is AP_PLACE_TAKEN */
	int32 returning; /* and AP_PLACE_WANTED */
	int64 next_start_tick;
	int64 reviewed_tick; /* when the latest review of its members began */

	/* What is left to do after a change; see ap_account_fire(). */
	int32 members_due;
	int64 member_cursor;
	ApKey account_cursor; /* only a default has other accounts to review */
	int64 job_cursor;	  /* only a role has priorities to cap */
	bool accounts_due;
	bool jobs_due;

	bool is_timed;
	uint8 kind;
	char key[FLEXIBLE_ARRAY_MEMBER]; /* a group's; empty for a role */
} ApAccount;

/* New limits that a transaction has yet to commit */
typedef struct ApLimitEdit
{
	ApRef self;
	ApRef account;
	ApLimits limits;
} ApLimitEdit;

extern ApAccount *ap_group_find(const ApPool *pool, ApGroupKey key);
extern ApAccount *ap_group_open(ApPass *pass, ApPool *pool, ApGroupKey key);
extern ApAccount *ap_role_open(ApPass *pass, ApPool *pool, uint32 role);
extern void ap_account_unreference(ApPass *pass, ApAccount *account);

extern ApLimits ap_limits_in_force(const ApPool *pool, ApAccountKind kind,
								   const ApAccount *account);
extern int ap_account_allows(const ApAccount *account, int64 tick);
extern void ap_account_review(ApPass *pass, ApAccount *account);
extern void ap_account_set_limits(ApPass *pass, ApAccount *account,
								  ApLimits limits);
extern bool ap_accounts_sweep(ApPass *pass, ApPool *pool);
extern ApLimitEdit *ap_limit_edit_begin(ApPass *pass, ApAccount *account,
										ApLimits limits);
extern void ap_limit_edit_end(ApPass *pass, ApLimitEdit *edit, bool commit);

extern int64 ap_account_next_timer(const ApPass *pass);
extern bool ap_account_fire(ApPass *pass);

/* Returns a string as a key, without copying it.  Needs no lock. */
static inline ApGroupKey
ap_group_key(const char *string)
{
	return (ApGroupKey){string, (int) strlen(string)};
}

/* Returns whether any of these limits is set.  Needs no lock. */
static inline bool
ap_limits_are_set(ApLimits limits)
{
	return limits.max_running != AP_UNSET || limits.max_queued != AP_UNSET ||
		   limits.max_priority != AP_UNSET || limits.rate_limit != AP_UNSET;
}

/* Returns the limits in force on an account.  The caller holds the lock. */
static inline ApLimits
ap_account_limits(const ApAccount *account)
{
	return ap_limits_in_force(ap_at_nonnull(account->pool), account->kind,
							  account);
}

#endif /* AP_SCHEDULER_ACCOUNT_H */
