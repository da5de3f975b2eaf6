/*-------------------------------------------------------------------------
 *
 * ending.h
 *	  Ending jobs whose children have ended, or whose deadlines have passed.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_UPKEEP_ENDING_H
#define AP_UPKEEP_ENDING_H

extern void ap_ending_write_batch(void);

#endif /* AP_UPKEEP_ENDING_H */
