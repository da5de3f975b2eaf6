/*-------------------------------------------------------------------------
 *
 * parent.h
 *	  Giving a job its parent.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_ADMISSION_PARENT_H
#define AP_ADMISSION_PARENT_H

#include "journal/row.h"
#include "scheduler/records.h"

extern void ap_parent_choose(ApRow *row);
extern void ap_parent_link_relocking(ApPass *pass, ApJob *job, int64 id);
extern void ap_parent_refuse_cycle(const ApJob *job, const ApRow *row);

#endif /* AP_ADMISSION_PARENT_H */
