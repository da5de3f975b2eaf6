/*-------------------------------------------------------------------------
 *
 * job_ids.h
 *	  Giving out the ids of scheduled jobs.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_COMMIT_JOB_IDS_H
#define AP_COMMIT_JOB_IDS_H

extern int64 ap_job_id_take(void);
extern int64 ap_hidden_id_take(void);
extern void ap_job_ids_raise_limit(void);
extern int64 ap_job_ids_highest_stored(void);

#endif /* AP_COMMIT_JOB_IDS_H */
