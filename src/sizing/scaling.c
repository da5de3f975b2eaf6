/*-------------------------------------------------------------------------
 *
 * scaling.c
 *	  The policy that decides how many jobs a pool runs at once.
 *
 * A census of what the workers are doing suggests each change of size, and the
 * throughput measured afterwards decides whether it stays.
 *
 * The census gives an estimate of the best size: enough workers to keep every
 * processor busy, unless a lock is the bottleneck.  It needs no job to end,
 * so it works from cold and for jobs of any length.  But it can be wrong: a
 * saturated disk looks like sleep, and group commit looks like contention.
 * So whenever enough jobs end to measure throughput, each change is a trial,
 * and is undone if it does not pay.  Once throughput has overruled the census
 * in some direction, only probes move that way until the workload changes.
 * Probes are trials that nothing suggested; they get rarer as they fail.
 *
 * A trial that noise leaves undecided goes to the size nearer the estimate.
 * That anchor is what keeps the pool from wandering on a flat curve.
 *
 * One mistake outlasts its trial.  While two workers queue for a row, its page
 * cannot always be pruned, so the table grows, and every later job pays for
 * that until the next vacuum.  With brief jobs it takes only milliseconds.  So
 * a second worker is first watched in "glances", a millisecond apart.
 *
 * All this happens below the ceiling that yield.c sets while clients are busy.
 *
 * Nothing here allocates, locks or reads a clock.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include <math.h>

#include "sizing/scaling.h"

/* The census acts when the size is off its estimate by these factors. */
#define TOO_SMALL 1.1
#define TOO_LARGE 1.5

#define MAX_GROWTH 4   /* factor per step */
#define PROBE_STEP 1.5 /* factor per probe */

#define NOTABLE_CONTENTION 0.16 /* share of the workers */
#define SATURATED_SHARE 0.9 /* of the machine; beyond it, no probing upward */

/*
 * What a change must be worth, as the ratio of relative change in throughput to
 * relative change in size.  Adding workers must be worth more than keeping
 * them, which stops a pool from going back and forth over the same step.
 */
#define WORTH_ADDING 0.15
#define WORTH_KEEPING 0.08

/* Noise, as relative standard errors of throughput. */
#define SIGNIFICANT 2.0	 /* standard errors that decide a trial */
#define SUFFICIENT 1.0	 /* those that win a trial whose time is up */
#define TRIAL_ERROR 0.15 /* any worse and a change goes untested */
#define PROBE_ERROR 0.06 /* any worse and a probe would tell nothing */

/* A lost trial delays the next probe by this many times its own length. */
#define MIN_BACKOFF 8
#define MAX_DOUBLINGS 3

/* After a change, this many samples come this many times as fast. */
#define QUICK_SAMPLES 8
#define QUICK_FACTOR 4
#define MIN_QUICK_INTERVAL 10000

/*
 * How many glances a second worker gets, and how many of them, as a number and
 * as a share, must find a wait for a row for it to be sent away.
 */
#define GLANCES 32
#define ROW_WAITS 2
#define ROW_WAIT_SHARE 0.2

/* Sample intervals of standstill, per worker, before one more is added. */
#define STALL_INTERVALS 5

/* Jobs that end this many microseconds apart, or less, are brisk. */
#define BRISK_INTERVAL 1000

/*
 * Returns the pool's real size.  That is below its target if the server has too
 * few worker slots.
 */
static int
pool_size(const ApScaler *scaler, const ApScalingSample *sample)
{
	return Max(Min(scaler->target, sample->workers), 1);
}

static bool
is_brisk(const ApScalingSample *sample)
{
	return (double) sample->completed * BRISK_INTERVAL >=
		   (double) sample->elapsed;
}

static int
least_size(const ApScalingSample *sample)
{
	return Max(sample->min_workers, 1);
}

static int
greatest_size(const ApScalingSample *sample)
{
	if (sample->ceiling == 0)
		return sample->max_workers;
	return Max(Min(sample->ceiling, sample->max_workers), least_size(sample));
}

static int
within_bounds(const ApScalingSample *sample, double size)
{
	return (int) Max(Min(size, greatest_size(sample)), least_size(sample));
}

