/*-------------------------------------------------------------------------
 *
 * mermaid.c
 *	  Draws jobs as a Mermaid flowchart, colored by status, with thick arrows
 *	  along the critical path and dotted ones from parents to children.
 *
 * Mermaid reads a label as HTML, Markdown and TeX, and looks for directives
 * even inside quotes.  So every ASCII character that is not known to be
 * harmless is written as an entity code, and the few sequences that are
 * recognized even then are split by an invisible character.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "drawing/picture.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"

static const struct
{
	const char *status;
	const char *style;
} styles[] = {
	{"blocked", "fill:#ffffff,stroke:#757575"},
	{"delayed", "fill:#e1bee7,stroke:#6a1b9a"},
	{"ready", "fill:#fff9c4,stroke:#f9a825"},
	{"running", "fill:#bbdefb,stroke:#1565c0"},
	{"waiting", "fill:#b2ebf2,stroke:#00838f"},
	{"ok", "fill:#c8e6c9,stroke:#2e7d32"},
	{"failed", "fill:#ffcdd2,stroke:#c62828"},
	{"canceled", "fill:#ffe0b2,stroke:#ef6c00"},
	{"skipped", "fill:#e0e0e0,stroke:#757575"},
};

/*
 * Sequences that keep a meaning after entity codes are decoded, or that need
 * no punctuation to have one.
 */
static const char *const sequences[] = {
	"$$",					/* TeX */
	"\\n",					/* a line break */
	":fa-",					/* an icon */
	"direction",			/* a statement, anywhere on a line */
	"\xEF\xAC\x82\xC2\xB0", /* in UTF-8, the parser's stand-in for "&" */
	"\xC2\xB6\xC3\x9F",		/* and for ";" */
};

#define WORD_JOINER "#8288;"

static bool
is_ascii_alnum(char c)
{
	return (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') ||
		   (c >= 'a' && c <= 'z');
}

static bool
is_harmless(const char *label, const char *at)
{
	if (*at == '_' || *at == '-')
		return at > label && is_ascii_alnum(at[-1]) && is_ascii_alnum(at[1]);
	return *at == ' ' || is_ascii_alnum(*at) || IS_HIGHBIT_SET(*at);
}

static bool
begins_sequence(const char *at)
{
	for (size_t i = 0; i < lengthof(sequences); i++)
	{
		if (strncmp(at, sequences[i], strlen(sequences[i])) == 0)
			return true;
	}
	return false;
}

static void
append_node(StringInfo out, const ApPictureJob *job)
{
	appendStringInfo(out, "\n  j%lld[\"", (long long) job->id);
	for (const char *at = job->label; *at != '\0'; at += pg_mblen(at))
	{
		if (is_harmless(job->label, at))
			appendBinaryStringInfo(out, at, pg_mblen(at));
		else
			appendStringInfo(out, "#%d;", *at);

		if (begins_sequence(at))
			appendStringInfoString(out, WORD_JOINER);
	}
	appendStringInfo(out, "%s%s\"]:::%s", job->label[0] ? "<br>" : "",
					 job->status, job->status);
}

static void
append_edges(StringInfo out, const ApPictureJob *job)
{
	if (job->parent)
		appendStringInfo(out, "\n  j%lld -.-> j%lld",
						 (long long) job->parent->id, (long long) job->id);
	for (int i = 0; i < job->ndependencies; i++)
	{
		const ApPictureJob *dependency = job->dependencies[i];
		bool critical = job->critical && dependency->critical &&
						dependency == job->chain_previous;

		appendStringInfo(out, "\n  j%lld %s j%lld", (long long) dependency->id,
						 critical ? "==>" : "-->", (long long) job->id);
	}
}

static bool
has_status(const ApPicture *picture, const char *status)
{
	for (int i = 0; i < picture->njobs; i++)
	{
		if (strcmp(picture->jobs[i].status, status) == 0)
			return true;
	}
	return false;
}

/*
 * Appends the flowchart to "out".  The picture's critical path must have been
 * worked out.  The caller must not hold the scheduler's lock.
 */
void
ap_picture_mermaid(const ApPicture *picture, StringInfo out)
{
	appendStringInfoString(out, "flowchart LR");
	for (int i = 0; i < picture->njobs; i++)
	{
		CHECK_FOR_INTERRUPTS();
		append_node(out, &picture->jobs[i]);
		append_edges(out, &picture->jobs[i]);
	}

	/* The text's color is fixed too, or a dark theme would make it white. */
	for (size_t i = 0; i < lengthof(styles); i++)
	{
		if (has_status(picture, styles[i].status))
			appendStringInfo(out, "\n  classDef %s %s,color:#000000",
							 styles[i].status, styles[i].style);
	}
}
