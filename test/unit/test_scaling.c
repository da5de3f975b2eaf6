/*-------------------------------------------------------------------------
 *
 * test_scaling.c
 *	  Holds the scaling policy to its goals on a simulated pool, and to its
 *	  contract on samples made by hand.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include <math.h>

#include "scaling_sim.h"
#include "tap.h"

#define NOISE 0.05
#define SEEDS 4
#define DURATIONS 12

typedef enum Kind
{
	SLEEPING,
	COMPUTING,
	HOT_ROW,
	MIXED,
	NUM_KINDS
} Kind;

static const char *const kind_names[] = {"sleeping", "computing", "hot row",
										 "mixed"};
static const int machines[] = {2, 8, 64};

static SimWorkload
workload(Kind kind, double duration)
{
	if (kind == SLEEPING)
		return (SimWorkload){.compute = 3e-6, .sleep = duration};
	if (kind == COMPUTING)
		return (SimWorkload){.compute = duration};
	if (kind == HOT_ROW)
		return (SimWorkload){.compute = 0.3 * duration, .hold = 0.7 * duration};
	return (SimWorkload){.compute = 0.25 * duration, .sleep = 0.75 * duration};
}

static SimConfig
steady(const SimWorkload *load, int processors, double seconds)
{
	return (SimConfig){
		.workloads = load,
		.nworkloads = 1,
		.processors = processors,
		.seconds = seconds,
		.noise = NOISE,
	};
}

/* Means over several seeds, but the greatest max_target. */
static SimResult
run(SimConfig config)
{
	SimResult all = {0};

	for (int i = 0; i < SEEDS; i++)
	{
		SimResult one;

		config.seed++;
		one = sim_run(&config);
		all.jobs += one.jobs / SEEDS;
		all.client_share += one.client_share / SEEDS;
		all.shared_seconds += one.shared_seconds / SEEDS;
		all.mean_target += one.mean_target / SEEDS;
		all.max_target = Max(all.max_target, one.max_target);
		all.changes += one.changes;
		if (one.violations > 0)
			ok(false, "each step stays within bounds and gives its reason");
	}
	all.changes /= SEEDS;
	return all;
}

/* The policy's jobs over those of the best fixed pool, which has no noise. */
static double
versus_fixed(SimConfig config)
{
	static const int sizes[] = {1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64};
	double jobs = run(config).jobs;
	double best = 0;

	config.policy = SIM_FIXED;
	config.noise = 0;
	for (size_t i = 0; i < lengthof(sizes); i++)
	{
		config.size = sizes[i];
		best = fmax(best, sim_run(&config).jobs);
	}
	return jobs / best;
}

/*
 * Durations are drawn, one from each part of the range, so none is a favorite.
 */
static void
test_from_cold(Kind kind, int processors, uint64 *seed)
{
	double worst = HUGE_VAL;
	double sum = 0;

	for (int i = 0; i < DURATIONS; i++)
	{
		double duration = 10e-6 * pow(2e4, (i + sim_uniform(seed)) / DURATIONS);
		SimWorkload load = workload(kind, duration);
		SimConfig config = steady(&load, processors, 5);
		double ratio;

		config.seed = *seed >> 32;
		ratio = versus_fixed(config);
		worst = fmin(worst, ratio);
		sum += ratio;
	}
	ok(worst >= 0.9,
	   "%s, %d processors, 10 us to 200 ms: %.0f%% of the best fixed size, at worst %.0f%%",
	   kind_names[kind], processors, 100 * sum / DURATIONS, 100 * worst);
}

static void
test_long_jobs(Kind kind, int processors)
{
	SimWorkload load = workload(kind, 3);
	SimConfig config = steady(&load, processors, 90);
	double ratio = versus_fixed(config);

	ok(ratio >= 0.9, "%s, %d processors, 3 s: %.0f%% of the best fixed size",
	   kind_names[kind], processors, 100 * ratio);

	/* No job ends in this run. */
	load = workload(kind, 300);
	config.seconds = 20;
	if (kind == HOT_ROW)
		ok(run(config).mean_target <= 6,
		   "hot row, %d processors, 5 min: the pool stays small", processors);
	else
	{
		ratio = versus_fixed(config);
		ok(ratio >= 0.9,
		   "%s, %d processors, 5 min: %.0f%% of the best fixed size",
		   kind_names[kind], processors, 100 * ratio);
	}
}

