/*-------------------------------------------------------------------------
 *
 * adopt.h
 *	  Taking over the jobs and cron entries that a copy has inherited.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_TXN_ADOPT_H
#define AP_TXN_ADOPT_H

extern int ap_adopt(void);

#endif /* AP_TXN_ADOPT_H */
