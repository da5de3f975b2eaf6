/*-------------------------------------------------------------------------
 *
 * ids.c
 *	  Sets of job ids.
 *
 * A set is local to its process, and needs no lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/ids.h"
#include "lib/qunique.h"

static int
compare_ids(const void *a, const void *b)
{
	int64 left = *(const int64 *) a;
	int64 right = *(const int64 *) b;

	return (left > right) - (left < right);
}

/*
 * Appends an id, even if it is there already.  A zeroed ApIds is an empty set,
 * and stays in the memory context that is current when it gets its first id.
 * This allocates, so the caller must not hold the scheduler's lock.
 */
void
ap_ids_add(ApIds *set, int64 id)
{
	if (set->count == set->capacity)
	{
		set->capacity = Max(set->capacity * 2, 8);
		set->ids = set->ids ?
					   repalloc(set->ids, sizeof(int64) * set->capacity) :
					   palloc(sizeof(int64) * set->capacity);
	}
	set->ids[set->count++] = id;
}

/* Like ap_ids_add(), for each of an array of ids that is not the set's own. */
void
ap_ids_add_all(ApIds *set, const int64 *ids, int count)
{
	for (int i = 0; i < count; i++)
		ap_ids_add(set, ids[i]);
}

/* Sorts the ids and drops repeats. */
void
ap_ids_sort(ApIds *set)
{
	if (set->count < 2)
		return;
	qsort(set->ids, set->count, sizeof(int64), compare_ids);
	set->count =
		(int) qunique(set->ids, set->count, sizeof(int64), compare_ids);
}

/* Returns the position of an id in a sorted set, or -1 if it is absent. */
int
ap_ids_find(const ApIds *set, int64 id)
{
	int64 *found = set->count ? bsearch(&id, set->ids, set->count,
										sizeof(int64), compare_ids) :
								NULL;

	return found ? (int) (found - set->ids) : -1;
}
