/*
 * moved_clock.c
 *		Moves a test server's time of day, and no other clock.
 *
 * Loaded with LD_PRELOAD.  The symbolic link named by CLOCK_OFFSET_LINK holds
 * the offset in microseconds.
 *
 * libfaketime does not serve: it gives the true time to signal handlers that
 * interrupt a wait.  Timeouts run in those, and PostgreSQL 15 forks background
 * workers from one.
 */
#define _GNU_SOURCE

#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define USECS_PER_SEC 1000000LL

static long long
moved_time(void)
{
	const char *link = getenv("CLOCK_OFFSET_LINK");
	int saved_errno = errno;
	char offset[32] = {0};
	struct timeval now;
	long long usecs;

	syscall(SYS_gettimeofday, &now, NULL);
	usecs = now.tv_sec * USECS_PER_SEC + now.tv_usec;
	if (link != NULL && readlink(link, offset, sizeof(offset) - 1) > 0)
		usecs += strtoll(offset, NULL, 10);
	errno = saved_errno;
	return usecs;
}

int
gettimeofday(struct timeval *now, void *zone)
{
	long long usecs = moved_time();

	(void) zone;
	now->tv_sec = usecs / USECS_PER_SEC;
	now->tv_usec = usecs % USECS_PER_SEC;
	return 0;
}

time_t
time(time_t *copy)
{
	time_t now = moved_time() / USECS_PER_SEC;

	if (copy != NULL)
		*copy = now;
	return now;
}