/* The phases can finish about as many jobs each, so that all of them count. */
static void
test_switching(int processors)
{
	double worst = HUGE_VAL;

	for (int i = 0; i < 4; i++)
	{
		double pace = 7e-6 * pow(8, i);
		SimWorkload loads[] = {
			workload(SLEEPING, pace * SIM_MAX_WORKERS),
			workload(COMPUTING, pace * processors),
			workload(MIXED, pace * Min(4 * processors, SIM_MAX_WORKERS)),
			workload(HOT_ROW, pace),
		};
		SimConfig config = steady(loads, processors, 24);

		config.nworkloads = lengthof(loads);
		config.switch_every = 3;
		worst = fmin(worst, versus_fixed(config));
	}
	ok(worst > 1,
	   "switching, %d processors: at least %.0f%% of the best fixed size",
	   processors, 100 * worst);
}

static void
test_climber(int processors)
{
	double worst = HUGE_VAL;

	for (int i = 0; i < 5; i++)
	{
		SimWorkload load = workload(SLEEPING, 0.0007 * pow(4, i));
		SimConfig config = steady(&load, processors, 5);
		double jobs = run(config).jobs;

		config.policy = SIM_CLIMBER;
		worst = fmin(worst, jobs / run(config).jobs);
	}
	ok(worst >= 2,
	   "sleeping, %d processors: at least %.1f times the plain climber",
	   processors, worst);
}

static void
test_computing_settles(int processors, bool queue_full, double noise)
{
	double mean = 0;
	int peak = 0;

	for (int i = 0; i < 6; i++)
	{
		SimWorkload load = workload(COMPUTING, 13e-6 * pow(23, i));
		SimConfig config = steady(&load, processors, 60);
		SimResult result;

		config.queue_full = queue_full;
		config.noise = noise;
		config.warmup = 5;
		result = run(config);
		mean = fmax(mean, result.mean_target);
		peak = Max(peak, result.max_target);
	}
	ok(mean <= 2 * processors && (queue_full || mean <= 1.3 * processors) &&
		   (noise > NOISE || peak <= 2 * processors),
	   "computing, %d processors, %.0f%% noise%s: settles at %.1f workers at most, peak %d",
	   processors, 100 * noise, queue_full ? ", queue full" : "", mean, peak);
}

static void
test_brief_jobs(void)
{
	SimWorkload load = workload(COMPUTING, 6e-6);
	SimConfig config = steady(&load, 2, 30);
	double mean;

	config.queue_full = true;
	for (config.hogs = 0; config.hogs <= 1; config.hogs++)
	{
		mean = run(config).mean_target;
		ok(mean < 2.5,
		   "6 us jobs, 2 processors, %d busy submitters: %.2f workers",
		   config.hogs, mean);
	}

	config = steady(&load, 2, 5);
	config.size = SIM_MAX_WORKERS;
	config.warmup = 1;
	mean = run(config).mean_target;
	ok(mean < 2.5,
	   "6 us jobs bring a large pool down within a second: %.2f workers", mean);
}

/* Workloads on which the census misleads, and only throughput can tell. */
static void
test_last_word(void)
{
	SimWorkload disk = {.compute = 5e-6, .hold = 0.0005, .resource = SIM_DISK};
	SimWorkload commit = {
		.compute = 20e-6, .hold = 0.001, .resource = SIM_GROUP_COMMIT};
	SimWorkload remote = {.compute = 0.001, .sleep = 0.004, .hidden = true};
	SimConfig config = steady(&disk, 8, 300);
	SimResult result;
	double ratio;

	config.warmup = 200;
	result = run(config);
	ok(result.mean_target <= 3 * SIM_DISK_CHANNELS &&
		   result.mean_target >= SIM_DISK_CHANNELS,
	   "a saturated disk of %d channels holds the pool at %.1f workers",
	   SIM_DISK_CHANNELS, result.mean_target);

	config = steady(&commit, 8, 10);
	config.warmup = 3;
	ratio = versus_fixed(config);
	ok(ratio >= 0.9,
	   "group commit grows the pool despite lock waits: %.0f%% of the best fixed size",
	   100 * ratio);

	commit.hold = 0.01;
	config = steady(&commit, 8, 40);
	config.warmup = 20;
	ratio = versus_fixed(config);
	ok(ratio >= 0.9, "so does slow group commit, in time: %.0f%%", 100 * ratio);

	config = steady(&remote, 2, 5);
	ratio = versus_fixed(config);
	ok(ratio >= 0.85,
	   "computing and blocking without a wait event: %.0f%% of the best fixed size",
	   100 * ratio);
}

