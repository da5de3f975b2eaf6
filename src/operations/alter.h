/*-------------------------------------------------------------------------
 *
 * alter.h
 *	  Changing jobs in place.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_OPERATIONS_ALTER_H
#define AP_OPERATIONS_ALTER_H

#include "base/ids.h"
#include "journal/row.h"
#include "scheduler/records.h"

/* Parts of a job's row that have been set, and that memory knows too */
#define AP_ALTER_RUN_AT 0x01
#define AP_ALTER_PRIORITY 0x02
#define AP_ALTER_POOL 0x04
#define AP_ALTER_OWNER 0x08

/* Changes a job's row, and returns AP_ALTER flags.  It may raise an error. */
typedef int (*ApRowEditor)(ApRow *row, const void *arg);

extern void ap_alter_held(ApJob *job, ApRow *row, int parts);
extern int ap_alter(ApIds ids, ApRowEditor edit, const void *arg);

#endif /* AP_OPERATIONS_ALTER_H */
