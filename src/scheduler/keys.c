/*-------------------------------------------------------------------------
 *
 * keys.c
 *	  Serial keys and dedupe keys.
 *
 * Jobs with one serial key stand in a line, ordered by their turns.  A turn is
 * the job's id, unless it commits after a job with a later one.
 *
 * A job offers its dedupe key until it reaches the front of the queue.  A
 * match pins it.  If it is pinned when it gets there, it gives up the key and
 * waits for the pins to go, so that a stream of matches cannot starve it.
 *
 * Open transactions may hold a million jobs with one dedupe key, which others
 * cannot match.  So that no search passes over them, the low bits of an offer's
 * place in the tree name a "shelf": one for the jobs that nobody holds, and two
 * for each holder, the second for those that it is canceling.
 *
 * Everything here runs under the scheduler's lock, unless it says otherwise.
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

typedef struct SerialKey
{
	ApNode node;
	ApTree line;
	ApRef running;
	int32 members; /* in line or not, and reservations */
	int64 last_turn;
} SerialKey;

typedef struct Turn
{
	ApNode node;
	ApRef job;
	ApRef key;
	bool in_line;
} Turn;

typedef struct Offer
{
	ApNode node;
	ApRef job;
	ApList pins;
	bool open;
} Offer;

static ApDatabase *
database_of(const ApJob *job)
{
	return ap_at(job->database);
}

static ApJob *
first_in_line(const SerialKey *key)
{
	Turn *turn = ap_tree_first(&key->line);

	return turn ? ap_at(turn->job) : NULL;
}

static void
review_first(ApPass *pass, const SerialKey *key)
{
	if (key->line.count > 0)
		ap_job_review(pass, first_in_line(key));
}

/*
 * Returns the serial key with that digest in the job's database, and keeps it
 * in memory until ap_serial_unreserve().  The caller has taken the lock in a
 * way that allows allocating.
 */
ApRef
ap_serial_reserve(ApPass *pass, const ApJob *job, ApKey digest)
{
	ApTree *keys = &database_of(job)->serial_keys;
	SerialKey *key = ap_tree_find(keys, digest);

	if (key == NULL)
	{
		key = ap_new(pass, SerialKey);
		ap_tree_insert(keys, &key->node, digest);
	}
	key->members++;
	return ap_ref(key);
}

/*
 * Gives back a reservation.  Frees the key if that was the last, and otherwise
 * lets the first in its line go on.  The caller holds the lock.
 */
void
ap_serial_unreserve(ApPass *pass, const ApJob *job, ApRef reserved)
{
	SerialKey *key = ap_at(reserved);

	if (--key->members > 0)
		review_first(pass, key);
	else
	{
		ap_tree_remove(&database_of(job)->serial_keys, &key->node);
		ap_delete(pass, key);
	}
}

/*
 * Gives a job a serial key and a turn, but does not yet put it in line, which
 * can then be done without allocating.  The caller has taken the lock in a way
 * that allows allocating.
 */
void
ap_serial_join(ApPass *pass, ApJob *job, ApKey digest, int64 turn)
{
	Turn *place = ap_new(pass, Turn);

	place->node.key = ap_key(turn, 0);
	place->job = ap_ref(job);
	place->key = ap_serial_reserve(pass, job, digest);
	job->turn = ap_ref(place);
}

/*
 * Puts a job in line at the turn that it has, unless it has no serial key or is
 * in line already.  The caller holds the lock.
 */
void
ap_serial_line_up(ApPass *pass, ApJob *job)
{
	Turn *turn = ap_at(job->turn);
	SerialKey *key;
	ApJob *displaced;

	if (turn == NULL || turn->in_line)
		return;
	key = ap_at(turn->key);
	displaced = first_in_line(key);
	key->last_turn = Max(key->last_turn, turn->node.key.major);
	turn->in_line = true;
	ap_tree_insert(&key->line, &turn->node, turn->node.key);
	if (displaced && displaced != first_in_line(key))
		ap_job_review(pass, displaced);
}

