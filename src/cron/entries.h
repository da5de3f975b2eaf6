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

/* How long to put off an entry that is locked, or whose queue is full */
#define AP_CRON_RETRY USECS_PER_SEC

extern void ap_cron_define(const char *name, const ApSchedule *schedule,
						   bool active, ApRow *job);
extern void ap_cron_delete(const char *name);
extern int64 ap_cron_fire_now(const char *name);
extern bool ap_cron_last_job(ApRow *entry, ApJobInfo *info);

extern bool ap_cron_needs_run(const char *task, Oid owner, int64 run);

extern List *ap_cron_due_entries(void);
extern void ap_cron_fire_if_due(const ApRow *seen);
extern bool ap_cron_fire_by_id(int64 id);
extern void ap_cron_note_failure(int64 id, const char *reason);
extern int64 ap_cron_due_at(const ApRow *entry);
extern void ap_cron_revisit(int64 time);

extern int ap_cron_adopt(void);
extern void ap_cron_give_up_id(int64 id);

#endif /* AP_CRON_ENTRIES_H */
