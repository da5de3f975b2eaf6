/*-------------------------------------------------------------------------
 *
 * cron.h
 *	  Recurring jobs.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_TXN_CRON_H
#define AP_TXN_CRON_H

#include "base/schedule.h"
#include "journal/row.h"
#include "txn/lookup.h"

extern void ap_cron_define(const char *name, const ApSchedule *schedule,
						   bool active, ApRow *job);
extern void ap_cron_delete(const char *name);
extern int64 ap_cron_fire_now(const char *name);
extern bool ap_cron_last_job(ApRow *entry, ApJobInfo *info);

extern List *ap_cron_due_entries(void);
extern void ap_cron_fire_if_due(const ApRow *seen);
extern void ap_cron_revisit(int64 time);

extern bool ap_cron_has_entries(bool foreign);
extern int ap_cron_adopt(void);
extern void ap_cron_give_up_id(int64 id);

#endif /* AP_TXN_CRON_H */
