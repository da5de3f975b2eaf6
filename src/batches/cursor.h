/*-------------------------------------------------------------------------
 *
 * cursor.h
 *	  Walking along the keys of a table.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_BATCHES_CURSOR_H
#define AP_BATCHES_CURSOR_H

#include "batches/outset.h"
#include "batches/source.h"

extern int64 ap_cut_range(const ApSource *source, Datum *rest, bool with_first,
						  int64 rows, Datum *piece);
extern bool ap_lowest_key(const ApSource *source, Datum *key);
extern bool ap_highest_key(const ApSource *source, const ApOutset *outset,
						   Datum *key);
extern int64 ap_estimate_rows(const ApSource *source);

#endif /* AP_BATCHES_CURSOR_H */
