/*-------------------------------------------------------------------------
 *
 * groups.c
 *	  The views of groups and of limits.
 *
 * stat_groups copies what it needs under the lock, and makes its rows
 * afterwards.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "admission/limits.h"
#include "api/arguments.h"
#include "base/scratch.h"
#include "miscadmin.h"
#include "scheduler/sublane.h"
#include "shared/segment.h"
#include "utils/syscache.h"
#include "views/table_view.h"

/* Where a walk over the sublanes of all pools goes on */
typedef struct Cursor
{
	ApKey pool;
	ApKey group;
	ApKey sublane;
} Cursor;

/* A copy of one sublane */
typedef struct Share
{
	char pool[AP_POOL_NAME_SIZE];
	char key[AP_MAX_GROUP_KEY_BYTES + 1];
	Oid role;
	int32 jobs[AP_JOB_OK];
	ApLimits limits;
} Share;

static void
put_limits(ApOutput *out, ApLimits limits)
{
	ap_put_if(out, limits.max_running != AP_UNSET,
			  Int32GetDatum(limits.max_running));
	ap_put_if(out, limits.max_queued != AP_UNSET,
			  Int32GetDatum(limits.max_queued));
	ap_put_if(out, limits.rate_limit != AP_UNSET,
			  Float8GetDatum(limits.rate_limit));
}

static void
put_limit_row(ApOutput *out, ApRow *row)
{
	ApLimited limited;
	ApLimits limits;

	if (!ap_limit_row_read(row, &limited, &limits) ||
		(limited.role != AP_EACH_ROLE &&
		 !SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(limited.role))))
		return;
	ap_put_text(out, limited.pool);
	ap_put_text(out, limited.kind == AP_BY_GROUP ? limited.group_key : NULL);
	if (limited.role == AP_EACH_ROLE)
		ap_put_if(out, limited.kind == AP_BY_ROLE,
				  DirectFunctionCall1(namein, CStringGetDatum("public")));
	else
		ap_put_role(out, limited.role);
	put_limits(out, limits);
	ap_put_if(out, limits.max_priority != AP_UNSET,
			  Int32GetDatum(limits.max_priority));
	ap_output_row(out);
}

/* _limits() returns a row for each group or role that has limits of its own. */
AP_SQL_FUNCTION(asyncpool_limits)
{
	ap_output_table(fcinfo, AP_TABLE_LIMIT, AP_INDEX_PRIMARY, put_limit_row);
	return (Datum) 0;
}

/*
 * Returns the first node from *at on.  If that is not the one at *at, moves the
 * cursor there, and makes the walk within it begin anew.
 */
static void *
resume_at(const ApTree *tree, ApKey *at, ApKey *within)
{
	ApNode *node = ap_tree_seek(tree, *at);

	if (node && !ap_key_equal(node->key, *at))
	{
		*at = node->key;
		*within = ap_key(PG_INT64_MIN, 0);
	}
	return node;
}

/*
 * Takes one step of the walk, and returns false at its end.  If the step finds
 * a sublane, it copies that into *share.  The caller holds the lock.
 */
static bool
walk(Cursor *cursor, Share *share)
{
	ApPool *pool = resume_at(&ap_db->pools, &cursor->pool, &cursor->group);
	ApAccount *group = pool ? resume_at(&pool->accounts[AP_BY_GROUP],
										&cursor->group, &cursor->sublane) :
							  NULL;
	ApSublane *sublane =
		group ? ap_tree_seek(&group->members, cursor->sublane) : NULL;

	if (sublane)
	{
		cursor->sublane = ap_key(sublane->node.key.major + 1, 0);
		strlcpy(share->pool, pool->name, sizeof(share->pool));
		strlcpy(share->key, group->key, sizeof(share->key));
		share->role = ap_lane_role(ap_at(sublane->lane));
		memcpy(share->jobs, sublane->jobs, sizeof(share->jobs));
		share->limits = ap_account_limits(group);
	}
	else if (group)
		cursor->group.minor++;
	else
		cursor->pool.minor++;
	return pool != NULL;
}

static void
put_share(ApOutput *out, const Share *share)
{
	const int32 *jobs = share->jobs;
	int32 unfinished = 0;

	for (int state = 0; state < (int) lengthof(share->jobs); state++)
		unfinished += jobs[state];
	if (unfinished == 0 || !ap_may_read(share->role))
		return;

	ap_put_text(out, share->pool);
	ap_put_text(out, strcmp(share->key, AP_NO_GROUP) != 0 ? share->key : NULL);
	ap_put_int32(out, jobs[AP_JOB_NEW] + jobs[AP_JOB_BLOCKED]);
	ap_put_int32(out, jobs[AP_JOB_DELAYED]);
	ap_put_int32(out, jobs[AP_JOB_READY] + jobs[AP_JOB_PARKED]);
	ap_put_int32(out, jobs[AP_JOB_RUNNING] + jobs[AP_JOB_CUT_OFF]);
	ap_put_int32(out, jobs[AP_JOB_WAITING]);
	put_limits(out, share->limits);
	ap_output_row(out);
}

/*
 * _stat_groups() returns a row for each sublane that has unfinished jobs which
 * the caller may read.  It takes the lock once for each, so the rows are not of
 * one moment.
 */
AP_SQL_FUNCTION(asyncpool_stat_groups)
{
	MemoryContext scratch = ap_scratch_create();
	Cursor cursor = {0};
	bool more = true;
	ApOutput out;

	ap_output_begin(&out, fcinfo);
	while (more)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		Share share = {0};

		CHECK_FOR_INTERRUPTS();
		ap_lock();
		more = walk(&cursor, &share);
		ap_unlock();
		put_share(&out, &share);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
	return (Datum) 0;
}
