/*-------------------------------------------------------------------------
 *
 * failure.h
 *	  The error that a job shows.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_LOOKUP_FAILURE_H
#define AP_LOOKUP_FAILURE_H

#include "lookup/lookup.h"

typedef struct ApFailure
{
	const char *code; /* NULL if it has none */
	const char *message;
	const char *detail;
	const char *hint;
	const char *context;
} ApFailure;

extern ApFailure ap_failure_of(const ApJobInfo *info);
extern void ap_failure_raise(int64 id);

#endif /* AP_LOOKUP_FAILURE_H */
