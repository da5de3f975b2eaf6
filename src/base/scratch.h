/*-------------------------------------------------------------------------
 *
 * scratch.h
 *	  Memory for the steps of a loop.
 *
 * A loop over a million jobs must not keep what each step allocates.  Nothing
 * here needs the lock, and none of it may be done under the lock.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_BASE_SCRATCH_H
#define AP_BASE_SCRATCH_H

#include "utils/memutils.h"

/* Makes a child of the current memory context. */
static inline MemoryContext
ap_scratch_create(void)
{
	return AllocSetContextCreate(CurrentMemoryContext, "asyncpool scratch",
								 ALLOCSET_DEFAULT_SIZES);
}

/* Likewise, and switches to it.  Reset it after each step. */
static inline MemoryContext
ap_scratch_begin(void)
{
	MemoryContextSwitchTo(ap_scratch_create());
	return CurrentMemoryContext;
}

/* Switches back to the context in which it was made, and deletes it. */
static inline void
ap_scratch_end(MemoryContext scratch)
{
	MemoryContextSwitchTo(MemoryContextGetParent(scratch));
	MemoryContextDelete(scratch);
}

#endif /* AP_BASE_SCRATCH_H */
