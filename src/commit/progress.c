/*-------------------------------------------------------------------------
 *
 * progress.c
 *	  The progress that a running job reports.
 *
 * It is kept in the ApProcess of the worker, where the lock guards it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "commit/own_attempt.h"
#include "commit/progress.h"

/*
 * Shows other sessions, at once, how far this process's job has come.  Outside
 * a job it does nothing.  Takes the lock.
 */
void
ap_progress_report(const ApProgress *progress)
{
	if (ap_own_job() == NULL)
		return;
	ap_lock();
	ap_my_process()->progress = *progress;
	ap_unlock();
}
