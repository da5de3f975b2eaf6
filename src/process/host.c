/*-------------------------------------------------------------------------
 *
 * host.c
 *	  What the operating system says of processors and processes.
 *
 * Most of it comes from files that only Linux has.  A file that is missing or
 * makes no sense is never an error; it just tells us nothing.  These functions
 * make system calls, so the caller must not hold the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <fcntl.h>
#include <math.h>
#include <sched.h>
#include <time.h>
#include <unistd.h>

#include "process/host.h"
#include "storage/fd.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

/* Seconds that a process must have run for its waits to be read again */
#define REREAD_AFTER 0.001

/* Reads the start of a file as a string, which is empty if that fails. */
static void
read_file(const char *folder, const char *name, char *buffer, size_t size)
{
	char path[MAXPGPATH];
	ssize_t length = 0;
	int file;

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	file = BasicOpenFile(path, O_RDONLY);
	if (file >= 0)
	{
		length = read(file, buffer, size - 1);
		close(file);
	}
	buffer[Max(length, 0)] = '\0';
}

/* Returns a control group's own quota in processors, or infinity. */
static double
quota_of(const char *folder)
{
	char text[64];
	char *rest;
	double quota;
	double period;

	/* Version 2 has both numbers in one file.  No quota is "max", or -1. */
	read_file(folder, "cpu.max", text, sizeof(text));
	quota = strtod(text, &rest);
	period = strtod(rest, NULL);
	if (text[0] == '\0')
	{
		read_file(folder, "cpu.cfs_quota_us", text, sizeof(text));
		quota = strtod(text, NULL);
		read_file(folder, "cpu.cfs_period_us", text, sizeof(text));
		period = strtod(text, NULL);
	}
	return quota > 0 && period > 0 ? quota / period : HUGE_VAL;
}

/*
 * Returns the least quota of a group and those above it.  In a container the
 * mount may begin at the group itself, which the walk then ends with.
 */
static double
least_quota(const char *mount, const char *group)
{
	char *folder = psprintf("%s%s", mount, group);
	double quota = quota_of(folder);
	char *slash;

	while ((slash = strrchr(folder + strlen(mount), '/')) != NULL)
	{
		*slash = '\0';
		quota = fmin(quota, quota_of(folder));
	}
	pfree(folder);
	return quota;
}

/* Returns this process's quota in processors, or infinity. */
static double
own_quota(void)
{
	double quota = HUGE_VAL;
	char text[4096];
	char *position;

	/* Each line is "number:controllers:group"; version 2 names none. */
	read_file("/proc/self", "cgroup", text, sizeof(text));
	for (char *line = strtok_r(text, "\n", &position); line;
		 line = strtok_r(NULL, "\n", &position))
	{
		const char *group = strstr(line, ":/");

		if (group && strstr(line, "::/"))
			quota = fmin(quota, least_quota(CGROUP_ROOT, group + 1));
		else if (group && (strstr(line, ":cpu:") || strstr(line, ":cpu,") ||
						   strstr(line, ",cpu:")))
			quota = fmin(quota, least_quota(CGROUP_ROOT "/cpu", group + 1));
	}
	return quota;
}

/*
 * Returns how many processors the server can use: those in its affinity mask,
 * or its container's quota, rounded up, if that is less.
 */
int
ap_host_processors(void)
{
	long count = Max(sysconf(_SC_NPROCESSORS_ONLN), 1);
#ifdef CPU_COUNT
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0)
		count = CPU_COUNT(&allowed);
#endif
	return (int) fmin((double) count, ceil(own_quota()));
}

static double
running_seconds(int pid)
{
#if defined(_POSIX_CPUTIME) && _POSIX_CPUTIME >= 0
	clockid_t clock;
	struct timespec used;

	if (clock_getcpuclockid(pid, &clock) == 0 &&
		clock_gettime(clock, &used) == 0)
		return (double) used.tv_sec + (double) used.tv_nsec / 1e9;
#endif
	return -1;
}

/*
 * Returns how long a process has run, and has waited to run.  The second costs
 * ten times as much to read, so if the process has hardly run since "previous",
 * it is taken from there.  The first time, pass zeros for that.
 */
ApProcessTimes
ap_host_process_times(int pid, ApProcessTimes previous)
{
	double running = running_seconds(pid);
	char name[32];
	char text[96];
	const char *second;

	if (previous.starved_as_of > 0 &&
		running < previous.starved_as_of + REREAD_AFTER)
		return (ApProcessTimes){running, previous.starved,
								previous.starved_as_of};

	snprintf(name, sizeof(name), "%d/schedstat", pid);
	read_file("/proc", name, text, sizeof(text));
	second = strchr(text, ' ');
	return (ApProcessTimes){running, second ? strtod(second, NULL) / 1e9 : 0,
							running};
}
