/*-------------------------------------------------------------------------
 *
 * obstacle.h
 *	  Why a job waits.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SCHEDULER_OBSTACLE_H
#define AP_SCHEDULER_OBSTACLE_H

#include "scheduler/records.h"

typedef enum ApObstacle
{
	AP_OBSTACLE_NONE,		/* it is running, or has ended */
	AP_OBSTACLE_HOLD,		/* a transaction holds it */
	AP_OBSTACLE_CUT_OFF,	/* its last attempt has yet to be written off */
	AP_OBSTACLE_ENDING,		/* the maintainer has yet to write its outcome */
	AP_OBSTACLE_CHILDREN,	/* its work is done, and a child has not ended */
	AP_OBSTACLE_DEPENDENCY, /* a dependency has not ended */
	AP_OBSTACLE_SERIAL_KEY, /* it is another job's turn */
	AP_OBSTACLE_RETRY,		/* a transaction may revive a failed dependency */
	AP_OBSTACLE_PIN,		/* a transaction has matched its dedupe key */
	AP_OBSTACLE_TIME,		/* it has a run_at, not yet seen to have passed */
	AP_OBSTACLE_SIGNAL,		/* its signal has not come */
	AP_OBSTACLE_CLAIM,		/* it is ready, and has yet to be claimed */
	AP_OBSTACLE_READ_ONLY,	/* it is parked */
	AP_OBSTACLE_POOL		/* it is ready, and its pool has yet to start it */
} ApObstacle;

extern ApObstacle ap_job_obstacle(const ApJob *job);

#endif /* AP_SCHEDULER_OBSTACLE_H */
