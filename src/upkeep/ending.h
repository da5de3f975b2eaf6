/*-------------------------------------------------------------------------
 *
 * ending.h
 *	  Writing the ends of jobs that no worker has.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_UPKEEP_ENDING_H
#define AP_UPKEEP_ENDING_H

extern void ap_ending_write_batch(void);
extern void ap_ending_record_batch(void);

#endif /* AP_UPKEEP_ENDING_H */
