/*-------------------------------------------------------------------------
 *
 * rig_crew.c
 *	  Workers, a maintainer and a launcher for the rig.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "rig_crew.h"
#include "rig_session.h"
#include "scheduler/job.h"
#include "scheduler/slots.h"
#include "scheduler/sublane.h"
#include "scheduler/worker.h"

#define STARTUP_TIME (3 * RIG_MILLISECOND)
#define HANG_LIMIT (60 * RIG_SECOND)

Hand crew[CREW_SIZE];

static Process launcher = {.proc = AP_NO_PROC};
static Process maintainer = {.proc = AP_NO_PROC};
static int slot_count;
static int64 staffing_due;

void
crew_open(int slots)
{
	for (int i = 0; i < CREW_SIZE; i++)
		crew[i] = (Hand){.process.proc = RIG_SESSIONS + i};
	slot_count = slots;
	staffing_due = AP_NEVER;
}

void
crew_close(void)
{
	for (int i = 0; i < CREW_SIZE; i++)
	{
		if (crew[i].worker)
			hand_exit(&crew[i]);
	}
}

/* Fails if a worker sleeps on although the scheduler has a use for it. */
void
crew_check_latches(void)
{
	for (const Hand *hand = crew; hand < crew + CREW_SIZE; hand++)
		require(!hand->worker || !hand->asleep ||
					hand->worker->state == AP_WORKER_IDLE ||
					(rig.latches & ap_channel(hand->process.proc)),
				"worker %d was not woken", hand->process.proc);
}

/* The launcher and the maintainer are never left busy. */
static void
unlock_for_good(Process *process)
{
	rig_work(process, PG_INT64_MAX);
	rig_unlock(process);
}

static bool
start_worker(void)
{
	ApPass *pass = rig_lock(&launcher);
	ApWorker *worker;
	Hand *hand = crew;

	ap_slots_begin_round(pass);
	worker = ap_slots_assign(pass, slot_count - rig.scheduler.crew.total);
	ap_slots_end_round(pass);
	if (worker)
	{
		while (hand->worker || rig_is_busy(&hand->process))
			require(++hand < crew + CREW_SIZE, "too many workers");
		hand->worker = worker;
		hand->asleep = false;
	}
	unlock_for_good(&launcher);
	return worker != NULL;
}

/* Runs one cycle of the launcher; returns false if it sleeps on. */
bool
crew_launch(void)
{
	if (!rig.launcher_latch &&
		rig.now < Min(staffing_due, rig.scheduler.launcher_at))
		return false;

	while (ap_job_fire_timer(rig_lock(&launcher)))
		rig_report(&launcher, EVENT_PROGRESS, 0, 0);
	rig.scheduler.launcher_at = ap_job_next_timer(&launcher.pass);
	unlock_for_good(&launcher);

	while (start_worker())
		;
	staffing_due = ap_slots_next_round(rig_lock(&launcher));
	rig.launcher_latch = false;
	return true;
}

void
crew_unpark(void)
{
	for (int count = rig.database->parked.count; count > 0; count--)
	{
		ApJob *job = ap_queued_job(ap_tree_first(&rig.database->parked));

		ap_job_unpark(rig_lock(&maintainer), rig.database);
		rig_report(&maintainer, EVENT_UNPARKED, ap_job_id(job), 0);
	}
	unlock_for_good(&maintainer);
}

static void
finish(Process *process, ApWorker *worker, ApJobState state, int64 retry_at)
{
	ApJob *job = ap_at(worker->job);

	if (state == AP_JOB_OK && rig_row(ap_job_id(job))->spec.waits)
	{
		state = AP_JOB_WAITING;
		rig_row(ap_job_id(job))->work_done = true;
	}
	ap_worker_finish(rig_lock(process), worker, state, retry_at);
	rig_write_row(job);
	if (state == AP_JOB_WAITING)
		rig_conclude(process, EVENT_WAITING, ap_job_id(job), 0);
	else if (ap_state_is_final(state))
		rig_conclude(process, EVENT_FINISHED, ap_job_id(job), state);
	else
		rig_conclude(process, EVENT_POSTPONED, ap_job_id(job), retry_at);
}

/* Has a maintainer end one attempt that was cut off, if any is due. */
void
crew_write_off(ApJobState state, int64 retry_at)
{
	ApPass *pass = rig_lock(&maintainer);
	ApWorker *worker = ap_worker_create(pass, rig.database, NULL);
	ApJob *job = ap_worker_take_cut_off(pass, worker);

	if (job)
	{
		rig_report(&maintainer, EVENT_WRITING_OFF, ap_job_id(job), 0);
		finish(&maintainer, worker, state, retry_at);
	}
	ap_worker_destroy(pass, worker, AP_CUTOFF_NONE);
	unlock_for_good(&maintainer);
}

