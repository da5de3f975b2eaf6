/*-------------------------------------------------------------------------
 *
 * outset.h
 *	  Which rows of a table were there, or on their way, when batches began.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_BATCHES_OUTSET_H
#define AP_BATCHES_OUTSET_H

#include "nodes/pg_list.h"
#include "storage/itemptr.h"

typedef struct ApOutset
{
	List *files; /* the relfilenodes of the table and its descendants */

	/* The writers' VirtualTransactionIds, by whether they had an xid yet */
	List *without_xid;
	List *with_xid;

	/* Follows the top-level xid of every writer, once they have all ended */
	TransactionId horizon;
} ApOutset;

extern void ap_outset_note(ApOutset *outset, Oid table);
extern void ap_outset_await(ApOutset *outset);
extern bool ap_row_is_late(const ApOutset *outset, Oid table, ItemPointer tid);

#endif /* AP_BATCHES_OUTSET_H */
