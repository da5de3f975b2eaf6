/*-------------------------------------------------------------------------
 *
 * launch.h
 *	  Asking the postmaster for our background processes.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SHARED_LAUNCH_H
#define AP_SHARED_LAUNCH_H

#include "postmaster/bgworker.h"

/*
 * What a process is told when it starts, in bgw_extra.  A checker has no
 * ApWorker, and is given the number of a pool.
 */
typedef struct ApLaunch
{
	int64 number; /* of its ApWorker, or 0 if it is only to load the database */
	Oid database;
	Oid role;
	int64 segment; /* ApShared.created_at, if it was asked for from there */
} ApLaunch;

extern void ap_launch_launcher_at_startup(void);
extern void ap_launch_launcher_if_missing(void);
extern BackgroundWorkerHandle *ap_launch_process(ApLaunch launch,
												 const char *kind);
extern ApLaunch ap_my_launch(void);

#endif /* AP_SHARED_LAUNCH_H */
