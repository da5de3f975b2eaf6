/*-------------------------------------------------------------------------
 *
 * durability.h
 *	  Making the commits of jobs durable, for those who wait for them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_COMMIT_DURABILITY_H
#define AP_COMMIT_DURABILITY_H

#include "access/xlogdefs.h"

extern bool ap_await_durability(bool scheduled, bool spawned,
								int64 deadline_tick);
extern bool ap_await_lsn(XLogRecPtr lsn, int64 deadline_tick);

#endif /* AP_COMMIT_DURABILITY_H */
