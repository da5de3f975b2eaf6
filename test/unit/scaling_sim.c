/*-------------------------------------------------------------------------
 *
 * scaling_sim.c
 *	  A seeded model of a pool with an endless backlog on a noisy machine.
 *
 * Playing out every ten-microsecond job on 64 processors would take too long.
 * Instead, the pace of n running jobs is that of a closed queueing network
 * (sleep, processors, one shared resource), solved exactly.  Jobs advance at
 * that pace and end one by one, so long jobs give the policy as little to
 * count as they would in life.  Wait events are drawn at each probe, workers
 * take time and processor to start, and the machine's speed both jitters and
 * drifts.  Clients share the processors equally with the workers.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include <math.h>

#include "scaling_sim.h"

#define MAX_WORKLOADS 8
#define PROBES_PER_SAMPLE 4
#define START_COST 0.0033 /* processor seconds per worker */
#define MAX_START_RATE 1000
#define DRIFT_SECONDS 1.0

/* The steady state of some number of running jobs. */
typedef struct Pace
{
	double rate; /* jobs per second; zero until solved */
	double computing;
	double contending;
	double cpu;
} Pace;

typedef struct Worker
{
	double left;  /* of its job, as a fraction of the mean job; 0 if none */
	double state; /* in [0, 1); decides the wait event */
} Worker;

typedef struct Sim
{
	const SimConfig *config;
	uint64 machine_seed; /* apart, so that all policies meet the same noise */
	uint64 job_seed;
	uint64 glance_seed;
	double now;
	double drift;
	double started; /* workers; the fraction is one on its way */
	int target;
	double duty; /* share of the time that is not spent in pauses */
	int busy;
	Worker workers[SIM_MAX_WORKERS];
	Pace paces[MAX_WORKLOADS][SIM_MAX_WORKERS + 1];
	ApScalingSample sample;
	SimResult result;
} Sim;

/* SplitMix64 */
double
sim_uniform(uint64 *state)
{
	uint64 z = (*state += UINT64CONST(0x9E3779B97F4A7C15));

	z = (z ^ (z >> 30)) * UINT64CONST(0xBF58476D1CE4E5B9);
	z = (z ^ (z >> 27)) * UINT64CONST(0x94D049BB133111EB);
	return (double) ((z ^ (z >> 31)) >> 11) * 0x1p-53;
}

static double
roughly_normal(uint64 *state)
{
	double sum = 0;

	for (int i = 0; i < 3; i++)
		sum += sim_uniform(state);
	return 2 * sum - 3;
}

static double
processors_used(const SimConfig *config, int runnable)
{
	return runnable * Min(1.0, (double) config->processors /
								   Max(runnable + config->hogs, 1));
}

/* Crowding costs all jobs a little, and very short ones a lot. */
static double
processor_speed(const SimConfig *config, const SimWorkload *load, int runnable)
{
	double crowding = log2(Max(1.0, (double) runnable / config->processors));

	return processors_used(config, runnable) /
		   (1 + crowding * (0.02 + 1.5e-6 / load->compute));
}

static double
resource_speed(const SimWorkload *load, int queue)
{
	if (load->resource == SIM_DISK)
		return Min(queue, SIM_DISK_CHANNELS);
	if (load->resource == SIM_GROUP_COMMIT)
		return pow(queue, 0.7);
	return 1 / (1 + 0.04 * (queue - 1) +
				(queue > 1 ? load->handover / load->hold : 0));
}

/* Sum the network's product form over all ways to place n jobs. */
static Pace
solve(const SimConfig *config, const SimWorkload *load, int n)
{
	double duration = load->compute + load->sleep + load->hold;
	double on_cpu[SIM_MAX_WORKERS + 1] = {1};
	double asleep[SIM_MAX_WORKERS + 1] = {1};
	double queued[SIM_MAX_WORKERS + 1] = {1};
	double total = 0;
	Pace pace = {0};

	for (int i = 1; i <= n; i++)
	{
		on_cpu[i] = on_cpu[i - 1] * load->compute / duration /
					processor_speed(config, load, i);
		asleep[i] = asleep[i - 1] * load->sleep / duration / i;
		queued[i] =
			queued[i - 1] * load->hold / duration / resource_speed(load, i);
	}
	for (int c = 0; c <= n; c++)
	{
		double speed = processor_speed(config, load, c);
		double used = processors_used(config, c);

		for (int q = 0; c + q <= n && queued[q] > 0; q++)
		{
			double weight = on_cpu[c] * queued[q] * asleep[n - c - q];

			/* A row's holder computes half the time, and flushes the rest. */
			double holder = q > 0 && load->resource == SIM_ROW_LOCK ? 0.5 : 0;

			total += weight;
			pace.rate += weight * speed / load->compute;
			pace.cpu += weight * (used + holder);
			pace.computing +=
				weight * (c + holder + (load->hidden ? n - c - q : 0));
			if (q > 0 && load->resource != SIM_DISK)
				pace.contending += weight * (q - 1);
		}
	}
	return (Pace){pace.rate / total, pace.computing / total,
				  pace.contending / total, pace.cpu / total};
}

