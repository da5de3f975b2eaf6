/*-------------------------------------------------------------------------
 *
 * residue.c
 *	  What a job can leave in its process that DISCARD ALL would not clear.
 *
 * We watch for the functions and statements that leave such state.  Where it
 * can be undone, it is.  Otherwise the process is "spent": it runs no further
 * job, and a new worker takes its place.
 *
 * Everything here is local to the process, and needs none of our locks.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "base/compat.h"
#include "base/proc_row.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "exec/residue.h"
#include "executor/instrument.h"
#include "replication/origin.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"

static object_access_hook_type next_access_hook = NULL;
static GucIntCheckHook server_temp_buffers_check;
static const struct config_generic *seed_setting;

static bool spent = false;
static bool may_own_slots = false;

/* What local_buffer_accesses() gave when the previous job ended */
static int64 earlier_accesses = 0;

/*
 * dblink keeps a connection, with its locks, until it is told to close it, and
 * has no way to list them all.  isn keeps its "weak" mode in a variable.
 */
static bool
is_contrib_function_with_state(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	bool found = false;

	if (!HeapTupleIsValid(tuple))
		return false;
	if (((Form_pg_proc) GETSTRUCT(tuple))->prolang == ClanguageId)
	{
		char *symbol = ap_function_text(tuple, Anum_pg_proc_prosrc);

		found = strcmp(symbol, "dblink_connect") == 0 ||
				strcmp(symbol, "accept_weak_input") == 0;
		pfree(symbol);
	}
	ReleaseSysCache(tuple);
	return found;
}

static void
observe_access(ObjectAccessType access, Oid class, Oid object, int subid,
			   void *arg)
{
	if (next_access_hook)
		next_access_hook(access, class, object, subid, arg);
	if (access != OAT_FUNCTION_EXECUTE)
		return;

	switch (object)
	{
		case F_SETSEED:
		case F_PG_BACKUP_START:
			spent = true;
			break;
		case F_PG_CREATE_PHYSICAL_REPLICATION_SLOT:
		case F_PG_CREATE_LOGICAL_REPLICATION_SLOT:
		case F_PG_COPY_PHYSICAL_REPLICATION_SLOT_NAME_NAME:
		case F_PG_COPY_PHYSICAL_REPLICATION_SLOT_NAME_NAME_BOOL:
		case F_PG_COPY_LOGICAL_REPLICATION_SLOT_NAME_NAME:
		case F_PG_COPY_LOGICAL_REPLICATION_SLOT_NAME_NAME_BOOL:
		case F_PG_COPY_LOGICAL_REPLICATION_SLOT_NAME_NAME_BOOL_NAME:
			may_own_slots = true;
			break;
		default:
			if (object >= FirstNormalObjectId &&
				is_contrib_function_with_state(object))
				spent = true;
			break;
	}
}

static int64
local_buffer_accesses(void)
{
	return pgBufferUsage.local_blks_hit + pgBufferUsage.local_blks_read +
		   pgBufferUsage.local_blks_written;
}

/*
 * The server refuses to change temp_buffers once the process has used a
 * temporary table.  If only earlier jobs have, this one must not fail for it,
 * although it has to make do with the buffers that exist.
 */
static bool
check_temp_buffers_for_job(int *value, void **extra, GucSource source)
{
	if (source == PGC_S_TEST || NLocBuffer == 0 || NLocBuffer == *value ||
		local_buffer_accesses() != earlier_accesses)
		return server_temp_buffers_check(value, extra, source);
	spent = true;
	return true;
}

/* Starts watching.  A worker calls this once, before its first job. */
void
ap_residue_init(void)
{
	struct config_int *temp_buffers =
		(struct config_int *) ap_find_setting("temp_buffers");

	server_temp_buffers_check = temp_buffers->check_hook;
	temp_buffers->check_hook = check_temp_buffers_for_job;
	seed_setting = ap_find_setting("seed");
	next_access_hook = object_access_hook;
	object_access_hook = observe_access;
}

/* Notes that the current job leaves something that cannot be undone. */
void
ap_residue_note(void)
{
	spent = true;
}

static bool
mentions_temp_buffers(const ApRow *row, int column)
{
	static const char name[] = "temp_buffers";
	const int length = sizeof(name) - 1;
	struct varlena *value;

	if (!ap_row_has(row, column))
		return false;
	value = PG_DETOAST_DATUM_PACKED(row->values[column]);
	for (int i = 0; i + length <= (int) VARSIZE_ANY_EXHDR(value); i++)
	{
		if (pg_strncasecmp(VARDATA_ANY(value) + i, name, length) == 0)
			return true;
	}
	return false;
}

/*
 * Returns true if the job is better left to a new worker, because it seems to
 * set temp_buffers and this process has already allocated them.
 */
bool
ap_residue_hinders(const ApRow *row)
{
	return NLocBuffer != 0 && (mentions_temp_buffers(row, JOB_SETTINGS) ||
							   mentions_temp_buffers(row, JOB_COMMAND));
}

/*
 * Undoes what can be undone of the last job's doings.  Call it outside any
 * transaction, after the settings have been reset.
 */
void
ap_residue_clear(void)
{
	if (may_own_slots)
		ap_drop_temporary_slots();
	may_own_slots = false;

	if (replorigin_session_origin != InvalidRepOriginId)
		DirectFunctionCall1(pg_replication_origin_session_reset, (Datum) 0);

	/* RESET ALL does not reset "seed". */
	if (seed_setting->source >= PGC_S_INTERACTIVE ||
		(NLocBuffer != 0 && NLocBuffer != num_temp_buffers))
		spent = true;
	earlier_accesses = local_buffer_accesses();
}

/* Returns true if this process must not run another job. */
bool
ap_residue_remains(void)
{
	return spent;
}