/*
 * Adds a sample to the census and the meter, leaving out whatever is not
 * typical of the present size.
 */
static void
observe(ApScaler *scaler, const ApScalingSample *sample, ApScalingCensus latest)
{
	int size = pool_size(scaler, sample);

	/* Workers that are starting take processor time from those at work. */
	bool starting = scaler->quick_samples > 0 && size > scaler->meter.size;

	/* Jobs that began before a change end at the pace of the old size. */
	bool settling = scaler->unsettled_jobs > 0 &&
					sample->now - sample->elapsed < scaler->settled_at;

	/* No samples are taken while the pool has nothing to do. */
	bool gap = sample->elapsed > 2 * sample->sample_interval + AP_SECOND / 10;

	if (starting || gap)
		latest.cpu = -1;
	ap_census_add(&scaler->census, &latest);

	if (settling)
		scaler->unsettled_jobs -= (double) sample->completed;
	if (starting || settling || gap || sample->ready == 0 ||
		abs(size - scaler->meter.size) > size / 8)
		scaler->meter = (ApScalingMeter){.size = size};
	else
		ap_meter_add(&scaler->meter, sample);

	/*
	 * Count the jobs that end without contention.  One sample adds at most one
	 * job for each worker, so it takes several to show that contention is over.
	 * A lone worker has nobody to contend with, and so shows nothing.
	 */
	if (scaler->contended && size > 1 &&
		latest.contending < ap_census_total(&latest) / 100)
		scaler->calm_jobs +=
			(int) Min(sample->completed, (uint64) scaler->target);
	else
		scaler->calm_jobs = 0;
}

/* Are these other jobs than those that the census and the meter describe? */
static bool
workload_changed(const ApScaler *scaler, const ApScalingSample *sample,
				 const ApScalingCensus *latest)
{
	const ApScalingCensus *census = &scaler->census;
	double seen = (double) sample->completed;
	double expected;

	if (census->samples > 0 && ap_census_differs(census, latest, 0.3))
		return true;

	/*
	 * The change may have been gradual, or have come in the midst of a trial.
	 */
	if (census->samples >= 3 && !scaler->trial.active &&
		ap_census_differs(&scaler->trial.old_census, census, 0.1))
		return true;

	/*
	 * The census of a few workers is too coarse for the tests above, but it
	 * does show when contention has stopped.
	 */
	if (scaler->contended &&
		scaler->calm_jobs >= AP_CENSUS_SAMPLES * scaler->target)
		return true;

	if (sample->ready == 0 || ap_meter_error(&scaler->meter) >= TRIAL_ERROR)
		return false;
	expected = ap_meter_rate(&scaler->meter) * sample->elapsed / AP_SECOND;
	return Max(seen, expected) >
		   2 * Min(seen, expected) + 4 * sqrt(expected) + scaler->meter.size;
}

/* Changes the target.  The meter must still describe the old size. */
static void
set_target(ApScaler *scaler, const ApScalingSample *sample, int target)
{
	const ApScalingMeter *meter = &scaler->meter;

	/* By Little's law a job takes size / rate; allow for two. */
	scaler->settled_at = PG_INT64_MAX;
	if (ap_meter_error(meter) < TRIAL_ERROR)
		scaler->settled_at =
			sample->now + 1 +
			(int64) (2 * AP_SECOND * meter->size / ap_meter_rate(meter));
	scaler->unsettled_jobs = Max(scaler->target, target);
	scaler->glances = (ApScalingGlances){scaler->target == 1 ? 0 : GLANCES};

	scaler->target = target;
	scaler->changed_at = sample->now;
	scaler->quick_samples = QUICK_SAMPLES;
	scaler->census.samples = 0;
	scaler->meter = (ApScalingMeter){.size = pool_size(scaler, sample)};
	scaler->trial.active = false;
	scaler->at_ceiling = false;
}

/*
 * Changes the target, and makes that a trial if the old size's throughput is
 * known well enough to compare with.  A "presumed" change stands unless
 * throughput speaks against it; any other is undone unless it pays.
 */