/*
 * Puts a job whose transaction is about to commit at the end of its line.
 * Returns its turn if that had to change, and otherwise 0.  The caller holds
 * the lock.
 */
int64
ap_serial_commit(ApPass *pass, ApJob *job)
{
	Turn *turn = ap_at(job->turn);
	int64 changed = 0;

	if (turn == NULL || turn->in_line)
		return 0;
	if (turn->node.key.major < ((SerialKey *) ap_at(turn->key))->last_turn)
		turn->node.key.major = changed = database_of(job)->next_id++;
	ap_serial_line_up(pass, job);
	return changed;
}

/*
 * Returns the job that has this one's serial key, by running or by being first
 * in line.  Returns NULL if no other job has.  The caller holds the lock.
 */
ApJob *
ap_serial_blocker(const ApJob *job)
{
	Turn *turn = ap_at(job->turn);
	SerialKey *key;
	ApJob *owner;

	if (turn == NULL)
		return NULL;
	key = ap_at(turn->key);
	owner = key->running ? ap_at(key->running) : first_in_line(key);
	return owner == job ? NULL : owner;
}

/*
 * Notes that a job runs, so that it keeps its serial key even if an earlier job
 * is revived.  The caller holds the lock.
 */
void
ap_serial_started(ApJob *job)
{
	Turn *turn = ap_at(job->turn);

	if (turn)
		((SerialKey *) ap_at(turn->key))->running = ap_ref(job);
}

/*
 * Notes that a job's attempt is over, so that its serial key goes to the first
 * in line.  The caller holds the lock.
 */
void
ap_serial_stopped(ApPass *pass, ApJob *job)
{
	Turn *turn = ap_at(job->turn);
	SerialKey *key = turn ? ap_at(turn->key) : NULL;

	if (key && key->running == ap_ref(job))
	{
		key->running = 0;
		review_first(pass, key);
	}
}

/*
 * Takes a finished job out of its line, lets the next one go on, and frees the
 * key if no job has it.  The caller holds the lock.
 */
void
ap_serial_leave(ApPass *pass, ApJob *job)
{
	Turn *turn = ap_at(job->turn);
	SerialKey *key;

	if (turn == NULL)
		return;
	key = ap_at(turn->key);
	if (turn->in_line)
		ap_tree_remove(&key->line, &turn->node);
	ap_delete(pass, turn);
	job->turn = 0;
	ap_serial_unreserve(pass, job, ap_ref(key));
}

/*
 * Gives a held job, if it has a serial key, a reserved one in its place.  The
 * job keeps its turn, and the reservation stays.  The caller holds the lock.
 */
void
ap_serial_move(ApPass *pass, ApJob *job, ApRef reserved)
{
	Turn *turn = ap_at(job->turn);
	SerialKey *old;

	if (turn == NULL)
		return;
	old = ap_at(turn->key);
	turn->key = reserved;
	((SerialKey *) ap_at(reserved))->members++;
	if (turn->in_line)
	{
		ap_tree_remove(&old->line, &turn->node);
		turn->in_line = false;
		ap_serial_line_up(pass, job);
	}
	ap_serial_unreserve(pass, job, ap_ref(old));
}

/* Returns the place in the tree of one of a dedupe key's shelves. */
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
	ap_tree_insert(&database_of(job)->dedupe_keys, &offer->node,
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
	ApTree *offers = &database_of(job)->dedupe_keys;
	ApKey place = shelf_key(digest, shelf_of(job));

	if (offer && offer->open && !ap_key_equal(offer->node.key, place))
	{
		ap_tree_remove(offers, &offer->node);
		ap_tree_insert(offers, &offer->node, place);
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
		ap_tree_remove(&database_of(job)->dedupe_keys, &offer->node);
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
