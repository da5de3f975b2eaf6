/*-------------------------------------------------------------------------
 *
 * limits.h
 *	  The limits on groups and roles, in the journal and in memory.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_ADMISSION_LIMITS_H
#define AP_ADMISSION_LIMITS_H

#include "journal/row.h"
#include "scheduler/account.h"

/* What a set of limits applies to */
typedef struct ApLimited
{
	const char *pool;
	ApAccountKind kind;
	const char *group_key; /* or AP_EACH_GROUP */
	Oid role;			   /* or AP_EACH_ROLE */
} ApLimited;

extern ApGroupKey ap_row_group_key(const ApRow *row);
extern bool ap_limit_row_read(const ApRow *row, ApLimited *limited,
							  ApLimits *limits);
extern ApLimits ap_limits_get(const ApLimited *limited);
extern void ap_limits_put(const ApLimited *limited, ApLimits limits);
extern void ap_limits_drop(const char *pool);
extern bool ap_limits_load(void);
extern void ap_report_max_queued(const ApRow *job, ApAccountKind kind,
								 bool shut_out);

#endif /* AP_ADMISSION_LIMITS_H */
