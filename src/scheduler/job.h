/*-------------------------------------------------------------------------
 *
 * job.h
 *	  The life of a job.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SCHEDULER_JOB_H
#define AP_SCHEDULER_JOB_H

#include "scheduler/sublane.h"

extern void ap_job_assign(ApJob *job, ApSublane *sublane);
extern void ap_job_move(ApPass *pass, ApJob *job, ApSublane *sublane);
extern void ap_job_set_state(ApPass *pass, ApJob *job, ApJobState state);
extern void ap_job_count_history(ApJob *job, int state, int change);
extern void ap_job_conclude(ApPass *pass, ApJob *job, ApJobState state,
							bool recorded);
extern void ap_job_review(ApPass *pass, ApJob *job);
extern void ap_job_resume_waiting(ApPass *pass, ApJob *job);
extern bool ap_job_unpark(ApPass *pass, ApDatabase *database);

/* in job_filing.c */
extern ApJob *ap_job_find(ApDatabase *database, int64 id);
extern ApJob *ap_job_seek(ApDatabase *database, int64 id);
extern ApJob *ap_job_create(ApPass *pass, ApDatabase *database, int64 id,
							uint32 role, ApJobState state);
extern void ap_job_join_task(ApJob *job, int64 task_hash, int64 run);
extern void ap_job_settle(ApPass *pass, ApJob *job);
extern void ap_job_forget(ApPass *pass, ApJob *job);
extern void ap_job_promise(ApPass *pass, ApJob *job, int64 until_tick);
extern void ap_job_retain(ApScheduler *scheduler, ApJob *job);
extern void ap_job_unreference(ApPass *pass, ApJob *job);

/* in job_hold.c */
extern bool ap_job_can_be_held(const ApJob *job);
extern ApJobState ap_job_held_state(const ApJob *job);
extern void ap_job_hold(ApPass *pass, ApJob *job, int proc, uint32 xid);
extern void ap_job_revive(ApPass *pass, ApJob *job);
extern void ap_job_release(ApPass *pass, ApJob *job, bool commit);

/* in job_timers.c */
extern bool ap_job_fire_timer(ApPass *pass);
extern int64 ap_job_next_timer(const ApPass *pass);

#endif /* AP_SCHEDULER_JOB_H */
