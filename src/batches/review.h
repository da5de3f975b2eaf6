/*-------------------------------------------------------------------------
 *
 * review.h
 *	  What can be learned from the latest batches of a root.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_BATCHES_REVIEW_H
#define AP_BATCHES_REVIEW_H

/* This many failed batches in a row stop the planning and the halving. */
#define AP_FAILURES_TO_STOP 10

typedef struct ApReview
{
	int64 size;	  /* rows that would take the time asked for; 0 if unknown */
	int failures; /* the most failed batches in a row */
	int64 first_failure; /* the id of the first of those */
} ApReview;

extern ApReview ap_batches_review(int64 root, int64 batch_time);

#endif /* AP_BATCHES_REVIEW_H */
