/*-------------------------------------------------------------------------
 *
 * test_model.c
 *	  Holds the scheduler's core to a naive model, under random operations.
 *
 * "test_model.bin FIRST [LAST]" runs other seeds; given one, it lists the
 * events.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres_fe.h"

#include "common/pg_prng.h"
#include "invariants.h"
#include "model.h"
#include "rig_crew.h"
#include "rig_session.h"
#include "scheduler/pool.h"
#include "scheduler/run.h"
#include "tap.h"

#define SEEDS 400
#define OPERATIONS 700
#define MAX_DEPENDENCIES 4

/* A job can use up a second number, for its turn. */
#define MAX_JOBS (MODEL_JOBS / 2 - 1)

/* Each seed has its own mix, so that some are thick with what others lack. */
typedef struct Mix
{
	int pools;
	int roles;
	int sessions;
	bool groups;
	bool limits;

	/* Percentages */
	int lag;
	int dependencies;
	int keys;
	int spawns;
	int failures;
	int control;
	int families;
	int deadlines;
	int signals;
	int alterations;
	int prepares;
} Mix;

static pg_prng_state prng;
static Mix mix;
static Session sessions[RIG_SESSIONS];
static int64 ids[MAX_JOBS];
static int id_count;

static bool verbose;
static int64 events_of_kind[EVENT_LOST + 1];
static int64 interleaved; /* operations that met another pass's agenda */

static int
below(int limit)
{
	return (int) pg_prng_uint64_range(&prng, 0, limit - 1);
}

static bool
chance(int percent)
{
	return below(100) < percent;
}

static int64
around_now(void)
{
	return rig.now + (below(12) - 2) * RIG_MILLISECOND;
}

static void
observe(const Event *event)
{
	if (verbose)
		diag("event %d: proc %d, job %d, value %lld", event->kind, event->proc,
			 rig_number(event->id), (long long) event->value);
	events_of_kind[event->kind]++;
	model_observe(event);
}

static bool
is_visible(const Session *session, int64 id)
{
	const ApJob *job = rig_job(id);

	if (job && job->state == AP_JOB_NEW)
		return job->holder == session->process.proc;
	return job ? !job->removed : !ap_id_is_spawned(id) && !rig_row(id)->removed;
}

/* The place in "ids" of a job that the session can name, mostly a recent one */
static int
pick_job(const Session *session)
{
	int i;

	if (id_count == 0)
		return -1;
	i = id_count - 1 - below(chance(75) ? Min(id_count, 8) : id_count);
	return is_visible(session, ids[i]) ? i : -1;
}

/* The parent that a job would get from one of those that are running, or 0 */
static int64
pick_parent(void)
{
	for (int first = below(CREW_SIZE), i = 0; i < CREW_SIZE; i++)
	{
		const ApWorker *worker = crew[(first + i) % CREW_SIZE].worker;

		if (worker && worker->job)
		{
			int64 id = ap_job_id(ap_at(worker->job));

			return rig_row(id)->spec.waits ? id : rig_row(id)->spec.parent;
		}
	}
	return 0;
}

static void
submit(Session *session)
{
	int64 dependencies[MAX_DEPENDENCIES];
	JobSpec spec = {.dependencies = dependencies};
	int64 number = rig.database->next_id;
	int64 id;

	spec.pool = below(mix.pools);
	spec.role = 1 + below(mix.roles);
	spec.group = mix.groups ? below(RIG_GROUPS) : 0;
	spec.priority = chance(50) ? below(7) - 2 : 0;
	spec.run_if = chance(35) ? (ApRunIf) below(3) : AP_RUN_IF_OK;
	spec.run_at = chance(15) ? around_now() : 0;
	spec.notifies = chance(30);
	spec.spawn = chance(mix.spawns);
	spec.serial_key = !spec.spawn && chance(mix.keys) ? 1 + below(2) : 0;
	spec.expects = !spec.spawn && chance(mix.signals);
	spec.dedupe_key =
		!spec.spawn && !spec.expects && chance(mix.keys) ? 1 + below(2) : 0;
	spec.waits = !spec.spawn && !spec.expects && chance(mix.families);
	spec.parent = !spec.spawn && mix.families > 0 ? pick_parent() : 0;
	if (!spec.spawn && chance(mix.deadlines))
		spec.allowance = (1 + below(40)) * RIG_MILLISECOND;

	/* A child that waits only for its siblings cannot close a cycle. */
	if (spec.parent != 0)
		spec.serial_key = 0;

	for (int tries = 0; tries < MAX_DEPENDENCIES; tries++)
	{
		int i = chance(mix.dependencies) ? pick_job(session) : -1;

		if (i >= 0 && spec.parent != 0 &&
			rig_row(ids[i])->spec.parent != spec.parent)
			continue;
		if (i >= 0 && (spec.spawn ? rig_inspect(ids[i]).state != AP_JOB_NEW :
									!ap_id_is_spawned(ids[i])))
			dependencies[spec.dependency_count++] = ids[i];
	}

	id = session_submit(session, spec);
	if (rig_number(id) == number)
		ids[id_count++] = id;
}

