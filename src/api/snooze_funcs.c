/*-------------------------------------------------------------------------
 *
 * snooze_funcs.c
 *	  The function by which a job puts itself off.
 *
 * Nothing here takes the lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "commit/snooze.h"

/*
 * snooze() rolls the current attempt back, and has the job run again after the
 * delay.  It never returns.
 */
AP_SQL_FUNCTION(asyncpool_snooze)
{
	ap_arg_require(fcinfo, 0, "delay");
	ap_snooze(ap_read_duration(PG_GETARG_DATUM(0), "delay", true));
	PG_RETURN_VOID();
}
