/*-------------------------------------------------------------------------
 *
 * attempt_log.h
 *	  The record of each attempt at a job.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_COMMIT_ATTEMPT_LOG_H
#define AP_COMMIT_ATTEMPT_LOG_H

#include "commit/messages.h"
#include "journal/row.h"

/* The letters of ATTEMPT_STATUS, which are a stored format */
#define AP_ATTEMPT_OK 'o'
#define AP_ATTEMPT_FAILED 'f'
#define AP_ATTEMPT_CANCELED 'c'
#define AP_ATTEMPT_SNOOZED 'z'

extern bool ap_state_row_shows_attempt(const ApRow *row);
extern void ap_attempt_log_row_init(ApRow *log_row, const ApRow *outcome);
extern bool ap_attempt_log_row_make(ApRow *log_row, const ApRow *outcome,
									const ApMessages *messages, int64 previous);

extern void ap_attempt_log_write(const ApRow *outcome,
								 const ApMessages *messages, bool has_past);
extern void ap_attempt_log_preserve(int64 id);
extern void ap_attempt_log_delete(const int64 *ids, int count);
extern void ap_attempt_log_move(int64 old_id, int64 new_id);

/* Returns the letter of a log row's status. */
static inline char
ap_attempt_log_row_status(const ApRow *log_row)
{
	return DatumGetChar(log_row->values[ATTEMPT_STATUS]);
}

#endif /* AP_COMMIT_ATTEMPT_LOG_H */
