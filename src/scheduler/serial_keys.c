/*-------------------------------------------------------------------------
 *
 * serial_keys.c
 *	  Running the jobs that share a serial key one at a time.
 *
 * Jobs with one serial key stand in a line, ordered by their turns.  A turn is
 * the job's id, unless it commits after a job with a later one.
 *
 * Everything here runs under the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "scheduler/job.h"
#include "scheduler/keys.h"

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
	ApTree *keys = &ap_job_database(job)->serial_keys;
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
		ap_tree_remove(&ap_job_database(job)->serial_keys, &key->node);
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
	Turn *record = ap_new(pass, Turn);

	record->node.key = ap_key(turn, 0);
	record->job = ap_ref(job);
	record->key = ap_serial_reserve(pass, job, digest);
	job->turn = ap_ref(record);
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
		turn->node.key.major = changed = ap_job_database(job)->next_id++;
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
