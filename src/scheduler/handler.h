/*-------------------------------------------------------------------------
 *
 * handler.h
 *	  Handlers, and the processes that wait for their jobs.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SCHEDULER_HANDLER_H
#define AP_SCHEDULER_HANDLER_H

#include "scheduler/records.h"

#define AP_HANDLER_SIZE 256

/* A name under which the application's own code performs jobs */
typedef struct ApHandler
{
	ApNode node; /* in its database's tree, by a hash of the name */
	ApRef database;
	int32 references; /* from jobs, lanes and watches */
	ApTree urgent;	  /* lanes that offer jobs, next to be served first */
	ApList watches;	  /* the latest first */
	int32 length;
	char name[AP_HANDLER_SIZE]; /* not terminated */
} ApHandler;

/* A process that waits for jobs.  It has a watch on each of its handlers. */
typedef struct ApIdler
{
	ApRef self;
	int32 proc;
	ApList watches;
	int64 pool;	  /* the number of the only pool that it wants, or 0 */
	int64 looked; /* the scheduler's counter when it last found nothing */
	ApRef called; /* the handler for whose job it has been woken, or 0 */
} ApIdler;

/* A name as a caller gives it, with the key under which it is filed */
typedef struct ApName
{
	const char *text; /* not terminated */
	int length;
	int64 hash;
} ApName;

extern ApName ap_name(const char *text, int length);

extern ApHandler *ap_handler_find(ApDatabase *database, const ApName *name);
extern ApHandler *ap_handler_open(ApPass *pass, ApDatabase *database,
								  const ApName *name);
extern void ap_handler_close(ApPass *pass, ApHandler *handler);
extern void ap_handler_rank(ApPass *pass, ApLane *lane);
extern void ap_handler_rotate(ApPass *pass, ApLane *lane);

extern ApIdler *ap_idler_create(ApPass *pass, int proc, const ApPool *pool);
extern void ap_idler_watch(ApPass *pass, ApIdler *idler, ApDatabase *database,
						   const ApName *name);
extern void ap_idler_rest(ApPass *pass, ApIdler *idler);
extern void ap_idler_destroy(ApPass *pass, ApIdler *idler);

/* Returns the lane whose node in a handler's tree this is, or NULL for NULL. */
static inline ApLane *
ap_handler_lane(ApNode *node)
{
	return ap_node_owner(ApLane, by_urgency, node);
}

#endif /* AP_SCHEDULER_HANDLER_H */
