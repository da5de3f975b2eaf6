/*-------------------------------------------------------------------------
 *
 * census.c
 *	  Estimating a pool's best size from what its workers are doing.
 *
 * Nothing here allocates, locks or reads a clock.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include <math.h>

#include "sizing/census.h"

/*
 * Workers without a wait event are taken to be blocked if they get less than
 * the first share of the processor time that they could use, and to be
 * computing if they get the second.
 */
#define BLOCKED_SHARE 0.4
#define ACCOUNTED_SHARE 0.75

/* Returns the mean number of busy workers. */
double
ap_census_total(const ApScalingCensus *census)
{
	return census->computing + census->sleeping + census->contending;
}

/* Returns the census that one sample gives by itself. */
ApScalingCensus
ap_census_of(const ApScalingSample *sample)
{
	ApScalingCensus census = {
		.computing = sample->computing,
		.sleeping = sample->sleeping,
		.contending = sample->contending,
		.cpu = sample->cpu,
		.starved = sample->starved,
	};

	/*
	 * Jobs this brief cannot have been blocked.  If they lack processor time,
	 * other processes took it, so count it as used.
	 */
	census.brief = ap_census_total(&census) * sample->elapsed <
				   (double) sample->completed * AP_BRIEF_JOB;
	if (census.brief && census.cpu >= 0)
		census.cpu = Max(census.cpu, ACCOUNTED_SHARE * Min(census.computing,
														   sample->processors));
	return census;
}

/*
 * Returns true if two censuses count about as many workers, and more than
 * "share" of those have moved to another activity, after allowing for noise.
 */
bool
ap_census_differs(const ApScalingCensus *a, const ApScalingCensus *b,
				  double share)
{
	double total = ap_census_total(a);
	double moved = fabs(a->computing - b->computing) +
				   fabs(a->sleeping - b->sleeping) +
				   fabs(a->contending - b->contending);

	return fabs(ap_census_total(b) - total) < total / 4 &&
		   moved / 2 > total * share + 0.65 * sqrt(total);
}

/*
 * Folds the latest sample's census into a moving average.  The average starts
 * again if the number of workers has changed by over a quarter, or if processor
 * time has become known or unknown.
 */
void
ap_census_add(ApScalingCensus *census, const ApScalingCensus *latest)
{
	double total = ap_census_total(census);
	double weight;

	/* Another number of workers divides its time differently. */
	if (fabs(ap_census_total(latest) - total) > total / 4 ||
		(latest->cpu < 0) != (census->cpu < 0))
		census->samples = 0;

	census->samples = Min(census->samples + 1, AP_CENSUS_SAMPLES);
	weight = 1.0 / census->samples;
	census->computing += weight * (latest->computing - census->computing);
	census->sleeping += weight * (latest->sleeping - census->sleeping);
	census->contending += weight * (latest->contending - census->contending);
	census->brief = latest->brief;
	census->cpu += weight * (latest->cpu - census->cpu);
	census->starved += weight * (latest->starved - census->starved);
}

/*
 * Returns the best size for the pool according to the census, and sets *reason
 * to why the pool would move there from its present size.
 */
double
ap_census_estimate(const ApScalingCensus *census, int processors, int size,
				   ApScalingReason *reason)
{
	double sleeping = census->sleeping;
	double active = census->computing + census->sleeping;
	double could_use = Min(census->computing, processors);
	double used = census->cpu < 0 ? could_use : Min(census->cpu, processors);
	double wanted = used + census->starved;
	double best;

	/*
	 * Many wait for a lock.  A short queue keeps a lock as busy as a long one,
	 * so the workers that are not waiting, and a few more, are enough.
	 */
	if (census->contending > ap_census_total(census) / 4)
	{
		*reason = AP_SCALE_CONTENTION;

		/* If all of them wait, the lock is held outside the pool. */
		if (active < 0.5)
			return size;
		return Min(rint(active + sqrt(active)), size);
	}

	/*
	 * Workers with no wait event that use little processor time are blocked,
	 * unless other processes are keeping them from it.
	 */
	if (wanted < BLOCKED_SHARE * could_use && census->samples > 1)
		sleeping = active - used;

	/*
	 * Sleepers grow in proportion until the processors are full.  Their number
	 * varies by about its square root, which takes a reserve to cover.  But
	 * brief jobs lose more to context switches than to an idle processor, so
	 * they stop short.
	 */
	sleeping *= processors / Max(used, 0.001);
	best = rint(processors + (census->brief ? 0.8 * sleeping :
											  sleeping + 1.5 * sqrt(sleeping)));

	if (best > size)
	{
		*reason =
			sleeping > processors ? AP_SCALE_SLEEPING : AP_SCALE_SPARE_CPU;
		return best;
	}

	/* With processor time unaccounted for, they may be blocked after all. */
	*reason = AP_SCALE_CPU_BOUND;
	return wanted < ACCOUNTED_SHARE * could_use ? size : best;
}
