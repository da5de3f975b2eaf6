/*-------------------------------------------------------------------------
 *
 * meter.h
 *	  A pool's throughput at one size, and how well it is known.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SIZING_METER_H
#define AP_SIZING_METER_H

#include "sizing/scaling.h"

/* In microseconds */
#define AP_SECOND 1e6

extern double ap_meter_rate(const ApScalingMeter *meter);
extern double ap_meter_error(const ApScalingMeter *meter);
extern void ap_meter_add(ApScalingMeter *meter, const ApScalingSample *sample);

#endif /* AP_SIZING_METER_H */
