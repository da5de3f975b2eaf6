/*-------------------------------------------------------------------------
 *
 * yield.h
 *	  The policy by which a pool gives way to clients.
 *
 * The caller owns the clock and any locking.  An ApYield starts as all zeros.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SIZING_YIELD_H
#define AP_SIZING_YIELD_H

#include "sizing/sample.h"

/* Processors, or WAL and I/O */
typedef struct ApYieldResource
{
	bool scarce;	/* clients have had to wait for it */
	int64 calm_for; /* microseconds for which they have hardly wanted it */
	double taken;	/* mean number of workers that use it or wait for it */
} ApYieldResource;

/* All but the first two fields are private to the policy. */
typedef struct ApYield
{
	int ceiling;		/* on the pool's size; 0 if there is none */
	double pause_ratio; /* of pauses to the time in jobs */

	ApYieldResource processors;
	ApYieldResource storage;

	/* Moving averages */
	ApClientLoad clients;
	double busy;
	double cpu;
	double completed; /* a second */
	double submitted; /* likewise */
} ApYield;

extern void ap_yield_step(ApYield *yield, const ApScalingSample *sample);

#endif /* AP_SIZING_YIELD_H */
