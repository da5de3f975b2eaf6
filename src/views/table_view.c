/*-------------------------------------------------------------------------
 *
 * table_view.c
 *	  Views that are read straight from a table of the journal.
 *
 * This file takes no lock itself; the functions that it calls do.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/scratch.h"
#include "views/table_view.h"

/*
 * Makes the whole result of a view's function from the table as it is at one
 * moment, in the order of the index.  What put_row allocates is freed after
 * each row.  The caller must not hold the lock.
 */
void
ap_output_table(FunctionCallInfo fcinfo, ApTable table, ApIndex index,
				ApRowPutter put_row)
{
	MemoryContext scratch = ap_scratch_create();
	ApOutput out;
	ApScan scan;
	ApRow row;

	ap_output_begin(&out, fcinfo);
	ap_scan_init(&scan, table, index);
	scan.consistent = true;
	while (ap_scan_next(&scan, &row))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		put_row(&out, &row);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	ap_scan_end(&scan);
	MemoryContextDelete(scratch);
}
