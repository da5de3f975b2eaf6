/*-------------------------------------------------------------------------
 *
 * batch.c
 *	  What the journal says about a job of schedule_batches().
 *
 * The job that the user is given is the "root".  Its children are batches, and
 * the planners that make them; see batches/planner.c.  The column "batches"
 * tells them apart, and gives each child its place among the table's rows, as
 * they were counted when it was planned.  That is all the state there is: the
 * root's progress is worked out when somebody asks.
 *
 * Nothing here checks rights, or may be called under the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/scratch.h"
#include "commit/database.h"
#include "journal/read.h"
#include "journal/state.h"
#include "lookup/batch.h"
#include "miscadmin.h"
#include "scheduler/job.h"
#include "scheduler/ties.h"
#include "values/json.h"

/* Batches are planned only a few ahead, so a root has far fewer than this. */
#define MAX_LIVE_CHILDREN 512

/*
 * Returns the part that a job plays.  A root's column is an object, and a
 * child's is an array of the fields of ApPart.
 */
ApPart
ap_part_of_row(const ApRow *row)
{
	Jsonb *json;
	JsonbValue *fields;

	if (!ap_row_has(row, JOB_BATCHES))
		return (ApPart){AP_PART_NONE};
	json = DatumGetJsonbP(row->values[JOB_BATCHES]);
	if (JB_ROOT_IS_OBJECT(json))
		return (ApPart){AP_PART_ROOT};
	fields = ap_json_root(json);
	return (ApPart){
		strcmp(ap_json_string(ap_json_element(fields, 0)), "planner") == 0 ?
			AP_PART_PLANNER :
			AP_PART_BATCH,
		ap_json_integer(ap_json_element(fields, 1)),
		ap_json_integer(ap_json_element(fields, 2)),
		ap_json_integer(ap_json_element(fields, 3))};
}

/* Likewise for a job's id.  A job that is not in the journal plays no part. */
ApPart
ap_part_of_job(int64 id)
{
	ApRow row;

	ap_row_fetch(&row, AP_TABLE_JOB, id, 0);
	return ap_part_of_row(&row);
}

/* Stores the part of a planner or a batch in its row. */
void
ap_part_store(ApPart part, ApRow *row)
{
	JsonbParseState *state = NULL;

	(void) pushJsonbValue(&state, WJB_BEGIN_ARRAY, NULL);
	ap_json_push_string(&state, WJB_ELEM,
						part.kind == AP_PART_PLANNER ? "planner" : "batch");
	ap_json_push_integer(&state, WJB_ELEM, part.offset);
	ap_json_push_integer(&state, WJB_ELEM, part.rows);
	ap_json_push_integer(&state, WJB_ELEM, part.splits);
	ap_row_set(row, JOB_BATCHES,
			   JsonbPGetDatum(JsonbValueToJsonb(
				   pushJsonbValue(&state, WJB_END_ARRAY, NULL))));
}

/*
 * Returns the children of a root whose ends are not in the journal, or with
 * "busy", only those that are ready or running.  Takes the lock.
 */
ApIds
ap_live_children(int64 root, bool busy)
{
	int64 found[MAX_LIVE_CHILDREN];
	int count = 0;
	ApIds ids = {0};
	ApJob *parent;
	ApJob *child;

	ap_lock();
	parent = ap_job_find(ap_db, root);
	child = parent ? ap_child_seek(parent, 0) : NULL;
	for (int i = 0; child && i < MAX_LIVE_CHILDREN; i++)
	{
		if (!busy || child->state == AP_JOB_READY ||
			child->state == AP_JOB_RUNNING)
			found[count++] = ap_job_id(child);
		child = ap_child_seek(parent, ap_job_id(child) + 1);
	}
	ap_unlock();

	for (int i = 0; i < count; i++)
		ap_ids_add(&ids, found[i]);
	return ids;
}

static ApJobState
recorded_state(int64 id)
{
	ApRow row;

	ap_row_fetch(&row, AP_TABLE_STATE, id, STATE_REMOVED + 1);
	return ap_state_row_status(&row);
}

