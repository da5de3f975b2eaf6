/*-------------------------------------------------------------------------
 *
 * meter.h
 *	  A pool's throughput at one size, and how well it is known.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SIZING_METER_H
#define AP_SIZING_METER_H

#include "sizing/sample.h"

/* Throughput at one size, under a backlog. */
typedef struct ApScalingMeter
{
	int size;
	double samples;
	double seconds;
	double jobs;
	double squares; /* sum over samples of jobs^2 / seconds */
} ApScalingMeter;

/* In microseconds */
#define AP_SECOND 1e6

extern double ap_meter_rate(const ApScalingMeter *meter);
extern double ap_meter_error(const ApScalingMeter *meter);
extern void ap_meter_add(ApScalingMeter *meter, const ApScalingSample *sample);

#endif /* AP_SIZING_METER_H */
