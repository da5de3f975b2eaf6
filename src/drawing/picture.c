/*-------------------------------------------------------------------------
 *
 * picture.c
 *	  graph(): reads a set of jobs, finds their critical path, and has them
 *	  drawn.
 *
 * The jobs come from the view asyncpool.jobs, read as the caller, so the view
 * alone decides who sees what, and no lock is taken here.  Memory is linear in
 * jobs plus dependencies, and each of those costs one binary search.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "api/target.h"
#include "base/scratch.h"
#include "catalog/pg_type.h"
#include "drawing/picture.h"
#include "executor/spi.h"
#include "journal/catalog.h"
#include "lookup/children.h"
#include "lookup/lookup.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "upkeep/enter.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"
#include "values/arrays.h"

/*
 * A job without a name goes by the beginning of what it does.  Not everyone who
 * sees a job may read the name of its signal.
 */
#define WORK_IN_1_0 "command"
#define WORK "COALESCE(command, handler, signal, 'signal')"
#define JOBS_QUERY(work) \
	"SELECT id, COALESCE(name, pg_catalog.left(" work ", 60)), status, " \
	"started_at, finished_at, depends_on " \
	"FROM asyncpool.jobs WHERE id OPERATOR(pg_catalog.=) ANY ($1)"

enum
{
	COLUMN_ID,
	COLUMN_LABEL,
	COLUMN_STATUS,
	COLUMN_STARTED_AT,
	COLUMN_FINISHED_AT,
	COLUMN_DEPENDS_ON,
	NUM_COLUMNS
};

#define FETCH_ROWS 1000

typedef void (*Renderer)(const ApPicture *picture, StringInfo out);

static Renderer
arg_format(FunctionCallInfo fcinfo, int argno)
{
	char *format =
		PG_ARGISNULL(argno) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(argno));

	if (format != NULL && strcmp(format, "text") == 0)
		return ap_picture_timeline;
	if (format != NULL && strcmp(format, "mermaid") == 0)
		return ap_picture_mermaid;

	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			format == NULL ?
			errmsg("format must not be null") :
			errmsg("unrecognized format \"%s\"", format),
			errhint("Use \"text\" or \"mermaid\"."));
	pg_unreachable();
}

/* Could this character move the cursor, end the line or reverse the text? */
static bool
is_control(const char *character)
{
	int encoding = GetDatabaseEncoding();
	pg_wchar c = (unsigned char) *character;

	if (encoding == PG_UTF8)
		c = utf8_to_unicode((const unsigned char *) character);
	else if (!(encoding >= PG_LATIN1 && encoding <= PG_LATIN10) &&
			 !(encoding >= PG_ISO_8859_5 && encoding <= PG_ISO_8859_8))
		return c < 0x20 || c == 0x7F;

	return c < 0x20 || (c >= 0x7F && c <= 0x9F) || c == 0x061C || c == 0x200E ||
		   c == 0x200F || (c >= 0x2028 && c <= 0x202E) ||
		   (c >= 0x2066 && c <= 0x2069);
}

/*
 * Trims white space, turns each inner run of it into one space, and replaces
 * the other control characters with question marks.
 */
static char *
make_printable(const char *raw)
{
	char *label = palloc(strlen(raw) + 1);
	char *end = label;
	bool space = false;
	int length;

	for (; *raw != '\0'; raw += length)
	{
		length = (int) strnlen(raw, pg_mblen(raw));
		if (strchr(" \t\n\r\f\v", *raw) != NULL)
		{
			space = end > label;
			continue;
		}
		if (space)
			*end++ = ' ';
		space = false;

		if (is_control(raw))
			*end++ = '?';
		else
			end = (char *) memcpy(end, raw, length) + length;
	}
	*end = '\0';
	return label;
}

/* Links a job to those of its dependencies that are in the picture. */
static void
read_dependencies(ApPicture *picture, const ApIds *ids, ApPictureJob *job,
				  ArrayType *depends_on)
{
	const int64 *all = (const int64 *) ARR_DATA_PTR(depends_on);
	int count = ArrayGetNItems(ARR_NDIM(depends_on), ARR_DIMS(depends_on));

	job->dependencies = palloc(count * sizeof(ApPictureJob *));
	for (int i = 0; i < count; i++)
	{
		int position = ap_ids_find(ids, all[i]);

		if (position >= 0 && all[i] < job->id)
			job->dependencies[job->ndependencies++] = &picture->jobs[position];
	}
}

/* Fills in the job that a row of JOBS_QUERY is about. */
static void
read_job(ApPicture *picture, const ApIds *ids, HeapTuple row, TimestampTz now)
{
	Datum values[NUM_COLUMNS];
	bool nulls[NUM_COLUMNS];
	ApPictureJob *job;
	char *label;

	heap_deform_tuple(row, SPI_tuptable->tupdesc, values, nulls);
	job = &picture->jobs[ap_ids_find(ids, DatumGetInt64(values[COLUMN_ID]))];

	label = nulls[COLUMN_LABEL] ? pstrdup("") :
								  TextDatumGetCString(values[COLUMN_LABEL]);
	job->label = make_printable(label);
	pfree(label);
	job->status = TextDatumGetCString(values[COLUMN_STATUS]);

	/* Between attempts a job has a start but no end, and gets no bar. */
	job->started =
		!nulls[COLUMN_STARTED_AT] &&
		(!nulls[COLUMN_FINISHED_AT] || strcmp(job->status, "running") == 0 ||
		 strcmp(job->status, "waiting") == 0);
	job->dropped = !job->started && !nulls[COLUMN_FINISHED_AT];
	if (job->started)
	{
		TimestampTz end = nulls[COLUMN_FINISHED_AT] ?
							  now :
							  DatumGetTimestampTz(values[COLUMN_FINISHED_AT]);

		job->start = DatumGetTimestampTz(values[COLUMN_STARTED_AT]);
		job->duration = Max(end - job->start, 0);
	}

	if (!nulls[COLUMN_DEPENDS_ON])
		read_dependencies(picture, ids, job,
						  DatumGetArrayTypeP(values[COLUMN_DEPENDS_ON]));
}

