/*-------------------------------------------------------------------------
 *
 * resumable.h
 *	  What retention must keep so that jobs can be retried.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_UPKEEP_RESUMABLE_H
#define AP_UPKEEP_RESUMABLE_H

#include "journal/row.h"
#include "scheduler/records.h"

/* A finished job, as its state row shows it */
typedef struct ApFinished
{
	int64 id;
	int64 finished_at;
	int64 cause;
	ApJobState state;
	bool removed;
} ApFinished;

extern ApFinished ap_finished_of(const ApRow *state_row);
extern bool ap_is_past_retention(int64 finished_at);

extern void ap_resumable_forget(void);
extern void ap_resumable_survey(void);
extern bool ap_resumable_needs(const ApFinished *job);

#endif /* AP_UPKEEP_RESUMABLE_H */
