/*-------------------------------------------------------------------------
 *
 * work.c
 *	  What planning and halving have in common.
 *
 * Both read a range of keys from the job that this process is running, and
 * submit jobs for parts of it.  All of this runs in a worker, without the
 * scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "batches/work.h"
#include "catalog/pg_type.h"
#include "commit/snooze.h"
#include "exec/parameters.h"
#include "funcapi.h"
#include "journal/read.h"
#include "lookup/batch.h"
#include "operations/submit.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "values/arrays.h"

/* What the views show as a planner's command */
#define PLANNER_COMMAND \
	"-- plan the batches after the first key, up to the second"

#define MIN_PAUSE (USECS_PER_SEC / 100)
#define MAX_PAUSE USECS_PER_SEC

/* Overrides a setting until the transaction ends. */
static void
set_local(const char *name, const char *value)
{
	(void) set_config_option(name, value, PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_LOCAL, true, ERROR, false);
}

/* Suits the settings to planning, in a transaction that has no snapshot yet. */
void
ap_work_override_settings(void)
{
	/* Planning needs fresh snapshots, and no serialization failures. */
	set_local("transaction_isolation", "read committed");

	/* The user's limit is meant for batches, which hold locks on rows. */
	set_local("lock_timeout", "0");

	/* Follow the index, whatever the statistics say. */
	set_local("enable_sort", "off");
	set_local("jit", "off");
}

/*
 * Fills in all but the range, for the process's own attempt, whose transaction
 * has no snapshot yet.  Fails if the root or its table is gone.
 */
void
ap_work_begin(ApBatchWork *work, ApAttempt *attempt)
{
	ap_work_override_settings();
	work->attempt = attempt;
	work->part = ap_part_of_row(&attempt->row);
	work->root_id = work->part.kind == AP_PART_ROOT ?
						attempt->id :
						ap_row_int64(&attempt->row, JOB_PARENT);
	ap_row_fetch(&work->root, AP_TABLE_JOB, work->root_id, 0);
	if (ap_part_of_row(&work->root).kind != AP_PART_ROOT ||
		ap_row_oid(&work->root, JOB_OWNER) !=
			ap_row_oid(&attempt->row, JOB_OWNER))
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("job %lld, which these batches belong to, is gone",
					   (long long) work->root_id));
	ap_source_read(&work->source, &work->root);
	attempt->phase = AP_PHASE_RUNNING;
}

/* Keys of other types than the present ones could be in another order. */
static void
check_key_types(const ApSource *source, int width, const Oid *types)
{
	if (types == NULL || width != source->width ||
		memcmp(types, source->types, sizeof(Oid) * width) != 0)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the key of table %s has changed its type since the batches began",
					   source->name));
}

/*
 * Reads the range of a planner or a batch from its arguments.  Fails if the key
 * has changed its type.
 */
void
ap_work_read_range(ApBatchWork *work)
{
	const ApRow *row = &work->attempt->row;
	Oid *types = NULL;
	int count = ap_row_has(row, JOB_ARG_TYPES) ?
					ap_types_unpack(row->values[JOB_ARG_TYPES], &types) :
					0;
	ParamListInfo arguments;

	check_key_types(&work->source, count % 2 == 0 ? count / 2 : 0, types);
	arguments = ap_parameters_bind(row, count, types);
	for (int i = 0; i < count; i++)
		work->range[i] = arguments->params[i].value;
}

static void
store_range(const ApSource *source, Datum *range, ApRow *row)
{
	TupleDesc descriptor = CreateTemplateTupleDesc(2 * source->width);
	bool nulls[2 * INDEX_MAX_KEYS] = {0};

	for (int i = 0; i < descriptor->natts; i++)
		TupleDescInitEntry(descriptor, (AttrNumber) (i + 1), NULL,
						   source->types[i % source->width], -1, 0);
	(void) ap_arguments_capture(row,
								HeapTupleGetDatum(heap_form_tuple(
									BlessTupleDesc(descriptor), range, nulls)),
								false, RECORDOID);
}

/* Submits a planner or a batch that is like "model", but for its range. */
void
ap_work_submit(const ApBatchWork *work, const ApRow *model, ApPart part,
			   Datum *range)
{
	static const int not_passed_on[] = {JOB_ID,
										JOB_NAME,
										JOB_DEPENDS_ON,
										JOB_RUN_AT,
										JOB_WAIT_FOR_CHILDREN,
										JOB_TOTAL_TIMEOUT,
										JOB_ARG_SHAPES};
	ApRow row = *model;

	for (int i = 0; i < (int) lengthof(not_passed_on); i++)
		row.nulls[not_passed_on[i]] = true;
	if (part.kind == AP_PART_PLANNER)
		ap_row_set_text(&row, JOB_COMMAND, PLANNER_COMMAND);
	ap_part_store(part, &row);
	store_range(&work->source, range, &row);
	(void) ap_submit(&row, &(ApSubmission){.deadline_tick = AP_NEVER});
}

/*
 * Pops the active snapshot, and commits what has been submitted together with
 * the outcome.  "tag" may be NULL.
 */
void
ap_work_finish(ApAttempt *attempt, const char *tag)
{
	PopActiveSnapshot();
	ap_row_set_text(ap_attempt_will_end(attempt, AP_JOB_OK), STATE_COMMAND_TAG,
					tag);
	CommitTransactionCommand();
}

/* Returns the microseconds since the attempt's job was submitted. */
int64
ap_work_age(const ApAttempt *attempt)
{
	return GetCurrentTimestamp() -
		   ap_row_int64(&attempt->row, JOB_SUBMITTED_AT);
}

/* Has the job run again later: the longer it has waited, the later. */
void
ap_work_pause(const ApAttempt *attempt)
{
	ap_snooze(Max(Min(ap_work_age(attempt) / 4, MAX_PAUSE), MIN_PAUSE));
}
