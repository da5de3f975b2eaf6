/*-------------------------------------------------------------------------
 *
 * segment.c
 *	  The shared memory segment and its lock.
 *
 * LOCK ORDER.  A process takes these locks from the top down:
 *
 * 1. Heavyweight locks: ours (see commit/locks.h), the journal's table locks,
 *    and the transaction id of a job's holder.  Among ours, AP_LOCK_LOAD comes
 *    before AP_LOCK_POOL and AP_LOCK_HISTORY.  A table is locked when it is
 *    used, so usually after ours; but a writer keeps that lock until its
 *    transaction ends, so the opposite order occurs too.  That is safe, since
 *    the server's deadlock detector sees all of these.
 * 2. blob_lock.  A reader shares it, and then takes the scheduler's lock to
 *    fetch a blob's pointer.  So no blob may be freed under either lock.
 * 3. The scheduler's lock.  Its holder takes no other lock and waits for
 *    nothing.
 *
 * Whether or not the library was preloaded, the first process to need the
 * segment creates it: a pinned DSA, found through a few bytes of the main
 * segment's slack.  It lasts until the server stops or crashes.
 *
 * One LWLock guards the scheduler.  Nothing that can fail, allocate or do I/O
 * happens under it: ap_lock() maps every chunk of the arena first, and
 * ap_lock_to_allocate() also makes sure of room for a few records.  Long
 * operations call ap_relock_if_due() as they go, and ap_unlock() does what they
 * left on the agenda in the same way.  Interrupts are held throughout, so an
 * operation that has begun is completed.
 *
 * The operating system may refuse to map a chunk, and then any of these
 * functions raises an error.  The process is "stranded" from then on: it never
 * touches the arena again, leaves its unfinished work to the launcher (see
 * handover.c), and exits.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/clock.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "scheduler/dispatch.h"
#include "scheduler/graph.h"
#include "scheduler/pool.h"
#include "shared/segment.h"
#include "storage/proclist.h"
#include "storage/shmem.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

/* The Makefile sets this, and links in the checks, if assertions are on. */
#ifdef AP_CHECK_INVARIANTS
#include "invariants.h"
#endif

/* Steps of a long operation between two chances for others: about 50 us */
#define BATCH 1024

/* The lock is held so briefly that sleeping for it costs far more. */
#define SPINS 200

/*
 * The way to the segment.  Its name must never change, since a second segment
 * would run every job twice, and "build" must stay where it is.
 */
typedef struct Anchor
{
	uint64 build; /* AP_BUILD, a checksum of the sources */
	int tranche;
	dsa_handle area;
	dsa_pointer shared;
} Anchor;

ApShared *ap_shared = NULL;
dsa_area *ap_area = NULL;
bool ap_stranded = false;
int (*ap_count_suspects_hook)(void) = NULL;

static ApPass pass;
static int mapped_chunks = 0;
static int steps_taken = 0;

static void
create_segment(Anchor *anchor)
{
	dsa_pointer pointer;
	ApShared *shared;

	if (anchor->tranche == 0)
		anchor->tranche = LWLockNewTrancheId();
	ap_area = dsa_create(anchor->tranche);
	pointer = dsa_allocate0(ap_area, offsetof(ApShared, processes) +
										 sizeof(ApProcess) * MaxBackends);

	shared = dsa_get_address(ap_area, pointer);
	LWLockInitialize(&shared->lock, anchor->tranche);
	LWLockInitialize(&shared->blob_lock, anchor->tranche);
	pg_atomic_init_u64(&shared->blob_bytes, 0);
	for (int i = 0; i < MaxBackends; i++)
		pg_atomic_init_u32(&shared->processes[i].order, 0);
	shared->launcher_proc = AP_NO_PROC;
	shared->created_at = GetCurrentTimestamp();

	/* No server spawns a job per microsecond, so no id is given out twice. */
	shared->next_spawned_id = AP_FIRST_SPAWNED_ID + Max(shared->created_at, 0);

	shared->suspects_due = ap_count_suspects_hook();
	dsa_pin(ap_area);
	anchor->area = dsa_get_handle(ap_area);
	anchor->shared = pointer;
}

static void
report_other_build(void)
{
	ereport(ERROR,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("another build of asyncpool is in use in this server"),
			errhint("Restart the server to finish installing the new build."));
}

