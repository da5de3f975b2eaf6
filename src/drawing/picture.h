/*-------------------------------------------------------------------------
 *
 * picture.h
 *	  What graph() knows about a set of jobs, and the ways to draw it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_DRAWING_PICTURE_H
#define AP_DRAWING_PICTURE_H

#include "datatype/timestamp.h"
#include "lib/stringinfo.h"

typedef struct ApPictureJob
{
	int64 id;
	char *label; /* one line, without control characters */
	char *status;

	bool dropped;	   /* ended without ever starting */
	bool started;	   /* if not, start and duration are zero */
	TimestampTz start; /* of the latest attempt */
	int64 duration;	   /* in microseconds; so far, if it is running */

	int ndependencies; /* only those that are in the picture */
	struct ApPictureJob **dependencies;

	/* The job that waits for it, if that is in the picture, and the reverse */
	struct ApPictureJob *parent;
	struct ApPictureJob *first_child;
	struct ApPictureJob *next_sibling;
	int depth; /* its number of ancestors */

	/* The longest chain of dependencies that ends with this job. */
	int64 chain_duration;
	int chain_length;
	struct ApPictureJob *chain_previous;

	bool critical; /* is it on the longest chain of all? */
} ApPictureJob;

typedef struct ApPicture
{
	int njobs;
	ApPictureJob *jobs;			/* by id, so dependencies come first */
	ApPictureJob *critical_end; /* NULL if there are no jobs */
} ApPicture;

extern void ap_picture_timeline(const ApPicture *picture, StringInfo out);
extern void ap_picture_mermaid(const ApPicture *picture, StringInfo out);

#endif /* AP_DRAWING_PICTURE_H */
