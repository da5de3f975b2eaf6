/*-------------------------------------------------------------------------
 *
 * records.h
 *	  What the scheduler knows.
 *
 *	 scheduler -> database -> pool -> lane -> workers, sublanes -> ready jobs
 *
 * This file has the root of that, and includes the files of the other records.
 *
 * The scheduler has no server, clock, lock or recursion of its own.  Its caller
 * holds one lock, "the lock", which guards every field of every record unless
 * its comment says otherwise.  Reference counts and job states change only in
 * this folder.
 *
 * Times are microseconds, either on the wall clock ("_at") or on a monotonic
 * one ("_tick").  A "proc" is a small number that the caller gives a process.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SCHEDULER_RECORDS_H
#define AP_SCHEDULER_RECORDS_H

#include "scheduler/database_record.h"
#include "sizing/scaling.h"

/* The conditions of pools wait in two lines; see condition.c. */
#define AP_CONDITION_LINES 2

typedef struct ApScheduler
{
	ApArena arena;
	ApTree databases;
	ApTree workers;
	ApTree prepared; /* transactions; see commit/prepared.c */
	ApTree timers;
	ApTree conditions[AP_CONDITION_LINES];
	ApTree deadlines;
	ApTree account_timers;
	ApTree kept;  /* finished spawned jobs, oldest first */
	ApList trash; /* ApSpawns whose payloads the caller must free */
	int64 kept_bytes;
	ApTree promised; /* finished spawned jobs that were just waited for */
	int64 promised_bytes;
	int64 outcome_bytes; /* of all spawned jobs */
	int64 counter;		 /* source of sequences, stamps and serial numbers */
	int64 launcher_at;	 /* when the launcher means to wake */
	ApCrew crew;
	int64 start_failures;
	bool maintainer_wanted; /* some database waits for one to leave */

	/* The worker whose job is to run alone, until that tick; see solo.c. */
	ApRef soloist;
	int64 solo_until;

	/* The sharing of slots; see slots.c. */
	ApTree needs[AP_NEEDS]; /* pools, by what they need of the launcher */
	uint32 round; /* a lane passed over in this one bears its number + 1 */
	ApRef visited_pools; /* in this round */
	bool out_of_slots;
	int32 slots_promised; /* by leaving workers, to no one yet */
	int32 slots_wanted;	  /* from busy workers, ... */
	int32 poorest;		  /* ... for lanes that have this many */
} ApScheduler;

/*
 * One stay under the lock: the time going in, and what is left to do coming
 * out.  Before it unlocks for good, the caller runs ap_graph_work() until the
 * agenda is empty and then ap_dispatch(); afterwards it wakes the processes
 * named here.  Processes share 64 channels, so a wake-up can be spurious.
 */
#define AP_PASS_POOLS 8

typedef struct ApPass
{
	ApScheduler *scheduler;
	int64 now;
	int64 tick;
	ApRef agenda;
	int touched;
	ApPool *pools[AP_PASS_POOLS];
	int64 raised; /* counts the jobs whose priority has gone up */
	uint64 wake;
	bool wake_launcher;
} ApPass;

#define AP_CHANNELS 64

/*
 * Returns the bit that stands for a process in a set of sleepers, or 0 for
 * AP_NO_PROC.
 */
static inline uint64
ap_channel(int proc)
{
	return proc == AP_NO_PROC ? 0 : UINT64CONST(1) << (proc % AP_CHANNELS);
}

/* Empties a set of sleepers, who are woken when the pass releases the lock. */
static inline void
ap_pass_wake(ApPass *pass, uint64 *sleepers)
{
	pass->wake |= *sleepers;
	*sleepers = 0;
}

#define ap_new(pass, type) \
	((type *) ap_arena_alloc(&(pass)->scheduler->arena, sizeof(type)))
#define ap_delete(pass, record) \
	ap_arena_free(&(pass)->scheduler->arena, record, sizeof(*(record)))

#endif /* AP_SCHEDULER_RECORDS_H */
