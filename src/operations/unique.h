/*-------------------------------------------------------------------------
 *
 * unique.h
 *	  Keys that allow only one job.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_OPERATIONS_UNIQUE_H
#define AP_OPERATIONS_UNIQUE_H

#include "commit/actions.h"
#include "journal/row.h"

extern int64 ap_unique_find(const ApRow *row);
extern bool ap_unique_lock(const ApRow *row, ApSavepoint admitted);
extern void ap_unique_unlock(const ApRow *row);

/* Says whether to go on to the next job that has the key. */
typedef bool (*ApKeyVisitor)(const ApRow *row, void *arg);

extern void ap_unique_visit(Datum key, Oid owner, ApKeyVisitor visit,
							void *arg);

#endif /* AP_OPERATIONS_UNIQUE_H */