static void
take(Hand *hand)
{
	ApLane *lane = ap_at(hand->worker->lane);
	ApJob *front = ap_lane_front(lane);
	ApPass *pass = rig_lock(&hand->process);
	bool stale = front && ap_job_limiter(front, pass->tick);
	ApJob *job = ap_worker_take(pass, hand->worker);

	hand->asleep = hand->worker->state == AP_WORKER_IDLE;
	if (job || (hand->worker->state == AP_WORKER_AWAKE && !stale))
		rig_report(&hand->process, EVENT_CHOSEN, ap_job_id(job ? job : front),
				   job != NULL);
	rig_unlock(&hand->process);
}

/* Takes a worker that has no job one step further; false if it cannot act. */
bool
hand_ask(Hand *hand)
{
	ApWorker *worker = hand->worker;
	uint64 channel = ap_channel(hand->process.proc);

	if (worker->state == AP_WORKER_STARTING)
	{
		if (rig.now < worker->launched_at + STARTUP_TIME)
			return false;
		worker->proc = hand->process.proc;
		ap_worker_set_state(rig_lock(&hand->process), worker, AP_WORKER_AWAKE);
		rig_unlock(&hand->process);
		return true;
	}
	if (hand->asleep && !(rig.latches & channel))
		return false;

	rig.latches &= ~channel;
	if (worker->state == AP_WORKER_LEAVING)
		hand_exit(hand);
	else
		take(hand);
	return true;
}

void
hand_finish(Hand *hand, ApJobState state, int64 retry_at)
{
	finish(&hand->process, hand->worker, state, retry_at);
}

void
hand_put_back(Hand *hand, bool park)
{
	int64 id = ap_job_id(ap_at(hand->worker->job));

	ap_worker_put_back(rig_lock(&hand->process), hand->worker, park);
	rig_conclude(&hand->process, EVENT_PUT_BACK, id, park);
}

/* Has the worker's job begin to wait for other jobs, or try to go on. */
void
hand_toggle_waiting(Hand *hand)
{
	ApPass *pass = rig_lock(&hand->process);

	if (hand->worker->state != AP_WORKER_WAITING)
		ap_worker_set_state(pass, hand->worker, AP_WORKER_WAITING);
	else
		(void) ap_worker_resume(pass, hand->worker);
	rig_unlock(&hand->process);
}

void
hand_exit(Hand *hand)
{
	ApJob *job = ap_at(hand->worker->job);

	ap_worker_destroy(rig_lock(&hand->process), hand->worker, AP_CUTOFF_LOST);
	hand->worker = NULL;
	rig_conclude(&hand->process, job ? EVENT_LOST : EVENT_PROGRESS,
				 job ? ap_job_id(job) : 0, 0);
}

static bool
act(Hand *hand)
{
	ApJob *job = ap_at(hand->worker->job);
	const JobSpec *spec;

	if (job == NULL)
		return hand_ask(hand);
	spec = &rig_row(ap_job_id(job))->spec;
	if (hand->worker->state == AP_WORKER_WAITING ||
		rig.now < hand->worker->job_started_at + spec->duration)
		return false;
	hand_finish(hand, spec->fails ? AP_JOB_FAILED : AP_JOB_OK, 0);
	return true;
}

/* Lets that much time pass, in which jobs do as their specs say. */
void
crew_run(int64 duration)
{
	for (int64 end = rig.now + duration; rig.now < end;)
	{
		bool acted = crew_launch();

		for (int i = 0; i < CREW_SIZE; i++)
			acted |= crew[i].worker && act(&crew[i]);
		if (!acted)
			rig.now += RIG_MILLISECOND;
	}
}

static bool
has_prospects(void)
{
	ap_tree_foreach(ApPool, pool, &rig.database->pools)
	{
		if (pool->jobs[AP_JOB_READY] > 0 || pool->jobs[AP_JOB_DELAYED] > 0 ||
			pool->crew.in[AP_WORKER_RUNNING] > 0)
			return true;
	}
	return false;
}

/* Runs every job that needs nothing but workers and time; false on a hang. */
bool
crew_drain(void)
{
	int64 limit = rig.now + HANG_LIMIT;

	while (has_prospects() && rig.now < limit)
		crew_run(RIG_MILLISECOND);
	return !has_prospects();
}
