/*-------------------------------------------------------------------------
 *
 * invariants.h
 *	  What must hold of the core's structures whenever the lock is free.
 *
 *-------------------------------------------------------------------------
 */
#ifndef INVARIANTS_H
#define INVARIANTS_H

#include "scheduler/tree.h"

/* Returns the tree's height. */
extern int check_tree(const ApTree *tree);
extern void check_scheduler(void);

#endif /* INVARIANTS_H */
