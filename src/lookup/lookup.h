/*-------------------------------------------------------------------------
 *
 * lookup.h
 *	  Finding a job, in memory or in the journal.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_LOOKUP_LOOKUP_H
#define AP_LOOKUP_LOOKUP_H

#include "commit/actions.h"
#include "journal/row.h"
#include "shared/segment.h"

#define AP_INSPECT_ROW 0x01		/* fill in "row" */
#define AP_INSPECT_OUTCOME 0x02 /* fill in "outcome", without the result */
#define AP_INSPECT_RESULT 0x04	/* the result too */
#define AP_INSPECT_REMOVED 0x08 /* also find a job that has been removed */

/* A private copy of what was known about a job at one moment */
typedef struct ApJobInfo
{
	int64 id;
	Oid role;
	ApJobState state;
	bool in_memory;
	bool inert; /* unfinished, but unadopted or on a standby */
	bool removed;
	int64 cause;
	int64 finished_at;
	int attempts;
	bool has_started; /* it has made an attempt, or snoozed */

	/* Only for jobs in memory */
	int32 priority;
	int waiters;
	const char *wait_reason;
	int64 serial_blocker;
	int pid;
	int64 started_at;
	int64 lease_until;
	ApProgress progress;

	ApRow row;
	ApRow outcome; /* all nulls if there is none */
} ApJobInfo;

extern bool ap_job_inspect(int64 id, int flags, ApJobInfo *info);
extern void ap_job_require(int64 id, int flags, ApJobInfo *info);
extern void ap_job_require_seen(int64 id, ApJobInfo *info);
extern void ap_report_not_adopted(int64 id);
extern void ap_report_unknown_job(int64 id);

extern bool ap_job_is_over(const ApJob *job);
extern bool ap_job_is_retried_by_us(const ApJob *job);
extern ApJobState ap_job_state_at_commit(const ApJob *job);

extern ApJob *ap_job_visible(int64 id);
extern ApJob *ap_job_reference(int64 id, ApActionKind kind, bool even_removed);
extern ApJob *ap_job_resolve(int64 id, ApActionKind kind, ApJobInfo *info);
extern ApJob *ap_job_recall(int64 id, bool for_user);

#endif /* AP_LOOKUP_LOOKUP_H */
