/*-------------------------------------------------------------------------
 *
 * write.h
 *	  Writing the journal.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_JOURNAL_WRITE_H
#define AP_JOURNAL_WRITE_H

#include "journal/read.h"

extern void ap_row_insert(ApRow *row);
extern void ap_rows_insert(ApRow **rows, int count);
extern void ap_scan_delete(ApScan *scan);
extern void ap_key_delete(ApTable table, Datum key);
extern void ap_row_delete(const ApRow *row);
extern void ap_row_replace(ApRow *row);

#endif /* AP_JOURNAL_WRITE_H */
