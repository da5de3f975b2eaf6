/*-------------------------------------------------------------------------
 *
 * compat.c
 *	  Everything that differs between PostgreSQL versions.
 *
 * Nothing here takes the lock, and callers must not hold it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/compat.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/memutils.h"
#include "utils/timeout.h"

/*-------------------------------------------------------------------------
 * The server's settings
 *
 * This section reads the server's own records of its settings, which are not a
 * stable interface, so check it against guc.c for each new version.  No public
 * function lists the custom settings that no module defines, and a job must
 * inherit those.  The two short cuts here were measured with callgrind:
 *
 * From version 16, one call of get_guc_variables() takes about 350,000
 * instructions, because it sorts, where all of schedule() takes 20,000.
 * Walking the server's private list instead takes 250.
 *
 * On version 15, ResetAllOptions() takes 4,400 instructions, and finding that
 * it is not needed takes 1,500.  That saves 6% of a job that runs SELECT 1.
 *-------------------------------------------------------------------------
 */
#if PG_VERSION_NUM >= 160000

/*
 * Returns an array, valid until the next call, that has at least every setting
 * whose value is not the built-in default, and stores its length.  It cannot
 * fail but for lack of memory.
 */
struct config_generic **
ap_changed_settings(int *count)
{
	static struct config_generic **changed = NULL;
	static int changed_count = 0;
	static uint64 known_members = 0;
	static const dlist_node *start = NULL;
	uint64 members = 1;

	/*
	 * The changed settings are linked in a ring, and data_directory is always
	 * among them.  A hash of the ring shows whether the last array still holds.
	 */
	if (start == NULL)
		start =
			&find_option("data_directory", false, false, ERROR)->nondef_link;
	for (const dlist_node *node = start->next; node != start; node = node->next)
		members = members * UINT64CONST(0x9e3779b97f4a7c15) + (uintptr_t) node;

	if (members != known_members)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
		int total;
		struct config_generic **all = get_guc_variables(&total);

		MemoryContextSwitchTo(caller);
		if (changed)
			pfree(changed);
		changed = all;
		changed_count = 0;
		for (int i = 0; i < total; i++)
		{
			if (all[i]->source != PGC_S_DEFAULT)
				changed[changed_count++] = all[i];
		}
		known_members = members;
	}
	*count = changed_count;
	return changed;
}

#else

/* Does the same as above, by returning all settings. */
struct config_generic **
ap_changed_settings(int *count)
{
	*count = GetNumConfigOptions();
	return get_guc_variables();
}

/*
 * Is like ap_changed_settings(), but the array need only have the custom
 * settings that no module defines.  It is called for each job submitted.
 */
struct config_generic **
ap_changed_placeholders(int *count)
{
	static int known_total = 0;
	static int first = 0;
	static int end = 0;
	int total;
	struct config_generic **all = ap_changed_settings(&total);

	/* Settings keep their positions until one is added. */
	if (total != known_total)
	{
		first = 0;
		while (first < total && !(all[first]->flags & GUC_CUSTOM_PLACEHOLDER))
			first++;
		end = total;
		while (end > first && !(all[end - 1]->flags & GUC_CUSTOM_PLACEHOLDER))
			end--;
		known_total = total;
	}
	*count = end - first;
	return all + first;
}

/* Does what RESET ALL does, if any setting needs it.  Runs after each job. */
void
ap_reset_settings(void)
{
	static int known_total = 0;
	static int *resettable = NULL;
	static int count = 0;
	int total;
	struct config_generic **all = ap_changed_settings(&total);
	bool any_set = false;

	if (total != known_total)
	{
		resettable = resettable ? repalloc(resettable, sizeof(int) * total) :
								  MemoryContextAlloc(TopMemoryContext,
													 sizeof(int) * total);
		count = 0;
		for (int i = 0; i < total; i++)
		{
			if (all[i]->context >= PGC_SUSET &&
				!(all[i]->flags & GUC_NO_RESET_ALL))
				resettable[count++] = i;
		}
		known_total = total;
	}

	for (int i = 0; i < count; i++)
		any_set |= all[resettable[i]]->source > PGC_S_OVERRIDE;
	if (any_set)
		ResetAllOptions();
}
#endif

/* Returns the setting of that name, or NULL if this process has none. */
struct config_generic *
ap_find_setting(const char *name)
{
#if PG_VERSION_NUM >= 160000
	return find_option(name, false, true, ERROR);
#else
	struct config_generic **all = get_guc_variables();

	for (int i = 0; i < GetNumConfigOptions(); i++)
	{
		if (pg_strcasecmp(all[i]->name, name) == 0)
			return all[i];
	}
	return NULL;
#endif
}

/*-------------------------------------------------------------------------
 * Transactions
 *-------------------------------------------------------------------------
 */

/*
 * Starts a transaction for our own bookkeeping, which neither the role's
 * transaction_timeout nor its default isolation level must hinder.
 */
void
ap_start_own_transaction(void)
{
	StartTransactionCommand();
	XactIsoLevel = XACT_READ_COMMITTED;
#if PG_VERSION_NUM >= 170000
	if (get_timeout_active(TRANSACTION_TIMEOUT))
		disable_timeout(TRANSACTION_TIMEOUT, false);
	TransactionTimeoutPending = false;
#endif
}

/* Wakes the WAL writer, if there is one.  A signal handler may call this. */
void
ap_wake_wal_writer(void)
{
#if PG_VERSION_NUM >= 180000
	ProcNumber writer = ((volatile PROC_HDR *) ProcGlobal)->walwriterProc;

	if (writer != INVALID_PROC_NUMBER)
		SetLatch(&GetPGProcByNumber(writer)->procLatch);
#else
	if (ProcGlobal->walwriterLatch)
		SetLatch(ProcGlobal->walwriterLatch);
#endif
}

/* Returns whether another process waits for this transaction's virtual id. */
bool
ap_transaction_is_awaited(void)
{
	VirtualTransactionId id;
	LOCKTAG tag;

	GET_VXID_FROM_PGPROC(id, *MyProc);
	SET_LOCKTAG_VIRTUALTRANSACTION(tag, id);

	/* Our own lock is one of the requests that this counts. */
	return LockWaiterCount(&tag) > 1;
}
