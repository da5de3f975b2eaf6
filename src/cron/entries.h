/*-------------------------------------------------------------------------
 *
 * entries.h
 *	  The rows of recurring jobs.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_CRON_ENTRIES_H
#define AP_CRON_ENTRIES_H

#include "calendar/schedule.h"
#include "journal/row.h"

extern bool ap_cron_lock(ApRow *entry, const char *name, Oid owner, bool wait);
extern void ap_cron_unlock(const char *name, Oid owner);
extern void ap_cron_set_schedule(ApRow *entry, const ApSchedule *schedule,
								 bool active);
extern void ap_cron_write(ApRow *entry);
extern void ap_cron_define(const char *name, const ApSchedule *schedule,
						   bool active, ApRow *job);
extern bool ap_cron_exists(const char *name, Oid owner);
extern bool ap_cron_needs_run(const char *task, Oid owner, int64 run);

extern bool ap_cron_notice_orphan(ApRow *entry);
extern void ap_cron_hand_over(ApRow *entry, Oid heir, bool with_runs);
extern int ap_cron_reassign(Oid owner, Oid heir);

extern int ap_cron_adopt(void);
extern void ap_cron_give_up_id(int64 id);

#endif /* AP_CRON_ENTRIES_H */
