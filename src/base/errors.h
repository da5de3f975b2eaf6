/*-------------------------------------------------------------------------
 *
 * errors.h
 *	  Our SQLSTATEs, and the limits past which input is refused.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_BASE_ERRORS_H
#define AP_BASE_ERRORS_H

#define ERRCODE_AP_CANCELED MAKE_SQLSTATE('A', 'P', '0', '0', '1')
#define ERRCODE_AP_CUT_OFF MAKE_SQLSTATE('A', 'P', '0', '0', '2')
#define ERRCODE_AP_TIMED_OUT MAKE_SQLSTATE('A', 'P', '0', '0', '3')
#define ERRCODE_AP_DO_NOT_RETRY MAKE_SQLSTATE('A', 'P', '0', '0', '4')
#define ERRCODE_AP_STALE_TOKEN MAKE_SQLSTATE('A', 'P', '0', '0', '5')

#define AP_MEGABYTE INT64CONST(1048576)

#define AP_MAX_COMMAND_BYTES (16 * AP_MEGABYTE)
#define AP_MAX_ARGUMENT_BYTES (64 * AP_MEGABYTE)
#define AP_MAX_SETTINGS_BYTES AP_MEGABYTE
#define AP_MAX_META_BYTES 16384
#define AP_MAX_LABEL_BYTES 1024
#define AP_MAX_DEPENDENCIES 1000000
#define AP_MAX_GRAPH_JOBS 1000000

/* Longer parts of a job's error are cut short. */
#define AP_MAX_ERROR_BYTES 65536

/*
 * Raises an error that names "what" if it has more bytes than the limit.  The
 * caller must not hold the scheduler's lock.
 */
static inline void
ap_check_size(const char *what, int64 bytes, int64 limit)
{
	if (bytes > limit)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("%s is too long", what),
				errdetail("The limit is %lld bytes.", (long long) limit));
}

#endif /* AP_BASE_ERRORS_H */