static void
test_surroundings(void)
{
	SimWorkload load = {.compute = 0.001, .sleep = 600, .hidden = true};
	SimConfig config = steady(&load, 2, 2);
	double ratio;

	ok(run(config).max_target == SIM_MAX_WORKERS,
	   "long jobs that block without a wait event grow the pool");

	for (Kind kind = 0; kind < NUM_KINDS; kind++)
	{
		load = workload(kind, 0.004);
		config = steady(&load, 8, 5);
		config.cpu_unknown = true;
		ratio = versus_fixed(config);
		ok(ratio >= 0.9,
		   "%s, processor time unknown: %.0f%% of the best fixed size",
		   kind_names[kind], 100 * ratio);
	}

	load = workload(SLEEPING, 0.004);
	config = steady(&load, 2, 20);
	config.slots = 4;
	ok(run(config).max_target <= 16 && versus_fixed(config) >= 0.9,
	   "with four slots, all are used and the target does not run away");

	load = workload(HOT_ROW, 0.001);
	config = steady(&load, 8, 5);
	config.size = SIM_MAX_WORKERS;
	config.warmup = 1;
	ok(run(config).mean_target <= 4,
	   "a hot row brings a large pool down within a second");
}

static ApScalingSample
base_sample(void)
{
	return (ApScalingSample){
		.elapsed = SIM_INTERVAL,
		.sample_interval = SIM_INTERVAL,
		.cooldown = SIM_COOLDOWN,
		.min_workers = SIM_MIN_WORKERS,
		.max_workers = SIM_MAX_WORKERS,
		.processors = 8,
		.ready = 100,
		.cpu = -1,
	};
}

/* One step in which all workers are busy in the way that *state stands for. */
static ApScalingReason
step(ApScaler *scaler, ApScalingSample *sample, double *state)
{
	sample->now += sample->elapsed;
	sample->workers = sample->busy = scaler->target;
	*state = scaler->target;
	return ap_scaler_step(scaler, sample);
}

static void
test_queue_full(void)
{
	ApScalingSample sample = base_sample();
	ApScaler scaler;
	int64 last = PG_INT32_MIN;
	int steps = 0;
	bool orderly = true;

	sample.queue_full = true;
	sample.cooldown = 7 * SIM_INTERVAL;
	ap_scaler_init(&scaler, 8);
	for (int i = 0; i < 1000; i++)
	{
		int before = scaler.target;

		if (step(&scaler, &sample, &sample.computing) != AP_SCALE_QUEUE_FULL)
			continue;
		orderly &=
			scaler.target == before + 1 && sample.now - last >= sample.cooldown;
		last = sample.now;
		steps++;
	}
	ok(steps > 1 && orderly, "a full queue adds one worker per cooldown");
	ok(scaler.target == 12, "and gives up at %d workers on 8 processors",
	   scaler.target);
}

