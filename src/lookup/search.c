/*-------------------------------------------------------------------------
 *
 * search.c
 *	  Finding the ids of the jobs that may meet some criteria.
 *
 * A search covers either the scheduled jobs or the spawned ones.  Each
 * criterion becomes one or more streams of ids in order, read from an index of
 * the journal or a tree in memory.  The streams of one criterion are merged,
 * and the criteria take turns in skipping ahead to each other's next id.  So a
 * search costs about as much as its rarest criterion, and nothing for the ids
 * that its caller never asks for.
 *
 * Streams are read a batch at a time, and between batches a search holds
 * nothing but local memory.  It takes the lock itself, for one batch at a time.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/ids.h"
#include "base/rights.h"
#include "commit/database.h"
#include "journal/read.h"
#include "journal/state.h"
#include "lookup/search.h"
#include "miscadmin.h"
#include "scheduler/action_log.h"
#include "shared/segment.h"

/* The most ids in a batch */
#define BATCH 64

/*
 * A position is an id, or its complement if the search descends, so that every
 * search runs from low positions to high ones.  END is beyond them all.
 */
typedef int64 Position;

#define END PG_INT64_MAX

typedef enum Source
{
	FROM_LIST,	 /* the first batch has everything */
	FROM_INDEX,	 /* of the journal, whose last key is the id */
	FROM_IDS,	 /* the jobs in memory that are in the wanted states */
	FROM_LABELS, /* the spawned jobs whose label has the hash in "key" */
} Source;

typedef struct Stream
{
	Source source;
	ApTable table;
	ApIndex index;
	Datum key; /* the first of the index, unless that is the primary one */

	ApIds batch;	 /* of positions, in order */
	int next;		 /* the first of them that has not been passed */
	Position resume; /* where the next batch begins */
} Stream;

struct ApSearch
{
	const ApCriteria *criteria;
	MemoryContext context;
	bool spawned;
	bool descending;
	ApStates states;
	List *unions; /* of Lists of Streams; an id must be in one of each */
	Position next;
	Position last;
	Oid role;		/* the owner last asked about, ... */
	bool sees_role; /* ... and whether the user may see its jobs */
};

/* The columns of table job, other than the id, by which an index finds jobs */
static const struct
{
	int column;
	ApIndex index;
} indexed[] = {
	{JOB_NAME, AP_INDEX_JOB_NAME},
	{JOB_TASK, AP_INDEX_JOB_TASK},
	{JOB_PARENT, AP_INDEX_JOB_PARENT},
	{JOB_DEDUPE_KEY, AP_INDEX_JOB_DEDUPE_KEY},
	{JOB_SERIAL_KEY, AP_INDEX_JOB_SERIAL_KEY},
	{JOB_IDEMPOTENCY_KEY, AP_INDEX_JOB_IDEMPOTENCY_KEY},
};

static ApIndex
index_on(int column)
{
	for (int i = 0; i < (int) lengthof(indexed); i++)
	{
		if (indexed[i].column == column)
			return indexed[i].index;
	}
	return AP_INDEX_PRIMARY;
}

/* Returns true if an ApMatch may name this column.  Needs no lock. */
bool
ap_search_can_match(int column)
{
	return column == JOB_ID || index_on(column) != AP_INDEX_PRIMARY;
}

/* Turns an id into its position, or a position into its id. */
static int64
flip(const ApSearch *search, int64 value)
{
	return search->descending ? ~value : value;
}

/*
 * Passing over other roles' jobs here only saves time.  The caller checks the
 * rights to every job that it shows.
 */
static bool
may_see(ApSearch *search, Oid role)
{
	if (role != search->role)
		search->sees_role = ap_may_see(role);
	search->role = role;
	return search->sees_role;
}

static void
init_scan(ApScan *scan, const ApSearch *search, const Stream *stream)
{
	ap_scan_init(scan, stream->table, stream->index);
	if (stream->index != AP_INDEX_PRIMARY)
		ap_scan_where(scan,
					  ap_tables[stream->table].indexes[stream->index].keys[0],
					  stream->key);

	/* A status is current, whatever the snapshot. */
	if (stream->table == AP_TABLE_JOB)
		scan->snapshot = search->criteria->snapshot;
}

