/*-------------------------------------------------------------------------
 *
 * room.h
 *	  Deciding whether a new job may enter its queue.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_ADMISSION_ROOM_H
#define AP_ADMISSION_ROOM_H

#include "journal/row.h"
#include "scheduler/records.h"

typedef enum ApRoom
{
	AP_ROOM_FOUND,
	AP_ROOM_QUEUE_FULL,	   /* there may be room later */
	AP_ROOM_MEMORY_FULL,   /* likewise */
	AP_ROOM_GROUP_FULL,	   /* likewise, under max_queued */
	AP_ROOM_ROLE_FULL,	   /* likewise */
	AP_ROOM_POOL_DROPPING, /* there will be if another transaction rolls back */
	AP_ROOM_OUT_OF_IDS,	   /* there will be after ap_job_ids_raise_limit() */
	AP_ROOM_OVERRUN,	   /* jobs have filled their own queue to the brim */
	AP_ROOM_TOO_LARGE	   /* the job would not fit if it were the only one */
} ApRoom;

/* How many times its capacity a queue may hold, counting follow-ups */
#define AP_OVERFILL 4

extern ApRoom ap_room_find(ApPass *pass, const ApPool *pool, int64 bytes,
						   bool would_wait);
extern ApRoom ap_room_within_limits(const ApPool *pool, const ApRow *row,
									ApRef *full);
extern void ap_room_take(int64 bytes);
extern bool ap_room_free_memory(int64 bytes);

#endif /* AP_ADMISSION_ROOM_H */
