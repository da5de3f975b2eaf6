/*-------------------------------------------------------------------------
 *
 * census.h
 *	  Estimating a pool's best size from what its workers are doing.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SIZING_CENSUS_H
#define AP_SIZING_CENSUS_H

#include "sizing/sample.h"

/* What the busy workers have lately been doing: means over samples. */
typedef struct ApScalingCensus
{
	int samples;
	double computing;
	double sleeping;
	double contending;
	double cpu;
	double starved;
	bool brief; /* jobs take only microseconds */
} ApScalingCensus;

/* The moving average is over about this many samples. */
#define AP_CENSUS_SAMPLES 4

extern double ap_census_total(const ApScalingCensus *census);
extern ApScalingCensus ap_census_of(const ApScalingSample *sample);
extern bool ap_census_differs(const ApScalingCensus *a,
							  const ApScalingCensus *b, double share);
extern void ap_census_add(ApScalingCensus *census,
						  const ApScalingCensus *latest);
extern double ap_census_estimate(const ApScalingCensus *census, int processors,
								 int size, ApScalingReason *reason);

#endif /* AP_SIZING_CENSUS_H */
