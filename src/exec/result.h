/*-------------------------------------------------------------------------
 *
 * result.h
 *	  Keeping the rows that a job returns.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_EXEC_RESULT_H
#define AP_EXEC_RESULT_H

#include "journal/row.h"
#include "tcop/dest.h"

extern DestReceiver *ap_result_receiver(void);
extern void ap_result_store(DestReceiver *self, ApRow *outcome);

#endif /* AP_EXEC_RESULT_H */
