/*-------------------------------------------------------------------------
 *
 * failure.h
 *	  The error that a job shows.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_TXN_FAILURE_H
#define AP_TXN_FAILURE_H

#include "txn/lookup.h"

typedef struct ApFailure
{
	const char *code; /* NULL if it has none */
	const char *message;
	const char *detail;
	const char *hint;
	const char *context;
} ApFailure;

extern char *ap_job_label(int64 id, const ApRow *row);
extern ApFailure ap_failure_of(const ApJobInfo *info);
extern void ap_failure_raise(int64 id);

#endif /* AP_TXN_FAILURE_H */
