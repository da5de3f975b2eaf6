/*-------------------------------------------------------------------------
 *
 * staffing.c
 *	  Starting workers, maintainers and checkers where they are needed.
 *
 * A child frees its own record when it exits.  The launcher keeps a handle for
 * each, only to learn of one that never started, and of when the postmaster
 * has really freed a slot.
 *
 * All of this runs in the launcher.  A function that needs the scheduler's lock
 * takes it, unless it is given an ApPass.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/settings.h"
#include "commit/database.h"
#include "nodes/pg_list.h"
#include "process/discovery.h"
#include "process/maintenance.h"
#include "process/staffing.h"
#include "scheduler/condition.h"
#include "scheduler/pool.h"
#include "scheduler/slots.h"
#include "scheduler/worker.h"
#include "shared/launch.h"
#include "shared/segment.h"
#include "utils/memutils.h"

/* How many maintainers may run at once, in the whole server */
#define MAX_MAINTAINERS 2

/* How long to wait after being refused a slot, unless a child exits sooner */
#define REFUSAL_PAUSE (USECS_PER_SEC / 10)

#define COMPLAINT_INTERVAL (10 * USECS_PER_MINUTE)

/* How long a checker may take to connect and answer before it is terminated */
#define CHECKER_PATIENCE (3 * AP_CONDITION_TIME_LIMIT)

typedef enum ChildKind
{
	CHILD_WORKER,
	CHILD_MAINTAINER,
	CHILD_CHECKER
} ChildKind;

typedef struct Child
{
	BackgroundWorkerHandle *handle;
	int64 number; /* as in ApLaunch */
	ChildKind kind;
} Child;

/* The checker for one line of conditions */
typedef struct Checker
{
	const Child *child; /* NULL if there is none now */
	int64 started_tick;
	int64 next_tick; /* none is started before this */
} Checker;

static Checker checkers[AP_CONDITION_LINES];

/* In TopMemoryContext */
static List *children = NIL;

static int maintainers = 0;
static int64 refused_until = 0;

/* Is a maintainer on one of the visits that discovery.c asks for? */
static bool
is_visiting(void)
{
	ListCell *cell;

	foreach(cell, children)
	{
		if (((Child *) lfirst(cell))->number == 0)
			return true;
	}
	return false;
}

/*
 * Frees the records of the workers that an earlier launcher asked for and that
 * have not started.  A new launcher calls it once.  Takes the lock.
 */
void
ap_staffing_init(void)
{
	ApPass *pass = ap_lock();
	ApWorker *next;

	for (ApWorker *worker = ap_tree_first(&pass->scheduler->workers); worker;
		 worker = next)
	{
		next = ap_tree_next(&worker->node);
		if (worker->proc == AP_NO_PROC)
			ap_worker_destroy(pass, worker, AP_CUTOFF_NONE);
	}
	ap_unlock();
}

/*
 * Frees a record if no process has taken it up.  With "blame", that counts as a
 * failure to start.
 */
static void
abandon(int64 number, bool blame)
{
	ApPass *pass = ap_lock();
	ApWorker *worker =
		ap_tree_find(&pass->scheduler->workers, ap_key(number, 0));

	if (worker && worker->proc == AP_NO_PROC)
	{
		ApLane *lane = ap_at(worker->lane);

		if (blame)
			ap_worker_note_failure(pass, worker, NULL);
		ap_worker_destroy(pass, worker, AP_CUTOFF_NONE);

		/* A lane that was refused a slot stays first in line for the next. */
		if (lane && !blame)
			lane->served_tick = 0;
	}
	ap_unlock();
}

/* Notes that a checker has stopped, perhaps without giving a verdict. */
static void
forget_checker(const Child *child)
{
	static const ApCause lost = {ERRCODE_INTERNAL_ERROR,
								 "the process that was to run the query died"};
	Checker *checker = checkers;
	ApPass *pass;
	ApPool *pool;

	while (checker->child != child)
		checker++;
	checker->child = NULL;

	pass = ap_lock();
	pool = ap_condition_find(pass, child->number, checker->started_tick);
	if (pool)
		ap_condition_report_loss(pass, pool, &lost);

	/* Leave a scarce slot to the workers for as long as the checker had it. */
	if (pass->scheduler->out_of_slots)
		checker->next_tick = 2 * pass->tick - checker->started_tick;
	ap_unlock();
}

