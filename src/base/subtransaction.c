/*-------------------------------------------------------------------------
 *
 * subtransaction.c
 *	  Catching an error without losing the transaction.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/subtransaction.h"
#include "utils/resowner.h"

/*
 * Calls work(arg) in a subtransaction.  Returns NULL if that succeeds, and
 * otherwise rolls it back and returns its error.  The work and the error both
 * use the caller's memory context.  Any error is caught, even a cancel, so the
 * caller must throw again those that it does not expect.
 *
 * The caller must not hold the scheduler's lock, nor be in parallel mode.
 */
ErrorData *
ap_try_in_subtransaction(void (*work)(void *arg), void *arg)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(caller);
	PG_TRY();
	{
		work(arg);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
	return error;
}
