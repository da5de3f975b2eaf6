/*-------------------------------------------------------------------------
 *
 * timeline.c
 *	  Draws jobs as a table with a bar for each, in plain ASCII:
 *
 *	id  job     status   start    time
 *	 7  load    ok      0.0 ms   1.0 s * |##########                    |
 *	 8  index   ok       1.0 s   2.0 s * |          ####################|
 *	 9  report  failed   1.0 s  500 ms   |          =====               |
 *	* critical path: 2 jobs, 3.0 s of 3.0 s elapsed
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "drawing/picture.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"

#define BAR_WIDTH 30
#define MAX_LABEL_WIDTH 32
#define INDENT 2
#define MAX_DEPTH 8
#define ELLIPSIS "..."
#define TIME_WIDTH 7
#define TIME_SIZE 32

typedef struct Layout
{
	int id_width;
	int label_width;
	int status_width;
	TimestampTz origin; /* the first start */
	int64 elapsed;		/* from then to the last end */
} Layout;

static int
display_width(const char *label)
{
	int width = 0;

	for (; *label != '\0'; label += pg_mblen(label))
		width += pg_dsplen(label);
	return width;
}

static int
indent_of(const ApPictureJob *job)
{
	return Min(job->depth, MAX_DEPTH) * INDENT;
}

static Layout
measure(const ApPicture *picture)
{
	Layout layout = {.id_width = strlen("id"),
					 .label_width = strlen("job"),
					 .status_width = strlen("status"),
					 .origin = DT_NOEND};
	TimestampTz end = DT_NOBEGIN;

	for (int i = 0; i < picture->njobs; i++)
	{
		const ApPictureJob *job = &picture->jobs[i];
		int id_width = snprintf(NULL, 0, "%lld", (long long) job->id);
		int label_width = indent_of(job) + display_width(job->label);

		CHECK_FOR_INTERRUPTS();
		layout.id_width = Max(layout.id_width, id_width);
		layout.label_width = Max(layout.label_width, label_width);
		layout.status_width =
			Max(layout.status_width, (int) strlen(job->status));
		if (job->started)
		{
			layout.origin = Min(layout.origin, job->start);
			end = Max(end, job->start + job->duration);
		}
	}
	layout.label_width = Min(layout.label_width, MAX_LABEL_WIDTH);
	layout.elapsed = end > layout.origin ? end - layout.origin : 0;
	return layout;
}

/* Writes a duration to a buffer of TIME_SIZE bytes, and returns that. */
static char *
format_duration(int64 microseconds, char *buffer)
{
	long long seconds = microseconds / USECS_PER_SEC;
	long long minutes = seconds / SECS_PER_MINUTE;

	if (microseconds < USECS_PER_SEC / 100)
		snprintf(buffer, TIME_SIZE, "%.1f ms", (double) microseconds / 1000);
	else if (seconds == 0)
		snprintf(buffer, TIME_SIZE, "%d ms", (int) (microseconds / 1000));
	else if (minutes == 0)
		snprintf(buffer, TIME_SIZE, "%.1f s",
				 (double) microseconds / USECS_PER_SEC);
	else if (minutes < MINS_PER_HOUR)
		snprintf(buffer, TIME_SIZE, "%lldm %02llds", minutes,
				 seconds % SECS_PER_MINUTE);
	else if (seconds < SECS_PER_DAY)
		snprintf(buffer, TIME_SIZE, "%lldh %02lldm", minutes / MINS_PER_HOUR,
				 minutes % MINS_PER_HOUR);
	else
		snprintf(buffer, TIME_SIZE, "%lldd %02lldh", seconds / SECS_PER_DAY,
				 minutes / MINS_PER_HOUR % HOURS_PER_DAY);
	return buffer;
}

/* Pads or cuts the label to fill exactly so many columns of a terminal. */
static void
append_label(StringInfo out, const char *label, int width)
{
	const char *suffix = display_width(label) > width ? ELLIPSIS : "";
	const char *end = label;
	int room = width - (int) strlen(suffix);

	for (; *end != '\0' && pg_dsplen(end) <= room; end += pg_mblen(end))
		room -= pg_dsplen(end);

	appendBinaryStringInfo(out, label, (int) (end - label));
	appendStringInfoString(out, suffix);
	appendStringInfoSpaces(out, room);
}

static void
append_columns(StringInfo out, const Layout *layout, const char *id,
			   const char *label, const char *status, const char *start,
			   const char *duration)
{
	appendStringInfo(out, "%*s  ", layout->id_width, id);
	append_label(out, label, layout->label_width);
	appendStringInfo(out, "  %-*s %*s %*s", layout->status_width, status,
					 TIME_WIDTH, start, TIME_WIDTH, duration);
}

static int
bar_position(const Layout *layout, TimestampTz time)
{
	return (int) rint((double) (time - layout->origin) * BAR_WIDTH /
					  (double) Max(layout->elapsed, 1));
}

static void
append_job(StringInfo out, const Layout *layout, const ApPictureJob *job)
{
	char id[32];
	char start[TIME_SIZE] = "";
	char duration[TIME_SIZE] = "";
	char bar[BAR_WIDTH];
	char *label = psprintf("%*s%s", indent_of(job), "", job->label);

	snprintf(id, sizeof(id), "%lld", (long long) job->id);
	memset(bar, ' ', BAR_WIDTH);
	if (job->started)
	{
		int from = bar_position(layout, job->start);
		int to = bar_position(layout, job->start + job->duration);

		/* However short a job was, it shows. */
		from = Min(from, BAR_WIDTH - 1);
		memset(bar + from, job->critical ? '#' : '=', Max(to - from, 1));
		format_duration(job->start - layout->origin, start);
		format_duration(job->duration, duration);
	}

	append_columns(out, layout, id, label, job->status, start, duration);
	pfree(label);
	appendStringInfo(out, " %c |%.*s|", job->critical ? '*' : ' ', BAR_WIDTH,
					 bar);
}

/* Returns the job on the line below, or NULL at the end of a family. */
static const ApPictureJob *
next_in_family(const ApPictureJob *job)
{
	if (job->first_child)
		return job->first_child;
	while (job && job->next_sibling == NULL)
		job = job->parent;
	return job ? job->next_sibling : NULL;
}

/*
 * Appends the table to "out".  The picture's critical path must have been
 * worked out.  The caller must not hold the scheduler's lock.
 */
void
ap_picture_timeline(const ApPicture *picture, StringInfo out)
{
	Layout layout = measure(picture);
	const ApPictureJob *last = picture->critical_end;
	char duration[TIME_SIZE];
	char elapsed[TIME_SIZE];

	append_columns(out, &layout, "id", "job", "status", "start", "time");
	for (int i = 0; i < picture->njobs; i++)
	{
		if (picture->jobs[i].parent)
			continue;
		for (const ApPictureJob *job = &picture->jobs[i]; job != NULL;
			 job = next_in_family(job))
		{
			CHECK_FOR_INTERRUPTS();
			appendStringInfoChar(out, '\n');
			append_job(out, &layout, job);
		}
	}

	if (last != NULL && last->chain_length > 0)
		appendStringInfo(out, "\n* critical path: %d %s, %s of %s elapsed",
						 last->chain_length,
						 last->chain_length == 1 ? "job" : "jobs",
						 format_duration(last->chain_duration, duration),
						 format_duration(layout.elapsed, elapsed));
}
