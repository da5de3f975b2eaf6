/*-------------------------------------------------------------------------
 *
 * encoding.h
 *	  Keeping invalid text out of the journal.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_JOURNAL_ENCODING_H
#define AP_JOURNAL_ENCODING_H

#include "journal/row.h"

extern Datum ap_mend_encoding(Datum value, Oid type);
extern void ap_row_check_encoding(ApRow *row);

#endif /* AP_JOURNAL_ENCODING_H */
