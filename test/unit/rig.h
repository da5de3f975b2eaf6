/*-------------------------------------------------------------------------
 *
 * rig.h
 *	  A stand-in for the server around the scheduler's core.
 *
 * The rig supplies memory, a clock, one database with a journal, and
 * processes that take turns under an imaginary lock.  rig_session.h adds
 * transactions and rig_crew.h adds workers; both call the core in the order
 * that the server does.
 *
 * Each operation tells rig.observer what it did, and then works on its agenda.
 * If rig.patience runs out first, the process is left busy, as if it had let go
 * of the lock in mid-pass, and must be resumed before it does anything else.
 *
 *-------------------------------------------------------------------------
 */
#ifndef RIG_H
#define RIG_H

#include "scheduler/sublane.h"

#define RIG_POOLS 12
#define RIG_GROUPS 3
#define RIG_SECOND INT64CONST(1000000)
#define RIG_MILLISECOND INT64CONST(1000)

typedef struct JobSpec
{
	int pool;
	uint32 role;
	int32 priority;
	ApRunIf run_if;
	int64 run_at;
	int group;		/* below RIG_GROUPS; 0 for none */
	int serial_key; /* 0 for none */
	int dedupe_key; /* likewise */
	bool spawn;
	bool notifies;
	int dependency_count;
	const int64 *dependencies;
	int64 parent;	 /* 0 for none */
	bool waits;		 /* for its children */
	int64 allowance; /* its total_timeout, or 0 */
	bool expects;	 /* a signal, and runs nothing */

	/* What it does under crew_run() */
	char name;
	bool fails;
	int64 duration;
} JobSpec;

/* What the journal knows of a job */
typedef struct JobRow
{
	JobSpec spec;
	int64 turn;
	int64 cause;
	int32 attempts;
	ApJobState state;
	bool removed;
	bool work_done;
	bool expired;
	bool signaled;
} JobRow;

/* The parts of a JobSpec that can be altered */
#define ALTER_RUN_AT 0x01
#define ALTER_PRIORITY 0x02
#define ALTER_POOL 0x04

typedef enum EventKind
{
	EVENT_PROGRESS,	 /* chores, dispatch or a timer: no new fact */
	EVENT_SUBMITTED, /* and held */
	EVENT_MATCHED,	 /* value: the dedupe key; id: the match, or 0 */
	EVENT_UNPINNED,
	EVENT_PIN_PASSED, /* value: the proc that has it now */
	EVENT_HELD,
	EVENT_INTENDED, /* value: the intent */
	EVENT_LINED_UP,
	EVENT_REVIVED,
	EVENT_ALTERED, /* as its row now says; value: ALTER flags */
	EVENT_COMMITTED,
	EVENT_ROLLED_BACK,
	EVENT_CANCELED,	   /* a spawned job, at once */
	EVENT_PRIORITIZED, /* value: the priority */
	EVENT_CHOSEN,	   /* by a worker; value: whether it then started */
	EVENT_WRITING_OFF, /* the maintainer took it */
	EVENT_FINISHED,	   /* value: the state */
	EVENT_WAITING,	   /* its own work is done */
	EVENT_JUDGED,	   /* by the maintainer; value: whether it is to fail */
	EVENT_POSTPONED,   /* value: when to try again */
	EVENT_PUT_BACK,	   /* value: whether it is parked */
	EVENT_UNPARKED,
	EVENT_LOST /* with its worker */
} EventKind;

typedef struct Event
{
	EventKind kind;
	int proc;
	int64 id;
	int64 value;
} Event;

typedef struct Process
{
	ApPass pass;
	int proc;
} Process;

typedef struct Rig
{
	ApScheduler scheduler;
	ApDatabase *database;
	ApPool *pools[RIG_POOLS];
	int64 now; /* on both clocks */

	uint64 latches; /* channels that were woken */
	bool launcher_latch;
	int committing; /* sessions that are part of the way through a commit */

	int64 patience; /* agenda steps that a process does in one go */
	int64 steps;	/* agenda steps so far */
	void (*observer)(const Event *event);
	const char *context; /* for failure messages */
} Rig;

extern Rig rig;

/* For faults after which nothing can go on: fails a test, and exits. */
#define require(cond, ...) ((cond) ? (void) 0 : rig_fail(__VA_ARGS__))
extern void rig_fail(const char *fmt, ...)
	__attribute__((noreturn, format(__printf__, 1, 2)));

extern void rig_supply_chunks(ApArena *arena);
extern void rig_free_chunks(ApArena *arena);

extern void rig_open(void);
extern void rig_collect_trash(void);
extern int64 rig_close(void);
extern void rig_configure(int pool, ApPoolConfig config);

extern ApPass *rig_lock(Process *process);
extern void rig_report(Process *process, EventKind kind, int64 id, int64 value);
extern void rig_work(Process *process, int64 steps);
extern void rig_unlock(Process *process);
extern void rig_conclude(Process *process, EventKind kind, int64 id,
						 int64 value);

extern SubTransactionId rig_subtransaction(void);

extern int64 rig_add_row(const JobSpec *spec);
extern JobRow *rig_row(int64 id);
extern void rig_write_row(const ApJob *job);
extern ApJob *rig_job(int64 id);
extern JobRow rig_inspect(int64 id);

/* Ids of both kinds are drawn from one series, which this undoes. */
static inline int
rig_number(int64 id)
{
	return (int) (id % AP_FIRST_SPAWNED_ID);
}

/* Returns a group's key.  RIG_GROUPS stands for each group. */
static inline ApGroupKey
rig_group_key(int group)
{
	static const char *const keys[] = {AP_NO_GROUP, "a", "b", AP_EACH_GROUP};

	return ap_group_key(keys[group]);
}

static inline ApPoolConfig
rig_fixed_pool(int workers)
{
	return (ApPoolConfig){
		.exists = true, .min_workers = workers, .max_workers = workers};
}

static inline bool
rig_is_busy(const Process *process)
{
	return process->pass.agenda != 0;
}

#endif /* RIG_H */
