/*-------------------------------------------------------------------------
 *
 * adopt.h
 *	  Taking over the jobs and cron entries that a copy has inherited.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_UPKEEP_ADOPT_H
#define AP_UPKEEP_ADOPT_H

extern int ap_adopt(void);

#endif /* AP_UPKEEP_ADOPT_H */
