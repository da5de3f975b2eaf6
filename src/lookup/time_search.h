/*-------------------------------------------------------------------------
 *
 * time_search.h
 *	  Searching jobs in the order in which they were submitted.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_LOOKUP_TIME_SEARCH_H
#define AP_LOOKUP_TIME_SEARCH_H

#include "lookup/search.h"

typedef struct ApTimeSearch ApTimeSearch;

extern ApTimeSearch *ap_time_search_begin(const ApCriteria *criteria,
										  bool descending);
extern bool ap_time_search_next(ApTimeSearch *search, int64 *id);

#endif /* AP_LOOKUP_TIME_SEARCH_H */