/* Finds or makes the anchor.  The caller holds AddinShmemInitLock. */
static Anchor *
find_anchor(void)
{
	MemoryContext caller = CurrentMemoryContext;
	Anchor *volatile anchor = NULL;
	bool found;

	PG_TRY();
	{
		anchor = ShmemInitStruct("asyncpool", sizeof(Anchor), &found);
	}
	PG_CATCH();
	{
		/* That is how the server reports an anchor of another size. */
		if (geterrcode() != ERRCODE_INTERNAL_ERROR)
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		FlushErrorState();
		report_other_build();
	}
	PG_END_TRY();

	if (!found)
		*anchor = (Anchor){.build = AP_BUILD};
	if (anchor->build != AP_BUILD)
		report_other_build();
	return anchor;
}

/*
 * Fails if another build of the library has used shared memory since the server
 * started, and otherwise keeps other builds from doing so.  Takes
 * AddinShmemInitLock.
 */
void
ap_check_build(void)
{
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	(void) find_anchor();
	LWLockRelease(AddinShmemInitLock);
}

/*
 * Sets ap_shared and ap_area, creating the segment if there is none yet.
 * Fails, having touched nothing, if the segment is another build's.  Takes
 * AddinShmemInitLock.
 */
void
ap_attach(void)
{
	MemoryContext caller;
	Anchor *anchor;

	if (ap_shared)
		return;

	caller = MemoryContextSwitchTo(TopMemoryContext);
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	anchor = find_anchor();
	if (DsaPointerIsValid(anchor->shared))
		ap_area = dsa_attach(anchor->area);
	else
		create_segment(anchor);
	LWLockRelease(AddinShmemInitLock);

	LWLockRegisterTranche(anchor->tranche, "AsyncpoolScheduler");
	ap_shared = dsa_get_address(ap_area, anchor->shared);
	dsa_pin_mapping(ap_area);
	pass.scheduler = &ap_shared->scheduler;
	MemoryContextSwitchTo(caller);
}

/*
 * Returns the bytes that count against asyncpool.max_memory.  It may be called
 * without the lock, but is then not exact.
 */
int64
ap_memory_in_use(void)
{
	return ap_shared->scheduler.arena.used +
		   (int64) pg_atomic_read_u64(&ap_shared->blob_bytes);
}

/* Maps the chunks that this process has not seen, until it has that many. */
static void
map_chunks(int count)
{
	ResourceOwner owner = CurrentResourceOwner;

	if (ap_stranded)
		ereport(ERROR,
				errcode(ERRCODE_OUT_OF_MEMORY),
				errmsg("this process could not map the shared memory of asyncpool"));

	/* The current owner may be past releasing a half-made mapping. */
	CurrentResourceOwner = NULL;
	PG_TRY();
	{
		for (; mapped_chunks < count; mapped_chunks++)
			ap_chunks[mapped_chunks] =
				dsa_get_address(ap_area, ap_shared->chunks[mapped_chunks]);
	}
	PG_CATCH();
	{
		CurrentResourceOwner = owner;
		ap_strand();
		PG_RE_THROW();
	}
	PG_END_TRY();
	CurrentResourceOwner = owner;
}

static void
acquire(void)
{
	pass.now = GetCurrentTimestamp();
	pass.tick = ap_tick();
	steps_taken = 0;

	for (;;)
	{
		int spins = SPINS;
		int chunks;

		while (!LWLockConditionalAcquire(&ap_shared->lock, LW_EXCLUSIVE))
		{
			if (--spins == 0)
			{
				LWLockAcquire(&ap_shared->lock, LW_EXCLUSIVE);
				break;
			}
			pg_spin_delay();
		}

		chunks = pass.scheduler->arena.chunks;
		if (likely(chunks == mapped_chunks))
			return;
		LWLockRelease(&ap_shared->lock);
		map_chunks(chunks);
	}
}

static void
release(void)
{
	int launcher = pass.wake_launcher ? ap_shared->launcher_proc : AP_NO_PROC;

	LWLockRelease(&ap_shared->lock);

	while (pass.wake != 0)
	{
		int channel = pg_rightmost_one_pos64(pass.wake);

		pass.wake &= pass.wake - 1;
		for (int proc = channel; proc < MaxBackends; proc += AP_CHANNELS)
		{
			if (ap_shared->processes[proc].listening)
				SetLatch(&GetPGProcByNumber(proc)->procLatch);
		}
	}
	pass.wake_launcher = false;
	if (launcher != AP_NO_PROC && launcher != ap_my_proc())
		SetLatch(&GetPGProcByNumber(launcher)->procLatch);
}

/* Returns whether this process holds the scheduler's lock.  For assertions. */
bool
ap_lock_is_held(void)
{
	return ap_shared != NULL && LWLockHeldByMe(&ap_shared->lock);
}

/*
 * Takes the scheduler's lock, which the caller must not hold, and returns the
 * pass.  Interrupts are held until ap_unlock().  Fails, and strands the
 * process, if a chunk cannot be mapped.
 */
