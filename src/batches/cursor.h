/*-------------------------------------------------------------------------
 *
 * cursor.h
 *	  Walking along the keys of a table.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_BATCHES_CURSOR_H
#define AP_BATCHES_CURSOR_H

#include "batches/source.h"
#include "utils/portal.h"

typedef struct ApCursor
{
	const ApSource *source;
	MemoryContext context;
	Portal portal;
} ApCursor;

extern void ap_cursor_open(ApCursor *cursor, const ApSource *source,
						   Datum *range, bool with_first);
extern int64 ap_cursor_take(ApCursor *cursor, int64 rows, const Datum *end,
							Datum *range);
extern void ap_cursor_close(ApCursor *cursor);

extern bool ap_lowest_key(const ApSource *source, Datum *key);
extern bool ap_highest_key(const ApSource *source, Datum *key);
extern bool ap_raise_key(const ApSource *source, Datum *key, bool has_key,
						 TransactionId xid);
extern int64 ap_estimate_rows(const ApSource *source);

#endif /* AP_BATCHES_CURSOR_H */