/* Like retry(), takes in the jobs that were canceled because of this one. */
static void
retry(Session *session, int64 id)
{
	if (!session_retry(session, id) || chance(25))
		return;
	for (int i = id_count - 1; i >= 0; i--)
	{
		if (is_visible(session, ids[i]) && rig_inspect(ids[i]).cause == id)
			session_retry(session, ids[i]);
	}
}

static void
alter(Session *session, int64 id)
{
	int parts = 1 + below(ALTER_RUN_AT | ALTER_PRIORITY | ALTER_POOL);
	JobSpec spec = {0};

	spec.run_at = chance(50) ? around_now() : 0;
	spec.priority = below(12) - 4;
	spec.pool = below(mix.pools);
	session_alter(session, id, parts, spec);
}

static void
control(Session *session)
{
	int i = pick_job(session);
	int roll = below(100);

	if (i < 0)
		return;
	if (chance(mix.alterations))
		alter(session, ids[i]);
	else if (rig_row(ids[i])->spec.expects && chance(50))
		session_signal(session, ids[i]);
	else if (roll < 5)
		session_await(session, ids[i]);
	else if (roll < 25)
		session_prioritize(session, ids[i], below(12));
	else if (roll < 45)
		session_cancel(session, ids[i], false);
	else if (roll < 50)
		session_cancel(session, ids[i], true);
	else
		retry(session, ids[i]);
}

static void
commit_or_prepare(Session *session)
{
	bool prepares = chance(mix.prepares);

	/* Pins are rare, so a transaction that has one is prepared if it can be. */
	for (int i = 0; i < session->log.count; i++)
		prepares |= session->log.actions[i].kind == AP_ACTION_PIN;
	for (int i = 0; prepares && i < mix.sessions; i++)
	{
		if (session_prepare(session, &sessions[i]))
			return;
	}
	session_begin_commit(session);
}

static void
end_prepared(Session *keeper)
{
	if (chance(70))
		session_begin_commit(keeper);
	else
		session_begin_rollback(keeper, 0);
}

static void
use_session(Session *session)
{
	int roll = below(100);

	if (session_is_busy(session))
		session_resume(session);
	else if (session->prepared)
		end_prepared(session);
	else if (roll < 22)
		commit_or_prepare(session);
	else if (roll < 26)
		session_begin_rollback(session,
							   chance(50) ? 0 : below(session->log.count + 1));
	else if (roll < 32)
		session_record(session);
	else if (roll < 42 && rig.database->ending.count > 0)
		session_end_job(session);
	else if (id_count == MAX_JOBS || chance(mix.control))
		control(session);
	else
		submit(session);

	while (session_is_busy(session) && !chance(mix.lag / 2))
		session_resume(session);
}

static ApJobState
bad_outcome(void)
{
	static const ApJobState outcomes[] = {AP_JOB_FAILED, AP_JOB_FAILED,
										  AP_JOB_CANCELED, AP_JOB_DELAYED};

	return outcomes[below(lengthof(outcomes))];
}

