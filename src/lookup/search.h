/*-------------------------------------------------------------------------
 *
 * search.h
 *	  Finding the ids of the jobs that may meet some criteria.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_LOOKUP_SEARCH_H
#define AP_LOOKUP_SEARCH_H

#include "nodes/pg_list.h"
#include "scheduler/listing.h"
#include "utils/snapshot.h"

/* Says that a column of table job has one of these values, none of them null */
typedef struct ApMatch
{
	int column; /* one for which ap_search_can_match() is true */
	int count;
	Datum *values;
} ApMatch;

/* What a job must all meet */
typedef struct ApCriteria
{
	int64 lowest_id;
	int64 highest_id;
	ApStates states;
	List *choices; /* of Lists of ApMatches; one in each must hold */
	int64 run;	   /* if not 0; only narrows the matches of a task */

	Snapshot snapshot; /* in which a scheduled job's row is to be visible */
} ApCriteria;

typedef struct ApSearch ApSearch;

extern bool ap_search_can_match(int column);
extern ApSearch *ap_search_begin(const ApCriteria *criteria, bool spawned,
								 bool descending);
extern bool ap_search_next(ApSearch *search, int64 *id);

#endif /* AP_LOOKUP_SEARCH_H */
