/*-------------------------------------------------------------------------
 *
 * test_graph.c
 *	  Worked examples of priorities, dependencies and keys.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres_fe.h"

#include "example.h"
#include "tap.h"

#define HUGE_GRAPH 500000
#define LARGE_GRAPH 20000

static void
raise_g_from_c(char name)
{
	if (name == 'C')
		session_prioritize(&other, named['G'], 9);
}

static void
test_trace(int32 priority_of_h, void (*hook)(char), const char *expected)
{
	example_begin(1, 1);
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
	example_end();
}

static void
test_order(void)
{
	example_begin(1, 1);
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
	example_end();
}

static void
test_diamonds(void)
{
	example_begin(4, 4);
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
	example_end();
}

static void
test_interrupted_raise(void)
{
	example_begin(1, 1);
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
	example_end();
}

static void
expect_child_priority(char altered, int32 priority, int32 expected)
{
	int32 found;

	session_alter(&session, named[(int) altered], ALTER_PRIORITY,
				  (JobSpec){.priority = priority});
	session_commit(&session);
	found = rig_job(named['C'])->priority;
	ok(found == expected, "with %c altered to %d the child has %d, expected %d",
	   altered, priority, found, expected);
}

/* A parent can be altered while it is between attempts. */
static void
test_altered_family(void)
{
	example_begin(1, 1);
	ADD('P', "", .waits = true, .duration = RIG_SECOND);
	session_commit(&session);
	crew_run(RIG_SECOND / 2);
	ADD('C', "", .parent = named['P']);
	session_commit(&session);
	hand_finish(&crew[0], AP_JOB_DELAYED, rig.now + RIG_SECOND);

	expect_child_priority('P', 5, 5);
	expect_child_priority('C', 9, 9);
	expect_child_priority('C', 1, 5);
	example_end();
}

static void
test_run_if(void)
{
	example_begin(1, 1);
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
	example_end();
}

static void
test_keys(void)
{
	int64 first;
	bool same = true;

	example_begin(4, 4);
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
	example_end();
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

	example_begin(2, 2);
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
	example_end();

	example_begin(2, 2);
	add_chain(LARGE_GRAPH, 0, false);
	session_commit(&session);
	ok(crew_drain() && starts == LARGE_GRAPH &&
		   rig.database->scheduled.count == 0,
	   "a chain runs, and leaves memory as it goes");
	ok(rig.scheduler.crew.total == 1, "one worker does it all");
	expect_linear(LARGE_GRAPH, "committing and running it");
	example_end();
}

static void
test_fan_in(void)
{
	int64 *needed = pg_malloc(sizeof(int64) * HUGE_GRAPH);
	int64 join;

	example_begin(CREW_SIZE, CREW_SIZE);
	for (int i = 0; i < HUGE_GRAPH; i++)
		needed[i] = session_submit(&session, (JobSpec){0});
	join = session_submit(&session, (JobSpec){.dependency_count = HUGE_GRAPH,
											  .dependencies = needed});
	session_commit(&session);
	ok(crew_drain() && starts == HUGE_GRAPH + 1 &&
		   rig_inspect(join).state == AP_JOB_OK,
	   "a job with %d dependencies runs once", HUGE_GRAPH);
	expect_linear(HUGE_GRAPH, "committing and running them");
	example_end();
	pg_free(needed);
}

static void
test_fan_out(void)
{
	example_begin(2, 2);
	ADD('A', "", 0);
	add_many(LARGE_GRAPH,
			 (JobSpec){.dependency_count = 1, .dependencies = &named['A']});
	ok(crew_drain() && starts == LARGE_GRAPH + 1, "%d dependents run once each",
	   LARGE_GRAPH);
	expect_linear(LARGE_GRAPH, "committing and running them");
	example_end();
}

/* Forty layers of two, each job needing both before it, have 2^40 paths. */
static void
test_lattice(void)
{
	int64 layer[2] = {0};

	example_begin(1, 1);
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
	example_end();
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
	test_altered_family();
	test_run_if();
	test_keys();

	test_chains();
	test_fan_in();
	test_fan_out();
	test_lattice();
	return done_testing();
}
