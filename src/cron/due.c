/*-------------------------------------------------------------------------
 *
 * due.c
 *	  Finding the cron entries that are due, and firing them in batches.
 *
 * Shared memory holds only the earliest time at which an entry of the database
 * is due.  The maintainer then lists the ids of those that are, and fires a
 * batch in each of its cycles, so that its other work goes on meanwhile.
 *
 * The caller must not hold the scheduler's lock, which is taken here briefly.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/scratch.h"
#include "commit/database.h"
#include "cron/due.h"
#include "cron/firing.h"
#include "journal/layout.h"
#include "journal/read.h"
#include "miscadmin.h"
#include "shared/segment.h"
#include "utils/timestamp.h"

#define BATCH 100

/* How long an entry is left alone after an error in firing it */
#define ERROR_PAUSE (10 * USECS_PER_SEC)

typedef struct DueEntry
{
	TimestampTz due_at;
	int64 id;
} DueEntry;

/* The entries that were due at the last look, in the order of firing */
static struct
{
	DueEntry *entries; /* in TopMemoryContext; NULL between looks */
	int capacity;
	int count;
	int next;
	bool moved; /* one of them has been given a later firing */
} due;

static void
begin(MemoryContext scratch)
{
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	MemoryContextSwitchTo(scratch);
}

/* A database that is still at version 1.0 has no index on next_run_at. */
static bool
has_due_index(void)
{
	Relation heap = ap_table_open(AP_TABLE_CRON, false);
	Oid index = ap_layout(AP_TABLE_CRON, heap)->indexes[AP_INDEX_CRON_DUE];

	ap_table_close(heap, false);
	return OidIsValid(index);
}

static int
compare_due(const void *left, const void *right)
{
	const DueEntry *a = left;
	const DueEntry *b = right;

	if (a->due_at != b->due_at)
		return a->due_at < b->due_at ? -1 : 1;
	return (a->id > b->id) - (a->id < b->id);
}

/* Fills in "due", and notes when the next of the other entries will be. */
static void
list_due_entries(void)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz following = AP_NEVER;
	bool in_order = has_due_index();
	ApScan scan;
	ApRow entry;

	memset(&due, 0, sizeof(due));
	due.capacity = BATCH;
	due.entries =
		MemoryContextAlloc(TopMemoryContext, sizeof(DueEntry) * due.capacity);

	ap_scan_init(&scan, AP_TABLE_CRON,
				 in_order ? AP_INDEX_CRON_DUE : AP_INDEX_PRIMARY);
	scan.consistent = true;
	while (!(in_order && following != AP_NEVER) && ap_scan_next(&scan, &entry))
	{
		TimestampTz due_at = ap_cron_due_at(&entry);

		if (due_at > now)
		{
			following = Min(following, due_at);
			continue;
		}
		if (due.count == due.capacity)
		{
			due.capacity *= 2;
			due.entries =
				repalloc(due.entries, sizeof(DueEntry) * due.capacity);
		}
		due.entries[due.count++] =
			(DueEntry){due_at, ap_row_int64(&entry, CRON_ID)};
	}
	ap_scan_end(&scan);

	qsort(due.entries, due.count, sizeof(DueEntry), compare_due);
	ap_cron_revisit(following);
}

/*
 * Fires an entry in a transaction of its own or, given "problem", notes there
 * why it cannot be fired.  An error is only logged, so that the other entries
 * still fire.  Returns the error's message, or NULL.
 */
static const char *
try_entry(int64 id, const char *problem, MemoryContext scratch)
{
	const char *volatile message = NULL;

	PG_TRY();
	{
		begin(scratch);
		if (problem)
			ap_cron_note_failure(id, problem);
		else
			due.moved |= ap_cron_fire_if_due(id);
		CommitTransactionCommand();
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(scratch);
		message = CopyErrorData()->message;
		EmitErrorReport();
		FlushErrorState();
		AbortOutOfAnyTransaction();
		RESUME_INTERRUPTS();
		ap_cron_revisit(GetCurrentTimestamp() + ERROR_PAUSE);
	}
	PG_END_TRY();
	return message;
}

/*
 * Fires up to a batch of the entries that are due, in the order in which they
 * fell due, and sets ap_db->cron_at to when it should be called again.  Only
 * the maintainer may call this, outside a transaction and without the lock.
 */
void
ap_cron_fire_batch(void)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch = ap_scratch_create();

	/* Reset this first, so that a change which commits later sets it again. */
	ap_lock();
	ap_db->cron_at = AP_NEVER;
	ap_unlock();

	if (due.entries == NULL)
	{
		begin(scratch);
		list_due_entries();
		CommitTransactionCommand();
	}
	for (int i = 0; i < BATCH && due.next < due.count; i++)
	{
		int64 id = due.entries[due.next++].id;
		const char *problem = try_entry(id, NULL, scratch);

		if (problem)
			(void) try_entry(id, problem, scratch);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);

	if (due.next < due.count)
	{
		ap_cron_revisit(0);
		return;
	}

	/*
	 * What was noted during earlier batches has been reset, so look again.  Do
	 * not spin, though, on entries of which none can be fired.
	 */
	if (due.count > BATCH)
		ap_cron_revisit(due.moved ? 0 : GetCurrentTimestamp() + AP_CRON_RETRY);
	pfree(due.entries);
	due.entries = NULL;
}
