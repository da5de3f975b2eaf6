/*-------------------------------------------------------------------------
 *
 * yield.c
 *	  The policy by which a pool gives way to clients.
 *
 * Processors are one resource, and WAL and I/O together are another.  A
 * resource becomes scarce when clients wait for it.  It stays so until they
 * stop wanting it, and not merely until they stop waiting, which is the effect
 * of giving way; or else the pool would grow again, and hurt them again.
 *
 * Of a scarce resource the pool is allowed what clients leave over, and never
 * less than a small share.  Dividing that by what one worker takes gives a
 * number of workers, so jobs that mostly sleep are hardly held back.  A number
 * above one is a ceiling on the pool's size.  A number below one is the share
 * of the time for which its one worker may run.
 *
 * Nothing here allocates, locks or reads a clock.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include <math.h>

#include "sizing/meter.h"
#include "sizing/yield.h"

/* Microseconds: the memory of the averages, and the calm that ends scarcity */
#define MEMORY 300000
#define CALM 400000

/*
 * Mean numbers of clients.  Fewer than these do not count as wanting a
 * resource, or as waiting for it, so a pool does not give way to a monitor's
 * queries.
 */
#define FEW_RUNNING 0.04
#define FEW_STARVED 0.1
#define FEW_STORING 0.25

/*
 * Processors set aside for each one that clients use.  Their work comes in
 * bursts, and brings work for the kernel and for other processes with it.
 */
#define HEADROOM 1.5

/* Processes that can wait for storage without much delaying one another */
#define STORAGE_DEPTH 1.5

/* The least that pools are allowed: in workers, and as a share of the whole */
#define LEAST_WORKERS 0.125
#define LEAST_SHARE 0.0625

/*
 * A job is small if it uses less than this many seconds of a processor.  The
 * pool may go this many times as fast as clients submit those.
 */
#define SMALL_JOB 0.001
#define CATCHING_UP 2

/* The ceiling moves only if it is off by this factor. */
#define CEILING_SLACK 1.15

static void
blend(double *average, double latest, double weight)
{
	*average += weight * (latest - *average);
}

static void
add_to_averages(ApYield *yield, const ApScalingSample *sample)
{
	double seconds = sample->elapsed / AP_SECOND;
	double weight = 1 - exp(-(double) sample->elapsed / MEMORY);
	double cpu = sample->cpu < 0 ? sample->computing : sample->cpu;
	double probed = sample->computing + sample->sleeping + sample->contending;

	/* Probes can miss all the short bursts of a worker that pauses. */
	double timed = Min((double) sample->job_time / sample->elapsed, 1);

	blend(&yield->clients.running, sample->clients.running, weight);
	blend(&yield->clients.starved, sample->clients.starved, weight);
	blend(&yield->clients.storing, sample->clients.storing, weight);
	blend(&yield->processors.taken, cpu + sample->starved, weight);
	blend(&yield->storage.taken, sample->storing, weight);
	blend(&yield->busy, Max(probed, timed), weight);
	blend(&yield->cpu, cpu, weight);
	blend(&yield->completed, (double) sample->completed / seconds, weight);
	blend(&yield->submitted, (double) sample->submitted / seconds, weight);
}

static void
judge_scarcity(ApYieldResource *resource, bool wanted, bool waited_for,
			   int64 elapsed)
{
	resource->calm_for = wanted ? 0 : resource->calm_for + elapsed;
	if (wanted && waited_for)
		resource->scarce = true;
	else if (resource->calm_for >= CALM)
		resource->scarce = false;
}

/*
 * Returns how many workers may run, given what clients leave of a resource and
 * how much there is of it.
 */
static double
workers_allowed(const ApYield *yield, const ApScalingSample *sample,
				const ApYieldResource *resource, double left, double whole)
{
	double allowance = Max(left, Max(LEAST_WORKERS, LEAST_SHARE * whole));

	if (!resource->scarce || resource->taken <= 0)
		return HUGE_VAL;
	return allowance / (sample->rivals + 1) *
		   Max(yield->busy / resource->taken, 1);
}

/* Returns how many workers it takes to keep up with clients' small jobs. */
static double
workers_needed(const ApYield *yield)
{
	if (yield->cpu >= SMALL_JOB * yield->completed)
		return 0;
	return CATCHING_UP * yield->busy * yield->submitted / yield->completed;
}

/* Takes in a sample, and updates yield->ceiling and yield->pause_ratio. */
void
ap_yield_step(ApYield *yield, const ApScalingSample *sample)
{
	const ApClientLoad *clients = &yield->clients;
	double workers;
	double needed;

	if (sample->elapsed <= 0)
		return;
	add_to_averages(yield, sample);
	judge_scarcity(&yield->processors, sample->clients.running >= FEW_RUNNING,
				   clients->starved >= FEW_STARVED &&
					   clients->running >= FEW_RUNNING,
				   sample->elapsed);
	judge_scarcity(&yield->storage, sample->clients.storing > 0,
				   clients->storing >= FEW_STORING, sample->elapsed);

	workers = fmin(
		workers_allowed(yield, sample, &yield->processors,
						sample->processors - HEADROOM * clients->running -
							clients->starved,
						sample->processors),
		workers_allowed(yield, sample, &yield->storage,
						STORAGE_DEPTH - clients->storing, clients->storing));
	needed = workers_needed(yield);
	workers = Max(workers, needed > 1 ? ceil(needed) : needed);

	/* A minimum above one is a floor on running jobs, so it has no pauses. */
	yield->pause_ratio =
		workers < 1 && sample->min_workers <= 1 ? 1 / workers - 1 : 0;
	if (workers >= sample->max_workers * CEILING_SLACK)
		yield->ceiling = 0;
	else if (yield->ceiling == 0 || workers < yield->ceiling / CEILING_SLACK ||
			 workers >= yield->ceiling * CEILING_SLACK)
		yield->ceiling = (int) Max(workers, 1);
}