static void
use_hand(Hand *hand)
{
	int roll = below(100);

	if (rig_is_busy(&hand->process))
		rig_unlock(&hand->process);
	else if (hand->worker == NULL)
		return;
	else if (roll < 4)
		hand_exit(hand);
	else if (hand->worker->job == 0)
		hand_ask(hand);
	else if (roll < 8 || hand->worker->state == AP_WORKER_WAITING)
	{
		hand_toggle_waiting(hand);
		if (hand->worker->state == AP_WORKER_RUNNING)
			model_resume(ap_job_id(ap_at(hand->worker->job)));
	}
	else if (roll < 18)
		hand_put_back(hand, chance(40));
	else if (roll < 70)
		hand_finish(hand, chance(mix.failures) ? bad_outcome() : AP_JOB_OK,
					around_now());
}

static void
configure(int pool, bool stopped)
{
	ApPoolConfig config = rig_fixed_pool(1 + below(3));

	config.max_workers += below(3);
	config.stopped = stopped;
	rig_configure(pool, config);
}

/* Limits the group or role with that number from 0, or for RIG_GROUPS each. */
static void
limit(int pool, ApAccountKind kind, int which, int32 max_running, double rate)
{
	static Process administrator = {.proc = AP_NO_PROC};
	ApPass *pass = rig_lock(&administrator);
	ApAccount *account =
		kind == AP_BY_GROUP ?
			ap_group_open(pass, rig.pools[pool], rig_group_key(which)) :
			ap_role_open(pass, rig.pools[pool],
						 which == RIG_GROUPS ? AP_EACH_ROLE : 1 + which);

	model_limit(pool, kind, which, max_running);
	ap_account_set_limits(pass, account,
						  (ApLimits){max_running, AP_UNSET, AP_UNSET, rate});
	ap_account_unreference(pass, account);
	rig_unlock(&administrator);
}

static void
limit_at_random(void)
{
	int pool = below(mix.pools);
	int kind = below(AP_ACCOUNT_KINDS);
	int which = below(RIG_GROUPS + 1);
	int32 max_running = chance(50) ? 1 : below(4) - 1;

	limit(pool, kind, which, max_running, chance(20) ? 100 : AP_UNSET);
}

static void
remove_limits(void)
{
	for (int pool = 0; pool < mix.pools; pool++)
	{
		for (int which = 0; which <= RIG_GROUPS; which++)
		{
			limit(pool, AP_BY_GROUP, which, AP_UNSET, AP_UNSET);
			limit(pool, AP_BY_ROLE, which, AP_UNSET, AP_UNSET);
		}
	}
	crew_launch();
}

static void
operate(void)
{
	int roll = below(100);

	interleaved += rig.database->chores > 0;
	rig.patience = chance(mix.lag) ? below(5) : PG_INT64_MAX;
	if (mix.limits && chance(3))
		limit_at_random();
	else if (roll < 35)
		use_session(&sessions[below(mix.sessions)]);
	else if (roll < 78)
		use_hand(&crew[below(chance(70) ? 3 : CREW_SIZE)]);
	else if (roll < 85)
		crew_launch();
	else if (roll < 93)
		rig.now += RIG_MILLISECOND * (chance(5) ? 150 : below(5));
	else if (roll < 95)
		configure(below(mix.pools), chance(20));
	else if (roll < 97)
		crew_unpark();
	else
		crew_write_off(bad_outcome(), around_now());
	check_scheduler(&rig.scheduler);
	crew_check_latches();
}

/* Has every process complete what it has begun. */
static void
end_interleaving(void)
{
	rig.patience = PG_INT64_MAX;
	for (int i = 0; i < mix.sessions; i++)
	{
		session_finish(&sessions[i]);
		session_commit(&sessions[i]);
	}
	for (Hand *hand = crew; hand < crew + CREW_SIZE; hand++)
	{
		if (rig_is_busy(&hand->process))
			rig_unlock(&hand->process);
		if (hand->worker && hand->worker->state == AP_WORKER_WAITING)
			hand_toggle_waiting(hand);
	}
}

/*
 * Records and ends what the maintainer would, and sends the signals that jobs
 * are waiting for.  Returns whether there was any of that to do.
 */
static bool
maintain(void)
{
	bool found = false;

	while (session_record(&sessions[0]) || session_end_job(&sessions[0]))
		found = true;
	for (int i = 0; i < id_count; i++)
	{
		if (rig_inspect(ids[i]).state == AP_JOB_WAITING)
			found |= session_signal(&sessions[0], ids[i]);
	}
	session_commit(&sessions[0]);

	/* A signal that is refused may have shown that a deadline has passed. */
	return found || rig.database->ending.count > 0;
}

