/*-------------------------------------------------------------------------
 *
 * slots.h
 *	  Sharing the server's worker slots between lanes.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SCHEDULER_SLOTS_H
#define AP_SCHEDULER_SLOTS_H

#include "scheduler/records.h"

extern void ap_slots_begin_round(ApPass *pass);
extern ApWorker *ap_slots_assign(ApPass *pass, int free_slots);
extern void ap_slots_reclaim(ApPass *pass, int held);
extern void ap_slots_end_round(ApPass *pass);
extern int64 ap_slots_next_round(const ApPass *pass);
extern bool ap_slots_give_up(ApPass *pass, ApWorker *worker);

#endif /* AP_SCHEDULER_SLOTS_H */
