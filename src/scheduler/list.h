/*-------------------------------------------------------------------------
 *
 * list.h
 *	  Doubly linked lists of arena records.
 *
 * A list is the reference of its first record, so ap_at(list) is that record
 * and a zeroed list is empty.  The first record's back link names the last.
 * Every operation takes constant time.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SCHEDULER_LIST_H
#define AP_SCHEDULER_LIST_H

#include "scheduler/arena.h"

typedef ApRef ApList;

typedef struct ApLink
{
	ApRef prev;
	ApRef next;
} ApLink;

#define ap_list_append(list, record, member) \
	ap_list_add(list, record, &(record)->member, false)
#define ap_list_prepend(list, record, member) \
	ap_list_add(list, record, &(record)->member, true)
#define ap_list_remove(list, record, member) \
	ap_list_cut(list, record, &(record)->member)

/* The body must not remove the current record. */
#define ap_list_foreach(type, record, list, member) \
	for (type *record = ap_at(list); (record) != NULL; \
		 (record) = ap_at((record)->member.next))

/* Given a record's link, returns the same link of the record "other". */
static inline ApLink *
ap_list_link(ApRef other, void *record, ApLink *link)
{
	return (ApLink *) ((char *) ap_at(other) +
					   ((char *) link - (char *) record));
}

/*
 * Adds a record at the front or the end of a list.  The caller holds the lock.
 */
static inline void
ap_list_add(ApList *list, void *record, ApLink *link, bool front)
{
	ApRef self = ap_ref(record);
	ApLink *first;

	link->prev = self;
	link->next = front ? *list : 0;
	if (*list == 0)
	{
		*list = self;
		return;
	}

	first = ap_list_link(*list, record, link);
	link->prev = first->prev;
	if (front)
		*list = self;
	else
		ap_list_link(first->prev, record, link)->next = self;
	first->prev = self;
}

/* Takes a record off the list that it is on.  The caller holds the lock. */
static inline void
ap_list_cut(ApList *list, void *record, ApLink *link)
{
	if (*list == ap_ref(record))
		*list = link->next;
	else
		ap_list_link(link->prev, record, link)->next = link->next;
	if (*list != 0)
		ap_list_link(link->next ? link->next : *list, record, link)->prev =
			link->prev;
}

#endif /* AP_SCHEDULER_LIST_H */
