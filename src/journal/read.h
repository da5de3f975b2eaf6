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

#define AP_SCAN_KEYS 3

typedef struct ApScan
{
	ApTable table;
	ApIndex index;
	bool backward;
	bool uncommitted; /* also see what others have not committed */
	int wanted;		  /* if not 0, columns from here on need not be kept */

	int key_count;
	ScanKeyData keys[AP_SCAN_KEYS];
	Relation heap;
	Relation btree;
	SysScanDesc scan;
	Snapshot guard;
	SnapshotData dirty;
	HeapTuple tuple;
} ApScan;

extern void ap_scan_init(ApScan *scan, ApTable table, ApIndex index);
extern void ap_scan_where(ApScan *scan, int column, Datum value);
extern void ap_scan_from(ApScan *scan, int column, int64 value);
extern void ap_scan_before(ApScan *scan, int column, int64 value);
extern bool ap_scan_next(ApScan *scan, ApRow *row);
extern void ap_scan_keep(ApScan *scan, ApRow *row);
extern bool ap_scan_one(ApScan *scan, ApRow *row);
extern void ap_scan_end(ApScan *scan);

extern bool ap_row_fetch(ApRow *row, ApTable table, int64 id, int wanted);
extern bool ap_row_fetch_job(ApRow *row, int64 id, uint64 locator);
extern Snapshot ap_guard_snapshot(void);
extern uint64 ap_row_locator(const ApRow *row);

#endif /* AP_JOURNAL_READ_H */
