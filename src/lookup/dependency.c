/*-------------------------------------------------------------------------
 *
 * dependency.c
 *	  Finding a dependency of the process's own job by its name.
 *
 * This file takes no lock itself; the functions that it calls do.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/scratch.h"
#include "commit/own_attempt.h"
#include "lookup/dependency.h"
#include "lookup/lookup.h"
#include "miscadmin.h"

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
 * Returns the id of the dependency of that name of the job that this process is
 * running.  Fails unless there is exactly one.  The caller must not hold the
 * lock.
 */
int64
ap_dependency_named(const char *name)
{
	int64 found = 0;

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
	return found;
}
