/*-------------------------------------------------------------------------
 *
 * neighbours.c
 *	  Measuring the client sessions that pools give way to.
 *
 * A client is a regular backend of any database, or a parallel worker of one.
 * The launcher looks at them only while it is measuring a pool that gives way.
 * It reads their PGPROCs without a lock, as pg_stat_activity reads wait events;
 * a stale value spoils one probe.  All that is kept here is the launcher's own.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/clock.h"
#include "miscadmin.h"
#include "process/host.h"
#include "process/neighbours.h"
#include "shared/segment.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

/* The least time between looks, and between readings of a client's times */
#define LOOK_INTERVAL 5000
#define READING_INTERVAL 50000

/* Clients read at one look; each can cost ten microseconds. */
#define MAX_READINGS 64

/* After this long without a look, what we knew is of no use. */
#define LONGEST_GAP (USECS_PER_SEC / 2)

typedef struct Client
{
	int pid;
	int64 read_tick; /* 0 until it has been read */
	ApProcessTimes times;
	ApClientLoad load; /* between the last two readings */
} Client;

/*
 * Returns whether a process with this wait event waits for WAL or I/O.  Needs
 * no lock.
 */
bool
ap_is_storage_wait(uint32 wait_event)
{
	int lock = (int) (wait_event ^ PG_WAIT_LWLOCK);

	if ((wait_event & AP_WAIT_CLASS_MASK) == PG_WAIT_LWLOCK)
		return lock == LWTRANCHE_WAL_INSERT || lock == WALWriteLock->tranche ||
			   lock == WALBufMappingLock->tranche;
	return (wait_event & AP_WAIT_CLASS_MASK) == PG_WAIT_IO ||
		   wait_event == WAIT_EVENT_BUFFER_IO;
}

/* Returns the pid of the client that has this PGPROC, or 0 if none has. */
static int
client_pid(const volatile PGPROC *proc)
{
	const PGPROC *leader = proc->lockGroupLeader;

	if (ap_proc_number(leader ? leader : (const PGPROC *) proc) >=
		MaxConnections)
		return 0;

	/* Unlike proc->pid, this is cleared at exit in every version. */
	return proc->procLatch.owner_pid;
}

static void
read_client(Client *client, int64 tick)
{
	ApProcessTimes times = ap_host_process_times(client->pid, client->times);
	double seconds = (double) (tick - client->read_tick) / USECS_PER_SEC;

	if (client->read_tick != 0)
		client->load = (ApClientLoad){
			Max(times.running - client->times.running, 0) / seconds,
			Max(times.starved - client->times.starved, 0) / seconds};
	client->times = times;
	client->read_tick = tick;
}

/*
 * Returns what clients are doing: how many wait for WAL or I/O at this moment,
 * and their recent use of processors.  If there are many, they are read in
 * turn, and the others count as before.  The caller must not hold the lock.
 */
ApClientLoad
ap_neighbours_look(void)
{
	static Client *clients = NULL; /* by proc */
	static ApClientLoad load;
	static int64 looked_tick = 0;
	static int next = 0;
	int64 tick = ap_tick();
	int first = next;
	int readings = 0;

	if (tick - looked_tick < LOOK_INTERVAL)
		return load;
	if (clients == NULL)
		clients = MemoryContextAllocZero(TopMemoryContext,
										 sizeof(Client) * MaxBackends);
	else if (tick - looked_tick > LONGEST_GAP)
		memset(clients, 0, sizeof(Client) * MaxBackends);
	looked_tick = tick;

	load = (ApClientLoad){0};
	for (int i = 0; i < MaxBackends; i++)
	{
		int number = (first + i) % MaxBackends;
		const volatile PGPROC *proc = GetPGProcByNumber(number);
		Client *client = &clients[number];
		int pid = client_pid(proc);

		if (pid != client->pid)
			*client = (Client){pid};
		if (pid == 0)
			continue;
		if (readings < MAX_READINGS &&
			tick - client->read_tick >= READING_INTERVAL)
		{
			read_client(client, tick);
			readings++;
			next = number + 1;
		}
		load.running += client->load.running;
		load.starved += client->load.starved;
		load.storing += ap_is_storage_wait(proc->wait_event_info);
	}
	return load;
}
