/*-------------------------------------------------------------------------
 *
 * kinds.c
 *	  Counters for each kind of job.
 *
 * This is one hash table of fixed size for the whole server.  When it is full,
 * a new kind takes the place of one that is little used, as in
 * pg_stat_statements.  Nothing visits it when a pool is reset or dropped: the
 * pool's entries then no longer match it, and are evicted in time.
 *
 * The caller of every function holds the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "shared/kinds.h"

/* Entries among which the least used one is evicted */
#define CANDIDATES 16

/*
 * A candidate that stays loses a little of its usage, which so halves in about
 * 11,000 evictions.
 */
#define USAGE_OF_ATTEMPT 65536
#define DECAY_DIVISOR 256

/* Takes a little-used entry out of its bucket, and returns its position. */
static int
evict(ApKinds *kinds)
{
	uint64 least = 0;
	int victim = 0;
	uint16 *link;

	for (int i = 0; i < CANDIDATES; i++)
	{
		ApKind *kind;

		kinds->hand = kinds->hand % AP_KINDS + 1;
		kind = &kinds->entries[kinds->hand];
		if (victim == 0 || kind->usage < least)
		{
			victim = kinds->hand;
			least = kind->usage;
		}
		kind->usage -= kind->usage / DECAY_DIVISOR;
	}

	link = &kinds->buckets[kinds->entries[victim].bucket];
	while (*link != victim)
		link = &kinds->entries[*link].next;
	*link = kinds->entries[victim].next;
	return victim;
}

/*
 * Returns the counters for jobs of this name and of the pool and owner of this
 * unfinished job, making room for them if they are new.
 */
ApKindCounters *
ap_kind_counters(ApKinds *kinds, const ApJob *job, const ApKindName *name,
				 int64 now)
{
	const ApPool *pool = ap_job_pool(job);
	int64 database = ap_job_database(job)->number;
	int bucket = (int) (hash_combine(name->hash ^ job->role,
									 (uint32) ap_pool_number(pool)) %
						AP_KIND_BUCKETS);
	int position = kinds->buckets[bucket];
	ApKind *kind = &kinds->entries[position];

	while (position != 0 &&
		   (kind->name.hash != name->hash || kind->role != job->role ||
			kind->pool != ap_pool_number(pool) || kind->database != database ||
			kind->name.length != name->length ||
			memcmp(kind->name.text, name->text, name->length) != 0))
	{
		position = kind->next;
		kind = &kinds->entries[position];
	}

	if (position == 0)
	{
		position = kinds->used < AP_KINDS ? ++kinds->used : evict(kinds);
		kind = &kinds->entries[position];
		*kind = (ApKind){.bucket = bucket,
						 .next = kinds->buckets[bucket],
						 .role = job->role,
						 .database = database,
						 .pool = ap_pool_number(pool),
						 .pool_reset_at = pool->stats.reset_at,
						 .counters.since = now,
						 .name = *name};
		kinds->buckets[bucket] = position;
	}
	else if (kind->pool_reset_at != pool->stats.reset_at)
	{
		kind->pool_reset_at = pool->stats.reset_at;
		kind->counters = (ApKindCounters){.since = now};
	}
	kind->usage += USAGE_OF_ATTEMPT;
	return &kind->counters;
}

/*
 * Returns the pool of an entry if it is one of this database's, and has been
 * neither dropped nor reset since the entry was counted.  Otherwise returns
 * NULL.
 */
ApPool *
ap_kind_pool(const ApKind *kind, ApDatabase *database)
{
	ApPool *pool = kind->database == database->number ?
					   ap_tree_seek(&database->pools, ap_key(kind->pool, 0)) :
					   NULL;

	return pool && ap_pool_number(pool) == kind->pool && pool->config.exists &&
				   pool->stats.reset_at == kind->pool_reset_at ?
			   pool :
			   NULL;
}