static void
try_target(ApScaler *scaler, const ApScalingSample *sample, int target,
		   bool presumed)
{
	ApScalingTrial trial = {
		.presumed = presumed,
		.old_target = scaler->target,
		.old_census = scaler->census,
		.old_meter = scaler->meter,
	};

	set_target(scaler, sample, target);

	if (ap_meter_error(&trial.old_meter) < TRIAL_ERROR)
	{
		/* Time for as many jobs as make the counting error PROBE_ERROR. */
		double jobs =
			Min(trial.old_meter.jobs, 1 / (PROBE_ERROR * PROBE_ERROR));

		trial.active = true;
		trial.deadline =
			scaler->settled_at + 3 * sample->sample_interval +
			(int64) (AP_SECOND * jobs / ap_meter_rate(&trial.old_meter));
		scaler->trial = trial;
	}
}

/*
 * Returns 1 if the trial has clearly paid, -1 if it clearly has not, and 0 if
 * that is not known yet.
 */
static int
trial_verdict(const ApScaler *scaler, bool overdue)
{
	const ApScalingMeter *before = &scaler->trial.old_meter;
	const ApScalingMeter *after = &scaler->meter;
	double step;
	double gain;
	double noise;

	if (after->samples == 0 || after->size == before->size)
		return 0;

	step = log((double) after->size / before->size);
	gain = log(ap_meter_rate(after) / ap_meter_rate(before)) -
		   step * (step > 0 ? WORTH_ADDING : WORTH_KEEPING);
	noise = hypot(ap_meter_error(before), ap_meter_error(after));

	if (gain > noise * (overdue ? SUFFICIENT : SIGNIFICANT))
		return 1;
	return gain < -noise * SIGNIFICANT ? -1 : 0;
}

static void
delay_probes(ApScalingDirection *direction, const ApScalingSample *sample,
			 int64 trial_length)
{
	direction->next_probe =
		sample->now + Max(trial_length, sample->sample_interval) *
						  (MIN_BACKOFF << direction->failures);
}

/* Undoes the change that was on trial, and puts off trying it again. */
static ApScalingReason
lose_trial(ApScaler *scaler, const ApScalingSample *sample, int64 length)
{
	ApScalingTrial *trial = &scaler->trial;
	ApScalingDirection *forward =
		scaler->target > trial->old_target ? &scaler->up : &scaler->down;

	if (trial->presumed)
		forward->overruled = true;
	delay_probes(forward, sample, length);
	forward->failures = Min(forward->failures + 1, MAX_DOUBLINGS);

	scaler->meter = trial->old_meter;
	set_target(scaler, sample, trial->old_target);
	scaler->glances.taken = GLANCES;
	return AP_SCALE_NO_GAIN;
}

/*
 * Ends the trial if its verdict is in, or if none can be expected any more.
 * Returns AP_SCALE_NO_GAIN if the change is undone.
 */
static ApScalingReason
judge_trial(ApScaler *scaler, const ApScalingSample *sample, bool cut_short)
{
	ApScalingTrial *trial = &scaler->trial;
	bool grew = scaler->target > trial->old_target;
	ApScalingDirection *forward = grew ? &scaler->up : &scaler->down;
	ApScalingDirection *back = grew ? &scaler->down : &scaler->up;
	int64 length = sample->now - scaler->changed_at;
	bool overdue = sample->now >= trial->deadline;
	int verdict = cut_short ? 0 : trial_verdict(scaler, overdue);

	if (verdict == 0 && !cut_short && !overdue)
		return AP_SCALE_HOLD;

	/* A trial that lost no throughput is cheap to repeat. */
	if (scaler->meter.samples > 0 &&
		ap_meter_rate(&scaler->meter) > 0.85 * ap_meter_rate(&trial->old_meter))
		length /= 4;

	trial->active = false;
	if (verdict > 0 || (verdict == 0 && trial->presumed))
	{
		if (verdict > 0)
			*forward = (ApScalingDirection){0};

		/*
		 * After shrinking to one worker because of contention, the census would
		 * see only spare processors, and must not grow the pool again.
		 */
		back->overruled |= trial->old_target == 2 && !grew && scaler->contended;
		delay_probes(back, sample, length);
		return AP_SCALE_HOLD;
	}
	return lose_trial(scaler, sample, length);
}

