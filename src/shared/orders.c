/*-------------------------------------------------------------------------
 *
 * orders.c
 *	  Interrupting a running job.
 *
 * A bare SIGINT could land on the worker's next job, and PL/pgSQL can catch
 * the error that it causes.  So the decision is a word in shared memory, set
 * anew for each job, and the signal only says "look".  The worker closes the
 * word just before it commits; whoever changes it first wins.
 *
 * The launcher sends all signals, repeats them, and in the end terminates a
 * worker whose job will not stop.  It also keeps the jobs' time limits, on
 * the monotonic clock.
 *
 * The word is atomic.  The scheduler's lock guards a process's other fields,
 * but a worker may read its own deadline without it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <signal.h>

#include "base/clock.h"
#include "miscadmin.h"
#include "scheduler/pool.h"
#include "shared/orders.h"
#include "shared/segment.h"
#include "storage/ipc.h"
#include "storage/latch.h"

#define REPEAT_INTERVAL 50000
#define PATIENCE USECS_PER_SEC

static bool
is_interruption(ApOrder order)
{
	return order == AP_ORDER_CANCEL || order == AP_ORDER_TIME_OUT ||
		   order == AP_ORDER_EVICT;
}

static bool
change_order(ApProcess *process, ApOrder from, ApOrder to)
{
	uint32 expected = from;

	return pg_atomic_compare_exchange_u32(&process->order, &expected, to);
}

/*
 * Tells a running job to stop, and has the launcher signal its worker.  Does
 * nothing if the job is already making its last commit.  The caller holds the
 * lock.
 */
void
ap_order_cancel(ApPass *pass, ApJob *job)
{
	ApProcess *process =
		&ap_shared->processes[((ApWorker *) ap_at(job->worker))->proc];

	if (change_order(process, AP_ORDER_RUN, AP_ORDER_CANCEL) ||
		change_order(process, AP_ORDER_TIME_OUT, AP_ORDER_CANCEL) ||
		change_order(process, AP_ORDER_EVICT, AP_ORDER_CANCEL))
		pass->wake_launcher = true;
}

/*
 * Returns true if that worker's job has been told to stop, and so will end soon
 * whatever it is waiting for.  Needs no lock.
 */
bool
ap_order_is_stopping(int proc)
{
	return is_interruption(
		pg_atomic_read_u32(&ap_shared->processes[proc].order));
}

/* Returns the signal that a running worker is due, or 0. */
static int
due_signal(ApProcess *process, int64 tick, int64 *next_tick)
{
	if (tick >= process->deadline_tick)
		change_order(process, AP_ORDER_RUN, AP_ORDER_TIME_OUT);
	else
		*next_tick = Min(*next_tick, process->deadline_tick);

	if (!is_interruption(pg_atomic_read_u32(&process->order)) ||
		process->terminated)
		return 0;
	*next_tick = Min(*next_tick, tick + REPEAT_INTERVAL);
	if (process->interrupted_tick == 0)
		process->interrupted_tick = tick;

	/* Seeing this, the worker takes no other job for the signal to hit. */
	process->terminated = tick - process->interrupted_tick >= PATIENCE;
	return process->terminated ? SIGTERM : SIGUSR2;
}

/*
 * Times out the jobs that are overdue, and signals the workers whose jobs are
 * to stop.  Returns the tick at which the launcher is to call it again.  Takes
 * the lock.
 */
int64
ap_orders_enforce(void)
{
	int64 next_tick = AP_NEVER;
	int *pids = palloc(sizeof(int) * max_worker_processes);
	int *signals = palloc(sizeof(int) * max_worker_processes);
	int count = 0;
	ApPass *pass = ap_lock();

	ap_tree_foreach(ApWorker, worker, &pass->scheduler->workers)
	{
		if (worker->job)
		{
			ApProcess *process = &ap_shared->processes[worker->proc];

			pids[count] = process->pid;
			signals[count] = due_signal(process, pass->tick, &next_tick);
			count += signals[count] != 0;
		}
	}
	ap_unlock();

	for (int i = 0; i < count; i++)
	{
		/* Like pg_terminate_backend(), end the job's programs too. */
		if (signals[i] != SIGTERM || kill(-pids[i], SIGTERM) != 0)
			(void) kill(pids[i], signals[i]);
	}
	return next_tick;
}

