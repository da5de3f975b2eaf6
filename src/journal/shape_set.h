/*-------------------------------------------------------------------------
 *
 * shape_set.h
 *	  All that is stored about a job's arguments, or its result, besides their
 *text.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_JOURNAL_SHAPE_SET_H
#define AP_JOURNAL_SHAPE_SET_H

#include "journal/row.h"
#include "nodes/pg_list.h"
#include "values/shape_guess.h"

typedef struct ApShapeSet
{
	int count;
	ApShape **shapes; /* of each argument or column */
	int holds;		  /* of all its shapes together */

	/* The row shapes that anonymous records turned out to have */
	List *records;

	/*
	 * Which of those each record has: their positions in the list, separated
	 * by spaces, in the order in which the records begin in the stored texts.
	 * It may be NULL if the list has only one.
	 */
	const char *record_order;

	const char *lc_monetary; /* of any money in the texts */

	/*
	 * The texts were stored with no shapes.  Nothing is then known of their
	 * records or money, and their names may depend on the search path.
	 */
	bool guessed;
} ApShapeSet;

extern ApShapeSet *ap_shape_set_create(int count, const Oid *types);
extern Datum ap_shape_set_pack(const ApShapeSet *set);
extern ApShapeSet *ap_shape_set_guess(int count, const Oid *types,
									  ApWrite stored);
extern ApShapeSet *ap_shape_set_of_row(const ApRow *row);

#endif /* AP_JOURNAL_SHAPE_SET_H */
