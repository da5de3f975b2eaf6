/*-------------------------------------------------------------------------
 *
 * segment.h
 *	  The shared memory segment and its lock.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SHARED_SEGMENT_H
#define AP_SHARED_SEGMENT_H

#include "port/atomics.h"
#include "scheduler/records.h"
#include "shared/kinds.h"
#include "storage/lwlock.h"
#include "storage/proc.h"
#include "utils/dsa.h"

#define AP_PROGRESS_MESSAGE_SIZE 256
#define AP_SCALING_LOG_SIZE 1024

typedef struct ApProgress
{
	bool reported;
	bool has_total;
	int64 done;
	int64 total;
	char message[AP_PROGRESS_MESSAGE_SIZE];
} ApProgress;

typedef enum ApWaitKind
{
	AP_WAIT_NONE,
	AP_WAIT_JOB,
	AP_WAIT_ANY_JOB,
	AP_WAIT_ROOM,
	AP_WAIT_QUOTA, /* for room under a max_queued */
	AP_WAIT_MEMORY,
	AP_WAIT_DRAIN,
	AP_WAIT_STOP
} ApWaitKind;

/* What a process waits for, as far as others need it to find deadlocks */
typedef struct ApWait
{
	ApWaitKind kind;
	bool failing; /* it is about to end in an error, for a deadlock */
	ApRef database;
	ApRef account; /* may have been freed, so it can only be compared */
	int64 job;
	dsa_pointer jobs; /* a blob of ids, made only when the wait drags on */
	char pool[AP_POOL_NAME_SIZE];
} ApWait;

/*
 * One for each PGPROC that can belong to a backend or a background worker.  The
 * scheduler's lock guards every field, unless its comment says otherwise.
 */
typedef struct ApProcess
{
	bool listening; /* wants its latch set when its channel is woken */
	ApWait wait;

	/* The rest is for workers; see orders.c. */
	int pid;
	pg_atomic_uint32 order; /* needs no lock */
	int64 deadline_tick;
	int64 interrupted_tick;
	bool terminated;
	ApProgress progress;
	char job_name[NAMEDATALEN];
} ApProcess;

typedef struct ApScalingDecision
{
	int64 decided_at;
	ApKey database;
	char pool[AP_POOL_NAME_SIZE];
	int before;
	int after;
	ApScalingReason reason;
	double throughput;
} ApScalingDecision;

#define AP_MAILBOX_SIZE 32768

typedef enum ApMailState
{
	AP_MAIL_NONE,
	AP_MAIL_SENDING,
	AP_MAIL_EXECUTING,
	AP_MAIL_DONE
} ApMailState;

/* Carries a message to the launcher, a piece at a time; see handover.c. */
typedef struct ApMailbox
{
	ApMailState state;
	bool lost; /* a message was never delivered */
	int kind;
	int sender;
	Size size;	   /* of the whole message */
	Size received; /* how much of it the launcher has */
	Size length;   /* of the next piece, or 0 if the launcher awaits that */
	char piece[AP_MAILBOX_SIZE];
} ApMailbox;

/* "lock" guards every field, unless its comment says otherwise. */
typedef struct ApShared
{
	LWLock lock;
	ApScheduler scheduler;
	int64 next_spawned_id;
	int64 created_at; /* constant */

	LWLock blob_lock;			 /* see blob.c */
	pg_atomic_uint64 blob_bytes; /* needs no lock */

	int launcher_pid; /* 0 if there is none; may be read without the lock */
	int launcher_proc;
	int64 discoveries;		 /* databases looked at for jobs to resume */
	int64 launcher_due_tick; /* none is asked for before this */

	/* After a crash; see solo.c. */
	int suspects_due;	 /* jobs that have yet to begin running alone */
	int64 suspects_tick; /* others wait for them until this; 0 if unset */
	int standing_by;	 /* workers that have a job, and wait to begin it */

	/* What stranded processes have left for the launcher to do */
	ApRef orphaned_agenda;
	bool orphaned_dispatch;
	ApMailbox mailbox;

	int64 decisions;
	ApScalingDecision scaling_log[AP_SCALING_LOG_SIZE];

	ApKinds kinds;

	/*
	 * The arena's chunks.  An entry never changes once it is counted, so it may
	 * be read without the lock.  A new process maps them all, and this list
	 * spares it a page fault in each.
	 */
	dsa_pointer chunks[AP_MAX_CHUNKS];

	ApProcess processes[FLEXIBLE_ARRAY_MEMBER];
} ApShared;

extern ApShared *ap_shared;
extern dsa_area *ap_area;

/* This process can no longer reach the scheduler, and is about to exit. */
extern bool ap_stranded;

/* Counts the jobs that are suspected of a crash, as the segment is created. */
extern int (*ap_count_suspects_hook)(void);

/* Returns the number by which the scheduler knows a process.  Needs no lock. */
static inline int
ap_proc_number(const PGPROC *proc)
{
	return (int) (proc - ProcGlobal->allProcs);
}

#define ap_my_proc() ap_proc_number(MyProc)
#define ap_my_process() (&ap_shared->processes[ap_my_proc()])

extern void ap_check_build(void);
extern void ap_attach(void);
extern int64 ap_memory_in_use(void);

extern ApPass *ap_lock(void);
extern ApPass *ap_lock_to_allocate(void);
extern ApPass *ap_lock_to_submit(size_t size);
extern void ap_relock_if_due(bool dispatch);
extern void ap_finish_chores_relocking(bool dispatch);
extern void ap_unlock(void);

extern void ap_lock_header(void);
extern void ap_unlock_header(bool wake_launcher);
extern void ap_strand(void);

#endif /* AP_SHARED_SEGMENT_H */
