/*-------------------------------------------------------------------------
 *
 * cause.c
 *	  Remembering the error that ends a process.
 *
 * An exit callback is not told why the process is exiting, so a hook keeps the
 * last error that went to the log.  Nothing here takes or needs the lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "process/cause.h"
#include "storage/ipc.h"

static emit_log_hook_type next_log_hook = NULL;
static ApCause last_error;

/* Returns an error in a form that shared memory can keep. */
ApCause
ap_cause_of(const ErrorData *error)
{
	ApCause cause = {error->sqlerrcode};

	if (error->message)
		strlcpy(cause.message, error->message, sizeof(cause.message));
	return cause;
}

static void
note_error(ErrorData *error)
{
	if (error->elevel >= ERROR && !proc_exit_inprogress)
		last_error = ap_cause_of(error);
	if (next_log_hook)
		next_log_hook(error);
}

/* Has this process remember its errors from now on.  Call it once. */
void
ap_cause_watch(void)
{
	next_log_hook = emit_log_hook;
	emit_log_hook = note_error;
}

/*
 * Returns the last error that this process logged before it began to exit.  The
 * code is 0 if there was none.
 */
ApCause
ap_cause_of_exit(void)
{
	return last_error;
}
