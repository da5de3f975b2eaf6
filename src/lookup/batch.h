/*-------------------------------------------------------------------------
 *
 * batch.h
 *	  What the journal says about a job of schedule_batches().
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_LOOKUP_BATCH_H
#define AP_LOOKUP_BATCH_H

#include "base/ids.h"
#include "lookup/lookup.h"

/* The command tag of a batch that did nothing but submit its two halves */
#define AP_TAG_SPLIT "SPLIT"

typedef enum ApPartKind
{
	AP_PART_NONE, /* the job has nothing to do with batches */
	AP_PART_ROOT,
	AP_PART_PLANNER,
	AP_PART_BATCH
} ApPartKind;

/* The column "batches" of a job.  A root has only the kind. */
typedef struct ApPart
{
	ApPartKind kind;
	int64 offset; /* the number of rows that come before it */
	int64 rows;	  /* of a batch; for a planner, of the batches before it */
	int64 splits; /* how many times it has been halved */
} ApPart;

extern ApPart ap_part_of_row(const ApRow *row);
extern ApPart ap_part_of_job(int64 id);
extern void ap_part_store(ApPart part, ApRow *row);
extern ApIds ap_live_children(int64 root, bool busy);
extern void ap_batches_progress(const ApJobInfo *info, ApRow *outcome);

#endif /* AP_LOOKUP_BATCH_H */