/*
 * If all workers wait for locks held outside the pool, jobs that need no such
 * lock are stuck behind them.  But the next job may need it too, so each
 * worker is added more reluctantly than the last.
 */
static bool
stalled(ApScaler *scaler, const ApScalingSample *sample)
{
	if (sample->completed > 0 || sample->ready == 0 ||
		sample->contending < Max(sample->busy, 1) - 0.5)
		scaler->stalled_for = 0;
	else
		scaler->stalled_for += sample->elapsed;

	return scaler->stalled_for >=
		   sample->sample_interval * STALL_INTERVALS * Max(sample->busy, 1);
}

/* A lost trial may have leapt over the peak, so the next one is shorter. */
static double
probe_step(const ApScalingDirection *direction)
{
	return direction->failures == 1 ? sqrt(PROBE_STEP) : PROBE_STEP;
}

/* Tries another size, if it is time to and the result could be measured. */
static ApScalingReason
probe(ApScaler *scaler, const ApScalingSample *sample, double best,
	  bool can_grow)
{
	int size = pool_size(scaler, sample);
	double error = ap_meter_error(&scaler->meter);
	bool cpu_left = scaler->census.cpu < SATURATED_SHARE * sample->processors;
	int target;

	/*
	 * If the census wants a larger pool, although it was overruled, probe on a
	 * rougher measurement than a blind probe needs.
	 */
	if (can_grow && cpu_left &&
		error < (best >= size * PROBE_STEP ? TRIAL_ERROR : PROBE_ERROR) &&
		sample->now >= scaler->up.next_probe)
	{
		target = within_bounds(sample, ceil(size * probe_step(&scaler->up)));
		try_target(scaler, sample, target,
				   !scaler->up.overruled &&
					   (double) size * target < best * best);
		return AP_SCALE_PROBE_UP;
	}

	/*
	 * Probing downward idles workers for the length of a few jobs.  So that
	 * this costs little, the pool must first have run many jobs at this size,
	 * and three times as many if the census would rather double it.  Only
	 * contention is a reason to try doing with half the workers.
	 */
	if (size > least_size(sample) && (size > 2 || scaler->contended) &&
		error < PROBE_ERROR && sample->now >= scaler->down.next_probe &&
		(sample->now - scaler->changed_at) / AP_SECOND *
				ap_meter_rate(&scaler->meter) >=
			(best > 2 * size ? 12.0 : 4.0) * MIN_BACKOFF * size)
	{
		target = within_bounds(
			sample, Min(rint(size / probe_step(&scaler->down)), size - 1));
		try_target(scaler, sample, target,
				   (double) size * target > best * best);
		return AP_SCALE_PROBE_DOWN;
	}

	return AP_SCALE_HOLD;
}

