/*-------------------------------------------------------------------------
 *
 * foreign.c
 *	  Telling our rows from foreign ones, and stamping them.
 *
 * origin.c says what an origin is.  Unless a function says otherwise, it may
 * read the catalogs, so the caller must not hold the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "journal/catalog.h"
#include "journal/foreign.h"
#include "journal/read.h"

/* Returns true if the table's rows have an origin.  Needs no lock. */
bool
ap_table_has_origin(ApTable table)
{
	return table == AP_TABLE_JOB || table == AP_TABLE_CRON ||
		   table == AP_TABLE_RUN;
}

static int
origin_column(const ApRow *row)
{
	Assert(ap_table_has_origin(row->table));
	if (row->table == AP_TABLE_RUN)
		return RUN_ORIGIN;
	return row->table == AP_TABLE_JOB ? JOB_ORIGIN : CRON_ORIGIN;
}

/*
 * Returns true if this job or cron entry was written by another database, of
 * which ours is a copy.
 */
bool
ap_row_is_foreign(const ApRow *row)
{
	return ap_row_int64(row, origin_column(row)) != ap_journal()->origin;
}

/* Stamps a job or cron entry with an origin that is not ours. */
void
ap_row_make_foreign(ApRow *row)
{
	ap_row_set_int64(row, origin_column(row), ~ap_journal()->origin);
}

/* Stamps a job or cron entry with our origin. */
void
ap_row_make_ours(ApRow *row)
{
	ap_row_set_int64(row, origin_column(row), ap_journal()->origin);
}

/*
 * Returns true if the table, whose rows must have an origin, has a foreign row.
 * If "foreign" is false, looks for one of our own instead.
 */
bool
ap_table_has_rows(ApTable table, bool foreign)
{
	bool found = false;
	ApScan scan;
	ApRow row;

	ap_scan_init(&scan, table, AP_INDEX_PRIMARY);
	scan.consistent = true;
	while (!found && ap_scan_next(&scan, &row))
		found = ap_row_is_foreign(&row) == foreign;
	ap_scan_end(&scan);
	return found;
}
