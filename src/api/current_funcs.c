/*-------------------------------------------------------------------------
 *
 * current_funcs.c
 *	  The functions that a job calls about itself.
 *
 * This file takes no lock itself; the functions that it calls do.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "base/scratch.h"
#include "commit/attempt.h"
#include "commit/progress.h"
#include "lookup/lookup.h"
#include "lookup/run_status.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

typedef struct NamedJob
{
	const char *name;
	int64 id;
} NamedJob;

/*
 * The named dependencies of the last job that asked for one, sorted by name.
 * Neither a job's dependencies nor their names ever change.
 */
static struct
{
	MemoryContext context;
	int64 dependent; /* 0 while the rest is not valid */
	int count;
	NamedJob *jobs;
} named;

/* current_job() returns the id of this session's job, or null outside one. */
AP_SQL_FUNCTION(asyncpool_current_job)
{
	if (ap_own_job() == NULL)
		PG_RETURN_NULL();
	PG_RETURN_INT64(ap_job_id(ap_own_job()));
}

/*
 * current_priority() returns the priority that this session's job has now, or
 * null outside a job.  Others may be raising it, but one word can be read
 * without the lock.
 */
AP_SQL_FUNCTION(asyncpool_current_priority)
{
	if (ap_own_job() == NULL)
		PG_RETURN_NULL();
	PG_RETURN_INT32(((volatile ApJob *) ap_own_job())->priority);
}

/*
 * logical_time() returns when the firing that this job stems from was due, or
 * null if there was none, or outside a job.  The job that was fired and its
 * descendants have that in their rows.  Others ask their run, once each.
 */
AP_SQL_FUNCTION(asyncpool_logical_time)
{
	static int64 asked_by = 0;
	static ApRunStatus run;
	const ApRow *row = ap_own_job() ? ap_own_job_row() : NULL;

	if (row != NULL && ap_row_has(row, JOB_LOGICAL_TIME))
		return row->values[JOB_LOGICAL_TIME];
	if (row == NULL || !ap_row_has(row, JOB_TASK))
		PG_RETURN_NULL();

	if (asked_by != ap_job_id(ap_own_job()))
	{
		asked_by = 0;
		if (!ap_run_status(ap_row_text(row, JOB_TASK),
						   ap_row_oid(row, JOB_OWNER),
						   ap_row_int64(row, JOB_RUN), &run))
			PG_RETURN_NULL();
		asked_by = ap_job_id(ap_own_job());
	}
	if (!run.has_logical_time)
		PG_RETURN_NULL();
	PG_RETURN_TIMESTAMPTZ(run.logical_time);
}

static int
compare_names(const void *a, const void *b)
{
	return strcmp(((const NamedJob *) a)->name, ((const NamedJob *) b)->name);
}

/* Fills in "named" for the current job. */
static void
index_dependencies(void)
{
	MemoryContext scratch = ap_scratch_create();
	MemoryContext caller;
	const int64 *ids;
	int count = ap_row_ids(ap_own_job_row(), JOB_DEPENDS_ON, &ids);

	if (named.context == NULL)
		named.context = AllocSetContextCreate(TopMemoryContext,
											  "asyncpool dependency names",
											  ALLOCSET_DEFAULT_SIZES);
	named.dependent = 0;
	named.count = 0;
	MemoryContextReset(named.context);
	named.jobs = MemoryContextAlloc(named.context, sizeof(NamedJob) * count);

	caller = MemoryContextSwitchTo(scratch);
	for (int i = 0; i < count; i++)
	{
		ApJobInfo info;

		CHECK_FOR_INTERRUPTS();
		if (ap_job_inspect(ids[i], AP_INSPECT_ROW | AP_INSPECT_REMOVED,
						   &info) &&
			ap_row_has(&info.row, JOB_NAME))
			named.jobs[named.count++] =
				(NamedJob){MemoryContextStrdup(
							   named.context, ap_row_text(&info.row, JOB_NAME)),
						   ids[i]};
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);

	qsort(named.jobs, named.count, sizeof(NamedJob), compare_names);
	named.dependent = ap_job_id(ap_own_job());
}

/* Returns the position of the first name that does not sort before this one. */
static int
first_named(const char *name)
{
	int low = 0;
	int high = named.count;

	while (low < high)
	{
		int middle = (low + high) / 2;

		if (strcmp(named.jobs[middle].name, name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/*
 * dependency() returns the id of the current job's dependency of that name.  It
 * fails outside a job, and unless there is exactly one.
 */
AP_SQL_FUNCTION(asyncpool_dependency)
{
	const char *name = ap_arg_text(fcinfo, 0, "name");
	int64 found = 0;

	if (ap_own_job() == NULL)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("asyncpool.dependency() can only be called inside a job"));
	if (named.dependent != ap_job_id(ap_own_job()))
		index_dependencies();

	for (int i = first_named(name);
		 i < named.count && strcmp(named.jobs[i].name, name) == 0; i++)
	{
		ApJobInfo info;

		/* The dependency may have been removed, or have expired. */
		if (!ap_job_inspect(named.jobs[i].id, 0, &info))
			continue;
		if (found != 0)
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("job has more than one dependency named \"%s\"",
						   name));
		found = info.id;
	}
	if (found == 0)
		ereport(ERROR,
				errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("job has no dependency named \"%s\"", name));
	PG_RETURN_INT64(found);
}

/*
 * report_progress() shows the current job's progress in the view jobs.  Outside
 * a job it only checks its arguments, so that a procedure that reports can also
 * be called by hand.
 */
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

	ap_progress_report(&progress);
	PG_RETURN_VOID();
}
