/*-------------------------------------------------------------------------
 *
 * layout.h
 *	  Finding the columns and indexes of the journal's tables.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_JOURNAL_LAYOUT_H
#define AP_JOURNAL_LAYOUT_H

#include "journal/catalog.h"
#include "journal/row.h"

#define AP_NO_COLUMN PG_UINT8_MAX

typedef struct ApLayout
{
	uint64 version; /* of the journal, when this was worked out */

	/* The attribute that holds each column; 0 if the table lacks it. */
	AttrNumber attributes[AP_MAX_COLUMNS];

	/* The reverse, from attribute 1 on; AP_NO_COLUMN for those not ours. */
	uint8 columns[MaxHeapAttributeNumber];

	/* May a tuple leave out the nulls at its end?  See ap_row_to_tuple(). */
	bool may_shorten;

	Oid indexes[AP_INDEXES];  /* invalid if there is no usable one */
	bool partial[AP_INDEXES]; /* see ApIndexDefinition.left_out */

	Oid type_element; /* the element type of its AP_TYPE_TYPES column */

	bool has_other_columns; /* it has some that this library does not know */

	/* Has it defaults, indexes or triggers that a write must attend to? */
	bool customized;
} ApLayout;

extern const ApLayout *ap_layout(ApTable table, Relation heap);
extern Oid ap_layout_index(ApTable table, Relation heap, ApIndex index);
extern void ap_row_from_tuple(ApRow *row, ApTable table, Relation heap,
							  HeapTuple tuple);
extern void ap_row_to_attributes(const ApRow *row, Relation heap, HeapTuple old,
								 Datum *values, bool *nulls);
extern HeapTuple ap_row_to_tuple(const ApRow *row, Relation heap,
								 HeapTuple old);
extern Datum ap_row_to_template(const ApRow *job);

#endif /* AP_JOURNAL_LAYOUT_H */
