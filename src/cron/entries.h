/*-------------------------------------------------------------------------
 *
 * entries.h
 *	  Recurring jobs.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_CRON_ENTRIES_H
#define AP_CRON_ENTRIES_H

#include "calendar/schedule.h"
#include "journal/row.h"
#include "lookup/lookup.h"

extern void ap_cron_define(const char *name, const ApSchedule *schedule,
						   bool active, ApRow *job);
extern void ap_cron_delete(const char *name);
extern int64 ap_cron_fire_now(const char *name);
extern bool ap_cron_last_job(ApRow *entry, ApJobInfo *info);

extern List *ap_cron_due_entries(void);
extern void ap_cron_fire_if_due(const ApRow *seen);
extern void ap_cron_revisit(int64 time);

extern int ap_cron_adopt(void);
extern void ap_cron_give_up_id(int64 id);

#endif /* AP_CRON_ENTRIES_H */