static void
test_by_hand(void)
{
	ApScalingSample sample = base_sample();
	ApScaler scaler;
	int changes = 0;

	ap_scaler_init(&scaler, 2);
	ok(ap_scaler_next_sample(&scaler, SIM_INTERVAL) < SIM_INTERVAL,
	   "samples come early from cold");
	ok(ap_scaler_next_sample(&scaler, 1000) == 1000, "but never late");
	sample.ready = 0;
	for (int i = 0; i < 50; i++)
		changes += step(&scaler, &sample, &sample.sleeping) != AP_SCALE_HOLD;
	ok(changes == 0, "no growth without ready jobs");
	ok(ap_scaler_next_sample(&scaler, SIM_INTERVAL) == SIM_INTERVAL,
	   "a steady pool is sampled at its interval");

	sample.ready = 100;
	sample.min_workers = sample.max_workers = 5;
	ok(step(&scaler, &sample, &sample.sleeping) == AP_SCALE_SETTINGS &&
		   scaler.target == 5,
	   "new bounds apply at once");
	sample.completed = 1000;
	sample.queue_full = true;
	for (int i = 0; i < 50; i++)
		changes += step(&scaler, &sample, &sample.sleeping) != AP_SCALE_HOLD;
	ok(changes == 0, "equal bounds make a fixed pool");

	sample = base_sample();
	ap_scaler_init(&scaler, 2);
	for (int i = 0; i < 600; i++)
		changes +=
			step(&scaler, &sample, &sample.contending) == AP_SCALE_STALLED;
	ok(changes > 0 && scaler.target == 2 + changes && scaler.target < 20,
	   "a minute behind someone else's lock grows the pool slowly, to %d",
	   scaler.target);

	ok(strcmp(ap_scaling_reason_name(AP_SCALE_IDLE), "idle") == 0 &&
		   strcmp(ap_scaling_reason_name(AP_SCALE_SETTINGS), "settings") == 0,
	   "reasons have names");
}

/* Jobs of 30 us, which two workers do slower than one.  Gives the last target.
 */
static int
contend(ApScaler *scaler, ApScalingSample *sample)
{
	ap_scaler_init(scaler,
				   ap_initial_size(sample->min_workers, sample->max_workers));
	for (int i = 0; i < 100 && scaler->target > 1; i++)
	{
		sample->completed = sample->elapsed / 45;
		sample->computing = 1.3;
		sample->contending = scaler->target - 1.3;
		sample->now += sample->elapsed;
		sample->workers = sample->busy = scaler->target;
		ap_scaler_step(scaler, sample);
	}
	sample->completed = sample->elapsed / 30;
	sample->contending = 0;
	for (int i = 0; i < 5 && scaler->target == 1; i++)
		step(scaler, sample, &sample->computing);
	return scaler->target;
}

static void
test_one_at_a_time(void)
{
	static const SimWorkload need_many[] = {
		{.compute = 20e-6, .hold = 0.0012, .resource = SIM_GROUP_COMMIT},
		{.compute = 20e-6, .hold = 0.0004, .resource = SIM_GROUP_COMMIT},
		{.compute = 20e-6, .sleep = 0.005, .hold = 0.0003},
		{.compute = 20e-6, .sleep = 0.0007, .hold = 0.0005},
		{.compute = 20e-6, .sleep = 0.0002, .hold = 0.0001},
	};
	ApScalingSample sample = base_sample();
	ApScaler scaler;

	for (int i = 0; i < 4; i++)
	{
		double duration = 17e-6 * pow(3, i);
		SimWorkload load = workload(HOT_ROW, duration);
		double ratio;

		load.handover = 1.5 * duration;
		ratio = versus_fixed(steady(&load, 8, 5));
		ok(ratio >= 0.9,
		   "a hot row that is fastest with one worker, %.0f us: %.0f%% of that",
		   duration * 1e6, 100 * ratio);
	}

	for (size_t i = 0; i < lengthof(need_many); i++)
	{
		SimConfig config = steady(&need_many[i], 8, 60);
		double ratio = versus_fixed(config);

		ok(ratio >= 0.9 && run(config).changes < 100,
		   "contention that one worker would make worse: %.0f%% of the best fixed size",
		   100 * ratio);
	}

	ok(contend(&scaler, &sample) == 1, "a hot row gets one worker");
	sample.completed = 0;
	sample.computing = 0;
	for (int i = 0; i < 5; i++)
		step(&scaler, &sample, &sample.sleeping);
	ok(scaler.target > 1, "until other jobs come");

	for (int minimum = 2; minimum <= 3; minimum++)
	{
		sample = base_sample();
		sample.min_workers = minimum;
		ok(contend(&scaler, &sample) >= minimum, "a minimum of %d stands",
		   minimum);
	}
}

