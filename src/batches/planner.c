/*-------------------------------------------------------------------------
 *
 * planner.c
 *	  Running the jobs of schedule_batches(): planning and halving.
 *
 * The root finds the table's range of keys and plans the first batches.  With
 * them it submits a "planner", which has the rest of the range as its arguments
 * and does the same, until one finds no rows.  A job's children commit with its
 * outcome, so each range is handed on exactly once, whatever crashes.
 *
 * A planner queues just ahead of the last batch that is submitted with it.  So
 * it starts when the workers are about to run out of batches, and no sooner.
 *
 * A batch is an ordinary job with its range as arguments.  If it runs out of
 * time or loses a lock, it submits its two halves in its place and ends "ok".
 *
 * All of this runs in a worker, without the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/clock.h"
#include "base/errors.h"
#include "batches/cursor.h"
#include "batches/review.h"
#include "batches/planner.h"
#include "batches/wal_watch.h"
#include "catalog/pg_type.h"
#include "commit/progress.h"
#include "commit/snooze.h"
#include "exec/parameters.h"
#include "funcapi.h"
#include "journal/read.h"
#include "journal/state.h"
#include "lookup/batch.h"
#include "operations/submit.h"
#include "scheduler/job.h"
#include "scheduler/sublane.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "values/arrays.h"

/* The size of batches until one has been timed */
#define FIRST_SIZE 100

/* How long a planner waits for that */
#define MAX_TIMING_WAIT (3 * USECS_PER_SEC)

/* How many batches one planner plans */
#define MIN_PLANNED 2
#define MAX_PLANNED 4

/* What the views show as a planner's command */
#define PLANNER_COMMAND \
	"-- plan the batches after the first key, up to the second"

#define MIN_PAUSE (USECS_PER_SEC / 100)
#define MAX_PAUSE USECS_PER_SEC

typedef Datum Range[2 * INDEX_MAX_KEYS];

/* What the job that this process is running has to work with */
typedef struct Work
{
	ApAttempt *attempt;
	ApPart part;
	int64 root_id;
	ApRow root;
	ApSource source;
	Range range;
} Work;

/* Overrides a setting until the transaction ends. */
static void
set_local(const char *name, const char *value)
{
	(void) set_config_option(name, value, PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_LOCAL, true, ERROR, false);
}

/* Suits the settings to planning, in a transaction that has no snapshot yet. */
static void
override_settings(void)
{
	/* Planning needs fresh snapshots, and no serialization failures. */
	set_local("transaction_isolation", "read committed");

	/* The user's limit is meant for batches, which hold locks on rows. */
	set_local("lock_timeout", "0");

	/* Follow the index, whatever the statistics say. */
	set_local("enable_sort", "off");
	set_local("jit", "off");
}

