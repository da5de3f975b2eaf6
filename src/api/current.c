/*-------------------------------------------------------------------------
 *
 * current.c
 *	  The functions that a job calls about itself.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "mb/pg_wchar.h"
#include "txn/attempt.h"
#include "txn/lookup.h"
#include "utils/memutils.h"

static void
require_job(const char *function)
{
	if (ap_attempt.job == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s can only be called inside a job", function));
}

AP_SQL_FUNCTION(asyncpool_current_job)
{
	if (ap_attempt.job == NULL)
		PG_RETURN_NULL();
	PG_RETURN_INT64(ap_attempt.id);
}

AP_SQL_FUNCTION(asyncpool_current_priority)
{
	if (ap_attempt.job == NULL)
		PG_RETURN_NULL();
	PG_RETURN_INT32(((volatile ApJob *) ap_attempt.job)->priority);
}

AP_SQL_FUNCTION(asyncpool_dependency)
{
	const char *name = ap_arg_text(fcinfo, 0, "name");
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "asyncpool dependency", ALLOCSET_SMALL_SIZES);
	MemoryContext caller;
	const int64 *ids;
	int64 found = 0;
	int count;

	require_job("asyncpool.dependency()");
	count = ap_row_ids(&ap_attempt.row, JOB_DEPENDS_ON, &ids);
	caller = MemoryContextSwitchTo(scratch);
	for (int i = 0; i < count; i++)
	{
		ApJobInfo info;

		if (ap_job_inspect(ids[i], AP_INSPECT_ROW, &info) &&
			ap_row_has(&info.row, JOB_NAME) &&
			strcmp(ap_row_text(&info.row, JOB_NAME), name) == 0)
		{
			if (found != 0)
				ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("job has more than one dependency named \"%s\"",
							   name));
			found = ids[i];
		}
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);

	if (found == 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("job has no dependency named \"%s\"", name));
	PG_RETURN_INT64(found);
}

/* Outside a job it does nothing, so a procedure can also be called by hand. */
AP_SQL_FUNCTION(asyncpool_report_progress)
{
	ApProgress progress = {.reported = true, .has_total = !PG_ARGISNULL(1)};

	ap_arg_require(fcinfo, 0, "done");
	progress.done = PG_GETARG_INT64(0);
	progress.total = progress.has_total ? PG_GETARG_INT64(1) : 0;
	ap_check_at_least("done", progress.done, 0);
	ap_check_at_least("total", progress.total, 0);
	if (!PG_ARGISNULL(2))
		text_to_cstring_buffer(PG_GETARG_TEXT_PP(2), progress.message,
							   sizeof(progress.message));

	if (ap_attempt.job)
	{
		ap_lock();
		ap_my_process()->progress = progress;
		ap_unlock();
	}
	PG_RETURN_VOID();
}
