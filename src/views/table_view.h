/*-------------------------------------------------------------------------
 *
 * table_view.h
 *	  Views that are read straight from a table of the journal.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_VIEWS_TABLE_VIEW_H
#define AP_VIEWS_TABLE_VIEW_H

#include "journal/read.h"
#include "views/output.h"

/* Puts out what the view shows for one row of the table, if anything. */
typedef void (*ApRowPutter)(ApOutput *out, ApRow *row);

extern void ap_output_table(FunctionCallInfo fcinfo, ApTable table,
							ApIndex index, ApRowPutter put_row);

#endif /* AP_VIEWS_TABLE_VIEW_H */
