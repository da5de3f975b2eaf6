/*-------------------------------------------------------------------------
 *
 * example.h
 *	  Setting up a worked example on the rig, and watching its jobs start.
 *
 * A trace lists the jobs that started, each with the priority that it had then.
 * Time is simulated, so the bounds on it are exact and not a matter of speed.
 *
 *-------------------------------------------------------------------------
 */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include "rig_crew.h"
#include "rig_session.h"

#define EXAMPLE_ROLES 4
#define EXAMPLE_NAMES 128
#define EXAMPLE_TRACE_SIZE 256

extern Session session;
extern Session other;

extern int64 named[EXAMPLE_NAMES]; /* the id of the job with each letter */
extern void (*on_start)(char name);

/* Since reset_counts() */
extern char trace[EXAMPLE_TRACE_SIZE];
extern int starts;
extern int most_running;
extern int role_starts[EXAMPLE_ROLES];
extern int64 last_start[EXAMPLE_ROLES];
extern int64 longest_gap[EXAMPLE_ROLES];

extern void example_begin(int workers, int slots);
extern void example_end(void);
extern void reset_counts(void);
extern void add(char name, const char *needs, JobSpec spec);
extern void add_many(int count, JobSpec spec);
extern void expect(const char *expected, const char *description);
extern bool ended(char name, ApJobState state, char cause);

#define ADD(name, needs, ...) add(name, needs, (JobSpec){__VA_ARGS__})

#endif /* EXAMPLE_H */
