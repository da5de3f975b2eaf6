/*-------------------------------------------------------------------------
 *
 * test_dispatch.c
 *	  Worked examples of how pools and roles share workers and slots.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres_fe.h"

#include "example.h"
#include "scheduler/pool.h"
#include "scheduler/rest.h"
#include "scheduler/worker.h"
#include "tap.h"

static void
test_rate_limit(double rate)
{
	ApPoolConfig config = rig_fixed_pool(4);
	int expected = (int) (4 * rate);

	example_begin(4, 4);
	config.rate_limit = rate;
	rig_configure(0, config);

	/* Idleness saves nothing up. */
	crew_run(5 * RIG_SECOND);
	add_many(2 * expected + 10, (JobSpec){0});
	crew_run(4 * RIG_SECOND);
	ok(abs(starts - expected) <= 1 + expected / 200,
	   "a limit of %g a second starts %d jobs in four seconds", rate, starts);

	rig_configure(0, rig_fixed_pool(4));
	crew_run(10 * RIG_MILLISECOND);
	ok(rig.pools[0]->depth == 0, "lifting it frees the rest at once");
	example_end();
}

static void
test_resizing(void)
{
	static const int sizes[] = {1, 5, 2, 10, 1};
	ApPoolConfig stopped = rig_fixed_pool(1);

	example_begin(1, CREW_SIZE);
	add_many(2000, (JobSpec){.duration = 10 * RIG_MILLISECOND});
	for (int i = 0; i < (int) lengthof(sizes); i++)
	{
		rig_configure(0, rig_fixed_pool(sizes[i]));
		crew_run(11 * RIG_MILLISECOND);
		reset_counts();
		crew_run(100 * RIG_MILLISECOND);
		ok(most_running == sizes[i] && rig.scheduler.crew.total == sizes[i],
		   "a pool resized to %d runs that many", sizes[i]);
	}

	stopped.stopped = true;
	rig_configure(0, stopped);
	reset_counts();
	crew_run(RIG_SECOND);
	ok(starts == 0 && rig.pools[0]->jobs[AP_JOB_RUNNING] == 0,
	   "a stopped pool ends its jobs and starts no more");
	example_end();
}

/* Has two workers each end a job of that length and take another. */
static void
get_going(int64 duration)
{
	example_begin(2, CREW_SIZE);
	add_many(2, (JobSpec){.duration = RIG_SECOND});
	crew_run(10 * RIG_MILLISECOND);
	add_many(4, (JobSpec){.duration = RIG_SECOND});
	for (int round = 0; round < 2; round++)
	{
		for (int i = 0; i < 2; i++)
		{
			hand_finish(&crew[i], AP_JOB_OK, 0);
			hand_ask(&crew[i]);
		}
		rig.now += duration;
	}
	hand_finish(&crew[1], AP_JOB_OK, 0);
	hand_ask(&crew[1]);
}

static bool
rests(Hand *hand, bool crowded)
{
	bool resting =
		ap_worker_rest(rig_lock(&hand->process), hand->worker, crowded);

	rig_unlock(&hand->process);
	return resting;
}

static void
test_resting(void)
{
	get_going(AP_BRIEF_JOB / 2);
	ok(rests(&crew[1], true), "a worker rests while another runs brief jobs");
	rig.latches = 0;
	add_many(5, (JobSpec){0});
	crew_launch();
	ok(rig.latches == 0 && rig.scheduler.crew.total == 2,
	   "new jobs neither wake it nor start another in its place");
	ap_worker_set_state(rig_lock(&crew[1].process), crew[1].worker,
						AP_WORKER_AWAKE);
	rig_unlock(&crew[1].process);
	crew[1].asleep = false;
	reset_counts();
	crew_run(10 * RIG_MILLISECOND);
	ok(starts == 5, "afterwards it runs what the other has left");
	example_end();

	get_going(AP_BRIEF_JOB * 2);
	ok(!rests(&crew[1], true), "it does not rest from longer jobs");
	example_end();

	get_going(AP_BRIEF_JOB / 2);
	rig.now += AP_REST;
	ok(!rests(&crew[1], true), "nor while the other's job drags on");
	example_end();

	get_going(AP_BRIEF_JOB / 2);
	ap_pool_set_target(rig_lock(&other.process), rig.pools[0], 1);
	rig_unlock(&other.process);
	ok(!rests(&crew[1], true), "nor in a place that the pool no longer has");
	example_end();

	get_going(AP_BRIEF_JOB / 2);
	hand_toggle_waiting(&crew[0]);
	ok(!rests(&crew[1], true), "nor while the other's job waits for jobs");
	hand_toggle_waiting(&crew[0]);
	example_end();
}

/*
 * Gives two idle workers a hundred brief jobs, with that gap before each, and
 * returns the worker that ran the last.
 */
