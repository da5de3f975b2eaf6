/*-------------------------------------------------------------------------
 *
 * clock.h
 *	  Time as the scheduler counts it: microseconds, in an int64.
 *
 * Nothing here takes a lock.  Only ap_interval() allocates.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_BASE_CLOCK_H
#define AP_BASE_CLOCK_H

#include <time.h>

#include "utils/timestamp.h"

/* Longer durations, about 3000 years, are cut to this so that sums fit. */
#define AP_MAX_DURATION INT64CONST(100000000000000000)

/*
 * Returns the monotonic clock.  A "tick" is a reading of it, and is used for
 * whatever must not jump when the date is set.
 */
static inline int64
ap_tick(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * USECS_PER_SEC + now.tv_nsec / 1000;
}

/* Returns the lesser of two times.  Unlike Min(), evaluates each only once. */
static inline int64
ap_earlier(int64 a, int64 b)
{
	return a < b ? a : b;
}

/*
 * Returns an interval in microseconds, cut to AP_MAX_DURATION either way.  A
 * month counts as 30 days, as it does when intervals are compared.
 */
static inline int64
ap_duration(Datum interval)
{
	const Interval *span = DatumGetIntervalP(interval);
	int64 days = (int64) span->month * DAYS_PER_MONTH + span->day;
	double estimate = (double) days * USECS_PER_DAY + (double) span->time;

	if (estimate > (double) AP_MAX_DURATION)
		return AP_MAX_DURATION;
	if (estimate < (double) -AP_MAX_DURATION)
		return -AP_MAX_DURATION;
	return days * USECS_PER_DAY + span->time;
}

/* Returns a number of microseconds as a new value of type interval. */
static inline Datum
ap_interval(int64 duration)
{
	Interval *span = palloc0(sizeof(Interval));

	span->time = duration;
	return IntervalPGetDatum(span);
}

#endif /* AP_BASE_CLOCK_H */