/* A table grows for as long as brief jobs queue for one of its rows. */
static void
test_glances(int processors)
{
	SimWorkload load = workload(HOT_ROW, 14e-6);
	double seconds;

	load.handover = 10e-6;
	seconds = run(steady(&load, processors, 5)).shared_seconds;
	ok(seconds < 0.05,
	   "%d processors: two workers share a hot row for %.0f ms of 5 s",
	   processors, 1000 * seconds);

	for (int i = 1; i <= 4; i++)
	{
		double share = 0.1 * i;
		double ratio;

		load = (SimWorkload){.compute = (1 - share) * 50e-6,
							 .hold = share * 50e-6};
		ratio = versus_fixed(steady(&load, processors, 5));
		ok(ratio >= 0.9,
		   "jobs that hold it for %.0f%% of their time: %.0f%% of the best fixed size",
		   100 * share, 100 * ratio);
	}
}

static void
test_giving_way(int processors, double duration)
{
	SimWorkload load = workload(COMPUTING, duration);
	SimConfig config = steady(&load, processors, 10);
	SimResult result;
	double ratio;

	config.warmup = 2;
	config.clients = 0.18 * processors;
	result = run(config);
	ratio = result.jobs * duration / (config.seconds - config.warmup);
	ok(result.client_share > 0.99 && result.max_target < processors &&
		   ratio >= 0.3 * processors,
	   "%d processors, %g s: beside light clients, jobs get %.1f processors",
	   processors, duration, ratio);

	config.clients = processors;
	result = run(config);
	ratio = result.jobs * duration / (config.seconds - config.warmup);
	ok(result.client_share >= 0.85 && ratio >= 0.05 * processors,
	   "clients flat out keep %.0f%%, and jobs get %.2f processors",
	   100 * result.client_share, ratio);

	config.selfish = true;
	ratio = run(config).client_share;
	ok(ratio < 0.6, "they keep %.0f%% if the pool does not give way",
	   100 * ratio);

	config.selfish = false;
	config.clients_until = 4;
	config.warmup = 6;
	ratio = versus_fixed(config);
	ok(ratio >= 0.9, "2 s after they leave: %.0f%% of the best fixed size",
	   100 * ratio);
}

static void
test_not_giving_way(void)
{
	SimWorkload load = workload(SLEEPING, 0.02);
	SimConfig config = steady(&load, 2, 10);
	double ratio;

	config.warmup = 2;
	config.clients = 2;
	ratio = versus_fixed(config);
	ok(ratio >= 0.9, "jobs that sleep take nothing from clients: %.0f%%",
	   100 * ratio);

	load = workload(COMPUTING, 0.002);
	config.clients = 0.01;
	ratio = versus_fixed(config);
	ok(ratio >= 0.9, "a monitor's queries do not count: %.0f%%", 100 * ratio);

	load = workload(COMPUTING, 20e-6);
	config.clients = 2;
	config.submitting = 30000;
	ratio = run(config).jobs / (config.seconds - config.warmup);
	ok(ratio >= config.submitting,
	   "clients submit 30000 small jobs a second, and %.0f can run", ratio);
}

/* Feeds the same sample for two seconds. */
static ApYield
yield_after(ApScalingSample sample)
{
	ApYield yield = {0};

	for (int i = 0; i < 20; i++)
		ap_yield_step(&yield, &sample);
	return yield;
}

static void
test_yielding_by_hand(void)
{
	ApScalingSample sample = base_sample();
	ApScaler scaler;
	ApYield yield;
	double alone;

	sample.cpu = 0;
	sample.sleeping = 8;
	sample.clients.storing = 4;
	ok(yield_after(sample).ceiling == 0,
	   "clients that wait for storage are no concern of jobs that do not");
	sample.storing = 8;
	yield = yield_after(sample);
	ok(yield.ceiling == 1 && yield.pause_ratio > 0, "but are of jobs that do");

	alone = yield.pause_ratio;
	sample.rivals = 3;
	ok(yield_after(sample).pause_ratio > alone, "pools share what is left");

	sample.min_workers = 3;
	sample.ceiling = yield.ceiling;
	ap_scaler_init(&scaler, 8);
	ok(ap_scaler_step(&scaler, &sample) == AP_SCALE_YIELDING &&
		   scaler.target == 3 && yield_after(sample).pause_ratio == 0,
	   "a pool gives way down to its minimum, and no further");

	sample = base_sample();
	sample.cpu = 1;
	sample.starved = 7;
	ap_scaler_init(&scaler, 8);
	for (int i = 0; i < 20; i++)
		step(&scaler, &sample, &sample.computing);
	ok(scaler.target == 8, "on a loaded host, workers do not seem to sleep");
}

