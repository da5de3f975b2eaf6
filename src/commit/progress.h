/*-------------------------------------------------------------------------
 *
 * progress.h
 *	  The progress that a running job reports.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_COMMIT_PROGRESS_H
#define AP_COMMIT_PROGRESS_H

#include "shared/segment.h"

extern void ap_progress_report(const ApProgress *progress);

#endif /* AP_COMMIT_PROGRESS_H */
