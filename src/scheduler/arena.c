/*-------------------------------------------------------------------------
 *
 * arena.c
 *	  Allocation from the arena: a free list per size, then fresh space.
 *
 * Everything here runs under the scheduler's lock, unless it says otherwise.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "scheduler/arena.h"

/* The most that may be allocated between two calls of ap_arena_has_room() */
#define RESERVE (8 * AP_MAX_RECORD)

/* Not for new jobs: if no chunk can be had, the old ones must still run. */
#define WORKING_RESERVE (64 * AP_MAX_RECORD)

#define CHUNK_WORDS (1 << AP_CHUNK_BITS)

char *ap_chunks[AP_MAX_CHUNKS];

static int64
fresh_bytes(const ApArena *arena)
{
	return ((int64) arena->chunks * CHUNK_WORDS - arena->next) *
		   (int64) sizeof(ApRef);
}

/*
 * Returns whether a few more records of any size can be allocated.  The caller
 * holds the lock.
 */
bool
ap_arena_has_room(const ApArena *arena)
{
	return fresh_bytes(arena) >= RESERVE;
}

/*
 * Returns whether there is room for a record of that size that adds to the
 * backlog.  Unless a freed one can be reused, that must leave a reserve for
 * running the jobs that are already there.  The caller holds the lock.
 */
bool
ap_arena_has_spare_room(const ApArena *arena, size_t size)
{
	if (arena->free[TYPEALIGN(AP_RECORD_ALIGN, size) / AP_RECORD_ALIGN] != 0)
		return ap_arena_has_room(arena);
	return fresh_bytes(arena) >= WORKING_RESERVE;
}

static ApRef
take_fresh(ApArena *arena, ApRef words)
{
	ApRef offset = arena->next % CHUNK_WORDS;
	ApRef ref = arena->next;

	if (offset + words > CHUNK_WORDS)
		ref += CHUNK_WORDS - offset;
	if (ref % CHUNK_WORDS == 0)
		ref += AP_CHUNK_HEADER / sizeof(ApRef);
	Assert(ref / CHUNK_WORDS < (ApRef) arena->chunks);
	arena->next = ref + words;
	return ref;
}

/*
 * Returns a record that is all zeroes but for its reference.  It cannot fail,
 * because the caller holds the lock and has checked ap_arena_has_room().
 */
void *
ap_arena_alloc(ApArena *arena, size_t size)
{
	ApRef *list;
	ApRef *record;
	ApRef ref;

	size = TYPEALIGN(AP_RECORD_ALIGN, size);
	Assert(ap_lock_is_held() && size <= AP_MAX_RECORD);
	list = &arena->free[size / AP_RECORD_ALIGN];
	ref = *list ? *list : take_fresh(arena, size / sizeof(ApRef));
	record = ap_at(ref);
	if (*list)
		*list = *record;

	memset(record, 0, size);
	*record = ref;
	arena->used += (int64) size;
	return record;
}

/*
 * Frees a record that was allocated with that size.  The caller holds the lock.
 */
void
ap_arena_free(ApArena *arena, void *record, size_t size)
{
	ApRef ref = ap_ref(record);
	ApRef *list;

	size = TYPEALIGN(AP_RECORD_ALIGN, size);
	Assert(ap_lock_is_held() && ap_at(ref) == record);
#ifdef USE_ASSERT_CHECKING
	memset(record, 0x7f, size);
#endif
	list = &arena->free[size / AP_RECORD_ALIGN];
	*(ApRef *) record = *list;
	*list = ref;
	arena->used -= (int64) size;
}
