/*-------------------------------------------------------------------------
 *
 * meter.c
 *	  A pool's throughput at one size, and how well it is known.
 *
 * Nothing here allocates, locks or reads a clock.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include <math.h>

#include "sizing/meter.h"

/* Relative standard errors */
#define ASSUMED_SCATTER 0.1 /* of one sample, until more are seen */
#define AMPLE_PRECISION 0.03

/* Returns jobs per second.  The meter must have had a sample. */
double
ap_meter_rate(const ApScalingMeter *meter)
{
	/* Half a job keeps logarithms and quotients finite. */
	return Max(meter->jobs, 0.5) / meter->seconds;
}

/*
 * Returns the relative standard error of ap_meter_rate(), which is infinite if
 * the meter has had no sample.
 */
double
ap_meter_error(const ApScalingMeter *meter)
{
	double jobs = Max(meter->jobs, 1);
	double variance;
	double counting;

	if (meter->samples == 0)
		return HUGE_VAL;

	variance = Max(meter->squares * meter->seconds / (jobs * jobs) - 1, 0) +
			   ASSUMED_SCATTER * ASSUMED_SCATTER / meter->samples;

	/*
	 * The count has an error of its own: its square root if jobs end at random,
	 * and half the pool's size if all workers end theirs together.
	 */
	counting = Max(sqrt(jobs), meter->size / 2.0) / jobs;

	return Max(sqrt(variance / meter->samples), counting);
}

/* Adds a sample, whose elapsed time must be above zero. */
void
ap_meter_add(ApScalingMeter *meter, const ApScalingSample *sample)
{
	double seconds = sample->elapsed / AP_SECOND;
	double jobs = (double) sample->completed;

	/*
	 * The machine's speed drifts, so once the rate is known precisely enough,
	 * halve the weight of the older samples.
	 */
	if (meter->samples >= 8 && ap_meter_error(meter) < AMPLE_PRECISION)
	{
		meter->samples /= 2;
		meter->seconds /= 2;
		meter->jobs /= 2;
		meter->squares /= 2;
	}
	meter->samples++;
	meter->seconds += seconds;
	meter->jobs += jobs;
	meter->squares += jobs * jobs / seconds;
}