/*
 * Is a stream's key one that only some of those who see a job may read?  The
 * view would filter the job out, but EXPLAIN would count it, and so confirm a
 * guess at the key.
 */
static bool
has_private_key(const Stream *stream)
{
	return stream->index == AP_INDEX_JOB_DEDUPE_KEY ||
		   stream->index == AP_INDEX_JOB_SERIAL_KEY ||
		   stream->index == AP_INDEX_JOB_IDEMPOTENCY_KEY;
}

static void
add_row(ApSearch *search, const Stream *stream, ApIds *positions,
		const ApRow *row)
{
	if (row->table != AP_TABLE_JOB ||
		(has_private_key(stream) ? ap_may_read(ap_row_oid(row, JOB_OWNER)) :
								   may_see(search, ap_row_oid(row, JOB_OWNER))))
		ap_ids_add(positions, flip(search, ap_row_int64(row, 0)));
}

static void
read_index(ApSearch *search, Stream *stream, Position from)
{
	ApScan scan;
	ApRow row;

	init_scan(&scan, search, stream);
	ap_scan_from(&scan, 0, search->descending ? ~search->last : from);
	ap_scan_before(&scan, 0, (search->descending ? ~from : search->last) + 1);
	scan.backward = search->descending;

	while (stream->batch.count < BATCH && ap_scan_next(&scan, &row))
		add_row(search, stream, &stream->batch, &row);
	ap_scan_end(&scan);
	stream->resume =
		stream->batch.count < BATCH ? END : stream->batch.ids[BATCH - 1] + 1;
}

static void
read_tree(ApSearch *search, Stream *stream, Position from)
{
	bool labels = stream->source == FROM_LABELS;
	const ApTree *tree = labels			 ? &ap_db->labels :
						 search->spawned ? &ap_db->spawned :
										   &ap_db->scheduled;
	int64 hash = DatumGetInt64(stream->key);
	int64 edge = flip(search, from) + search->descending;
	ApKey start = labels ? ap_key(hash, edge) : ap_key(edge, 0);
	Position found[BATCH];
	Oid roles[BATCH];
	int count = 0;
	ApNode *node;

	stream->resume = END;
	ap_lock();
	node = search->descending ? ap_tree_seek_before(tree, start) :
								ap_tree_seek(tree, start);
	for (int steps = 0; node && (!labels || node->key.major == hash); steps++)
	{
		Position position =
			flip(search, labels ? node->key.minor : node->key.major);

		if (count == BATCH || steps == AP_LISTING_STEPS)
		{
			stream->resume = position;
			break;
		}
		if (labels || (search->states & AP_STATE_BIT(((ApJob *) node)->state)))
		{
			roles[count] = labels ? InvalidOid : ((ApJob *) node)->role;
			found[count++] = position;
		}
		node = search->descending ? ap_tree_previous(node) : ap_tree_next(node);
	}
	ap_unlock();

	for (int i = 0; i < count; i++)
	{
		if (labels || may_see(search, roles[i]))
			ap_ids_add(&stream->batch, found[i]);
	}
}

/*
 * Returns the stream's first position that is at least "from", or END.  "from"
 * must never go down.  Sets *looked if it had to look in memory.
 */
static Position
seek(ApSearch *search, Stream *stream, Position from, bool *looked)
{
	for (;;)
	{
		for (; stream->next < stream->batch.count; stream->next++)
		{
			if (stream->batch.ids[stream->next] >= from)
				return stream->batch.ids[stream->next];
		}
		from = Max(from, stream->resume);
		if (from > search->last)
			return END;

		CHECK_FOR_INTERRUPTS();
		stream->batch.count = stream->next = 0;
		if (stream->source == FROM_INDEX)
			read_index(search, stream, from);
		else
			read_tree(search, stream, from);
		*looked |= stream->source == FROM_IDS;
	}
}

/* Like seek(), for the union of some streams. */
static Position
seek_any(ApSearch *search, const List *streams, Position from)
{
	Position first = END;
	bool looked = false;
	ListCell *cell;

	foreach(cell, streams)
	{
		Stream *stream = lfirst(cell);
		Position position;

		/*
		 * A job that ends moves from memory to the journal.  It can be missed
		 * in both unless the journal is read after memory.
		 */
		if (looked && stream->table == AP_TABLE_STATE)
		{
			stream->batch.count = 0;
			stream->resume = from;
		}
		position = seek(search, stream, from, &looked);
		first = Min(first, position);
	}
	return first;
}

