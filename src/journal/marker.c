/*-------------------------------------------------------------------------
 *
 * marker.c
 *	  Facts about the journal as a whole.
 *
 * They are rows of table "marker", which is dumped and replicated with the
 * rest.  A row is named "KIND ORIGIN", so those of two databases never collide.
 * The kinds are:
 *
 * - "job" and "job_state": a restore or a subscription has copied rows into
 *   that table, and adopt() has not been called since.  A copy that failed has
 *   rolled back its marker, which is how adopt() knows that the journal is
 *   incomplete.
 * - "displaced-job" and "displaced-job_state": some of those rows were
 *   displaced, as upkeep/arrival.c describes.
 * - "id": a job with this id once existed, so it must not be given out again.
 *
 * Until the extension is updated there is no such table, and nothing is known.
 *
 * Everything here reads or writes that table, so it needs a transaction, and
 * the caller must not hold the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "journal/marker.h"
#include "journal/write.h"

#define ID_KIND "id"

typedef struct Marker
{
	char *kind;
	char *name;
	int64 value;
} Marker;

/* Returns all the markers, of which there are only a few. */
static List *
list_markers(void)
{
	List *markers = NIL;
	ApScan scan;
	ApRow row;

	if (!ap_table_exists(AP_TABLE_MARKER))
		return NIL;

	ap_scan_init(&scan, AP_TABLE_MARKER, AP_INDEX_PRIMARY);
	while (ap_scan_next(&scan, &row))
	{
		Marker *marker = palloc(sizeof(Marker));
		char *name = ap_row_text(&row, MARKER_NAME);

		*marker = (Marker){pnstrdup(name, strcspn(name, " ")), name,
						   ap_row_int64(&row, MARKER_VALUE)};
		markers = lappend(markers, marker);
	}
	ap_scan_end(&scan);
	return markers;
}

/* Fetches this database's marker of that kind, or else prepares a new one. */
static bool
fetch_marker(const char *kind, ApRow *row)
{
	Datum name = CStringGetTextDatum(
		psprintf("%s %lld", kind, (long long) ap_journal()->origin));
	ApScan scan;
	bool found;

	ap_scan_init_for_key(&scan, AP_TABLE_MARKER, name);
	found = ap_scan_one(&scan, row);
	ap_row_set(row, MARKER_NAME, name);
	return found;
}

/* Makes sure that we have a marker of that kind with at least that value. */
static void
raise_marker(const char *kind, int64 value)
{
	ApRow row;

	if (!ap_table_exists(AP_TABLE_MARKER) ||
		(fetch_marker(kind, &row) && ap_row_int64(&row, MARKER_VALUE) >= value))
		return;
	ap_row_set_int64(&row, MARKER_VALUE, value);
	ap_row_replace(&row);
}

/*
 * Returns the kind of marker that says that rows of the table were displaced.
 * Each table has its own, since two transactions may be filling the tables at
 * once, and must not write the same marker.
 */
static const char *
displacement_kind(ApTable table)
{
	return psprintf("displaced-%s", ap_tables[table].name);
}

static bool
is_of_copy(const Marker *marker)
{
	return strcmp(marker->kind, ID_KIND) != 0;
}

/* Records that the current transaction copies rows into the table. */
void
ap_marker_note_copy(ApTable table)
{
	raise_marker(ap_tables[table].name, 0);
}

/* Records that the current transaction displaces a row of the table. */
void
ap_marker_note_displacement(ApTable table)
{
	raise_marker(displacement_kind(table), 0);
}

/*
 * Returns true if this database, and not one that it was copied from, has
 * displaced rows of the table.  Table "marker" must exist.
 */
bool
ap_marker_shows_displacement(ApTable table)
{
	ApRow row;

	return fetch_marker(displacement_kind(table), &row);
}

/* Returns true if rows have been copied in since the last adoption. */
bool
ap_markers_show_copy(void)
{
	ListCell *cell;

	foreach(cell, list_markers())
	{
		if (is_of_copy(lfirst(cell)))
			return true;
	}
	return false;
}

/*
 * If a copy brought only one of the tables job and job_state, returns the name
 * of the other.  Otherwise returns NULL.  That copy may be an earlier one, of
 * which this is a copy in turn.
 */
const char *
ap_markers_find_uncopied(void)
{
	ListCell *cell;

	foreach(cell, list_markers())
	{
		const Marker *marker = lfirst(cell);
		const char *origin = marker->name + strlen(marker->kind);
		const char *other = NULL;
		ApScan scan;
		ApRow row;

		if (strcmp(marker->kind, ap_tables[AP_TABLE_JOB].name) == 0)
			other = ap_tables[AP_TABLE_STATE].name;
		else if (strcmp(marker->kind, ap_tables[AP_TABLE_STATE].name) == 0)
			other = ap_tables[AP_TABLE_JOB].name;
		else
			continue;

		ap_scan_init_for_key(
			&scan, AP_TABLE_MARKER,
			CStringGetTextDatum(psprintf("%s%s", other, origin)));
		if (!ap_scan_one(&scan, &row))
			return other;
	}
	return NULL;
}

/* Deletes all markers but those of kind "id".  Adoption ends with this. */
void
ap_markers_forget_copies(void)
{
	ListCell *cell;

	foreach(cell, list_markers())
	{
		const Marker *marker = lfirst(cell);

		if (is_of_copy(marker))
			ap_key_delete(AP_TABLE_MARKER, CStringGetTextDatum(marker->name));
	}
}

/*
 * Records that a job had this id, before the job is deleted.  The caller must
 * hold AP_LOCK_HISTORY.
 */
void
ap_marker_note_id(int64 id)
{
	raise_marker(ID_KIND, id);
}

/*
 * Returns the highest id that ap_marker_note_id() has recorded, in this
 * database or one that it was copied from, or 0 if there is none.
 */
int64
ap_markers_highest_id(void)
{
	int64 highest = 0;
	ListCell *cell;

	foreach(cell, list_markers())
		highest = Max(highest, ((Marker *) lfirst(cell))->value);
	return highest;
}
