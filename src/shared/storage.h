/*-------------------------------------------------------------------------
 *
 * storage.h
 *	  A job's row and outcome, wherever they are kept.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SHARED_STORAGE_H
#define AP_SHARED_STORAGE_H

#include "journal/row.h"
#include "scheduler/records.h"

extern void ap_storage_write_row(ApJob *job, ApRow *row);
extern bool ap_storage_read_row(ApRow *row, int64 id, uint64 payload);
extern void ap_storage_read_outcome(ApRow *row, int64 id, uint64 blob,
									bool with_result);

#endif /* AP_SHARED_STORAGE_H */
