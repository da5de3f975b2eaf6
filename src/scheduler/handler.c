/*-------------------------------------------------------------------------
 *
 * handler.c
 *	  Handlers, and the processes that wait for their jobs.
 *
 * A job with a handler is in a lane of its own pool, role and handler, which
 * has no workers.  While such a lane offers jobs it is filed with its handler,
 * and not with its pool, so a claim never looks at the jobs of other handlers.
 *
 * Each job that a lane comes to offer calls one idler.  The scheduler does not
 * know whose jobs an idler may claim, so one that finds nothing passes the call
 * on to an idler that has not looked since.
 *
 * Everything here runs under the scheduler's lock, unless it says otherwise.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include "scheduler/dispatch.h"
#include "scheduler/handler.h"
#include "scheduler/sublane.h"

/* Lanes for which a call is passed on; idlers find the others in time. */
#define MAX_LANES 256

typedef struct Watch
{
	ApRef self;
	ApRef idler;
	ApRef handler;
	ApLink of_idler;
	ApLink of_handler;
	bool listed; /* it is among its handler's watches */
} Watch;

/* Returns a name that points to the given text.  Needs no lock. */
ApName
ap_name(const char *text, int length)
{
	return (ApName){text, length, ap_hash_name(text, length, 0)};
}

/* Returns the handler of that name, or NULL.  The caller holds the lock. */
ApHandler *
ap_handler_find(ApDatabase *database, const ApName *name)
{
	for (ApHandler *handler =
			 ap_tree_seek(&database->handlers, ap_key(name->hash, 0));
		 handler && handler->node.key.major == name->hash;
		 handler = ap_tree_next(&handler->node))
	{
		if (handler->length == name->length &&
			memcmp(handler->name, name->text, name->length) == 0)
			return handler;
	}
	return NULL;
}

/*
 * Finds or makes the handler of that name, which is at most AP_HANDLER_SIZE
 * long, and returns it with a new reference.  The caller has taken the lock in
 * a way that allows allocating.
 */
ApHandler *
ap_handler_open(ApPass *pass, ApDatabase *database, const ApName *name)
{
	ApHandler *handler = ap_handler_find(database, name);

	Assert(name->length <= AP_HANDLER_SIZE);
	if (handler == NULL)
	{
		handler = ap_new(pass, ApHandler);
		handler->database = ap_ref(database);
		handler->length = name->length;
		memcpy(handler->name, name->text, name->length);
		ap_tree_insert(&database->handlers, &handler->node,
					   ap_key(name->hash, 0));
	}
	handler->references++;
	return handler;
}

/*
 * Gives back a reference, which may free the handler.  The caller holds the
 * lock.
 */
void
ap_handler_close(ApPass *pass, ApHandler *handler)
{
	ApDatabase *database = ap_at_nonnull(handler->database);

	if (--handler->references > 0)
		return;
	ap_tree_remove(&database->handlers, &handler->node);
	ap_delete(pass, handler);
}

static void
unlist(ApHandler *handler, Watch *watch)
{
	if (watch->listed)
		ap_list_remove(&handler->watches, watch, of_handler);
	watch->listed = false;
}

/*
 * Wakes an idler that has not looked since the lane last gained a job.  Returns
 * false if there is none.
 */
static bool
call_idler(ApPass *pass, ApLane *lane)
{
	ApHandler *handler = ap_at_nonnull(lane->handler);
	int64 pool = ap_lane_pool(lane)->node.key.major;
	Watch *next;

	for (Watch *watch = ap_at(handler->watches); watch; watch = next)
	{
		ApIdler *idler = ap_at_nonnull(watch->idler);

		next = ap_at(watch->of_handler.next);
		if (idler->called)
			unlist(handler, watch);
		else if (idler->looked < lane->gained &&
				 (idler->pool == 0 || idler->pool == pool))
		{
			idler->called = lane->handler;
			pass->wake |= ap_channel(idler->proc);
			return true;
		}
	}
	return false;
}

static void
refile(ApLane *lane, ApKey key)
{
	ApHandler *handler = ap_at_nonnull(lane->handler);

	ap_lane_requeue(lane, &handler->urgent, key);
}

/*
 * Updates a lane's position among its handler's lanes after a change to the
 * jobs that it offers, and calls an idler for each that it has gained.  The
 * caller holds the lock.
 */
void
ap_handler_rank(ApPass *pass, ApLane *lane)
{
	int gain = lane->offered - lane->announced;
	ApKey key = ap_lane_urgency(pass, lane);

	if (!ap_key_equal(key, lane->by_urgency.key))
		refile(lane, key);

	lane->announced += gain;
	if (gain > 0)
		lane->gained = ++pass->scheduler->counter;
	while (gain > 0 && call_idler(pass, lane))
		gain--;
}

/*
 * Puts a lane that offers jobs behind the others of its priority.  The caller
 * holds the lock.
 */
void
ap_handler_rotate(ApPass *pass, ApLane *lane)
{
	if (lane->by_urgency.key.minor != 0)
		refile(lane,
			   ap_key(lane->by_urgency.key.major, ++pass->scheduler->counter));
}

/*
 * Makes and returns an idler that wants jobs of that pool, or for NULL of any.
 * The caller has taken the lock in a way that allows allocating.
 */
ApIdler *
ap_idler_create(ApPass *pass, int proc, const ApPool *pool)
{
	ApIdler *idler = ap_new(pass, ApIdler);

	idler->proc = proc;
	idler->pool = pool ? ap_pool_number(pool) : 0;
	return idler;
}

/*
 * Adds a handler to those whose jobs the idler wants.  The caller has taken the
 * lock in a way that allows allocating.
 */
void
ap_idler_watch(ApPass *pass, ApIdler *idler, ApDatabase *database,
			   const ApName *name)
{
	Watch *watch = ap_new(pass, Watch);

	watch->idler = ap_ref(idler);
	watch->handler = ap_ref(ap_handler_open(pass, database, name));
	ap_list_append(&idler->watches, watch, of_idler);
}

/*
 * Notes that the idler has found nothing to claim, and is to be called for the
 * next job.  If it had been called, another idler is.  The caller has held the
 * lock since it looked.
 */
void
ap_idler_rest(ApPass *pass, ApIdler *idler)
{
	ApHandler *called = ap_at(idler->called);
	ApNode *node = called ? ap_tree_first(&called->urgent) : NULL;

	idler->called = 0;
	idler->looked = pass->scheduler->counter;
	ap_list_foreach(Watch, watch, idler->watches, of_idler)
	{
		ApHandler *handler = ap_at_nonnull(watch->handler);

		if (!watch->listed)
			ap_list_prepend(&handler->watches, watch, of_handler);
		watch->listed = true;
	}
	for (int seen = 0;
		 node && seen < MAX_LANES && !call_idler(pass, ap_handler_lane(node));
		 seen++)
		node = ap_tree_next(node);
}

/*
 * Frees an idler and its watches.  If it has been called, another idler is.
 * The caller holds the lock.
 */
void
ap_idler_destroy(ApPass *pass, ApIdler *idler)
{
	Watch *watch;

	if (idler->called)
		ap_idler_rest(pass, idler);
	while ((watch = ap_at(idler->watches)) != NULL)
	{
		ApHandler *handler = ap_at_nonnull(watch->handler);

		unlist(handler, watch);
		ap_list_remove(&idler->watches, watch, of_idler);
		ap_handler_close(pass, handler);
		ap_delete(pass, watch);
	}
	ap_delete(pass, idler);
}