static void
handle_order(SIGNAL_ARGS)
{
	int saved_errno = errno;

	if (!proc_exit_inprogress && is_interruption(ap_order_current()))
	{
		InterruptPending = true;
		QueryCancelPending = true;
		SetLatch(MyLatch);

		/*
		 * Stop the program of a COPY, as statement_timeout does.  Our own share
		 * of this signal arrives at once, so it cannot hit the next job.
		 */
		(void) kill(-MyProcPid, SIGINT);
	}
	errno = saved_errno;
}

/*
 * Makes this new worker or maintainer ready to be signaled.  The caller holds
 * the lock.
 */
void
ap_orders_listen(void)
{
	ApProcess *process = ap_my_process();

	Assert(ap_lock_is_held());
	process->pid = MyProcPid;
	process->terminated = false;
	pqsignal(SIGUSR2, handle_order);
}

/*
 * Sets the order for the job that this process has just taken, with no time
 * limit.  The caller holds the lock.
 */
void
ap_order_begin(ApOrder order)
{
	ApProcess *process = ap_my_process();

	Assert(ap_lock_is_held());
	pg_atomic_write_u32(&process->order, order);
	process->deadline_tick = AP_NEVER;
	process->interrupted_tick = 0;
}

/*
 * Gives this worker's job at most that many microseconds from now.  Takes the
 * lock.
 */
void
ap_order_set_timeout(int64 timeout)
{
	ApPass *pass = ap_lock();

	ap_my_process()->deadline_tick =
		Min(ap_my_process()->deadline_tick, pass->tick + timeout);
	ap_launcher_call_by(pass, pass->now + timeout);
	ap_unlock();
}

/*
 * Tells this worker's job to stop for lack of a place, unless it has been told
 * to already, and interrupts it without waiting for a signal.  This raises no
 * error.  Takes the lock.
 */
void
ap_order_evict(void)
{
	ApPass *pass = ap_lock();

	if (change_order(ap_my_process(), AP_ORDER_RUN, AP_ORDER_EVICT))
		pass->wake_launcher = true;
	ap_unlock();
	if (is_interruption(ap_order_current()))
		InterruptPending = QueryCancelPending = true;
}

/*
 * Returns what this process's job has been told.  It needs no lock, and is safe
 * in a signal handler.
 */
ApOrder
ap_order_current(void)
{
	return pg_atomic_read_u32(&ap_my_process()->order);
}

/*
 * Raises an error if this worker's job has been told to stop.  With "close",
 * which is for just before the last commit, it also checks the time limit, and
 * makes sure that no later order reaches the job.  The caller must not hold the
 * lock.
 */
void
ap_order_obey(bool close)
{
	ApProcess *process = ap_my_process();

	/* The launcher may be late, or away. */
	if (close && process->deadline_tick != AP_NEVER &&
		ap_tick() >= process->deadline_tick)
		change_order(process, AP_ORDER_RUN, AP_ORDER_TIME_OUT);
	if (close)
		change_order(process, AP_ORDER_RUN, AP_ORDER_NONE);
	if (ap_order_current() != (close ? AP_ORDER_NONE : AP_ORDER_RUN))
		ereport(ERROR,
				errcode(ERRCODE_QUERY_CANCELED),
				errmsg("canceling job"));
}

/*
 * Makes sure that no later order reaches this process's job, drops a pending
 * cancel, and returns what the job had been told.  Needs no lock.
 */
ApOrder
ap_order_withdraw(void)
{
	ApOrder order =
		pg_atomic_exchange_u32(&ap_my_process()->order, AP_ORDER_NONE);

	QueryCancelPending = false;
	return order;
}
