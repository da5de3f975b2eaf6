/*-------------------------------------------------------------------------
 *
 * arrival.h
 *	  Rows that a restore or a subscription writes to the journal.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_UPKEEP_ARRIVAL_H
#define AP_UPKEEP_ARRIVAL_H

#include "journal/row.h"

extern void ap_arrival_insert(ApRow *row);
extern bool ap_arrival_delete(const ApRow *row);
extern bool ap_arrival_may_update(const ApRow *row);
extern void ap_arrival_before_truncate(ApTable table);
extern void ap_arrival_after_truncate(void);
extern void ap_arrivals_survey(void);
extern void ap_arrivals_apply_limits(void);

#endif /* AP_UPKEEP_ARRIVAL_H */
