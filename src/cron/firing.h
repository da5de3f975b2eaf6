/*-------------------------------------------------------------------------
 *
 * firing.h
 *	  Firing one cron entry.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_CRON_FIRING_H
#define AP_CRON_FIRING_H

#include "datatype/timestamp.h"
#include "journal/row.h"

/* How long to put off an entry that is locked, or whose queue is full */
#define AP_CRON_RETRY USECS_PER_SEC

extern int64 ap_cron_fire_now(ApRow *entry, TimestampTz logical_time);
extern bool ap_cron_fire_if_due(int64 id);
extern void ap_cron_note_failure(int64 id, const char *reason);
extern int64 ap_cron_due_at(const ApRow *entry);
extern void ap_cron_revisit(int64 time);

#endif /* AP_CRON_FIRING_H */