static Hand *
run_one_by_one(int64 gap, bool awaited)
{
	Hand *hand = &crew[0];

	get_going(AP_BRIEF_JOB / 2);
	hand_finish(hand, AP_JOB_OK, 0);
	hand_ask(hand);
	for (int i = 0; i < 100; i++)
	{
		rig.now += gap;
		add_many(1, (JobSpec){.duration = RIG_SECOND});
		hand_ask(hand);
		((ApJob *) ap_at(hand->worker->job))->sleepers = awaited;
		hand_finish(hand, AP_JOB_OK, 0);
		hand_ask(hand);
	}
	return hand;
}

static void
test_streams(void)
{
	Hand *hand = run_one_by_one(50, false);

	ok(rests(hand, false), "a lone worker rests from a stream of brief jobs");
	rig.latches = 0;
	add_many(5, (JobSpec){0});
	ok(rig.latches == 0, "the next jobs wake no other worker");
	ap_worker_set_state(rig_lock(&hand->process), hand->worker,
						AP_WORKER_AWAKE);
	rig_unlock(&hand->process);
	hand->asleep = false;
	ok(crew[1].worker->state == AP_WORKER_AWAKE,
	   "the end of the rest wakes help for the jobs that have gathered");
	example_end();

	ok(!rests(run_one_by_one(500, false), true), "a trickle is no stream");
	example_end();

	ok(!rests(run_one_by_one(50, true), true),
	   "nor are jobs that somebody waits for");
	example_end();

	hand = run_one_by_one(50, false);
	rig.now += 3 * AP_REST;
	ok(!rests(hand, true), "a stream ends soon after its last job");
	example_end();
}

/*
 * The launcher takes longer to wake than a worker does to begin its rest.  So
 * here it never finds the worker idle unless that has declined to rest.
 */
static void
test_stream_shares_pool(void)
{
	Hand *hand = &crew[0];
	int rested = 0;

	example_begin(1, CREW_SIZE);
	add_many(1, (JobSpec){0});
	crew_run(10 * RIG_MILLISECOND);
	for (; rested < 1000; rested++)
	{
		add_many(20, (JobSpec){0});
		if (rested == 10)
			add_many(1, (JobSpec){.role = 1});
		crew_launch();
		rig.now += AP_REST;
		ap_worker_set_state(rig_lock(&hand->process), hand->worker,
							AP_WORKER_AWAKE);
		rig_unlock(&hand->process);
		hand->asleep = false;
		for (hand_ask(hand); hand->worker->job; hand_ask(hand))
			hand_finish(hand, AP_JOB_OK, 0);
		if (!rests(hand, false))
			break;
	}
	ok(rested == 10,
	   "a stream rests only until another role needs its place: %d times",
	   rested);
	example_end();
}

static void
test_waiting_worker(void)
{
	example_begin(1, 2);
	ADD('A', "", .duration = RIG_SECOND);
	session_commit(&session);
	crew_run(10 * RIG_MILLISECOND);
	for (const char *name = "BCD"; *name; name++)
	{
		ADD(*name, "", .spawn = true);
		session_finish(&session);
	}
	hand_toggle_waiting(&crew[0]);
	expect("A0 B0 C0 D0", "a waiting job leaves its place to its children");
	hand_toggle_waiting(&crew[0]);
	ok(crew_drain() && ended('A', AP_JOB_OK, 0), "and then ends");
	example_end();
}

static void
test_many_pools(void)
{
	StaticAssertDecl(RIG_POOLS > AP_PASS_POOLS, "too few pools");

	example_begin(1, CREW_SIZE);
	for (int pool = 1; pool < RIG_POOLS; pool++)
		rig_configure(pool, rig_fixed_pool(1));
	for (int round = 1; round <= 2; round++)
	{
		for (int pool = 0; pool < RIG_POOLS; pool++)
			session_submit(&session, (JobSpec){.pool = pool});
		session_commit(&session);
		crew_run(10 * RIG_MILLISECOND);
	}
	ok(starts == 2 * RIG_POOLS,
	   "one commit wakes more pools than a pass lists");
	example_end();
}

