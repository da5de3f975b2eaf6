/*-------------------------------------------------------------------------
 *
 * rig_crew.h
 *	  Workers, a maintainer and a launcher for the rig, after src/process.
 *
 * None of them acts unless it is awake, so a missing wake-up shows as a hang.
 *
 *-------------------------------------------------------------------------
 */
#ifndef RIG_CREW_H
#define RIG_CREW_H

#include "rig.h"

#define CREW_SIZE 16

typedef struct Hand
{
	Process process;
	ApWorker *worker; /* NULL if there is no such process */
	bool asleep;
} Hand;

extern Hand crew[CREW_SIZE];

extern void crew_open(int slots);
extern void crew_close(void);
extern bool crew_launch(void);
extern void crew_run(int64 duration);
extern bool crew_drain(void);
extern void crew_check_latches(void);
extern void crew_unpark(void);
extern void crew_write_off(ApJobState state, int64 retry_at);

extern bool hand_ask(Hand *hand);
extern void hand_finish(Hand *hand, ApJobState state, int64 retry_at);
extern void hand_put_back(Hand *hand, bool park);
extern void hand_toggle_waiting(Hand *hand);
extern void hand_exit(Hand *hand);

#endif /* RIG_CREW_H */
