/*-------------------------------------------------------------------------
 *
 * listing.h
 *	  What memory keeps so that the view jobs can search it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SCHEDULER_LISTING_H
#define AP_SCHEDULER_LISTING_H

#include "scheduler/records.h"

/* A set of ApJobStates */
typedef uint32 ApStates;

#define AP_STATE_BIT(state) ((ApStates) 1 << (state))
#define AP_ALL_STATES (AP_STATE_BIT(AP_JOB_STATES) - 1)

/* The most records that a search looks at in one pass */
#define AP_LISTING_STEPS 1000

extern int64 ap_label_hash(const char *label);
extern void ap_listing_add_label(ApPass *pass, ApJob *job, int64 hash);
extern void ap_listing_add_unsuccessful(ApJob *job);
extern void ap_listing_remove(ApPass *pass, ApJob *job);
extern int ap_listing_by_state(const ApScheduler *scheduler,
							   const ApDatabase *database, bool spawned,
							   ApStates states, int64 *ids);

extern void ap_chronology_note(ApChronology *chronology, int64 id,
							   int64 submitted_at);
extern void ap_chronology_merge(ApChronology *chronology,
								const ApChronology *other);

#endif /* AP_SCHEDULER_LISTING_H */
