/*-------------------------------------------------------------------------
 *
 * test_scheduler.c
 *	  Worked examples for the scheduler's core.
 *
 * A trace lists the jobs that started, each with the priority that it had then.
 * Time is simulated, so the bounds on it are exact and not a matter of speed.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres_fe.h"

#include "rig_crew.h"
#include "rig_session.h"
#include "scheduler/dispatch.h"
#include "scheduler/pool.h"
#include "scheduler/worker.h"
#include "tap.h"

#define HUGE_GRAPH 500000
#define LARGE_GRAPH 20000
#define ROLES 4

static Session session;
static Session other = {.process.proc = 1};

static int64 named[128];
static char trace[256];
static void (*on_start)(char name);

static int starts;
static int most_running;

/* By role */
static int role_starts[ROLES];
static int64 last_start[ROLES];
static int64 longest_gap[ROLES];

static void
observe(const Event *event)
{
	const ApJob *job;
	size_t length;
	char name;

	if (event->kind != EVENT_CHOSEN || !event->value)
		return;
	job = ap_at(crew[event->proc - RIG_SESSIONS].worker->job);
	starts++;
	most_running = Max(most_running, rig.scheduler.crew.in[AP_WORKER_RUNNING]);
	role_starts[job->role]++;
	longest_gap[job->role] =
		Max(longest_gap[job->role], rig.now - last_start[job->role]);
	last_start[job->role] = rig.now;

	if ((name = rig_row(event->id)->spec.name) == 0)
		return;
	length = strlen(trace);
	snprintf(trace + length, sizeof(trace) - length, "%s%c%d",
			 length ? " " : "", name, job->priority);
	if (on_start)
		on_start(name);
}

static void
reset_counts(void)
{
	trace[0] = '\0';
	starts = most_running = 0;
	for (int role = 0; role < ROLES; role++)
	{
		role_starts[role] = 0;
		longest_gap[role] = 0;
		last_start[role] = rig.now;
	}
}

/* With pool 0 of that size, on a server with that many slots */
static void
begin(int workers, int slots)
{
	rig_open();
	crew_open(slots);
	rig_configure(0, rig_fixed_pool(workers));
	rig.observer = observe;
	on_start = NULL;
	reset_counts();
}

static void
end(void)
{
	crew_close();
	require(rig_close() == 0, "dropping the database left memory in use");
}

/* "needs" has a letter for each dependency. */
static void
add(char name, const char *needs, JobSpec spec)
{
	int64 dependencies[8];

	spec.name = name;
	spec.dependencies = dependencies;
	for (; *needs; needs++)
		dependencies[spec.dependency_count++] = named[(int) *needs];
	named[(int) name] = session_submit(&session, spec);
}

#define ADD(name, needs, ...) add(name, needs, (JobSpec){__VA_ARGS__})

static void
add_many(int count, JobSpec spec)
{
	while (count-- > 0)
		session_submit(&session, spec);
	session_commit(&session);
}

/* Commits, runs what can run, and checks what started since the last check. */
static void
expect(const char *expected, const char *description)
{
	session_commit(&session);
	if (!ok(crew_drain() && strcmp(trace, expected) == 0, "%s", description))
		diag("expected \"%s\", got \"%s\"", expected, trace);
	trace[0] = '\0';
}

static bool
ended(char name, ApJobState state, char cause)
{
	JobRow row = rig_inspect(named[(int) name]);

	return row.state == state && row.cause == named[(int) cause];
}

static void
raise_g_from_c(char name)
{
	if (name == 'C')
		session_prioritize(&other, named['G'], 9);
}

static void
test_trace(int32 priority_of_h, void (*hook)(char), const char *expected)
{
	begin(1, 1);
	on_start = hook;
	ADD('A', "", 0);
	ADD('B', "A", .priority = 3);
	ADD('C', "A", .priority = 4);
	ADD('D', "A", .priority = 1);
	ADD('E', "A", .priority = 2);
	ADD('F', "DE", 0);
	ADD('G', "F", 0);
	ADD('H', "G", .priority = priority_of_h);
	expect(expected, expected);
	end();
}

