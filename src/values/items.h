/*-------------------------------------------------------------------------
 *
 * items.h
 *	  Taking apart the text of a row, an array or a range.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_VALUES_ITEMS_H
#define AP_VALUES_ITEMS_H

#include "lib/stringinfo.h"
#include "values/shape.h"

/* A position in the text of an array, a range or a multirange */
typedef struct ApItems
{
	const char *at;
	const char *punctuation;
	const char *keyword; /* stands for no value, unless it is quoted */
} ApItems;

extern List *ap_split_row(const char *string);
extern ApItems ap_items_of(ApShapeKind kind, const char *string);
extern char *ap_next_item(ApItems *items, StringInfo passed);
extern void ap_write_item(StringInfo out, const char *item, ApShapeKind kind);

#endif /* AP_VALUES_ITEMS_H */
