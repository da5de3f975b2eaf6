/*-------------------------------------------------------------------------
 *
 * tally.h
 *	  Counting an attempt in the statistics of its kind of job.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_COMMIT_TALLY_H
#define AP_COMMIT_TALLY_H

#include "commit/attempt.h"

extern void ap_tally_name(const ApAttempt *attempt, ApKindName *name);
extern void ap_tally(const ApPass *pass, const ApAttempt *attempt,
					 const ApKindName *name);
extern void ap_tally_claim(const ApPass *pass, const ApJob *job,
						   ApJobState state);

#endif /* AP_COMMIT_TALLY_H */
