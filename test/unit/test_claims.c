/*-------------------------------------------------------------------------
 *
 * test_claims.c
 *	  Random claims, renewals, commits, rollbacks and lapses, against a model.
 *
 * Clients use any token that was ever given out.  The model knows which are
 * good, and each job must end ok exactly once.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres_fe.h"

#include "common/pg_prng.h"
#include "invariants.h"
#include "rig.h"
#include "scheduler/action_log.h"
#include "scheduler/job.h"
#include "scheduler/outside.h"
#include "scheduler/pool.h"
#include "scheduler/sublane.h"
#include "scheduler/worker.h"
#include "tap.h"

#define SEEDS 200
#define JOBS 8
#define CLIENTS 3
#define STEPS 20000
#define LEASE 50

typedef struct Client
{
	Process process;
	ApLog log;
	ApAction actions[2 * STEPS];
} Client;

/* What should be true of a job */
typedef struct Expected
{
	int64 token; /* 0 unless it is claimed */
	int64 lease_until;
	Client *claimer; /* until that transaction ends */
	bool undone;	 /* that transaction has rolled back */
	Client *holder;
	int intent;
	int attempts;
	int completions;
} Expected;

static Client clients[CLIENTS];
static Expected expected[JOBS + 1];
static ApName handler;
static pg_prng_state prng;

static int
draw(int count)
{
	return (int) pg_prng_uint64_range(&prng, 0, count - 1);
}

static ApPass *
enter(Client *client)
{
	ap_log = &client->log;
	return rig_lock(&client->process);
}

static void
submit(Client *client, int id)
{
	ApPass *pass = enter(client);
	ApJob *job = ap_action_create_job(pass, rig.database, id, 1, AP_JOB_NEW, 1);

	ap_outside_give_handler(pass, job, &handler, 0);
	ap_job_assign(
		job, ap_sublane_open(pass, ap_lane_for_job(pass, rig.pools[0], 1, job),
							 ap_group_key(AP_NO_GROUP)));
}

static void
claim(Client *client)
{
	ApHandler *found = ap_handler_find(rig.database, &handler);
	ApLane *lane = ap_handler_lane(ap_tree_first(&found->urgent));
	ApJob *job = lane ? ap_claim_take(enter(client), lane, LEASE) : NULL;
	Expected *model = job ? &expected[ap_job_id(job)] : NULL;

	if (job == NULL)
		return;
	require(model->token == 0 && model->completions == 0,
			"a job was claimed twice");
	model->token = ap_job_token(job);
	model->lease_until = rig.now + LEASE;
	model->claimer = client;
	model->undone = false;
	model->attempts++;
	require(job->attempts == model->attempts, "attempt %d should be %d",
			job->attempts, model->attempts);
}

/* Renews a recent token, completes it or releases it. */
static void
use_token(Client *client)
{
	int64 token = rig.database->last_token - draw(JOBS);
	ApPass *pass = enter(client);
	ApJob *job = ap_claim_find(pass, rig.database, token);
	Expected *model = NULL;

	for (Expected *each = expected + 1; each <= expected + JOBS; each++)
	{
		if (token > 0 && each->token == token && each->holder != client &&
			(each->holder || each->lease_until > rig.now))
			model = each;
	}
	require(model == (job ? &expected[ap_job_id(job)] : NULL),
			"token %lld is misjudged", (long long) token);
	if (model && draw(2))
	{
		ap_claim_renew(pass, job, LEASE);
		model->lease_until = rig.now + LEASE;
	}
	else if (model && model->holder == NULL)
	{
		model->holder = client;
		model->intent = draw(2) ? AP_INTENT_SUCCEED : AP_INTENT_RESUME;
		ap_action_hold_job(pass, job, 1);
		ap_action_intend(job, model->intent);
		ap_job_outside(job)->given_back = true;
	}
}

static void
end_transaction(Client *client, bool commit)
{
	ApPass *pass = enter(client);

	if (commit)
		ap_log_begin_publishing(0, client->log.count, 0);
	while (commit ? ap_log_publish_step(pass) : ap_log_undo_step(pass, 0))
		rig_work(&client->process, PG_INT64_MAX);

	for (Expected *model = expected + 1; model <= expected + JOBS; model++)
	{
		bool held = model->holder == client;

		if (held && commit)
		{
			model->completions += model->intent == AP_INTENT_SUCCEED;
			model->attempts -= model->intent == AP_INTENT_RESUME;
			model->token = 0;
		}
		else if (held && !model->undone && model->lease_until <= rig.now)
			model->token = 0;
		if (held)
			model->holder = NULL;
		model->undone |= model->claimer == client && !commit;
		if (model->undone && model->token != 0 && !model->holder)
		{
			model->attempts--;
			model->token = 0;
		}
		if (model->claimer == client)
			model->claimer = NULL;
	}
}

/* Does the launcher's and the maintainer's part. */
static void
write_off_lapses(Client *client)
{
	ApPass *pass = enter(client);
	ApWorker *maintainer = ap_worker_create(pass, rig.database, NULL);

	while (ap_job_fire_timer(pass))
		;
	while (ap_worker_take_cut_off(pass, maintainer))
		ap_worker_finish(pass, maintainer, AP_JOB_DELAYED, rig.now);
	ap_worker_destroy(pass, maintainer, AP_CUTOFF_NONE);
	for (Expected *model = expected + 1; model <= expected + JOBS; model++)
	{
		if (!model->holder && model->lease_until <= rig.now)
			model->token = 0;
	}
}

/* Returns how many jobs ended ok exactly once. */
static int
run(int seed)
{
	int once = 0;

	rig_open();
	rig_configure(0, rig_fixed_pool(1));
	pg_prng_seed(&prng, seed);
	memset(expected, 0, sizeof(expected));
	for (int i = 0; i < CLIENTS; i++)
	{
		clients[i].process = (Process){.proc = i};
		clients[i].log =
			(ApLog){&rig.scheduler, i, rig_subtransaction,
					.actions = clients[i].actions, .capacity = 2 * STEPS};
	}
	for (int id = 1; id <= JOBS; id++)
		submit(clients, id);
	end_transaction(clients, true);
	rig_unlock(&clients[0].process);

	for (int step = 0; step < STEPS && rig.pools[0]->depth > 0; step++)
	{
		Client *client = &clients[draw(CLIENTS)];
		int choice = draw(10);

		rig.now += draw(6);
		if (choice < 2)
			claim(client);
		else if (choice < 6)
			use_token(client);
		else if (choice < 9)
			end_transaction(client, choice < 8);
		else
			write_off_lapses(client);
		rig_unlock(&client->process);
		check_scheduler(&rig.scheduler);
	}

	for (int i = 0; i < CLIENTS; i++)
	{
		end_transaction(&clients[i], false);
		rig_unlock(&clients[i].process);
	}
	for (int id = 1; id <= JOBS; id++)
		once += expected[id].completions == 1;
	require(rig.pools[0]->stats.ended[AP_JOB_OK] == once,
			"the pool counts other jobs as ok");
	require(rig_close() == 0, "memory was leaked");
	return once;
}

int
main(void)
{
	int once = 0;

	handler = ap_name("mail", 4);
	for (int seed = 1; seed <= SEEDS; seed++)
		once += run(seed);
	ok(once == SEEDS * JOBS, "%d of %d jobs ended ok exactly once", once,
	   SEEDS * JOBS);
	return done_testing();
}