/* Forgets the children that have stopped. */
static void
reap(void)
{
	ListCell *cell;

	foreach(cell, children)
	{
		Child *child = lfirst(cell);
		pid_t pid;

		if (GetBackgroundWorkerPid(child->handle, &pid) != BGWH_STOPPED)
			continue;
		if (child->kind == CHILD_CHECKER)
			forget_checker(child);
		else
			abandon(child->number, true);
		maintainers -= child->kind == CHILD_MAINTAINER;
		refused_until = 0;
		pfree(child->handle);
		pfree(child);
		children = foreach_delete_current(children, cell);
	}
}

static void
note_refusal(void)
{
	static int64 next_complaint = 0;
	ApPass *pass = ap_lock();
	int64 tick = pass->tick;

	/*
	 * If a child is just exiting, its slot will be free soon, and we will hear.
	 */
	bool expected = list_length(children) > pass->scheduler->workers.count;

	pass->scheduler->start_failures += !expected;
	ap_unlock();

	refused_until = tick + REFUSAL_PAUSE;
	if (!expected && tick >= next_complaint)
	{
		next_complaint = tick + COMPLAINT_INTERVAL;
		ereport(LOG,
				errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("asyncpool is out of background worker slots, and will share those that it has"),
				errhint("Consider increasing max_worker_processes."));
	}
}

/* Asks the postmaster for a process; returns NULL if it has no slot. */
static const Child *
start(ApLaunch launch, ChildKind kind)
{
	static const char *const types[] = {"worker", "maintenance", "checker"};
	static const char *const names[] = {"worker", "maintainer", "checker"};
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	BackgroundWorkerHandle *handle = ap_launch_process(launch, types[kind]);
	Child *child = NULL;

	if (handle)
	{
		child = palloc(sizeof(Child));
		*child = (Child){handle, launch.number, kind};
		children = lappend(children, child);
		maintainers += kind == CHILD_MAINTAINER;
	}
	MemoryContextSwitchTo(caller);

	elog(DEBUG1, "asyncpool launcher %s a %s for database %u, role %u",
		 handle ? "is starting" : "was refused a slot for", names[kind],
		 launch.database, launch.role);
	if (handle == NULL)
	{
		abandon(launch.number, false);
		note_refusal();
	}
	return child;
}

static ApLaunch
launch_for(const ApWorker *worker)
{
	ApLane *lane = ap_at(worker->lane);

	return (ApLaunch){ap_worker_number(worker),
					  ap_database_oid(ap_at(worker->database)),
					  lane ? ap_lane_role(lane) : InvalidOid};
}

/*
 * Of the databases that need a maintainer and may have one now, returns the one
 * that had one longest ago, or NULL.  Wakes maintainers that have work, and
 * brings *next_tick forward to when another database may have one.
 */
static ApDatabase *
most_neglected(ApPass *pass, int64 *next_tick)
{
	ApDatabase *neglected = NULL;

	ap_tree_foreach(ApDatabase, database, &pass->scheduler->databases)
	{
		if (!ap_maintenance_is_due(pass, database))
			continue;
		if (database->maintainer)
			ap_database_call_maintainer(pass, database);
		else if (database->maintain_tick > pass->tick)
			*next_tick = Min(*next_tick, database->maintain_tick);
		else if (neglected == NULL ||
				 database->maintain_tick < neglected->maintain_tick)
			neglected = database;
	}
	return neglected;
}

/*
 * Tries to start one maintainer, and returns false if there was nothing to try.
 * Sets *lacks_slot if one is needed but the postmaster has just refused us.
 */
