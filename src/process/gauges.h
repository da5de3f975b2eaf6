/*-------------------------------------------------------------------------
 *
 * gauges.h
 *	  Measuring pools, and resizing them as the scaling policy says.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_PROCESS_GAUGES_H
#define AP_PROCESS_GAUGES_H

extern int64 ap_gauges_resize_pools(void);

#endif /* AP_PROCESS_GAUGES_H */
