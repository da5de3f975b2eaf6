/*-------------------------------------------------------------------------
 *
 * rate.h
 *	  Spacing the starts of jobs evenly.
 *
 * A rate is in starts per second.  Its owner keeps the tick of the next start.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SCHEDULER_RATE_H
#define AP_SCHEDULER_RATE_H

/* A rate limit may catch up this much, for the launcher's lateness. */
#define AP_RATE_SLACK 5000

/* Returns the time between two starts at a rate above 0.  Needs no lock. */
static inline int64
ap_rate_interval(double rate)
{
	/* Bounded so that sums of it cannot overflow */
	return (int64) Min(1e6 / rate + 0.5, 1e17);
}

/*
 * Returns how many jobs may start at "tick", if the next is due at "next_tick".
 * A rate of 0 or less is no limit.  Needs no lock.
 */
static inline int
ap_rate_allows(double rate, int64 next_tick, int64 tick)
{
	if (rate <= 0)
		return PG_INT32_MAX;
	if (tick < next_tick)
		return 0;
	return 1 + (int) (Min(tick - next_tick, AP_RATE_SLACK) /
					  Max(ap_rate_interval(rate), 1));
}

/* Moves *next_tick on for a job that starts at "tick".  Needs no lock. */
static inline void
ap_rate_count_start(double rate, int64 *next_tick, int64 tick)
{
	if (rate > 0)
		*next_tick =
			Max(*next_tick, tick - AP_RATE_SLACK) + ap_rate_interval(rate);
}

#endif /* AP_SCHEDULER_RATE_H */
