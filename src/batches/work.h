/*-------------------------------------------------------------------------
 *
 * work.h
 *	  What planning and halving have in common.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_BATCHES_WORK_H
#define AP_BATCHES_WORK_H

#include "batches/cursor.h"
#include "commit/attempt.h"
#include "lookup/batch.h"

typedef Datum ApKeyRange[2 * INDEX_MAX_KEYS];

/* What the job that this process is running has to work with */
typedef struct ApBatchWork
{
	ApAttempt *attempt;
	ApPart part;
	int64 root_id;
	ApRow root;
	ApSource source;
	ApKeyRange range;
} ApBatchWork;

extern void ap_work_override_settings(void);
extern void ap_work_begin(ApBatchWork *work, ApAttempt *attempt);
extern void ap_work_read_range(ApBatchWork *work);
extern void ap_work_submit(const ApBatchWork *work, const ApRow *model,
						   ApPart part, Datum *range);
extern void ap_work_finish(ApAttempt *attempt, const char *tag);
extern int64 ap_work_age(const ApAttempt *attempt);
extern void ap_work_pause(const ApAttempt *attempt);

#endif /* AP_BATCHES_WORK_H */
