/*-------------------------------------------------------------------------
 *
 * dedupe_keys.c
 *	  Finding the waiting job that has a dedupe key.
 *
 * A job offers its dedupe key until it reaches the front of the queue.  A
 * match pins it.  If it is pinned when it gets there, it gives up the key and
 * waits for the pins to go, so that a stream of matches cannot starve it.
 *
 * Open transactions may hold a million jobs with one dedupe key, which others
 * cannot match.  So that no search passes over them, the low bits of an offer's
 * key in the tree name a "shelf": one for the jobs that nobody holds, and two
 * for each holder, the second for those that it is canceling.
 *
 * Everything here runs under the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "scheduler/job.h"
#include "scheduler/keys.h"

#define SHELVES (1 << 24)
#define UNHELD_SHELF 0
#define HELD_SHELF(proc) (2 * (proc) + 1)
#define CANCELED_SHELF(proc) (2 * (proc) + 2)

typedef struct Offer
{
	ApNode node;
	ApRef job;
	ApList pins;
	bool open;
} Offer;

/* Returns the key in the tree of one of a dedupe key's shelves. */
static ApKey
shelf_key(ApKey digest, int shelf)
{
	return ap_key(digest.major,
				  (digest.minor & ~(int64) (SHELVES - 1)) | shelf);
}

static int
shelf_of(const ApJob *job)
{
	if (job->holder == AP_NO_PROC)
		return UNHELD_SHELF;
	return job->intent & AP_INTENT_CANCEL ? CANCELED_SHELF(job->holder) :
											HELD_SHELF(job->holder);
}

/*
 * Lets later submissions with this dedupe key match the job.  The caller has
 * taken the lock in a way that allows allocating.
 */
void
ap_dedupe_offer(ApPass *pass, ApJob *job, ApKey digest)
{
	Offer *offer = ap_new(pass, Offer);

	offer->job = ap_ref(job);
	offer->open = true;
	ap_tree_insert(&ap_job_database(job)->dedupe_keys, &offer->node,
				   shelf_key(digest, shelf_of(job)));
	job->dedupe = ap_ref(offer);
}

/*
 * Has a job that offers a dedupe key offer this one in its place.  The caller
 * holds the lock.
 */
void
ap_dedupe_move(ApJob *job, ApKey digest)
{
	Offer *offer = ap_at(job->dedupe);
	ApTree *offers = &ap_job_database(job)->dedupe_keys;
	ApKey key = shelf_key(digest, shelf_of(job));

	if (offer && offer->open && !ap_key_equal(offer->node.key, key))
	{
		ap_tree_remove(offers, &offer->node);
		ap_tree_insert(offers, &offer->node, key);
	}
}

/*
 * Puts a job's offer on the right shelf.  Must be called after a change of the
 * holder or the intent of a job that has one.  The caller holds the lock.
 */
void
ap_dedupe_refile(ApJob *job)
{
	ap_dedupe_move(job, ((Offer *) ap_at_nonnull(job->dedupe))->node.key);
}

/* Returns the first job that may yet start on a range of shelves, or NULL. */
static ApJob *
first_offered(ApDatabase *database, ApKey digest, int first, int last)
{
	for (Offer *offer =
			 ap_tree_seek(&database->dedupe_keys, shelf_key(digest, first));
		 offer && !ap_key_precedes(shelf_key(digest, last), offer->node.key);
		 offer = ap_tree_next(&offer->node))
	{
		ApJob *job = ap_at(offer->job);

		if (!ap_state_is_final(job->state) && job->cutoff == AP_CUTOFF_NONE)
			return job;
	}
	return NULL;
}

/*
 * Returns a job with this dedupe key that the given process's transaction can
 * rely on to run, or NULL.  The caller holds the lock.
 */
ApJob *
ap_dedupe_match(ApDatabase *database, ApKey digest, int proc)
{
	ApJob *job =
		first_offered(database, digest, HELD_SHELF(proc), HELD_SHELF(proc));

	return job ? job :
				 first_offered(database, digest, UNHELD_SHELF, UNHELD_SHELF);
}

/*
 * Returns a job with this dedupe key that the given process does not hold, or
 * NULL.  Another may hold it, and may not have committed it or be canceling it.
 * The caller holds the lock.
 */
ApJob *
ap_dedupe_rival(ApDatabase *database, ApKey digest, int proc)
{
	ApJob *job =
		first_offered(database, digest, UNHELD_SHELF, HELD_SHELF(proc) - 1);

	return job ? job :
				 first_offered(database, digest, CANCELED_SHELF(proc) + 1,
							   SHELVES - 1);
}

/*
 * Stops a job from matching its dedupe key.  Its pins stay.  The caller holds
 * the lock.
 */
void
ap_dedupe_give_up(ApJob *job)
{
	Offer *offer = ap_at(job->dedupe);

	if (offer && offer->open)
	{
		offer->open = false;
		ap_tree_remove(&ap_job_database(job)->dedupe_keys, &offer->node);
	}
}

/*
 * Frees what a job that is itself being freed kept for its dedupe key.  The
 * caller holds the lock.
 */
void
ap_dedupe_destroy(ApPass *pass, ApJob *job)
{
	Offer *offer = ap_at(job->dedupe);

	if (offer)
		ap_delete(pass, offer);
}

/* Returns the list of a job's ApPins.  The caller holds the lock. */
ApList
ap_dedupe_pins(const ApJob *job)
{
	return job->dedupe ? ((Offer *) ap_at(job->dedupe))->pins : 0;
}

/*
 * Returns whether a job has given up its dedupe key and now waits for its pins
 * to go.  The caller holds the lock.
 */
bool
ap_dedupe_holds_back(const ApJob *job)
{
	return ap_dedupe_pins(job) && !((Offer *) ap_at(job->dedupe))->open;
}

/*
 * Returns whether that process has a pin on the job.  The caller holds the
 * lock.
 */
bool
ap_dedupe_pinned_by(const ApJob *job, int proc)
{
	ap_list_foreach(ApPin, pin, ap_dedupe_pins(job), link)
	{
		if (pin->proc == proc)
			return true;
	}
	return false;
}

/*
 * Makes and returns a pin, which keeps a matched job in memory and from
 * starting.  The caller has taken the lock in a way that allows allocating.
 */
ApPin *
ap_dedupe_pin(ApPass *pass, ApJob *job, int proc)
{
	Offer *offer = ap_at(job->dedupe);
	ApPin *pin = ap_new(pass, ApPin);

	pin->job = ap_ref(job);
	pin->proc = proc;
	ap_list_append(&offer->pins, pin, link);
	ap_job_retain(pass->scheduler, job);
	return pin;
}

/*
 * Frees a pin, which may make its job ready or free it.  The caller holds the
 * lock.
 */
void
ap_dedupe_unpin(ApPass *pass, ApPin *pin)
{
	ApJob *job = ap_at(pin->job);
	Offer *offer = ap_at(job->dedupe);

	ap_list_remove(&offer->pins, pin, link);
	ap_delete(pass, pin);
	ap_job_review(pass, job);
	ap_job_unreference(pass, job);
}
