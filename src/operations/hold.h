/*-------------------------------------------------------------------------
 *
 * hold.h
 *	  Holding jobs, and writing the rows of jobs that are held.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_OPERATIONS_HOLD_H
#define AP_OPERATIONS_HOLD_H

#include "journal/row.h"
#include "scheduler/records.h"

extern void ap_refuse_parallel_worker(const char *function);
extern TransactionId ap_hold_transaction(const char *function);
extern void ap_hold_await(TransactionId xid);
extern void ap_hold_unlock_and_await(const ApJob *job);
extern bool ap_hold_take(ApJob *job, TransactionId xid);
extern void ap_hold_intend(ApJob *job, int intent);
extern void ap_hold_init_state_row(const ApJob *job, ApRow *row,
								   ApJobState state);
extern void ap_hold_write_start(const ApJob *job);
extern void ap_hold_write_end(ApJob *job, ApJobState state, bool removed);

#endif /* AP_OPERATIONS_HOLD_H */
