/*-------------------------------------------------------------------------
 *
 * invariants.h
 *	  What must hold of the scheduler's structures whenever the lock is free.
 *
 *-------------------------------------------------------------------------
 */
#ifndef INVARIANTS_H
#define INVARIANTS_H

#include "scheduler/records.h"

/* Returns the tree's height. */
extern int check_tree(const ApTree *tree);
extern void check_scheduler(const ApScheduler *checked);
extern void check_scheduler_if_due(const ApScheduler *checked);

#endif /* INVARIANTS_H */
