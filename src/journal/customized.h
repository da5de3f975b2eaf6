/*-------------------------------------------------------------------------
 *
 * customized.h
 *	  Writing a table of the journal that someone has added to.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_JOURNAL_CUSTOMIZED_H
#define AP_JOURNAL_CUSTOMIZED_H

#include "journal/catalog.h"
#include "storage/itemptr.h"

extern ItemPointerData ap_customized_insert(ApTable table, Relation heap,
											const Datum *values,
											const bool *nulls);
extern void ap_customized_after_delete(Relation heap, ItemPointer tid);

#endif /* AP_JOURNAL_CUSTOMIZED_H */
