/*-------------------------------------------------------------------------
 *
 * catalog.h
 *	  Finding the journal in the current database, and locking its tables.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_JOURNAL_CATALOG_H
#define AP_JOURNAL_CATALOG_H

#include "journal/columns.h"
#include "storage/lock.h"
#include "utils/relcache.h"

typedef struct ApJournal
{
	Oid tables[AP_TABLES]; /* invalid for one that this database lacks */
	Oid id_limit;
	Oid origin_seed;
	int64 origin;	/* is in each job that this database wrote */
	uint64 version; /* changes when any of its tables may have */
} ApJournal;

/*
 * Our background processes set this.  It is then called, in place of
 * LockAcquire(), for a lock on the journal that cannot be had at once.
 */
extern void (*ap_journal_wait_hook)(const LOCKTAG *tag, LOCKMODE mode);

extern const ApJournal *ap_journal_if_installed(void);
extern const ApJournal *ap_journal(void);
extern void ap_report_extension_dropped(void);
extern bool ap_table_exists(ApTable table);
extern bool ap_journal_is_at_1_0(void);
extern Relation ap_table_open(ApTable table, bool writing);
extern void ap_table_close(Relation heap, bool writing);

#endif /* AP_JOURNAL_CATALOG_H */