static void
run_what_is_left(void)
{
	for (int i = 0; i < mix.pools; i++)
	{
		if (rig.pools[i]->config.stopped)
			configure(i, false);
	}
	rig.now += RIG_MILLISECOND;
	while (rig.database->cut_off.count > 0)
		crew_write_off(AP_JOB_FAILED, 0);
	crew_unpark();
	do
	{
		require(crew_drain(), "jobs that could run never did");
	} while (maintain());
	check_scheduler(&rig.scheduler);
	crew_check_latches();
	for (int i = 0; i < mix.pools; i++)
		require(rig.pools[i]->depth == 0, "pool %d has unfinished jobs", i);
}

static void
forget_everything(void)
{
	Session *session = &sessions[0];

	for (int i = 0; i < id_count; i++)
	{
		if (ap_id_is_spawned(ids[i]))
			session_cancel(session, ids[i], true);
	}
	crew_close();
	rig_collect_trash();
	while (ap_database_tidy(rig_lock(&session->process), rig.database))
		;
}

static void
choose_mix(int seed)
{
	pg_prng_seed(&prng, seed);
	mix.groups = seed % 2 == 0;
	mix.limits = seed % 4 == 0;
	mix.pools = 1 + below(3);
	mix.roles = 1 + below(3);
	mix.sessions = 1 + below(RIG_SESSIONS);
	mix.lag = 45 * below(3);
	mix.dependencies = 10 + 25 * below(3);
	mix.keys = 25 * below(3);
	mix.spawns = 25 * below(3);
	mix.failures = 5 + 20 * below(3);
	mix.control = 10 + 25 * below(3);
	mix.families = 35 * below(3);
	mix.deadlines = 15 * below(3);
	mix.signals = 15 * below(3);
	mix.alterations = 20 * below(3);
	mix.prepares = 25 * below(3);
}

static void
run_seed(int seed)
{
	static char context[32];
	int64 baseline;

	choose_mix(seed);
	rig_open();
	crew_open(1 + below(6));
	model_open();
	snprintf(context, sizeof(context), "seed %d", seed);
	rig.context = context;
	for (int i = 0; i < mix.pools; i++)
		configure(i, false);
	for (int i = 0; i < mix.sessions; i++)
		sessions[i] = (Session){.process.proc = i};
	id_count = 0;

	/* Being large, the run keeps its record when no job is in memory. */
	(void) ap_run_create(&(ApPass){.scheduler = &rig.scheduler}, rig.database,
						 ap_key(0, 1),
						 &(ApRunCounts){.scheduled = AP_LARGE_RUN});
	baseline = rig.scheduler.arena.used;
	rig.observer = observe;

	for (int i = 0; i < OPERATIONS; i++)
		operate();
	end_interleaving();
	if (mix.limits)
	{
		remove_limits();

		/* The limits may have kept some jobs from going on. */
		end_interleaving();
	}
	run_what_is_left();
	forget_everything();
	require(rig.scheduler.arena.used == baseline, "%lld bytes have leaked",
			(long long) (rig.scheduler.arena.used - baseline));
	require(rig_close() == 0, "the dropped database left memory in use");
}

int
main(int argc, char **argv)
{
	int first = argc > 1 ? (int) strtol(argv[1], NULL, 10) : 1;
	int last = argc > 1 ? (int) strtol(argv[argc - 1], NULL, 10) : SEEDS;
	int64 rarest = PG_INT64_MAX;

	verbose = argc == 2;
	for (int seed = first; seed <= last; seed++)
		run_seed(seed);
	ok(true, "seeds %d to %d: the core agrees with the model and leaks nothing",
	   first, last);
	if (argc > 1)
		return done_testing();

	for (int kind = 0; kind <= EVENT_LOST; kind++)
		rarest = Min(rarest, events_of_kind[kind]);
	ok(rarest >= 100, "every kind of event occurred often (%lld times or more)",
	   (long long) rarest);
	ok(interleaved >= 10000, "%lld operations met an agenda left half done",
	   (long long) interleaved);
	return done_testing();
}
