/*-------------------------------------------------------------------------
 *
 * test_idlers.c
 *	  Exactly which of the processes that wait for jobs are woken.
 *
 * A server cannot show this for certain, since each idler there also looks for
 * itself from time to time.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres_fe.h"

#include "invariants.h"
#include "rig.h"
#include "scheduler/action_log.h"
#include "scheduler/job.h"
#include "scheduler/outside.h"
#include "scheduler/pool.h"
#include "tap.h"

/* Each idler has its index for a proc, and the submitter has the next. */
#define IDLERS 6

static ApIdler *idlers[IDLERS];
static Process submitter = {.proc = IDLERS};
static ApAction actions[IDLERS];
static ApLog submitter_log;

/* Submits that many jobs in one transaction, and commits it. */
static void
submit(const char *handler, int count)
{
	static int64 last_id = 0;
	ApName name = ap_name(handler, (int) strlen(handler));
	ApPass *pass = rig_lock(&submitter);

	for (int i = 0; i < count; i++)
	{
		ApJob *job = ap_action_create_job(pass, rig.database, ++last_id, 1,
										  AP_JOB_NEW, 1);
		ApLane *lane;

		ap_outside_give_handler(pass, job, &name, 0);
		lane = ap_lane_for_job(pass, rig.pools[0], 1, job);
		ap_job_assign(job,
					  ap_sublane_open(pass, lane, ap_group_key(AP_NO_GROUP)));
	}
	ap_log_begin_publishing(0, ap_log->count, 0);
	while (ap_log_publish_step(pass))
		rig_work(&submitter, PG_INT64_MAX);
}

/* Ends the pass, and tests which idlers it has woken, given as digits. */
static void
wakes(const char *expected, const char *name)
{
	char found[IDLERS + 1] = "";
	int count = 0;

	rig.latches = 0;
	rig_unlock(&submitter);
	check_scheduler(&rig.scheduler);
	for (int i = 0; i < IDLERS; i++)
	{
		if (rig.latches & ap_channel(i))
			found[count++] = (char) ('0' + i);
	}
	if (!ok(strcmp(found, expected) == 0, "%s", name))
		diag("expected \"%s\", found \"%s\"", expected, found);
}

int
main(void)
{
	ApName mail = ap_name("mail", 4);

	rig_open();
	rig_configure(0, rig_fixed_pool(1));
	submitter_log = (ApLog){&rig.scheduler, IDLERS, rig_subtransaction,
							.actions = actions, .capacity = IDLERS};
	ap_log = &submitter_log;

	for (int i = 0; i < IDLERS; i++)
	{
		ApPass *pass = rig_lock(&submitter);

		idlers[i] = ap_idler_create(pass, i, NULL);
		ap_idler_watch(pass, idlers[i], rig.database, &mail);
		ap_idler_rest(pass, idlers[i]);
		rig_unlock(&submitter);
	}

	submit("sms", 1);
	wakes("", "a job of another handler wakes nobody");
	submit("mail", 1);
	wakes("5", "one job wakes one idler, the latest");
	submit("mail", 2);
	wakes("34", "two more wake two others");
	ap_idler_rest(rig_lock(&submitter), idlers[5]);
	wakes("2", "one that may not claim its job passes the call to one other");
	ap_idler_destroy(rig_lock(&submitter), idlers[4]);
	wakes("1", "and so does one that leaves");
	submit("mail", IDLERS);
	wakes("05", "many jobs wake all that are left");
	return done_testing();
}