static bool
start_maintainer(int64 *next_tick, bool *lacks_slot)
{
	ApPass *pass = ap_lock_to_allocate();
	ApDatabase *database = most_neglected(pass, next_tick);
	bool wanted = database != NULL || OidIsValid(ap_discovery_next());
	ApLaunch launch = {0};

	pass->scheduler->maintainer_wanted = wanted;
	wanted &= maintainers < MAX_MAINTAINERS;
	*lacks_slot = wanted && pass->tick < refused_until;
	if (wanted && !*lacks_slot && database)
	{
		database->maintain_tick = pass->tick;
		launch = launch_for(ap_worker_create(pass, database, NULL));
	}
	ap_unlock();
	if (!wanted || *lacks_slot)
		return false;

	if (database)
		start(launch, CHILD_MAINTAINER);
	else if (start((ApLaunch){.database = ap_discovery_next()},
				   CHILD_MAINTAINER))
		ap_discovery_advance();
	return true;
}

/*
 * Starts a checker for a line of conditions if one is due, or terminates one
 * that is overdue.  Brings *next_tick forward to when to look again.  Returns
 * true if a checker is needed but the postmaster has just refused us.
 */
static bool
staff_line(int line, int64 *next_tick)
{
	Checker *checker = &checkers[line];
	int64 tick = ap_tick();
	ApLaunch launch = {0};
	int64 due_tick;
	ApPass *pass;
	ApPool *pool;

	if (checker->child)
	{
		if (tick >= checker->started_tick + CHECKER_PATIENCE)
			TerminateBackgroundWorker(checker->child->handle);
		return false;
	}

	pass = ap_lock();
	tick = pass->tick;
	pool = ap_condition_next(pass, line, &due_tick);
	if (pool)
		launch = (ApLaunch){ap_pool_number(pool),
							ap_database_oid(ap_pool_database(pool)),
							pool->config.condition_role};
	ap_unlock();

	due_tick = Max(due_tick, checker->next_tick);
	if (pool == NULL || due_tick > tick)
	{
		*next_tick = Min(*next_tick, due_tick);
		return false;
	}
	checker->started_tick = tick;
	if (tick >= refused_until)
		checker->child = start(launch, CHILD_CHECKER);
	return checker->child == NULL;
}

/*
 * Makes one round of slots.c, and tries to start the worker that it chooses.
 * Returns false if it chose none.  "other_lacks_slot" says that a maintainer or
 * a checker is waiting for a slot.
 */
static bool
start_worker(bool other_lacks_slot)
{
	ApPass *pass = ap_lock_to_allocate();
	int surplus = pass->scheduler->crew.total - ap_max_workers();
	int leaving = pass->scheduler->crew.in[AP_WORKER_LEAVING];
	ApLaunch launch = {0};
	ApWorker *worker;
	int dismissed;

	ap_slots_begin_round(pass);
	for (int owed = Max(surplus, 0) + other_lacks_slot; owed > 0; owed--)
		ap_slots_reclaim(pass, 0);
	worker = ap_slots_assign(pass, pass->tick < refused_until ? 0 : -surplus);
	if (worker)
		launch = launch_for(worker);
	ap_slots_end_round(pass);
	dismissed = pass->scheduler->crew.in[AP_WORKER_LEAVING] - leaving;
	ap_unlock();

	if (dismissed > 0)
		elog(
			DEBUG1,
			"asyncpool launcher dismissed %d of the idle workers, to make room",
			dismissed);
	if (worker)
		start(launch, CHILD_WORKER);
	return worker != NULL;
}

/*
 * Starts the processes that are needed and can be had, and returns the tick at
 * which to be called again.  The launcher calls it without the lock.
 */
int64
ap_staffing_start_processes(void)
{
	int64 next_tick = AP_NEVER;
	bool lacks_slot;
	ApPass *pass;

	reap();
	if (!is_visiting())
		ap_discovery_repeat_if_incomplete();
	ap_discovery_notice_drops();
	while (start_maintainer(&next_tick, &lacks_slot))
		;
	for (int line = 0; line < AP_CONDITION_LINES; line++)
		lacks_slot |= staff_line(line, &next_tick);
	while (start_worker(lacks_slot))
		;

	pass = ap_lock();
	next_tick = ap_earlier(next_tick, ap_slots_next_round(pass));
	ap_unlock();
	return next_tick;
}
