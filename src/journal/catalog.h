/*-------------------------------------------------------------------------
 *
 * catalog.h
 *	  Finding the journal in the current database.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_JOURNAL_CATALOG_H
#define AP_JOURNAL_CATALOG_H

#include "access/tupdesc.h"
#include "journal/columns.h"
#include "storage/lockdefs.h"
#include "utils/relcache.h"

typedef enum ApIndex
{
	AP_INDEX_PRIMARY,
	AP_INDEX_SECONDARY /* jobs by task, states by cause, cron entries by name */
} ApIndex;

typedef struct ApJournal
{
	Oid tables[AP_TABLES];
	Oid indexes[AP_TABLES][2];
	TupleDesc descriptors[AP_TABLES];
	Oid id_limit;
	Oid owner;
	int64 origin;	/* stamps the rows that this database wrote */
	uint64 version; /* moves when any of its relations may have changed */
} ApJournal;

extern const ApJournal *ap_journal_if_installed(void);
extern const ApJournal *ap_journal(void);
extern void ap_report_extension_dropped(void);
extern TupleDesc ap_table_descriptor(ApTable table);
extern Relation ap_table_open(ApTable table, LOCKMODE mode);

#endif /* AP_JOURNAL_CATALOG_H */
