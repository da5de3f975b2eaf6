/*-------------------------------------------------------------------------
 *
 * listing.c
 *	  What memory keeps so that the view jobs can search it.
 *
 * The scheduler needs none of this to run jobs.  It stands in for indexes that
 * the journal cannot have, either because a spawned job has no row there or
 * because every job would pay for them.
 *
 * The caller holds the lock, unless a function says otherwise.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "scheduler/listing.h"
#include "scheduler/outside.h"
#include "scheduler/sublane.h"

/* The name or the task of a spawned job */
typedef struct Label
{
	ApNode node; /* in its database's tree, by its hash and the job's id */
	ApRef next;	 /* the job's other label */
} Label;

/* A search for the jobs in some states */
typedef struct Listing
{
	const ApDatabase *database;
	bool spawned;
	ApStates states;
	int steps;
	int count;
	int64 *ids;
} Listing;

/* Returns a label's key in ApDatabase.labels.  Needs no lock. */
int64
ap_label_hash(const char *label)
{
	return ap_hash_name(label, strlen(label), 0);
}

/*
 * Files a spawned job under the hash of its name or task.  The caller has taken
 * the lock in a way that allows allocating.
 */
void
ap_listing_add_label(ApPass *pass, ApJob *job, int64 hash)
{
	ApDatabase *database = ap_job_database(job);
	ApSpawn *spawn = ap_job_spawn(job);
	Label *label = ap_new(pass, Label);

	label->next = spawn->labels;
	spawn->labels = ap_ref(label);
	ap_tree_insert(&database->labels, &label->node,
				   ap_key(hash, ap_job_id(job)));
}

/*
 * Lists a spawned job that has ended other than ok.  The caller holds the lock.
 */
void
ap_listing_add_unsuccessful(ApJob *job)
{
	ApDatabase *database = ap_job_database(job);
	ApSpawn *spawn = ap_job_spawn(job);

	if (spawn->unsuccessful != 0)
		return;
	spawn->unsuccessful = ap_ref(job);
	ap_list_append(&database->unsuccessful, spawn, link);
}

/* Unlists a spawned job that is being freed.  The caller holds the lock. */
void
ap_listing_remove(ApPass *pass, ApJob *job)
{
	ApDatabase *database = ap_job_database(job);
	ApSpawn *spawn = ap_job_spawn(job);
	Label *label;

	while ((label = ap_at(spawn->labels)) != NULL)
	{
		spawn->labels = label->next;
		ap_tree_remove(&database->labels, &label->node);
		ap_delete(pass, label);
	}
	if (spawn->unsuccessful != 0)
		ap_list_remove(&database->unsuccessful, spawn, link);
}

/*
 * Counts a step, and lists the job, which may be NULL, if it is one of those
 * wanted.  Returns false if the steps have run out.
 */
static bool
step(Listing *listing, const ApJob *job)
{
	if (++listing->steps > AP_LISTING_STEPS)
		return false;
	if (job && job->database == ap_ref(listing->database) &&
		(job->spawn != 0) == listing->spawned &&
		(listing->states & AP_STATE_BIT(job->state)))
		listing->ids[listing->count++] = ap_job_id(job);
	return true;
}

static void
list_queue(Listing *listing, const ApTree *queue)
{
	ApNode *node = ap_tree_first(queue);

	while (node && step(listing, ap_queued_job(node)))
		node = ap_tree_next(node);
}

static void
list_set_aside(Listing *listing, ApJobState state)
{
	ApNode *node =
		ap_tree_seek(&listing->database->set_aside, ap_key(state, 0));

	while (node && node->key.major == state &&
		   step(listing, ap_queued_job(node)))
		node = ap_tree_next(node);
}

static void
list_ready(Listing *listing)
{
	ap_tree_foreach(ApPool, pool, &listing->database->pools)
	{
		if (!step(listing, NULL))
			return;
		ap_tree_foreach(ApLane, lane, &pool->lanes)
		{
			ap_list_foreach(ApSublane, sublane, lane->sublanes, in_lane)
			{
				if (!step(listing, NULL))
					return;
				list_queue(listing, &sublane->ready);
			}
		}
	}
}

