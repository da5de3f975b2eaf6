/*-------------------------------------------------------------------------
 *
 * admit.h
 *	  Telling the scheduler what a job's row says.
 *
 * For a job that this transaction holds, on submission, on load and on retry.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_ADMISSION_ADMIT_H
#define AP_ADMISSION_ADMIT_H

#include "journal/row.h"
#include "scheduler/records.h"

extern ApKey ap_key_digest(const ApRow *row, int column);
extern void ap_admit_to_pool(ApPass *pass, ApJob *job, ApPool *pool,
							 const ApRow *row);
extern void ap_admit_relations(ApJob *job, const ApRow *row, bool for_user);

#endif /* AP_ADMISSION_ADMIT_H */