static Portal
open_jobs(const ApIds *ids)
{
	Oid type = INT8ARRAYOID;
	Datum array = ap_ids_pack(ids->count, ids->ids);

	/* Not "read only", so as to see jobs that this statement submitted. */
	return SPI_cursor_open_with_args(
		NULL,
		ap_journal_is_at_1_0() ? JOBS_QUERY(WORK_IN_1_0) : JOBS_QUERY(WORK), 1,
		&type, &array, NULL, false, CURSOR_OPT_NO_SCROLL);
}

/*
 * Fills in a picture with the jobs that have these ids, which are sorted.
 * Everything is allocated in the current context, which must be SPI's.
 */
static void
read_jobs(ApPicture *picture, const ApIds *ids)
{
	Portal cursor;
	TimestampTz now = GetCurrentTimestamp();

	picture->njobs = ids->count;
	picture->jobs = palloc_extended(ids->count * sizeof(ApPictureJob),
									MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	for (int i = 0; i < ids->count; i++)
		picture->jobs[i].id = ids->ids[i];

	cursor = open_jobs(ids);
	do
	{
		SPI_cursor_fetch(cursor, true, FETCH_ROWS);
		for (uint64 i = 0; i < SPI_processed; i++)
			read_job(picture, ids, SPI_tuptable->vals[i], now);
		SPI_freetuptable(SPI_tuptable);
	} while (SPI_processed == FETCH_ROWS);
	SPI_cursor_close(cursor);

	for (int i = 0; i < picture->njobs; i++)
	{
		ApJobInfo info;

		if (picture->jobs[i].status != NULL)
			continue;

		/* It is someone else's, or else too new for our snapshot. */
		ap_job_require_seen(picture->jobs[i].id, &info);
		ap_report_unknown_job(info.id);
	}
}

/* Links each job to its parent.  The view of version 1.0 has no such column. */
static void
read_parents(ApPicture *picture, const ApIds *ids)
{
	MemoryContext scratch = ap_scratch_begin();

	for (int i = picture->njobs - 1; i >= 0; i--)
	{
		ApPictureJob *job = &picture->jobs[i];
		int position = ap_id_is_spawned(job->id) ?
						   -1 :
						   ap_ids_find(ids, ap_parent_of(job->id));

		if (position >= 0 && position < i)
		{
			job->parent = &picture->jobs[position];
			job->next_sibling = job->parent->first_child;
			job->parent->first_child = job;
		}
		MemoryContextReset(scratch);
	}
	ap_scratch_end(scratch);

	for (int i = 0; i < picture->njobs; i++)
	{
		if (picture->jobs[i].parent)
			picture->jobs[i].depth = picture->jobs[i].parent->depth + 1;
	}
}

/*
 * Does a longer chain end with "job" than with "other", which may be NULL?
 * Chains are compared by run time and then, which matters for those that have
 * yet to run, by their number of jobs.
 */
static bool
ends_longer_chain(const ApPictureJob *job, const ApPictureJob *other)
{
	if (other == NULL)
		return true;
	if (job->chain_duration != other->chain_duration)
		return job->chain_duration > other->chain_duration;
	return job->chain_length > other->chain_length;
}

/*
 * The critical path is the chain of dependencies with the most run time: no
 * number of workers could have finished the jobs sooner.  It may lead through
 * a job that was skipped or canceled, but such a job is no part of it.
 */
static void
mark_critical_path(ApPicture *picture)
{
	picture->critical_end = NULL;
	for (int i = 0; i < picture->njobs; i++)
	{
		ApPictureJob *job = &picture->jobs[i];
		ApPictureJob *previous = NULL;

		CHECK_FOR_INTERRUPTS();
		for (int d = 0; d < job->ndependencies; d++)
		{
			if (ends_longer_chain(job->dependencies[d], previous))
				previous = job->dependencies[d];
		}
		job->chain_previous = previous;
		job->chain_duration =
			job->duration + (previous ? previous->chain_duration : 0);
		job->chain_length =
			(job->dropped ? 0 : 1) + (previous ? previous->chain_length : 0);

		if (ends_longer_chain(job, picture->critical_end))
			picture->critical_end = job;
	}

	for (ApPictureJob *job = picture->critical_end; job != NULL;
		 job = job->chain_previous)
		job->critical = !job->dropped;
}

/*
 * graph(ids, format): returns a drawing of the jobs, as a timeline or for
 * Mermaid.  Fails if one of them does not exist, or the caller may not see it.
 */
AP_SQL_FUNCTION(asyncpool_graph)
{
	ApTarget target = ap_arg_target(fcinfo, 2);
	Renderer render = arg_format(fcinfo, 1);
	ApPicture picture;
	StringInfoData out;

	/* A string stays in the context that it began in, so it outlives SPI. */
	initStringInfo(&out);

	ap_database_enter();
	ap_target_resolve(&target);
	if (target.is_run)
	{
		target.ids = ap_run_members(&target.run);
		(void) ap_task_filter(&target.ids, NULL);
	}

	SPI_connect();
	read_jobs(&picture, &target.ids);
	read_parents(&picture, &target.ids);
	mark_critical_path(&picture);
	render(&picture, &out);
	SPI_finish();

	PG_RETURN_TEXT_P(cstring_to_text_with_len(out.data, out.len));
}
