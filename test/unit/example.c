/*-------------------------------------------------------------------------
 *
 * example.c
 *	  Setting up a worked example on the rig, and watching its jobs start.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres_fe.h"

#include "example.h"
#include "tap.h"

Session session;
Session other = {.process.proc = 1};

int64 named[EXAMPLE_NAMES];
char trace[EXAMPLE_TRACE_SIZE];
void (*on_start)(char name);

int starts;
int most_running;
int role_starts[EXAMPLE_ROLES];
int64 last_start[EXAMPLE_ROLES];
int64 longest_gap[EXAMPLE_ROLES];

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

/* Forgets the jobs that have started so far. */
void
reset_counts(void)
{
	trace[0] = '\0';
	starts = most_running = 0;
	for (int role = 0; role < EXAMPLE_ROLES; role++)
	{
		role_starts[role] = 0;
		longest_gap[role] = 0;
		last_start[role] = rig.now;
	}
}

/* Begins with pool 0 of that size, on a server with that many slots. */
void
example_begin(int workers, int slots)
{
	rig_open();
	crew_open(slots);
	rig_configure(0, rig_fixed_pool(workers));
	rig.observer = observe;
	on_start = NULL;
	reset_counts();
}

/* Drops the database, and fails if that leaves anything behind. */
void
example_end(void)
{
	crew_close();
	require(rig_close() == 0, "dropping the database left memory in use");
}

/* Submits a job.  "needs" has a letter for each dependency. */
void
add(char name, const char *needs, JobSpec spec)
{
	int64 dependencies[8];

	spec.name = name;
	spec.dependencies = dependencies;
	for (; *needs; needs++)
		dependencies[spec.dependency_count++] = named[(int) *needs];
	named[(int) name] = session_submit(&session, spec);
}

/* Submits that many jobs that are alike, and commits. */
void
add_many(int count, JobSpec spec)
{
	while (count-- > 0)
		session_submit(&session, spec);
	session_commit(&session);
}

/* Commits, runs what can run, and checks what started since the last check. */
void
expect(const char *expected, const char *description)
{
	session_commit(&session);
	if (!ok(crew_drain() && strcmp(trace, expected) == 0, "%s", description))
		diag("expected \"%s\", got \"%s\"", expected, trace);
	trace[0] = '\0';
}

/* Has the job ended so, because of that other job or, for 0, of none? */
bool
ended(char name, ApJobState state, char cause)
{
	JobRow row = rig_inspect(named[(int) name]);

	return row.state == state && row.cause == named[(int) cause];
}
