/*-------------------------------------------------------------------------
 *
 * alteration.h
 *	  Changing a held job when its holder commits.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SCHEDULER_ALTERATION_H
#define AP_SCHEDULER_ALTERATION_H

#include "scheduler/account.h"

/* What is to change about a job.  All zeroes changes nothing. */
typedef struct ApChange
{
	bool sets_run_at;
	bool sets_priority;
	bool sets_owner;
	int32 priority;
	int64 run_at;

	/* The pool to move to and the role whose lane to take there, or NULL */
	ApPool *pool;
	uint32 role;
	ApGroupKey group_key; /* the job's, which it keeps there */

	/* With sets_owner, the digests of the job's keys under its new "role" */
	bool has_serial_key;
	ApKey serial_key;
	ApKey dedupe_key;
} ApChange;

typedef struct ApAlteration ApAlteration;

extern void ap_alteration_log(ApPass *pass, ApJob *job, const ApChange *change);
extern bool ap_alteration_moves_job(const ApAlteration *alteration);
extern void ap_alteration_apply(ApPass *pass, ApAlteration *alteration);
extern void ap_alteration_end(ApPass *pass, ApAlteration *alteration);

#endif /* AP_SCHEDULER_ALTERATION_H */
