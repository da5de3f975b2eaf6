/*-------------------------------------------------------------------------
 *
 * stat_reset.h
 *	  Zeroing the counters of pools.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_OPERATIONS_STAT_RESET_H
#define AP_OPERATIONS_STAT_RESET_H

extern void ap_pools_reset_stats(const char *name);

#endif /* AP_OPERATIONS_STAT_RESET_H */
