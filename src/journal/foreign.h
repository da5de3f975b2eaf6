/*-------------------------------------------------------------------------
 *
 * foreign.h
 *	  Telling our rows from foreign ones, and stamping them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_JOURNAL_FOREIGN_H
#define AP_JOURNAL_FOREIGN_H

#include "journal/row.h"

extern bool ap_table_has_origin(ApTable table);
extern bool ap_row_is_foreign(const ApRow *row);
extern void ap_row_make_foreign(ApRow *row);
extern void ap_row_make_ours(ApRow *row);
extern bool ap_table_has_rows(ApTable table, bool foreign);

#endif /* AP_JOURNAL_FOREIGN_H */