/* Returns the share of the machine that starting workers left to the jobs. */
static double
start_workers(Sim *sim, double seconds)
{
	const SimConfig *config = sim->config;
	int wanted =
		config->slots > 0 ? Min(sim->target, config->slots) : sim->target;
	double rate = Min(0.75 * config->processors / START_COST, MAX_START_RATE);
	double starts = Max(Min(wanted - sim->started, rate * seconds), 0);

	/* Those still starting take no job before the next tick. */
	while (sim->busy < Min((int) (sim->started + 1e-9), sim->target))
		sim->workers[sim->busy++] =
			(Worker){0.7 + 0.6 * sim_uniform(&sim->job_seed),
					 sim_uniform(&sim->job_seed)};

	sim->started += starts;
	return 1 - starts * START_COST / (config->processors * seconds);
}

static double
machine_speed(Sim *sim, double seconds)
{
	double kept = exp(-seconds / DRIFT_SECONDS);

	/* Scaled so that a whole sample interval deviates by config->noise. */
	double jitter =
		roughly_normal(&sim->machine_seed) * sqrt(SIM_INTERVAL / 1e6 / seconds);

	sim->drift = kept * sim->drift +
				 sqrt(1 - kept * kept) * roughly_normal(&sim->machine_seed);
	return Max(1 + sim->config->noise * (0.9 * jitter + 0.45 * sim->drift),
			   0.05);
}

/* Let each running job advance by "work".  Returns the work done in all. */
static double
run_jobs(Sim *sim, double work)
{
	double done = 0;

	for (int i = sim->busy - 1; i >= 0; i--)
	{
		Worker *worker = &sim->workers[i];

		worker->left -= work;
		done += work;
		if (worker->left > 0)
			continue;

		sim->sample.completed++;
		if (sim->busy > sim->target)
		{
			done += worker->left;
			*worker = sim->workers[--sim->busy];
			continue;
		}
		sim->sample.completed += (uint64) -worker->left;
		worker->left +=
			floor(-worker->left) + 0.7 + 0.6 * sim_uniform(&sim->job_seed);
	}
	return done;
}

/* A long job is likely to be found doing what it did at the last probe. */
static void
probe(Sim *sim, const Pace *pace, double work)
{
	for (int i = 0; i < sim->busy; i++)
	{
		Worker *worker = &sim->workers[i];

		if (sim->duty < 1 && sim_uniform(&sim->job_seed) > sim->duty)
			continue;
		if (work > 0.25 || sim_uniform(&sim->job_seed) < 4 * work)
			worker->state = sim_uniform(&sim->job_seed);

		if (worker->state * sim->busy < pace->computing)
			sim->sample.computing += 1.0 / PROBES_PER_SAMPLE;
		else if (worker->state * sim->busy < pace->computing + pace->contending)
			sim->sample.contending += 1.0 / PROBES_PER_SAMPLE;
		else
			sim->sample.sleeping += 1.0 / PROBES_PER_SAMPLE;
	}
}

/*
 * Notes what clients get beside workers that want so many processors, and
 * returns the share of their own time that the workers keep.
 */
static double
run_clients(Sim *sim, double wanted, double counted)
{
	const SimConfig *config = sim->config;
	double clients = config->clients;
	double load = (clients + wanted) / config->processors;
	double share = Min(1, 1 / load);

	if (clients == 0 ||
		(config->clients_until > 0 && sim->now > config->clients_until))
		return 1;

	/* Work that comes in bursts waits even if there is time for all of it. */
	sim->sample.clients.running += clients * share / PROBES_PER_SAMPLE;
	sim->sample.clients.starved += clients *
								   (1 - share + share * pow(Min(load, 1), 2)) /
								   PROBES_PER_SAMPLE;
	sim->sample.starved += wanted * (1 - share) / PROBES_PER_SAMPLE;
	sim->result.client_share +=
		share * counted / (config->seconds - config->warmup);
	return share;
}

static int
current_phase(const Sim *sim)
{
	const SimConfig *config = sim->config;

	return config->nworkloads > 1 ?
			   (int) (sim->now / config->switch_every) % config->nworkloads :
			   0;
}

static void
tick(Sim *sim, double seconds)
{
	const SimConfig *config = sim->config;
	int phase = current_phase(sim);
	double share = start_workers(sim, seconds);
	double speed = machine_speed(sim, seconds);
	double counted = Max(Min(sim->now + seconds, config->seconds) -
							 Max(sim->now, config->warmup),
						 0);
	Pace *pace = &sim->paces[phase][sim->busy];
	double work;

	sim->now += seconds;
	sim->result.mean_target +=
		sim->target * counted / (config->seconds - config->warmup);
	if (sim->busy > 1)
		sim->result.shared_seconds += counted;
	if (counted > 0)
		sim->result.max_target = Max(sim->result.max_target, sim->target);
	if (sim->busy == 0)
		return;

	if (pace->rate == 0)
		*pace = solve(config, &config->workloads[phase], sim->busy);
	share = Min(1.0, share * config->processors / pace->cpu);
	share *= sim->duty * run_clients(sim, pace->cpu * sim->duty, counted);
	work = pace->rate * share * speed * seconds / sim->busy;

	if (config->policy == SIM_SCALER)
		probe(sim, pace, work);
	sim->sample.cpu += pace->cpu * share * Min(speed, 1.1) / PROBES_PER_SAMPLE;
	sim->result.jobs += run_jobs(sim, work) * counted / seconds;
}

