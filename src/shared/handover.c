/*-------------------------------------------------------------------------
 *
 * handover.c
 *	  Having the launcher finish what a stranded process cannot.
 *
 * A process must tell the scheduler when its transaction ends and when it
 * exits.  To do so it may have to map chunks that others have added, which the
 * operating system can refuse.  An error at such a point would restart the
 * server, and saying nothing would leave jobs held for ever.  So the process
 * describes what it owes in a message, waits until the launcher has carried
 * that out, and exits.
 *
 * The sender is probably out of memory or file descriptors, so sending needs
 * neither: the message goes through a mailbox in ApShared, which every process
 * has mapped.  The scheduler's lock guards the mailbox.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/clock.h"
#include "miscadmin.h"
#include "scheduler/dispatch.h"
#include "shared/blob.h"
#include "shared/handover.h"
#include "shared/launch.h"
#include "shared/segment.h"
#include "storage/ipc.h"
#include "storage/pmsignal.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#define POLL_INTERVAL 1000

/* How long a sender waits while there is no launcher, as in a shutdown */
#define PATIENCE (10 * USECS_PER_SEC)

/*
 * Runs a step that uses the scheduler at a point where no error may be raised.
 * Returns false if the process is stranded, or the step fails and strands it.
 * The caller must then hand over whatever the step has left undone.  It must
 * hold no lightweight lock.
 */
bool
ap_try_or_strand(void (*step)(void *arg), void *arg)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	uint32 holdoff = InterruptHoldoffCount;
	uint32 cancel_holdoff = QueryCancelHoldoffCount;
	bool exiting = proc_exit_inprogress;
	bool exit_on_error = ExitOnAnyError;

	if (ap_stranded)
		return false;

	/* Either of these would turn the error into one that cannot be caught. */
	proc_exit_inprogress = ExitOnAnyError = false;
	PG_TRY();
	{
		step(arg);
	}
	PG_CATCH();
	{
		InterruptHoldoffCount = holdoff;
		QueryCancelHoldoffCount = cancel_holdoff;
		CurrentResourceOwner = owner;
		LWLockReleaseAll();
		ap_strand();

		/* The client must not take this for the failure of its commit. */
		MemoryContextSwitchTo(context);
		FlushErrorState();
		ereport(WARNING,
				errcode(ERRCODE_OUT_OF_MEMORY),
				errmsg("ending this session because it could not map the shared memory of asyncpool"),
				errdetail("The outcome of its transaction stands."),
				errhint("Check the limits on the memory and the open files of server processes."));
	}
	PG_END_TRY();
	proc_exit_inprogress = exiting;
	ExitOnAnyError = exit_on_error;
	return !ap_stranded;
}

/* Puts the part of the message that the launcher lacks into the mailbox. */
static void
post_piece(ApMailbox *mailbox, const ApSpan *spans)
{
	Size offset = mailbox->received;

	for (; offset >= spans->size; spans++)
		offset -= spans->size;
	mailbox->length = Min(spans->size - offset, AP_MAILBOX_SIZE);
	memcpy(mailbox->piece, (const char *) spans->data + offset,
		   mailbox->length);
}

/*
 * Sends a message, which must not be empty, and returns once the launcher has
 * carried it out.  The caller holds interrupts, and not the lock.
 *
 * If no launcher comes, the server is most likely shutting down, and the
 * message no longer matters.  Should one come after all, it learns of the loss.
 */
void
ap_handover_send(ApHandoverKind kind, const ApSpan *spans, int count)
{
	ApMailbox *mailbox = &ap_shared->mailbox;
	int64 patience = PATIENCE;
	Size size = 0;
	bool ours = false;

	/* The step that would have done this has been skipped. */
	ap_memory_unreserve();

	for (int i = 0; i < count; i++)
		size += spans[i].size;

	for (;;)
	{
		bool finished;

		ap_lock_header();
		if (mailbox->state == AP_MAIL_NONE)
		{
			mailbox->state = AP_MAIL_SENDING;
			mailbox->kind = kind;
			mailbox->sender = ap_my_proc();
			mailbox->size = size;
			mailbox->received = mailbox->length = 0;
			ours = true;
		}
		if (ours && mailbox->state == AP_MAIL_SENDING && mailbox->length == 0)
			post_piece(mailbox, spans);

		if (ap_shared->launcher_pid == 0)
			patience -= POLL_INTERVAL;
		finished = ours && mailbox->state == AP_MAIL_DONE;
		if (finished)
			mailbox->state = AP_MAIL_NONE;
		else if (patience <= 0 || mailbox->lost)
			finished = mailbox->lost = true;
		ap_unlock_header(true);

		if (finished || !PostmasterIsAlive())
			return;
		ap_launch_launcher_if_missing();
		pg_usleep(POLL_INTERVAL);
	}
}