/* Lists the jobs in one unfinished state, from where such jobs are kept. */
static void
list_unfinished(Listing *listing, const ApScheduler *scheduler,
				ApJobState state)
{
	listing->states = AP_STATE_BIT(state);
	if (state == AP_JOB_READY)
		list_ready(listing);
	else if (state == AP_JOB_DELAYED)
		list_queue(listing, &scheduler->timers);
	else if (state == AP_JOB_PARKED)
		list_queue(listing, &listing->database->parked);
	else if (state == AP_JOB_CUT_OFF)
		list_queue(listing, &listing->database->cut_off);
	else if (state != AP_JOB_RUNNING)
		list_set_aside(listing, state);
	else
	{
		ApWorker *worker = ap_tree_first(&scheduler->workers);
		ApOutside *claimed = ap_tree_first(&listing->database->claimed);

		while (worker && step(listing, ap_at(worker->job)))
			worker = ap_tree_next(&worker->node);
		while (claimed && step(listing, ap_at(claimed->job)))
			claimed = ap_tree_next(&claimed->node);
	}
}

/* Lists the jobs in those final states that no state row shows. */
static void
list_unsuccessful(Listing *listing, ApStates states)
{
	listing->states = states;
	if (listing->spawned)
	{
		ApSpawn *spawn = ap_at(listing->database->unsuccessful);

		while (spawn && step(listing, ap_at(spawn->unsuccessful)))
			spawn = ap_at(spawn->link.next);
		return;
	}
	list_queue(listing, &listing->database->unrecorded);
	ap_final_state_foreach(state)
	{
		list_set_aside(listing, state);
	}
}

/*
 * Stores the ids of a database's spawned or scheduled jobs that are in the
 * given states, in no order, and returns how many there are.  The states must
 * not include AP_JOB_OK.  A scheduled job whose final row has committed may be
 * left out.  "ids" has room for AP_LISTING_STEPS.
 *
 * Returns -1 if the jobs cannot all be found in that many steps.  The caller,
 * who holds the lock, then has to go through the tree of ids instead.
 */
int
ap_listing_by_state(const ApScheduler *scheduler, const ApDatabase *database,
					bool spawned, ApStates states, int64 *ids)
{
	Listing listing = {.database = database, .spawned = spawned, .ids = ids};
	ApStates final_states = 0;

	Assert(ap_lock_is_held() && !(states & AP_STATE_BIT(AP_JOB_OK)));
	for (int state = 0; state < AP_JOB_STATES; state++)
	{
		int expected = listing.count + database->unfinished[spawned][state];

		if (ap_state_is_final(state))
			final_states |= states & AP_STATE_BIT(state);
		if (!(states & AP_STATE_BIT(state)) || expected == listing.count)
			continue;
		if (expected > AP_LISTING_STEPS)
			return -1;

		/* A job that a transaction holds is in no tree but that of ids. */
		list_unfinished(&listing, scheduler, state);
		if (listing.count != expected)
			return -1;
	}
	if (final_states != 0)
		list_unsuccessful(&listing, final_states);
	return listing.steps > AP_LISTING_STEPS ? -1 : listing.count;
}

/*
 * Takes account of a job, which may come in any order and more than once.  The
 * caller holds the lock if the chronology is a database's.
 */
void
ap_chronology_note(ApChronology *chronology, int64 id, int64 submitted_at)
{
	if (id < chronology->last_id || submitted_at < chronology->latest_at)
		chronology->disordered_until = Max(chronology->latest_at, submitted_at);
	chronology->last_id = Max(chronology->last_id, id);
	chronology->latest_at = Max(chronology->latest_at, submitted_at);
}

/*
 * Takes account of a scan of the whole journal that has noted each job in
 * "other".  The caller holds the lock.
 */
void
ap_chronology_merge(ApChronology *chronology, const ApChronology *other)
{
	chronology->last_id = Max(chronology->last_id, other->last_id);
	chronology->latest_at = Max(chronology->latest_at, other->latest_at);
	chronology->disordered_until =
		Max(chronology->disordered_until, other->disordered_until);
}
