/*-------------------------------------------------------------------------
 *
 * time_search.c
 *	  Searching jobs in the order in which they were submitted.
 *
 * There is no index on submitted_at, since every job would pay for it.  But ids
 * are given out in the order of time, and a database's ApChronology says up to
 * when that may not hold.  So we search the scheduled and the spawned jobs in
 * the order of their ids, and keep each job in a heap until neither search can
 * have an earlier one.  As a rule the heap has two or three jobs.  A search
 * that reaches the disordered times reads all the rest, and is then a heapsort.
 *
 * The lock is taken briefly, and the caller must not hold it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/scratch.h"
#include "commit/database.h"
#include "journal/read.h"
#include "lib/pairingheap.h"
#include "lookup/lookup.h"
#include "lookup/time_search.h"
#include "miscadmin.h"

/* A job that awaits its turn */
typedef struct Entry
{
	pairingheap_node node;
	ApKey key; /* its time and id, both complemented if the search descends */
} Entry;

/* The scheduled jobs, or the spawned ones */
typedef struct Side
{
	ApSearch *search;
	int64 disordered_until;
	int64 bound; /* no major key to come is lower; AP_NEVER at the end */
} Side;

struct ApTimeSearch
{
	MemoryContext context;
	MemoryContext scratch;
	bool descending;
	Side sides[2];
	pairingheap *heap;
};

/* The heap gives its greatest member first, so this is reversed. */
static int
compare_entries(const pairingheap_node *a, const pairingheap_node *b, void *arg)
{
	return ap_key_precedes(((const Entry *) a)->key, ((const Entry *) b)->key) ?
			   1 :
			   -1;
}

/*
 * Like ap_search_begin(), but for all jobs, by submitted_at and then by id.
 * The caller must not hold the lock.
 */
ApTimeSearch *
ap_time_search_begin(const ApCriteria *criteria, bool descending)
{
	ApTimeSearch *search = palloc(sizeof(ApTimeSearch));

	search->context = CurrentMemoryContext;
	search->scratch = ap_scratch_create();
	search->descending = descending;
	search->heap = pairingheap_allocate(compare_entries, NULL);
	for (int spawned = 0; spawned < (int) lengthof(search->sides); spawned++)
	{
		Side *side = &search->sides[spawned];

		side->search = ap_search_begin(criteria, spawned, descending);
		side->bound = PG_INT64_MIN;

		/* A standby has not seen the rows that it replays. */
		ap_lock();
		side->disordered_until =
			spawned || ap_db->loaded ?
				ap_db->chronology[spawned].disordered_until :
				AP_NEVER - 1;
		ap_unlock();
	}
	return search;
}

/* Finds when a job was submitted.  Returns false if there is no such job. */
static bool
fetch_time(ApTimeSearch *search, int64 id, int64 *time)
{
	MemoryContext caller = MemoryContextSwitchTo(search->scratch);
	ApJobInfo info;
	bool found =
		ap_id_is_spawned(id) ?
			ap_job_inspect(id, AP_INSPECT_ROW, &info) :
			ap_row_fetch(&info.row, AP_TABLE_JOB, id, JOB_SUBMITTED_AT + 1);

	*time = ap_row_int64(&info.row, JOB_SUBMITTED_AT);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(search->scratch);
	return found;
}

/* Moves a side's next job to the heap, and raises the side's bound. */
static void
advance(ApTimeSearch *search, Side *side)
{
	Entry *entry;
	int64 time;
	int64 id;

	if (!ap_search_next(side->search, &id))
	{
		side->bound = AP_NEVER;
		return;
	}
	if (!fetch_time(search, id, &time))
		return;

	entry = MemoryContextAlloc(search->context, sizeof(Entry));
	entry->key = search->descending ? ap_key(~time, ~id) : ap_key(time, id);
	pairingheap_add(search->heap, &entry->node);

	if (search->descending)
		side->bound = ~Max(time, side->disordered_until);
	else if (time > side->disordered_until)
		side->bound = time;

	/* An infinite time must not be taken for the end. */
	side->bound = Min(side->bound, AP_NEVER - 1);
}

/* Like ap_search_next().  The caller must not hold the lock. */
bool
ap_time_search_next(ApTimeSearch *search, int64 *id)
{
	for (;;)
	{
		Side *behind =
			&search->sides[search->sides[1].bound < search->sides[0].bound];
		Entry *first = pairingheap_is_empty(search->heap) ?
						   NULL :
						   (Entry *) pairingheap_first(search->heap);

		if (first &&
			(first->key.major < behind->bound || behind->bound == AP_NEVER))
		{
			*id = search->descending ? ~first->key.minor : first->key.minor;
			pfree(pairingheap_remove_first(search->heap));
			return true;
		}
		if (behind->bound == AP_NEVER)
			return false;
		CHECK_FOR_INTERRUPTS();
		advance(search, behind);
	}
}