/*
 * Gives the policy the glances that fall in the tick that has just passed.
 * Returns whether one of them changed the target.
 */
static bool
glance(Sim *sim, ApScaler *scaler, int64 now, int64 length)
{
	int phase = current_phase(sim);
	const Pace *pace = &sim->paces[phase][2];

	for (; length >= AP_GLANCE_INTERVAL && sim->busy == 2 &&
		   ap_scaler_wants_glance(scaler, SIM_MIN_WORKERS);
		 length -= AP_GLANCE_INTERVAL)
	{
		double speed = Max(1 + 0.2 * roughly_normal(&sim->glance_seed), 0);
		ApScalingSample sample = {
			.now = now,
			.elapsed = AP_GLANCE_INTERVAL,
			.sample_interval = SIM_INTERVAL,
			.workers = 2,
			.completed =
				(uint64) (pace->rate * speed * AP_GLANCE_INTERVAL / 1e6),
			.row_wait =
				sim->config->workloads[phase].resource == SIM_ROW_LOCK &&
				sim_uniform(&sim->glance_seed) < pace->contending};

		if (ap_scaler_glance(scaler, &sample) != AP_SCALE_HOLD)
			return true;
	}
	return false;
}

/* Plays out a sample's ticks.  Returns false if a glance cuts it short. */
static bool
run_sample(Sim *sim, ApScaler *scaler)
{
	int64 elapsed = sim->sample.elapsed;
	int64 length = elapsed / PROBES_PER_SAMPLE;

	for (int left = PROBES_PER_SAMPLE - 1; left >= 0; left--)
	{
		tick(sim, elapsed / 1e6 / PROBES_PER_SAMPLE);
		if (sim->config->policy == SIM_SCALER &&
			glance(sim, scaler, sim->sample.now - left * length, length))
		{
			sim->sample.now -= left * length;
			return false;
		}
	}
	return true;
}

SimResult
sim_run(const SimConfig *config)
{
	Sim sim = {
		.config = config,
		.machine_seed = config->seed * 2,
		.job_seed = config->seed * 2 + 1,
		.glance_seed = ~config->seed,
		.target = config->size > 0 ?
					  config->size :
					  ap_initial_size(SIM_MIN_WORKERS, SIM_MAX_WORKERS),
		.duty = 1,
	};
	ApYield yield = {0};
	ApScaler scaler;
	uint64 last_completed = 0;
	int direction = 1;

	ap_scaler_init(&scaler, sim.target);
	while (sim.now < config->seconds)
	{
		int64 elapsed = config->policy == SIM_SCALER ?
							ap_scaler_next_sample(&scaler, SIM_INTERVAL) :
							SIM_INTERVAL;
		int before = sim.target;

		sim.sample = (ApScalingSample){
			.now = sim.sample.now + elapsed,
			.elapsed = elapsed,
			.sample_interval = SIM_INTERVAL,
			.cooldown = SIM_COOLDOWN,
			.min_workers = SIM_MIN_WORKERS,
			.max_workers = SIM_MAX_WORKERS,
			.processors = config->processors,
			.ready = 1000000,
			.submitted = (uint64) (config->submitting * elapsed / 1e6),
			.queue_full = config->queue_full,
		};
		if (!run_sample(&sim, &scaler))
		{
			sim.target = scaler.target;
			sim.result.changes++;
			continue;
		}
		sim.sample.workers = (int) (sim.started + 1e-9);
		sim.sample.busy = sim.busy;
		sim.sample.job_time =
			(int64) (elapsed * sim.duty * Min(sim.sample.completed, 1));
		if (config->cpu_unknown)
			sim.sample.cpu = -1;

		if (config->policy == SIM_SCALER && !config->selfish)
		{
			ap_yield_step(&yield, &sim.sample);
			sim.sample.ceiling = yield.ceiling;
			sim.duty = 1 / (1 + yield.pause_ratio);
		}
		if (config->policy == SIM_SCALER)
		{
			ApScalingReason reason = ap_scaler_step(&scaler, &sim.sample);

			sim.target = Max(Min(scaler.target, SIM_MAX_WORKERS), 1);
			if (sim.target != scaler.target ||
				(reason == AP_SCALE_HOLD) != (sim.target == before))
				sim.result.violations++;
		}
		else if (config->policy == SIM_CLIMBER)
		{
			if (sim.sample.completed < last_completed)
				direction = -direction;
			last_completed = sim.sample.completed;
			sim.target = Max(Min(sim.target + direction, SIM_MAX_WORKERS),
							 SIM_MIN_WORKERS);
		}
		sim.result.changes += sim.target != before;
	}
	sim.result.final_target = sim.target;
	return sim.result;
}