/* Whatever the number of pools, the launcher meets only those that need it. */
static void
test_crowd_of_pools(void)
{
	const int count = 10000;
	ApPoolConfig config = rig_fixed_pool(1);
	ApPool *first;
	int found = 0;
	int filed = 0;

	example_begin(1, 2);
	first = rig.pools[0];
	for (int i = 0; i < count; i++)
	{
		ApPass *pass = rig_lock(&session.process);
		char name[AP_POOL_NAME_SIZE];

		snprintf(name, sizeof(name), "tenant %d", i);
		rig.pools[0] = ap_pool_open(pass, rig.database, name);
		ap_pool_configure(pass, rig.pools[0], &config);
		rig_unlock(&session.process);
		found += ap_pool_find(rig.database, name) == rig.pools[0];
	}
	ok(found == count && !ap_pool_find(rig.database, "tenant"),
	   "%d of %d pools are found by name", found, count);

	session_submit(&session, (JobSpec){0});
	session_commit(&session);
	for (int need = 0; need < AP_NEEDS; need++)
		filed += rig.scheduler.needs[need].count;
	ok(filed == 1, "the launcher has %d of them to look at, expected 1", filed);
	crew_run(10 * RIG_MILLISECOND);
	ok(starts == 1, "the last has started %d jobs, expected 1", starts);
	rig.pools[0] = first;
	example_end();
}

static void
load(int pool, uint32 role, int32 priority)
{
	add_many(6000, (JobSpec){.pool = pool,
							 .role = role,
							 .priority = priority,
							 .duration = 2 * RIG_MILLISECOND});
}

/* Runs two seconds; each role is to get half of an even share, or more. */
static void
expect_fairness(int roles, int64 wait, const char *description)
{
	bool fair = true;

	reset_counts();
	crew_run(2 * RIG_SECOND);
	for (int role = 0; role < roles; role++)
	{
		int64 gap = Max(longest_gap[role], rig.now - last_start[role]);

		if (role_starts[role] * roles * 2 >= starts && gap <= wait)
			continue;
		diag("role %d: %d of %d starts, and a wait of %lld us", role,
			 role_starts[role], starts, (long long) gap);
		fair = false;
	}
	ok(fair, "%s", description);
}

static void
test_roles(void)
{
	example_begin(1, 4);
	for (int role = 0; role < 3; role++)
		load(0, role, 0);
	expect_fairness(3, 250 * RIG_MILLISECOND, "equal roles take turns");
	ok(most_running == 1 && starts >= 900, "and changing costs little");

	load(0, 3, 1);
	crew_run(10 * RIG_MILLISECOND);
	reset_counts();
	crew_run(RIG_SECOND);
	ok(starts > 0 && role_starts[3] == starts,
	   "a role with a higher priority has the pool to itself");
	example_end();
}

static void
test_scarce_slots(int slots, int roles, int64 wait)
{
	char description[64];

	example_begin(4, slots);
	load(0, 0, 0);
	crew_run(RIG_SECOND / 4);
	for (int role = 1; role < roles; role++)
	{
		rig_configure(role, rig_fixed_pool(4));
		load(role, role, 0);
	}
	snprintf(description, sizeof(description), "%d busy pools share %d slots",
			 roles, slots);
	expect_fairness(roles, wait, description);
	ok(most_running == slots, "using all of them and no more");
	example_end();
}

static void
test_idle_slots(void)
{
	int64 worker;

	example_begin(1, 1);
	rig_configure(1, rig_fixed_pool(1));
	add_many(1, (JobSpec){0});
	crew_run(10 * RIG_MILLISECOND);
	worker = crew[0].worker->node.key.major;

	add_many(1, (JobSpec){.pool = 1});
	crew_run(RIG_MILLISECOND);
	ok(starts == 2 && crew[0].worker->node.key.major == worker,
	   "an idle worker moves to its role's other pool at once");

	add_many(1, (JobSpec){.role = 1});
	crew_run(5 * RIG_MILLISECOND);
	ok(starts == 3, "and gives its slot to another role at once");
	example_end();
}

static void
test_long_job_keeps_slot(void)
{
	example_begin(1, 2);
	rig_configure(1, rig_fixed_pool(1));
	rig_configure(2, rig_fixed_pool(1));
	add_many(1, (JobSpec){.duration = 3600 * RIG_SECOND});
	load(1, 1, 0);
	crew_run(RIG_SECOND / 4);
	add_many(1, (JobSpec){.pool = 2, .role = 2});
	crew_run(RIG_SECOND / 4);
	ok(role_starts[2] == 1,
	   "a slot comes from short jobs, not from a long one");
	example_end();
}

int
main(void)
{
	test_rate_limit(0.5);
	test_rate_limit(10);
	test_rate_limit(2000);
	test_resizing();
	test_resting();
	test_streams();
	test_stream_shares_pool();
	test_waiting_worker();
	test_many_pools();
	test_crowd_of_pools();

	test_roles();
	test_scarce_slots(4, 2, 250 * RIG_MILLISECOND);
	test_scarce_slots(4, 4, 250 * RIG_MILLISECOND);
	test_scarce_slots(2, 3, 250 * RIG_MILLISECOND);
	test_scarce_slots(1, 2, 250 * RIG_MILLISECOND);
	test_idle_slots();
	test_long_job_keeps_slot();
	return done_testing();
}
