/*-------------------------------------------------------------------------
 *
 * ids.h
 *	  Sets of job ids.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_BASE_IDS_H
#define AP_BASE_IDS_H

typedef struct ApIds
{
	int count;
	int capacity;
	int64 *ids;
} ApIds;

extern void ap_ids_add(ApIds *set, int64 id);
extern void ap_ids_add_all(ApIds *set, const int64 *ids, int count);
extern void ap_ids_sort(ApIds *set);
extern int ap_ids_find(const ApIds *set, int64 id);

#endif /* AP_BASE_IDS_H */
