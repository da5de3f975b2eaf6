/*-------------------------------------------------------------------------
 *
 * source.h
 *	  The table that is being divided into batches, and its key.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_BATCHES_SOURCE_H
#define AP_BATCHES_SOURCE_H

#include "journal/row.h"
#include "nodes/pg_list.h"

/* What the root's column "batches" says, resolved against the catalogs */
typedef struct ApSource
{
	Oid table;
	const char *name; /* qualified and quoted */
	int width;		  /* the number of key columns */
	const char *columns[INDEX_MAX_KEYS];
	Oid types[INDEX_MAX_KEYS]; /* none is a domain */
	int64 batch_time;
	int64 batch_rows; /* 0 if the size adapts */
} ApSource;

extern void ap_source_resolve(ApSource *source, Oid oid, List *columns);
extern void ap_source_store(const ApSource *source, ApRow *root);
extern void ap_source_read(ApSource *source, const ApRow *root);

#endif /* AP_BATCHES_SOURCE_H */