/* Fills in all but the range. */
static void
begin_work(Work *work, ApAttempt *attempt)
{
	override_settings();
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

/* Reads the range of a planner or a batch from its arguments. */
static void
read_range(Work *work)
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
static void
submit(const Work *work, const ApRow *model, ApPart part, Datum *range)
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

/* Commits what has been submitted, together with the outcome. */
static void
finish(ApAttempt *attempt, const char *tag)
{
	PopActiveSnapshot();
	ap_row_set_text(ap_attempt_will_end(attempt, AP_JOB_OK), STATE_COMMAND_TAG,
					tag);
	CommitTransactionCommand();
}

static int64
time_since_submission(const ApAttempt *attempt)
{
	return GetCurrentTimestamp() -
		   ap_row_int64(&attempt->row, JOB_SUBMITTED_AT);
}

/* Has the job run again later: the longer it has waited, the later. */
static void
pause_job(const ApAttempt *attempt)
{
	ap_snooze(
		Max(Min(time_since_submission(attempt) / 4, MAX_PAUSE), MIN_PAUSE));
}

static int
pool_size(const ApAttempt *attempt)
{
	int size;

	ap_lock();
	size = ap_job_pool(attempt->job)->target;
	ap_unlock();
	return size;
}

/* Returns how many jobs one attempt could submit, were the queue empty. */
static int
most_submissions(const ApAttempt *attempt)
{
	int most;

	ap_lock();
	most = ap_job_pool(attempt->job)->config.capacity;
	for (int kind = 0; kind < AP_ACCOUNT_KINDS; kind++)
	{
		ApLimits limits = ap_account_limits(ap_job_account(attempt->job, kind));

		if (limits.max_queued != AP_UNSET)
			most = Min(most, limits.max_queued);
	}
	ap_unlock();
	return most;
}

/*
 * Submits up to "wanted" batches of that size, and the planner that follows
 * them.
 */
static void
plan(Work *work, int wanted, int64 size)
{
	int64 offset = work->part.offset;
	ApPart parts[MAX_PLANNED];
	Range ranges[MAX_PLANNED];
	int count;

	wanted = Min(wanted, Max(most_submissions(work->attempt) - 1, 1));
	if (work->source.batch_rows != 0)
		size = work->source.batch_rows;
	for (count = 0; count < wanted; count++)
	{
		bool with_first = work->part.kind == AP_PART_ROOT && count == 0;
		int64 rows = ap_cut_range(&work->source, work->range, with_first, size,
								  ranges[count]);

		if (rows == 0)
			break;
		parts[count] = (ApPart){AP_PART_BATCH, offset, rows};
		offset += rows;
	}

	for (int i = 0; i < count; i++)
	{
		if (i == count - 1)
			submit(work, &work->root, (ApPart){AP_PART_PLANNER, offset, size},
				   work->range);
		submit(work, &work->root, parts[i], ranges[i]);
	}
}

static void
run_root(Work *work)
{
	MemoryContext context = CurrentMemoryContext;
	ApProgress progress = {.reported = true, .has_total = true};
	ApOutset outset;

	ap_outset_note(&outset, work->source.table);

	/* Let go of the table.  With nothing written, this leaves no mark. */
	work->attempt->phase = AP_PHASE_TAKEN;
	CommitTransactionCommand();
	StartTransactionCommand();
	MemoryContextSwitchTo(context);
	override_settings();
	ap_outset_await(&outset);
	begin_work(work, work->attempt);

	if (ap_highest_key(&work->source, &outset,
					   work->range + work->source.width) &&
		ap_lowest_key(&work->source, work->range))
	{
		progress.total = ap_estimate_rows(&work->source);
		plan(work, MIN_PLANNED, FIRST_SIZE);
	}
	ap_progress_report(&progress);
}

static void
run_planner(Work *work)
{
	int64 batch_time = work->source.batch_time;
	int unfinished = ap_live_children(work->root_id, false).count - 1;
	int workers = pool_size(work->attempt);
	int wanted = Max(Min(workers / 2, MAX_PLANNED), MIN_PLANNED);
	ApReview review;

	if (ap_row_has(&work->root, JOB_TIMEOUT))
		batch_time =
			Min(batch_time, ap_duration(work->root.values[JOB_TIMEOUT]) / 2);
	review = ap_batches_review(work->root_id, batch_time);
	if (review.failures >= AP_FAILURES_TO_STOP)
	{
		work->attempt->may_retry = false;
		ereport(ERROR,
				errcode(ERRCODE_AP_DO_NOT_RETRY),
				errmsg("stopped planning after %d batches in a row failed",
					   AP_FAILURES_TO_STOP),
				errdetail("The first of them is job %lld.",
						  (long long) review.first_failure),
				errhint("Remove the cause, and call asyncpool.retry(%lld).",
						(long long) work->root_id));
	}

	/* Batches that await another attempt are not in the queue ahead of us. */
	if (unfinished >= workers + AP_FAILURES_TO_STOP)
		pause_job(work->attempt);

	/* Time a batch before giving every idle worker one of a guessed size. */
	if (work->source.batch_rows == 0 && review.size == 0 && unfinished > 0 &&
		time_since_submission(work->attempt) < MAX_TIMING_WAIT)
		pause_job(work->attempt);

	PushActiveSnapshot(GetTransactionSnapshot());
	read_range(work);
	plan(work, wanted, review.size != 0 ? review.size : work->part.rows);
}

/*
 * Is a batch that has been halved more often ready or running?  If such batches
 * go first, a command that can never succeed soon has its ten failures, and
 * does not first cut all the rows into ever smaller pieces.
 */
static bool
has_smaller_sibling(const ApAttempt *attempt, ApPart part)
{
	ApIds siblings =
		ap_live_children(ap_row_int64(&attempt->row, JOB_PARENT), true);

	for (int i = 0; i < siblings.count; i++)
	{
		if (ap_part_of_job(siblings.ids[i]).splits > part.splits)
			return true;
	}
	return false;
}

/*
 * Takes over the process's own attempt at a job that has the column "batches",
 * in its open transaction.  For a root or a planner, this does the work,
 * commits it with the outcome and returns true.  For a batch it returns false,
 * and the caller runs the command.  It may fail, or snooze the job.
 */
bool
ap_batches_intercept(ApAttempt *attempt)
{
	ApPart part = ap_part_of_row(&attempt->row);
	Work work;

	if (part.kind == AP_PART_BATCH)
	{
		if (part.splits > 0 && has_smaller_sibling(attempt, part))
			pause_job(attempt);
		ap_wal_watch_batch();
		return false;
	}

	begin_work(&work, attempt);
	if (part.kind == AP_PART_ROOT)
		run_root(&work);
	else
		run_planner(&work);
	finish(attempt, NULL);
	return true;
}

/*
 * Returns whether the attempt is at a batch, has committed nothing, and has
 * failed in a way that a smaller batch might not.  "order" is what it was told.
 */
bool
ap_batch_may_split(const ApAttempt *attempt, const ErrorData *error,
				   ApOrder order)
{
	int code = error->sqlerrcode;

	if (!attempt->has_row || attempt->marked || attempt->snooze_until != 0 ||
		order == AP_ORDER_CANCEL ||
		ap_part_of_row(&attempt->row).kind != AP_PART_BATCH)
		return false;

	/* Only its text tells statement_timeout from pg_cancel_backend(). */
	return order == AP_ORDER_TIME_OUT || code == ERRCODE_LOCK_NOT_AVAILABLE ||
		   code == ERRCODE_T_R_DEADLOCK_DETECTED ||
		   code == ERRCODE_T_R_SERIALIZATION_FAILURE ||
		   (code == ERRCODE_QUERY_CANCELED && error->message_id &&
			strstr(error->message_id, "statement timeout"));
}

/*
 * Replaces the process's own batch by its halves, and commits the open
 * transaction with the outcome.  Returns with that still open if the batch has
 * too few rows, or if too many have failed already.  It may also fail.
 */
void
ap_batch_split(ApAttempt *attempt)
{
	Work work;
	Range whole;
	Range first;
	Range second;
	ApPart half;
	int64 rows;
	bool divides;

	begin_work(&work, attempt);
	if (ap_batches_review(work.root_id, work.source.batch_time).failures >=
		AP_FAILURES_TO_STOP)
		return;
	PushActiveSnapshot(GetTransactionSnapshot());
	read_range(&work);
	memcpy(whole, work.range, sizeof(Datum) * 2 * work.source.width);

	/* Rows may have come and gone since the batch was planned. */
	rows = ap_cut_range(&work.source, whole, true, PG_INT32_MAX, first);
	divides =
		rows > 1 &&
		ap_cut_range(&work.source, work.range, true, rows / 2, first) > 0 &&
		ap_cut_range(&work.source, work.range, false, PG_INT32_MAX, second) > 0;
	if (!divides)
	{
		PopActiveSnapshot();
		return;
	}

	half = (ApPart){AP_PART_BATCH, work.part.offset, work.part.rows / 2,
					work.part.splits + 1};
	submit(&work, &attempt->row, half, first);
	half.offset += half.rows;
	half.rows = work.part.rows - half.rows;
	submit(&work, &attempt->row, half, second);
	finish(attempt, AP_TAG_SPLIT);
}