static Stream *
make_stream(Source source, ApTable table, ApIndex index, Datum key)
{
	Stream *stream = palloc(sizeof(Stream));

	*stream = (Stream){source, table, index, key,
					   .resume = source == FROM_LIST ? END : PG_INT64_MIN};
	return stream;
}

static Stream *
make_list(void)
{
	return make_stream(FROM_LIST, AP_TABLE_JOB, AP_INDEX_PRIMARY, 0);
}

static Stream *
stream_for_key(const ApSearch *search, int column, Datum key)
{
	if (search->spawned)
		return make_stream(
			FROM_LABELS, AP_TABLE_JOB, AP_INDEX_PRIMARY,
			Int64GetDatum(ap_label_hash(TextDatumGetCString(key))));
	return make_stream(FROM_INDEX, AP_TABLE_JOB, index_on(column), key);
}

/* Can the jobs with one value in that column be had in the order of ids? */
static bool
is_in_order(const ApSearch *search, int column)
{
	const ApIndexDefinition *index =
		&ap_tables[AP_TABLE_JOB].indexes[index_on(column)];

	return search->spawned || index->keys[1] == JOB_ID;
}

/* Adds the positions of all the jobs that have that value in that column. */
static void
collect(ApSearch *search, ApIds *positions, int column, Datum key)
{
	Stream *stream = stream_for_key(search, column, key);
	Position position = search->next;
	bool looked = false;
	ApScan scan;
	ApRow row;

	if (search->spawned)
	{
		while ((position = seek(search, stream, position, &looked)) != END)
			ap_ids_add(positions, position++);
		return;
	}

	init_scan(&scan, search, stream);
	if (column == JOB_TASK && search->criteria->run != 0)
		ap_scan_where(&scan, JOB_RUN, Int64GetDatum(search->criteria->run));
	while (ap_scan_next(&scan, &row))
		add_row(search, stream, positions, &row);
	ap_scan_end(&scan);
}

static Stream *
stream_for_match(ApSearch *search, const ApMatch *match)
{
	Stream *list;

	/* A spawned job has no keys and no parent. */
	if (search->spawned && match->column != JOB_ID &&
		match->column != JOB_NAME && match->column != JOB_TASK)
		return make_list();
	if (match->count == 1 && match->column != JOB_ID &&
		is_in_order(search, match->column))
		return stream_for_key(search, match->column, match->values[0]);

	list = make_list();
	for (int i = 0; i < match->count; i++)
	{
		if (match->column == JOB_ID)
			ap_ids_add(&list->batch,
					   flip(search, DatumGetInt64(match->values[i])));
		else
			collect(search, &list->batch, match->column, match->values[i]);
	}
	ap_ids_sort(&list->batch);
	return list;
}

/* Returns a stream of the jobs in memory that are in the wanted states. */
static Stream *
stream_for_memory(ApSearch *search)
{
	int64 ids[AP_LISTING_STEPS];
	int count = -1;
	Stream *list;

	/* A row that we have rewritten hides the status that its job still has. */
	if (!(search->states & AP_STATE_BIT(AP_JOB_OK)) && !ap_log->has_intents)
	{
		ApPass *pass = ap_lock();

		count = ap_listing_by_state(pass->scheduler, ap_db, search->spawned,
									search->states, ids);
		ap_unlock();
	}
	if (count < 0)
		return make_stream(FROM_IDS, AP_TABLE_JOB, AP_INDEX_PRIMARY, 0);

	list = make_list();
	for (int i = 0; i < count; i++)
		ap_ids_add(&list->batch, flip(search, ids[i]));
	ap_ids_sort(&list->batch);
	return list;
}

/*
 * Returns the states in which a scheduled job may be, with neither memory nor a
 * state row to say so.  Those are the states that inert jobs show.
 */
static ApStates
inert_states(ApStates unfinished)
{
	ApStates states = 0;

	ap_lock();
	if (!ap_db->loaded)
		states = unfinished;
	else if (ap_db->awaits_adoption || ap_db->arrivals.count > 0)
		states = AP_STATE_BIT(AP_JOB_BLOCKED);
	ap_unlock();
	return states;
}