/* Makes the next change, if any.  The first rule that applies wins. */
static ApScalingReason
propose(ApScaler *scaler, const ApScalingSample *sample)
{
	int size = pool_size(scaler, sample);
	ApScalingReason reason;
	double best = ap_census_estimate(&scaler->census,
									 Max(sample->processors, 1), size, &reason);
	double error = ap_meter_error(&scaler->meter);
	bool can_grow = sample->ready > 0 && size == scaler->target &&
					size < greatest_size(sample);
	bool can_shrink = size > least_size(sample);
	bool fresh = scaler->census.samples < 3;

	scaler->contended |=
		reason == AP_SCALE_CONTENTION ||
		(!fresh && is_brisk(sample) &&
		 scaler->census.contending >
			 ap_census_total(&scaler->census) * NOTABLE_CONTENTION);

	/*
	 * With contention, try fewer workers before more.  A queue for a row keeps
	 * its page from being pruned, so even a trial of more leaves the table
	 * bloated.
	 */
	if (scaler->contended && is_brisk(sample) && size > least_size(sample) &&
		scaler->down.failures == 0)
		can_grow = false;

	if (can_grow && !scaler->up.overruled && best >= size * TOO_SMALL)
	{
		/*
		 * If the next sample should give a throughput to compare with, wait for
		 * it, unless the pool is so small that growing risks little.
		 */
		if (fresh && error >= TRIAL_ERROR && size > MAX_GROWTH &&
			sample->completed * TRIAL_ERROR * TRIAL_ERROR >= 1)
			return AP_SCALE_HOLD;

		/* A lock shows no sign of being the limit until it nearly is. */
		if (fresh && scaler->contended)
			return AP_SCALE_HOLD;
		best = Min(best,
				   ceil(size * (scaler->contended ? PROBE_STEP : MAX_GROWTH)));
		try_target(scaler, sample, within_bounds(sample, best), true);
		return reason;
	}

	/* If one worker could do as much on one processor, go all the way. */
	if (reason == AP_SCALE_CONTENTION && is_brisk(sample) &&
		size > best * TOO_LARGE && scaler->census.cpu >= 0 &&
		scaler->census.cpu < 2 && scaler->census.sleeping < 1)
		best = 1;

	if (can_shrink && !scaler->down.overruled && size > best * TOO_LARGE)
	{
		/*
		 * Too many workers cost little, so wait for a baseline or a surer
		 * census.
		 */
		if (fresh && error >= TRIAL_ERROR)
			return AP_SCALE_HOLD;
		try_target(scaler, sample, within_bounds(sample, best), true);
		return reason;
	}

	/*
	 * A submitter found the queue full, so add one worker.  This may not be a
	 * trial, so stay below the size at which the census would shrink the pool.
	 */
	if (can_grow && sample->queue_full &&
		sample->now >= Max(scaler->next_queue_full, scaler->up.next_probe) &&
		size + 1 <= best * TOO_LARGE && scaler->census.samples > 1)
	{
		scaler->next_queue_full = sample->now + sample->cooldown;
		try_target(scaler, sample, size + 1,
				   !scaler->up.overruled && size < best);
		return AP_SCALE_QUEUE_FULL;
	}

	return probe(scaler, sample, best, can_grow);
}

/* Starts a scaler at the given size, forgetting all that it has learned. */
void
ap_scaler_init(ApScaler *scaler, int target)
{
	*scaler =
		(ApScaler){.target = Max(target, 1), .quick_samples = QUICK_SAMPLES};
}

/*
 * Takes in a sample and updates scaler->target.  Returns why that changed, or
 * AP_SCALE_HOLD if it did not.
 */
ApScalingReason
ap_scaler_step(ApScaler *scaler, const ApScalingSample *sample)
{
	ApScalingCensus latest = ap_census_of(sample);
	ApScalingReason reason = AP_SCALE_HOLD;
	int64 next_queue_full = scaler->next_queue_full;

	/* A trial is void if the size to go back to is no longer allowed. */
	if (scaler->trial.old_target !=
		within_bounds(sample, scaler->trial.old_target))
		scaler->trial.active = false;

	if (scaler->target != within_bounds(sample, scaler->target))
	{
		bool yields = scaler->target > least_size(sample) &&
					  greatest_size(sample) < sample->max_workers;

		ap_scaler_init(scaler, within_bounds(sample, scaler->target));
		return yields ? AP_SCALE_YIELDING : AP_SCALE_SETTINGS;
	}

	/* What was measured under a ceiling is no guide once that has lifted. */
	if (scaler->at_ceiling && scaler->target < greatest_size(sample))
		ap_scaler_init(scaler, scaler->target);
	scaler->at_ceiling =
		sample->ceiling != 0 && scaler->target == greatest_size(sample);

	if (scaler->quick_samples > 0)
		scaler->quick_samples--;
	if (sample->elapsed <= 0)
		return AP_SCALE_HOLD;

	if (stalled(scaler, sample) && sample->busy >= scaler->target &&
		sample->busy < greatest_size(sample))
	{
		scaler->stalled_for = 0;
		set_target(scaler, sample, sample->busy + 1);
		return AP_SCALE_STALLED;
	}

	/* The sample straddles two workloads, so it is a guide to neither. */
	if (workload_changed(scaler, sample, &latest))
	{
		if (scaler->trial.active)
			reason = judge_trial(scaler, sample, true);
		ap_scaler_init(scaler, scaler->target);
		scaler->meter.size = pool_size(scaler, sample);
		scaler->changed_at = sample->now;
		scaler->next_queue_full = next_queue_full;
		return reason;
	}

	observe(scaler, sample, latest);

	/* Without a backlog, throughput is only the rate of arrival. */
	if (scaler->trial.active)
		reason = judge_trial(scaler, sample, sample->ready == 0);

	if (reason != AP_SCALE_HOLD || scaler->trial.active ||
		ap_census_total(&scaler->census) == 0)
		return reason;
	return propose(scaler, sample);
}

