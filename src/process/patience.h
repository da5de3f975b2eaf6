/*-------------------------------------------------------------------------
 *
 * patience.h
 *	  How our processes wait while someone has locked the journal.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_PROCESS_PATIENCE_H
#define AP_PROCESS_PATIENCE_H

#include "commit/attempt.h"

extern void ap_patience_init(const ApAttempt *own_attempt);
extern bool ap_patience_ran_out(void);

#endif /* AP_PROCESS_PATIENCE_H */
