/*-------------------------------------------------------------------------
 *
 * submit.h
 *	  Submitting a job.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_OPERATIONS_SUBMIT_H
#define AP_OPERATIONS_SUBMIT_H

#include "journal/row.h"

typedef struct ApSubmission
{
	bool spawn;
	bool scoped;
	bool in_new_run;	 /* the one of its task that this transaction begins */
	bool in_own_run;	 /* with in_new_run: even if it has begun one already */
	bool replaces;		 /* on_duplicate is 'replace' */
	bool owns_key;		 /* its graph has taken its idempotency key already */
	bool may_refuse;	 /* when there is no room, return 0 and do not fail */
	int64 deadline_tick; /* for room, or AP_NEVER */
} ApSubmission;

/* Set in a checker, where a read-only transaction would not stop spawn(). */
extern bool ap_checks_conditions;

extern int64 ap_submit(ApRow *row, const ApSubmission *how);

#endif /* AP_OPERATIONS_SUBMIT_H */
