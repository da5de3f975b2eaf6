/*-------------------------------------------------------------------------
 *
 * arena.h
 *	  Small records, addressed alike in every process.
 *
 * The arena is a series of chunks that its owner supplies and that each
 * process may map at a different address.  A reference is the 32-bit number
 * of a four-byte word in that series, and 0 is null.  Every record begins
 * with its own reference, so code can pass pointers around and store
 * references.  Nothing here can fail: the owner adds a chunk whenever
 * ap_arena_has_room() is false.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SCHEDULER_ARENA_H
#define AP_SCHEDULER_ARENA_H

typedef uint32 ApRef;

#define AP_CHUNK_BITS 16
#define AP_CHUNK_SIZE (sizeof(ApRef) << AP_CHUNK_BITS)
#define AP_MAX_CHUNKS ((1 << (32 - AP_CHUNK_BITS)) - 1)

/* Each chunk's start is left unused, so that no record's reference is 0. */
#define AP_CHUNK_HEADER 8

#define AP_RECORD_ALIGN 8
#define AP_MAX_RECORD 1024
#define AP_CACHE_LINE 64

typedef struct ApArena
{
	int chunks;
	ApRef next; /* first word never given out */
	int64 used; /* bytes in live records */
	ApRef free[AP_MAX_RECORD / AP_RECORD_ALIGN + 1];
} ApArena;

/*
 * Returns whether this process holds the lock that guards the arena and all
 * that is in it.  The arena's owner defines this, for the sake of assertions.
 */
extern bool ap_lock_is_held(void);

/* Where this process has mapped each chunk. */
extern char *ap_chunks[AP_MAX_CHUNKS];

/* Returns the record that a nonzero reference names.  Needs no lock. */
static inline void *
ap_at_nonnull(ApRef ref)
{
	Assert(ref != 0);
	return ap_chunks[ref >> AP_CHUNK_BITS] +
		   (ref & ((1 << AP_CHUNK_BITS) - 1)) * sizeof(ApRef);
}

/* Returns the record that a reference names, or NULL for 0.  Needs no lock. */
static inline void *
ap_at(ApRef ref)
{
	return ref ? ap_at_nonnull(ref) : NULL;
}

/* Starts bringing a record that will soon be changed into the cache. */
static inline void
ap_prefetch(ApRef ref, size_t size)
{
#ifdef __GNUC__
	for (size_t at = 0; ref != 0 && at < size + AP_CACHE_LINE - AP_RECORD_ALIGN;
		 at += AP_CACHE_LINE)
		__builtin_prefetch((char *) ap_at_nonnull(ref) + at, 1);
#endif
}

/* Returns the reference of a record, or 0 for NULL.  Needs no lock. */
static inline ApRef
ap_ref(const void *record)
{
	return record ? *(const ApRef *) record : 0;
}

extern bool ap_arena_has_room(const ApArena *arena);
extern bool ap_arena_has_spare_room(const ApArena *arena, size_t size);
extern void *ap_arena_alloc(ApArena *arena, size_t size);
extern void ap_arena_free(ApArena *arena, void *record, size_t size);

#endif /* AP_SCHEDULER_ARENA_H */
