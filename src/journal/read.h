/*-------------------------------------------------------------------------
 *
 * read.h
 *	  Reading the journal.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_JOURNAL_READ_H
#define AP_JOURNAL_READ_H

#include "access/genam.h"
#include "journal/catalog.h"
#include "journal/row.h"

/* Between ap_scan_init() and the first row, the caller may set the options. */
typedef struct ApScan
{
	ApTable table;
	ApIndex index;

	/* Options */
	bool backward;
	bool writing;	   /* ap_scan_delete() may be applied */
	bool uncommitted;  /* also see what others have not committed */
	bool consistent;   /* see the table as it was at the first row, so that no
					   * row is missed, or seen twice, for being replaced */
	Snapshot snapshot; /* see what this one does, and not the present */
	int wanted;		   /* if not 0, columns from here on need not be kept */

	/* Until the scan begins, sk_attno is a column of ours. */
	int key_count;
	ScanKeyData keys[AP_MAX_INDEX_KEYS];

	Relation heap;
	Relation btree;
	SysScanDesc scan;
	Snapshot guard;
	SnapshotData dirty;
	HeapTuple tuple;
} ApScan;

extern void ap_scan_init(ApScan *scan, ApTable table, ApIndex index);
extern void ap_scan_init_for_key(ApScan *scan, ApTable table, Datum key);
extern void ap_scan_where(ApScan *scan, int column, Datum value);
extern void ap_scan_from(ApScan *scan, int column, int64 value);
extern void ap_scan_before(ApScan *scan, int column, int64 value);
extern bool ap_scan_next(ApScan *scan, ApRow *row);
extern TransactionId ap_scan_writer(const ApScan *scan);
extern void ap_scan_keep(ApScan *scan, ApRow *row);
extern ApRow *ap_scan_copy(ApScan *scan);
extern bool ap_scan_one(ApScan *scan, ApRow *row);
extern void ap_scan_end(ApScan *scan);

extern bool ap_row_fetch(ApRow *row, ApTable table, int64 id, int wanted);
extern bool ap_row_fetch_job(ApRow *row, int64 id, uint64 locator);
extern bool ap_row_fetch_job_from(Relation heap, ApRow *row, int64 id,
								  uint64 locator);
extern bool ap_row_exists_in(const ApRow *row, Snapshot snapshot);
extern Snapshot ap_guard_snapshot(void);
extern uint64 ap_row_locator(const ApRow *row);

#endif /* AP_JOURNAL_READ_H */
