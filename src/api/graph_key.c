/*-------------------------------------------------------------------------
 *
 * graph_key.c
 *	  The idempotency key of a graph.
 *
 * Each job of the graph that has no key of its own is a "bearer" of the
 * graph's, so the key lasts for as long as any of them is kept.  The last
 * bearer, which tends to be kept longest, also stores what the call returned.
 * Once it is gone, a repeat returns the bearers that are left.
 *
 * This file takes no lock itself; the functions that it calls do.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/graph_key.h"
#include "base/scratch.h"
#include "journal/read.h"
#include "lookup/lookup.h"
#include "miscadmin.h"
#include "operations/alter.h"
#include "operations/unique.h"
#include "values/arrays.h"

/*
 * Stores the ids and names of a graph that has just been submitted in the row
 * of one of its bearers.  The caller must not hold the lock.
 */
void
ap_graph_key_remember(const ApGraph *graph, int64 bearer)
{
	MemoryContext scratch = ap_scratch_begin();
	Datum *values = palloc0(sizeof(Datum) * 2 * graph->count);
	bool *nulls = palloc0(sizeof(bool) * 2 * graph->count);
	ApRow row;

	for (int i = 0, at = 0; i < graph->count; i++, at += 2)
	{
		const ApGraphJob *job = &graph->jobs[i];
		char id[MAXINT8LEN + 1];

		pg_lltoa(job->id, id);
		values[at] = CStringGetTextDatum(id);
		nulls[at + 1] = job->name == NULL;
		if (job->name)
			values[at + 1] = CStringGetTextDatum(job->name);
	}
	if (!ap_row_fetch_job(&row, bearer, 0))
		ap_report_unknown_job(bearer);
	ap_row_set(&row, JOB_GRAPH_ROWS,
			   ap_texts_pack(2 * graph->count, values, nulls));
	ap_alter_held(ap_job_recall(bearer, true), &row, 0);
	ap_scratch_end(scratch);
}

typedef struct Bearers
{
	ApIds ids;
	int64 keeper; /* the one that has the graph's rows, or 0 */
} Bearers;

static bool
note_bearer(const ApRow *row, void *arg)
{
	Bearers *bearers = arg;

	ap_ids_add(&bearers->ids, ap_row_int64(row, JOB_ID));
	if (ap_row_has(row, JOB_GRAPH_ROWS))
		bearers->keeper = ap_row_int64(row, JOB_ID);
	return bearers->keeper == 0;
}

static void
read_remembered(const ApRow *row, ApGraph *graph)
{
	ApTexts texts = ap_texts_unpack(row->values[JOB_GRAPH_ROWS]);

	graph->count = texts.count / 2;
	graph->jobs = palloc0(sizeof(ApGraphJob) * graph->count);
	for (int i = 0; i < graph->count; i++)
	{
		graph->jobs[i].id = pg_strtoint64(ap_texts_get(&texts, 2 * i));
		graph->jobs[i].name = ap_texts_get(&texts, 2 * i + 1);
	}
}

static void
read_bearers(ApIds *ids, ApGraph *graph)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch;

	ap_ids_sort(ids);
	graph->count = ids->count;
	graph->jobs = palloc0(sizeof(ApGraphJob) * graph->count);
	scratch = ap_scratch_begin();
	for (int i = 0; i < graph->count; i++)
	{
		ApRow row;

		graph->jobs[i].id = ids->ids[i];
		if (ap_row_fetch_job(&row, ids->ids[i], 0) &&
			ap_row_has(&row, JOB_NAME))
			graph->jobs[i].name =
				MemoryContextStrdup(caller, ap_row_text(&row, JOB_NAME));
		MemoryContextReset(scratch);
	}
	ap_scratch_end(scratch);
}

/*
 * If any job has this key of the current user's, replaces the graph by the ids
 * and names that a repeat returns, and returns true.  This does not wait for
 * an uncommitted graph.  The caller must not hold the lock.
 */
bool
ap_graph_key_recall(Datum key, ApGraph *graph)
{
	Bearers bearers = {0};
	ApRow row;

	ap_unique_visit(key, GetUserId(), note_bearer, &bearers);
	if (bearers.keeper != 0 && ap_row_fetch_job(&row, bearers.keeper, 0))
		read_remembered(&row, graph);
	else if (bearers.ids.count > 0)
		read_bearers(&bearers.ids, graph);
	return bearers.ids.count > 0;
}