static void
test_order(void)
{
	begin(1, 1);
	ADD('A', "", .priority = PG_INT32_MIN);
	ADD('B', "", .priority = -1);
	ADD('C', "", .priority = PG_INT32_MAX);
	ADD('D', "", 0);
	expect("C2147483647 D0 B-1 A-2147483648", "priorities span all integers");

	ADD('A', "", 0);
	ADD('B', "A", 0);
	ADD('C', "A", 0);
	ADD('D', "", 0);
	expect("A0 D0 B0 C0", "equals start in the order of becoming ready");

	ADD('A', "", .run_at = rig.now + 2 * RIG_SECOND, .priority = 9);
	ADD('B', "", .run_at = rig.now + RIG_SECOND);
	ADD('C', "", .run_at = rig.now - RIG_SECOND);
	expect("C0 B0 A9", "no priority gets a job past its time");

	ADD('A', "", 0);
	ADD('B', "", 0);
	session_commit(&session);
	session_cancel(&other, named['A'], false);
	session_begin_rollback(&other, 0);
	session_finish(&other);
	expect("A0 B0", "a cancel that is rolled back costs a job no place");

	ADD('A', "", 0);
	ADD('B', "", .priority = 1);
	session_commit(&session);
	ADD('C', "A", .priority = 9);
	session_begin_rollback(&session, 0);
	session_finish(&session);
	expect("B1 A0", "a job that is rolled back lends no priority");
	end();
}

static void
test_diamonds(void)
{
	begin(4, 4);
	ADD('A', "", 0);
	ADD('B', "A", .duration = RIG_SECOND);
	ADD('C', "A", .duration = RIG_SECOND);
	ADD('D', "BCB", 0);
	expect("A0 B0 C0 D0", "a diamond's join runs once");

	ADD('A', "", .fails = true);
	ADD('B', "A", 0);
	ADD('C', "AB", 0);
	expect("A0", "nothing that needs a failed job runs");
	ok(ended('B', AP_JOB_CANCELED, 'A') && ended('C', AP_JOB_CANCELED, 'A') &&
		   rig.pools[0]->stats.ended[AP_JOB_CANCELED] == 2,
	   "each is canceled once, and names the root");

	while (session_record(&session))
		;
	session_commit(&session);
	ok(rig.database->scheduled.count == 0, "recorded jobs leave memory");
	ADD('D', "C", 0);
	ADD('E', "D", 0);
	expect("", "nor does a chain that is added later");
	ok(ended('E', AP_JOB_CANCELED, 'A'), "it names the root too");

	rig_row(named['A'])->spec.fails = false;
	for (int name = 'E'; name >= 'A'; name--)
		session_retry(&session, named[name]);
	expect("A0 B0 C0 D0 E0", "retried together, they all run");
	end();
}

static void
test_interrupted_raise(void)
{
	begin(1, 1);
	ADD('A', "", .duration = RIG_SECOND);
	ADD('B', "", .run_at = rig.now + 2 * RIG_SECOND);
	ADD('C', "AB", 0);
	session_commit(&session);
	crew_run(RIG_SECOND / 2);

	rig.patience = 0;
	session_prioritize(&other, named['C'], 9);
	rig.patience = PG_INT64_MAX;
	crew_run(RIG_SECOND);
	session_finish(&other);
	expect("A0 B9 C9", "a raise goes on past a dependency that ends meanwhile");
	end();
}

static void
test_run_if(void)
{
	begin(1, 1);
	ADD('A', "", 0);
	ADD('B', "", .fails = true);
	ADD('C', "A", .run_if = AP_RUN_IF_FAILED);
	ADD('D', "C", 0);
	ADD('E', "AB", .run_if = AP_RUN_IF_FAILED);
	ADD('F', "BD", .run_if = AP_RUN_ALWAYS);
	ADD('G', "D", .run_if = AP_RUN_IF_FAILED);
	expect("A0 B0 E0 F0", "run_if decides what runs");
	ok(ended('C', AP_JOB_SKIPPED, 0) && ended('D', AP_JOB_SKIPPED, 0) &&
		   ended('G', AP_JOB_SKIPPED, 0),
	   "skipping spreads, and is no failure");
	end();
}