/*
 * Returns the streams that between them have the jobs in the wanted states, or
 * NIL if only a look at every job will do.
 */
static List *
streams_for_states(ApSearch *search)
{
	bool wants_ok = (search->states & AP_STATE_BIT(AP_JOB_OK)) != 0;
	ApStates unfinished = AP_ALL_STATES;
	List *streams = NIL;

	if (search->states == AP_ALL_STATES)
		return NIL;

	/* Only the transaction that submitted a new job can see it. */
	if (search->spawned || !TransactionIdIsValid(GetTopTransactionIdIfAny()))
		search->states &= ~AP_STATE_BIT(AP_JOB_NEW);
	if (search->spawned)
		return list_make1(stream_for_memory(search));

	ap_final_state_foreach(state)
	{
		unfinished &= ~AP_STATE_BIT(state);
		if (!wants_ok && (search->states & AP_STATE_BIT(state)))
			streams = lappend(
				streams,
				make_stream(FROM_INDEX, AP_TABLE_STATE, AP_INDEX_STATE_STATUS,
							CharGetDatum(ap_status_letter(state))));
	}
	if (search->states & inert_states(unfinished))
		return NIL;

	/* Every job that has succeeded has a state row, as do few others. */
	if (wants_ok)
		streams = list_make1(
			make_stream(FROM_INDEX, AP_TABLE_STATE, AP_INDEX_PRIMARY, 0));
	search->states &= ~AP_STATE_BIT(AP_JOB_OK);
	return lcons(stream_for_memory(search), streams);
}

/*
 * Begins a search of the spawned or the scheduled jobs, in the current memory
 * context, which is all that there is to clean up.  The criteria must last as
 * long as the search.  The caller must not hold the lock.
 */
ApSearch *
ap_search_begin(const ApCriteria *criteria, bool spawned, bool descending)
{
	ApSearch *search = palloc(sizeof(ApSearch));
	int64 lowest = Max(criteria->lowest_id,
					   spawned ? AP_FIRST_SPAWNED_ID : -AP_FIRST_SPAWNED_ID);
	int64 highest =
		Min(criteria->highest_id, spawned ? END - 1 : AP_FIRST_SPAWNED_ID - 1);
	List *streams;
	ListCell *cell;

	*search = (ApSearch){criteria,
						 CurrentMemoryContext,
						 spawned,
						 descending,
						 criteria->states,
						 .next = descending ? ~highest : lowest,
						 .last = descending ? ~lowest : highest,
						 .role = GetUserId(),
						 .sees_role = true};
	if (lowest > highest)
		return search;

	foreach(cell, criteria->choices)
	{
		ListCell *match;

		streams = NIL;
		foreach(match, (List *) lfirst(cell))
			streams = lappend(streams, stream_for_match(search, lfirst(match)));
		search->unions = lappend(search->unions, streams);
	}
	if ((streams = streams_for_states(search)) != NIL)
		search->unions = lappend(search->unions, streams);
	if (search->unions == NIL)
		search->unions = list_make1(
			list_make1(make_stream(spawned ? FROM_IDS : FROM_INDEX,
								   AP_TABLE_JOB, AP_INDEX_PRIMARY, 0)));
	return search;
}

/*
 * Fetches the next id, or returns false if there is none.  Every job that the
 * user may see, and that meets the criteria throughout the search, is returned
 * once.  So may be ids that name no such job, though they always meet the
 * criteria on ids.  The caller must not hold the lock.
 */
bool
ap_search_next(ApSearch *search, int64 *id)
{
	MemoryContext caller = MemoryContextSwitchTo(search->context);
	int count = list_length(search->unions);
	int agreed = 0;

	for (int i = 0; agreed < count && search->next <= search->last; i++)
	{
		Position position =
			seek_any(search, list_nth(search->unions, i % count), search->next);

		agreed = position == search->next ? agreed + 1 : 1;
		search->next = position;
	}
	MemoryContextSwitchTo(caller);

	if (search->next > search->last)
		return false;
	*id = flip(search, search->next++);
	return true;
}
