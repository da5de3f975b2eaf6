/*-------------------------------------------------------------------------
 *
 * admit.h
 *	  Putting a job in its pool, with its dependencies and keys.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_ADMISSION_ADMIT_H
#define AP_ADMISSION_ADMIT_H

#include "admission/room.h"
#include "journal/row.h"

/* On what grounds a job may be turned away */
typedef enum ApAdmitRule
{
	AP_ADMIT_WITHIN_CAPACITY, /* no room, or its pool is being dropped */
	AP_ADMIT_PAST_CAPACITY,	  /* only that its pool is being dropped */
	AP_ADMIT_ALWAYS
} ApAdmitRule;

typedef struct ApAdmission
{
	const ApRow *row;
	ApJob *job;		/* held by this transaction; NULL to have a new one made */
	bool work_done; /* its own work has committed, and is not to run again */

	/* Only for a new job */
	bool spawn;
	TransactionId xid;
	int64 admitted_at;			/* set when it gets its id */
	int64 bytes;				/* of shared memory that it needs */
	ApRef full_account;			/* see ap_room_within_limits() */
	bool would_wait;			/* see ap_room_find() */
	void (*stop_waiting)(void); /* called, unlocked, before anything blocks */
} ApAdmission;

extern ApKey ap_key_digest(const ApRow *row, int column);
extern void ap_admit_outside(ApPass *pass, ApJob *job, const ApRow *row);
extern ApRoom ap_admit_relocking(ApPass *pass, ApPool *pool,
								 ApAdmission *admission, ApAdmitRule rule);

#endif /* AP_ADMISSION_ADMIT_H */