/* Notes that the pool has work again, which may be of another kind. */
void
ap_scaler_begin_work(ApScaler *scaler)
{
	if (!scaler->trial.active)
		scaler->glances = (ApScalingGlances){0};
}

/*
 * Returns whether ap_scaler_glance() is to be called every AP_GLANCE_INTERVAL,
 * while the pool has two workers and a backlog.
 */
bool
ap_scaler_wants_glance(const ApScaler *scaler, int min_workers)
{
	return scaler->target == 2 && min_workers <= 1 &&
		   scaler->glances.taken < GLANCES;
}

/*
 * Takes in a glance, and goes down to one worker if brief jobs queue for a row.
 * Returns why scaler->target changed, or AP_SCALE_HOLD if it did not.  A glance
 * is a sample with only now, elapsed, sample_interval, workers, completed and
 * row_wait filled in.  After a change, the caller begins its next sample anew.
 */
ApScalingReason
ap_scaler_glance(ApScaler *scaler, const ApScalingSample *glance)
{
	ApScalingGlances *glances = &scaler->glances;
	const ApScalingTrial *trial = &scaler->trial;

	glances->taken++;
	if ((double) glance->completed * AP_BRIEF_JOB < (double) glance->elapsed)
		return AP_SCALE_HOLD;
	glances->brief++;
	glances->row_waits += glance->row_wait;
	glances->jobs += (double) glance->completed;
	glances->seconds += glance->elapsed / AP_SECOND;
	if (glances->row_waits < Max(ROW_WAITS, ROW_WAIT_SHARE * glances->brief))
		return AP_SCALE_HOLD;

	if (trial->active)
	{
		if (glances->jobs > glances->seconds * ap_meter_rate(&trial->old_meter))
			return AP_SCALE_HOLD;
		scaler->contended = scaler->up.overruled = true;
		scaler->up.failures = Max(scaler->up.failures, MAX_DOUBLINGS - 1);
		return lose_trial(scaler, glance, 0);
	}

	/* A probe will soon tell whether two workers do more after all. */
	scaler->up.overruled = true;
	scaler->up.next_probe =
		Max(scaler->up.next_probe, glance->now + glance->sample_interval);
	set_target(scaler, glance, 1);
	return AP_SCALE_CONTENTION;
}

/*
 * Returns the microseconds until the next sample is due.  That is less than
 * sample_interval just after a change.
 */
int64
ap_scaler_next_sample(const ApScaler *scaler, int64 sample_interval)
{
	if (scaler->quick_samples == 0)
		return sample_interval;
	return Min(Max(sample_interval / QUICK_FACTOR, MIN_QUICK_INTERVAL),
			   sample_interval);
}

/* Returns the word that users see for a reason. */
const char *
ap_scaling_reason_name(ApScalingReason reason)
{
	static const char *const names[] = {
		[AP_SCALE_HOLD] = "hold",
		[AP_SCALE_SETTINGS] = "settings",
		[AP_SCALE_IDLE] = "idle",
		[AP_SCALE_SLEEPING] = "sleeping",
		[AP_SCALE_SPARE_CPU] = "spare_cpu",
		[AP_SCALE_STALLED] = "stalled",
		[AP_SCALE_QUEUE_FULL] = "queue_full",
		[AP_SCALE_CPU_BOUND] = "cpu_bound",
		[AP_SCALE_CONTENTION] = "contention",
		[AP_SCALE_PROBE_UP] = "probe_up",
		[AP_SCALE_PROBE_DOWN] = "probe_down",
		[AP_SCALE_NO_GAIN] = "no_gain",
		[AP_SCALE_YIELDING] = "yielding",
	};

	return reason < lengthof(names) ? names[reason] : "unknown";
}