static void
test_keys(void)
{
	int64 first;
	bool same = true;

	begin(4, 4);
	ADD('A', "", .serial_key = 1, .priority = 9);
	session_submit(
		&other,
		(JobSpec){.name = 'B', .serial_key = 1, .duration = RIG_SECOND});
	session_commit(&other);
	ADD('C', "", .serial_key = 1, .priority = 5);
	expect("B0 A9 C5", "a serial key's jobs run in the order of their commits");
	ok(most_running == 1, "and one at a time");

	ADD('A', "", .serial_key = 1, .dedupe_key = 1, .duration = RIG_SECOND);
	session_commit(&session);
	crew_run(RIG_SECOND / 2);
	ADD('B', "", .serial_key = 1, .dedupe_key = 1);
	first = named['B'];
	for (int i = 0; i < 100; i++)
	{
		session_commit(&session);
		ADD('B', "", .serial_key = 1, .dedupe_key = 1);
		same &= named['B'] == first;
	}
	ok(same && first != named['A'], "a dedupe key matches until a job starts");
	ok(crew_drain() && strcmp(trace, "A0") == 0,
	   "a match holds the job back until the transaction ends");
	expect("A0 B0", "then it runs once");
	end();
}

static int64
add_chain(int length, int32 rise, bool first_fails)
{
	int64 last = session_submit(&session, (JobSpec){.fails = first_fails});

	for (int i = 1; i < length; i++)
		last = session_submit(&session, (JobSpec){.priority = rise * i,
												  .dependency_count = 1,
												  .dependencies = &last});
	return last;
}

/* Counts the agenda's steps since the last call. */
static void
expect_linear(int jobs, const char *work)
{
	ok(rig.steps <= (int64) 12 * jobs, "%s: %.1f steps a job", work,
	   (double) rig.steps / jobs);
	rig.steps = 0;
}

static void
test_chains(void)
{
	int64 last;

	begin(2, 2);
	last = add_chain(HUGE_GRAPH, 1, true);
	session_commit(&session);
	expect_linear(HUGE_GRAPH, "committing a chain of rising priorities");
	ok(rig_job(1)->priority == HUGE_GRAPH - 1, "its head has the highest");

	session_prioritize(&session, last, HUGE_GRAPH);
	expect_linear(HUGE_GRAPH, "raising its tail");
	ok(rig_job(1)->priority == HUGE_GRAPH, "its head is raised too");

	ok(crew_drain() && starts == 1 && rig.pools[0]->depth == 0 &&
		   rig_inspect(last).cause == 1,
	   "its head's failure reaches its tail");
	expect_linear(HUGE_GRAPH, "canceling it");
	end();

	begin(2, 2);
	add_chain(LARGE_GRAPH, 0, false);
	session_commit(&session);
	ok(crew_drain() && starts == LARGE_GRAPH &&
		   rig.database->scheduled.count == 0,
	   "a chain runs, and leaves memory as it goes");
	ok(rig.scheduler.crew.total == 1, "one worker does it all");
	expect_linear(LARGE_GRAPH, "committing and running it");
	end();
}

static void
test_fan_in(void)
{
	int64 *parents = pg_malloc(sizeof(int64) * HUGE_GRAPH);
	int64 join;

	begin(CREW_SIZE, CREW_SIZE);
	for (int i = 0; i < HUGE_GRAPH; i++)
		parents[i] = session_submit(&session, (JobSpec){0});
	join = session_submit(&session, (JobSpec){.dependency_count = HUGE_GRAPH,
											  .dependencies = parents});
	session_commit(&session);
	ok(crew_drain() && starts == HUGE_GRAPH + 1 &&
		   rig_inspect(join).state == AP_JOB_OK,
	   "a job with %d dependencies runs once", HUGE_GRAPH);
	expect_linear(HUGE_GRAPH, "committing and running them");
	end();
	pg_free(parents);
}

static void
test_fan_out(void)
{
	begin(2, 2);
	ADD('A', "", 0);
	add_many(LARGE_GRAPH,
			 (JobSpec){.dependency_count = 1, .dependencies = &named['A']});
	ok(crew_drain() && starts == LARGE_GRAPH + 1, "%d dependents run once each",
	   LARGE_GRAPH);
	expect_linear(LARGE_GRAPH, "committing and running them");
	end();
}