/* Spans many orders of magnitude, and is often zero. */
static double
wild(uint64 *seed, double limit)
{
	return sim_uniform(seed) < 0.15 ? 0 : pow(limit, sim_uniform(seed));
}

static void
test_wild_samples(void)
{
	ApScalingSample sample = base_sample();
	ApScaler scaler;
	ApYield yield = {0};
	uint64 seed = 1;
	int broken = 0;

	ap_scaler_init(&scaler, 0);
	for (int i = 0; i < 300000; i++)
	{
		int before = scaler.target;
		ApScalingReason reason;

		if (sim_uniform(&seed) < 0.02)
		{
			sample.min_workers = (int) wild(&seed, 8);
			sample.max_workers =
				Max(sample.min_workers, 1) + (int) wild(&seed, 262143);
			sample.processors = (int) wild(&seed, 512);
			sample.sample_interval = 1000 + (int64) wild(&seed, 1e11);
		}
		if (sim_uniform(&seed) < 0.2)
		{
			sample.elapsed = (int64) wild(&seed, 1e9);
			sample.workers = (int) wild(&seed, 2 * before);
			sample.busy = (int) (sample.workers * sim_uniform(&seed) + 0.5);
			sample.ready = (int64) wild(&seed, 1e6);
			sample.completed = (uint64) wild(&seed, 1e7);
			sample.computing = wild(&seed, before);
			sample.sleeping = wild(&seed, before);
			sample.contending = wild(&seed, before);
			sample.cpu = wild(&seed, 100) - 1;
			sample.queue_full = sim_uniform(&seed) < 0.5;
			sample.storing = wild(&seed, before);
			sample.starved = wild(&seed, before);
			sample.submitted = (uint64) wild(&seed, 1e7);
			sample.clients = (ApClientLoad){wild(&seed, 100), wild(&seed, 100),
											wild(&seed, 100)};
		}
		sample.now += sample.elapsed;
		ap_yield_step(&yield, &sample);
		sample.ceiling = i % 1000 < 500 ? yield.ceiling : 0;
		reason = ap_scaler_step(&scaler, &sample);
		broken += !isfinite(yield.pause_ratio) || yield.pause_ratio < 0 ||
				  scaler.target < Max(sample.min_workers, 1) ||
				  scaler.target > sample.max_workers ||
				  (reason == AP_SCALE_HOLD) != (scaler.target == before);
	}
	ok(broken == 0,
	   "on senseless samples too, each step stays within bounds and gives its reason");
}

int
main(void)
{
	uint64 seed = 1;

	for (size_t i = 0; i < lengthof(machines); i++)
	{
		for (Kind kind = 0; kind < NUM_KINDS; kind++)
		{
			test_from_cold(kind, machines[i], &seed);
			test_long_jobs(kind, machines[i]);
		}
		test_switching(machines[i]);
		test_climber(machines[i]);
		test_glances(machines[i]);
		test_giving_way(machines[i], 0.0002);
		test_giving_way(machines[i], 0.05);
	}
	for (int processors = 2; processors <= 8; processors *= 4)
	{
		test_computing_settles(processors, false, 0);
		test_computing_settles(processors, true, NOISE);
		test_computing_settles(processors, false, 3 * NOISE);
	}
	test_brief_jobs();
	test_last_word();
	test_surroundings();
	test_queue_full();
	test_by_hand();
	test_one_at_a_time();
	test_not_giving_way();
	test_yielding_by_hand();
	test_wild_samples();
	return done_testing();
}