/*
 * Prepares the mailbox for a launcher that has just started: the sender of a
 * message that an earlier launcher received in part starts again.  If a message
 * was lost, shared memory disagrees with the journal, and this restarts the
 * server.  Takes the lock.
 */
void
ap_handover_init(void)
{
	ApMailbox *mailbox = &ap_shared->mailbox;
	bool lost;

	ap_lock_header();
	lost = mailbox->lost || mailbox->state == AP_MAIL_EXECUTING;
	mailbox->received = mailbox->length = 0;
	ap_unlock_header(false);

	if (lost)
		ereport(PANIC,
				errcode(ERRCODE_OUT_OF_MEMORY),
				errmsg("asyncpool must reload its jobs"),
				errdetail("A process could not map shared memory, and no launcher was able to finish its work."));
}

/* Completes the long operations that stranded processes broke off. */
static void
resume_orphaned_work(void)
{
	ApPass *pass = ap_lock();
	bool dispatch = ap_shared->orphaned_dispatch;

	pass->agenda = ap_shared->orphaned_agenda;
	ap_shared->orphaned_agenda = 0;
	ap_shared->orphaned_dispatch = false;

	/* Only the launcher frees these records, so they outlast relocking. */
	if (dispatch)
	{
		ap_tree_foreach(ApDatabase, database, &pass->scheduler->databases)
		{
			ap_tree_foreach(ApPool, pool, &database->pools)
			{
				ap_pool_touch(pass, pool);
				ap_relock_if_due(true);
			}
		}
	}
	ap_unlock();
}

/* Ends the wait that a stranded process may have been in. */
static void
end_wait_of(int proc)
{
	ApProcess *process = &ap_shared->processes[proc];
	dsa_pointer jobs;

	ap_lock();
	jobs = process->wait.jobs;
	process->wait = (ApWait){.kind = AP_WAIT_NONE};
	process->listening = false;
	ap_unlock();
	ap_blob_free(jobs);
}

/*
 * Finishes the chores that stranded processes have left, takes the next piece
 * of a message if there is one, and gives a complete message to "execute".  The
 * launcher calls this in each cycle.  Takes the lock.
 */
void
ap_handover_serve(ApHandoverExecutor execute)
{
	static char *message = NULL;
	ApMailbox *mailbox = &ap_shared->mailbox;
	bool has_piece;
	bool complete;

	ap_lock_header();
	has_piece = mailbox->state == AP_MAIL_SENDING && mailbox->length > 0;
	ap_unlock_header(false);

	/* A sender leaves its chores before its message, so they come first. */
	resume_orphaned_work();
	if (!has_piece)
		return;

	/* The sender leaves the mailbox alone until we have emptied it. */
	if (message == NULL)
		message = MemoryContextAllocHuge(TopMemoryContext, mailbox->size);
	memcpy(message + mailbox->received, mailbox->piece, mailbox->length);

	HOLD_INTERRUPTS();
	ap_lock();
	mailbox->received += mailbox->length;
	mailbox->length = 0;
	complete = mailbox->received == mailbox->size;
	if (complete)
		mailbox->state = AP_MAIL_EXECUTING;
	ap_unlock();

	if (complete)
	{
		end_wait_of(mailbox->sender);
		execute(mailbox->kind, message);
		pfree(message);
		message = NULL;

		ap_lock_header();
		mailbox->state = AP_MAIL_DONE;
		ap_unlock_header(false);
	}
	RESUME_INTERRUPTS();
}