/*
 * Returns the id of the latest planner that is kept, or 0, and sets *planner.
 */
static int64
find_latest_step(int64 root, ApPart *planner)
{
	int64 id = 0;
	ApScan scan;
	ApRow row;

	ap_scan_init(&scan, AP_TABLE_JOB, AP_INDEX_JOB_PARENT);
	scan.backward = true;
	ap_scan_where(&scan, JOB_PARENT, Int64GetDatum(root));
	while (id == 0 && ap_scan_next(&scan, &row))
	{
		*planner = ap_part_of_row(&row);
		if (planner->kind == AP_PART_PLANNER)
			id = ap_row_int64(&row, JOB_ID);
	}
	ap_scan_end(&scan);
	return id;
}

/* Adds the ids above the root's of all jobs that have ended in that state. */
static void
add_ended(ApIds *ids, int64 root, ApJobState state)
{
	ApScan scan;
	ApRow row;

	ap_scan_init(&scan, AP_TABLE_STATE, AP_INDEX_STATE_STATUS);
	ap_scan_where(&scan, STATE_STATUS, CharGetDatum(ap_status_letter(state)));
	ap_scan_from(&scan, STATE_ID, root + 1);
	while (ap_scan_next(&scan, &row))
		ap_ids_add(ids, ap_row_int64(&row, STATE_ID));
	ap_scan_end(&scan);
}

/*
 * Returns how many of the first "planned" rows are in batches that are not ok.
 */
static int64
rows_outstanding(const ApJobInfo *root, int64 planned)
{
	ApIds ids = ap_live_children(root->id, false);
	int64 rows = 0;
	MemoryContext scratch;
	ApJob *job;
	bool may_have_failures;

	ap_lock();
	job = ap_job_find(ap_db, root->id);
	may_have_failures = root->state != AP_JOB_WAITING || job == NULL ||
						job->ties == 0 || ap_job_ties(job)->child_may_fail;
	ap_unlock();
	if (may_have_failures)
	{
		add_ended(&ids, root->id, AP_JOB_FAILED);
		add_ended(&ids, root->id, AP_JOB_CANCELED);
		ap_ids_sort(&ids);
	}

	scratch = ap_scratch_begin();
	for (int i = 0; i < ids.count; i++)
	{
		ApPart part;
		ApRow row;

		CHECK_FOR_INTERRUPTS();
		ap_row_fetch(&row, AP_TABLE_JOB, ids.ids[i], 0);
		part = ap_part_of_row(&row);
		if (part.kind == AP_PART_BATCH && part.offset < planned &&
			ap_row_int64(&row, JOB_PARENT) == root->id)
			rows += part.rows;
		MemoryContextReset(scratch);
	}
	ap_scratch_end(scratch);
	return rows;
}

/*
 * If the job, whose row has been read, is a root that has begun, brings the
 * progress in its state row "outcome" up to date.  The total is an estimate
 * until the last batch has been planned.  Takes the lock.
 */
void
ap_batches_progress(const ApJobInfo *info, ApRow *outcome)
{
	int64 total = ap_row_int64(outcome, STATE_PROGRESS_TOTAL);
	int64 done;
	int64 step_id;
	ApPart planner;

	if (!ap_row_has(outcome, STATE_WAITING_SINCE) || info->state == AP_JOB_OK ||
		ap_part_of_row(&info->row).kind != AP_PART_ROOT)
		return;

	/* Retention takes a planner only when it has ended the chain, or led on. */
	step_id = find_latest_step(info->id, &planner);
	if (step_id == 0)
		planner.offset = total;
	else if (recorded_state(step_id) == AP_JOB_OK &&
			 find_latest_step(info->id, &planner) == step_id)
		total = planner.offset;
	total = Max(total, planner.offset);

	if (ap_state_row_status(outcome) == AP_JOB_OK)
		done = total;
	else
		done = Max(planner.offset - rows_outstanding(info, planner.offset), 0);
	ap_row_set_int64(outcome, STATE_PROGRESS_DONE, done);
	ap_row_set_int64(outcome, STATE_PROGRESS_TOTAL, total);
}