ApPass *
ap_lock(void)
{
	Assert(!ap_lock_is_held());
	acquire();
	HOLD_INTERRUPTS();
	return &pass;
}

static void
add_chunk_relocking(void)
{
	ApArena *arena = &pass.scheduler->arena;
	dsa_pointer chunk;

	ap_unlock();

	/* Leaves room for the chunks that others may be adding just now. */
	if (arena->chunks > AP_MAX_CHUNKS - Min(MaxBackends, AP_MAX_CHUNKS / 8))
		ereport(ERROR,
				errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("too many jobs in shared memory"));
	chunk = dsa_allocate(ap_area, AP_CHUNK_SIZE);

	ap_lock();
	ap_shared->chunks[arena->chunks++] = chunk;
	RESUME_INTERRUPTS();
	release();

	/* Taking the lock again maps the new chunk. */
	ap_lock();
}

/*
 * Like ap_lock(), but also makes sure of room for a few records.  Fails,
 * without the lock, if shared memory runs out.
 */
ApPass *
ap_lock_to_allocate(void)
{
	ap_lock();
	while (!ap_arena_has_room(&pass.scheduler->arena))
		add_chunk_relocking();
	return &pass;
}

/*
 * Like ap_lock_to_allocate(), for records that add to the backlog and so must
 * leave a reserve.  "size" is that of the record, or 0 if there are several.
 */
ApPass *
ap_lock_to_submit(size_t size)
{
	ap_lock();
	while (!ap_arena_has_spare_room(&pass.scheduler->arena, size))
		add_chunk_relocking();
	return &pass;
}

/*
 * Counts a step of a long operation, and now and then releases the lock and
 * takes it again, which can fail as ap_lock() can.  Records without a reference
 * may be gone afterwards.  Without "dispatch", idle workers sleep on until the
 * end, so that they then choose among all the jobs that the operation made
 * ready.
 */
void
ap_relock_if_due(bool dispatch)
{
	bool contended;

	if (++steps_taken < BATCH)
		return;

	if (dispatch)
		ap_dispatch(&pass);
	contended = !proclist_is_empty(&ap_shared->lock.waiters);
	release();

	/* LWLocks are not fair: a sleeper would lose every race against us. */
	if (contended)
		pg_usleep(1);
	acquire();
}

/*
 * Does all the chores on the pass's agenda, calling ap_relock_if_due() as it
 * goes.  The caller holds the lock.
 */
void
ap_finish_chores_relocking(bool dispatch)
{
	while (pass.agenda)
	{
		ap_graph_work(&pass, 4);
		steps_taken += 3;
		ap_relock_if_due(dispatch);
	}
}

/*
 * Ends the pass: finishes its chores, dispatches the pools that it has touched,
 * releases the lock and wakes processes.  With many chores it relocks, and can
 * then fail as ap_lock() can.
 */
void
ap_unlock(void)
{
	ap_finish_chores_relocking(true);
	ap_dispatch(&pass);
#ifdef AP_CHECK_INVARIANTS
	check_scheduler_if_due(pass.scheduler);
#endif
	RESUME_INTERRUPTS();
	release();
}

/*
 * Takes the lock without mapping anything, so it cannot fail and serves a
 * stranded process too.  The caller may use the fields of ApShared, and must
 * not follow a reference into the arena.
 */
void
ap_lock_header(void)
{
	LWLockAcquire(&ap_shared->lock, LW_EXCLUSIVE);
}

/* Releases the lock that ap_lock_header() took, and may wake the launcher. */
void
ap_unlock_header(bool wake_launcher)
{
	pass.wake_launcher |= wake_launcher;
	release();
}

/*
 * Cuts this process off from the arena for good, and has it exit when it next
 * serves interrupts.  If it was in the middle of a long operation, the chores
 * and the dispatching that remain go to the launcher.  The records involved
 * are all ones that it has mapped.  The caller must not hold the lock.
 */
void
ap_strand(void)
{
	ApJob *last = ap_at(pass.agenda);

	if (ap_stranded)
		return;
	ap_stranded = true;

	/* This sends every later ap_lock() to map_chunks(), which refuses. */
	mapped_chunks = -1;

	while (last && last->agenda_next)
		last = ap_at(last->agenda_next);

	ap_lock_header();
	if (last)
	{
		last->agenda_next = ap_shared->orphaned_agenda;
		ap_shared->orphaned_agenda = pass.agenda;
		pass.agenda = 0;
	}
	ap_shared->orphaned_dispatch |= pass.touched > 0;
	while (pass.touched > 0)
		ap_pool_unreference(pass.pools[--pass.touched]);
	ap_unlock_header(true);

	ProcDiePending = InterruptPending = true;
	SetLatch(MyLatch);
}
