/*-------------------------------------------------------------------------
 *
 * kinds.h
 *	  Counters for each kind of job.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SHARED_KINDS_H
#define AP_SHARED_KINDS_H

#include "scheduler/records.h"

#define AP_KINDS 1000
#define AP_KIND_BUCKETS 1024
#define AP_KIND_SIZE 256

/* What tells the jobs of one pool and owner apart */
typedef struct ApKindName
{
	uint32 hash;
	int length;
	char text[AP_KIND_SIZE]; /* not terminated */
} ApKindName;

typedef struct ApKindCounters
{
	int64 since;
	int64 succeeded;
	int64 failed;
	int64 retried;
	int64 queue_time;
	int64 exec_time;
	int64 max_exec_time;
} ApKindCounters;

/* Positions in ApKinds.entries count from 1, so that 0 means none. */
typedef struct ApKind
{
	uint16 bucket;
	uint16 next; /* in that bucket */
	uint32 role;
	uint64 usage;	/* grows as it is counted, and decays as others need room */
	int64 database; /* ApDatabase.number */
	int64 pool;		/* its number in the database's tree */
	int64 pool_reset_at; /* the counters are void if the pool's differs */
	ApKindCounters counters;
	ApKindName name;
} ApKind;

/* The scheduler's lock guards every field.  All zeros is an empty table. */
typedef struct ApKinds
{
	int used;
	int hand; /* where the last search for an entry to evict ended */
	uint16 buckets[AP_KIND_BUCKETS];
	ApKind entries[AP_KINDS + 1];
} ApKinds;

extern ApKindCounters *ap_kind_counters(ApKinds *kinds, const ApJob *job,
										const ApKindName *name, int64 now);
extern ApPool *ap_kind_pool(const ApKind *kind, ApDatabase *database);

#endif /* AP_SHARED_KINDS_H */