/* Forty layers of two, each job needing both before it, have 2^40 paths. */
static void
test_lattice(void)
{
	int64 layer[2] = {0};

	begin(1, 1);
	for (int i = 0; i < 40; i++)
	{
		JobSpec spec = {.dependency_count = i ? 2 : 0, .dependencies = layer};
		int64 left = session_submit(&session, spec);

		layer[1] = session_submit(&session, spec);
		layer[0] = left;
	}
	session_commit(&session);
	rig.steps = 0;
	session_prioritize(&session, layer[0], 1);
	ok(rig_job(1)->priority == 1, "a priority crosses a stack of diamonds");
	expect_linear(80, "raising them");
	end();
}

static void
test_rate_limit(double rate)
{
	ApPoolConfig config = rig_fixed_pool(4);
	int expected = (int) (4 * rate);

	begin(4, 4);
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
	end();
}

static void
test_resizing(void)
{
	static const int sizes[] = {1, 5, 2, 10, 1};
	ApPoolConfig stopped = rig_fixed_pool(1);

	begin(1, CREW_SIZE);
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
	end();
}

/* Has two workers each end a job of that length and take another. */
static void
get_going(int64 duration)
{
	begin(2, CREW_SIZE);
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
second_worker_rests(void)
{
	bool rests = ap_worker_rest(rig_lock(&crew[1].process), crew[1].worker);

	rig_unlock(&crew[1].process);
	return rests;
}

static void
test_resting(void)
{
	get_going(AP_BRIEF_JOB / 2);
	ok(second_worker_rests(), "a worker rests while another runs brief jobs");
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
	end();

	get_going(AP_BRIEF_JOB * 2);
	ok(!second_worker_rests(), "it does not rest from longer jobs");
	end();

	get_going(AP_BRIEF_JOB / 2);
	rig.now += AP_REST;
	ok(!second_worker_rests(), "nor while the other's job drags on");
	end();

	get_going(AP_BRIEF_JOB / 2);
	ap_pool_set_target(rig_lock(&other.process), rig.pools[0], 1);
	rig_unlock(&other.process);
	ok(!second_worker_rests(), "nor in a place that the pool no longer has");
	end();

	get_going(AP_BRIEF_JOB / 2);
	hand_toggle_waiting(&crew[0]);
	ok(!second_worker_rests(), "nor while the other's job waits for jobs");
	hand_toggle_waiting(&crew[0]);
	end();
}

static void
test_waiting_worker(void)
{
	begin(1, 2);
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
	end();
}

static void
test_many_pools(void)
{
	StaticAssertDecl(RIG_POOLS > AP_PASS_POOLS, "too few pools");

	begin(1, CREW_SIZE);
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
	end();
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

	begin(1, 2);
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
	end();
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
	begin(1, 4);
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
	end();
}

static void
test_scarce_slots(int slots, int roles, int64 wait)
{
	char description[64];

	begin(4, slots);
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
	end();
}

static void
test_idle_slots(void)
{
	int64 worker;

	begin(1, 1);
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
	end();
}

static void
test_long_job_keeps_slot(void)
{
	begin(1, 2);
	rig_configure(1, rig_fixed_pool(1));
	rig_configure(2, rig_fixed_pool(1));
	add_many(1, (JobSpec){.duration = 3600 * RIG_SECOND});
	load(1, 1, 0);
	crew_run(RIG_SECOND / 4);
	add_many(1, (JobSpec){.pool = 2, .role = 2});
	crew_run(RIG_SECOND / 4);
	ok(role_starts[2] == 1,
	   "a slot comes from short jobs, not from a long one");
	end();
}

int
main(void)
{
	test_trace(0, NULL, "A4 C4 B3 E2 D1 F0 G0 H0");
	test_trace(9, NULL, "A9 E9 D9 F9 G9 H9 C4 B3");
	test_trace(0, raise_g_from_c, "A4 C4 E9 D9 F9 G9 B3 H0");
	test_order();
	test_diamonds();
	test_interrupted_raise();
	test_run_if();
	test_keys();

	test_chains();
	test_fan_in();
	test_fan_out();
	test_lattice();

	test_rate_limit(0.5);
	test_rate_limit(10);
	test_rate_limit(2000);
	test_resizing();
	test_resting();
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
