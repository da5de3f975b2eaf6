/*-------------------------------------------------------------------------
 *
 * pool_replay.h
 *	  Keeping the settings of pools up to date on a standby.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_ADMISSION_POOL_REPLAY_H
#define AP_ADMISSION_POOL_REPLAY_H

extern void ap_pools_follow_primary(void);

#endif /* AP_ADMISSION_POOL_REPLAY_H */
