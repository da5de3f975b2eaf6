/*-------------------------------------------------------------------------
 *
 * shape.h
 *	  What a type is made of, at one moment.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_VALUES_SHAPE_H
#define AP_VALUES_SHAPE_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

typedef enum ApShapeKind
{
	AP_SHAPE_SCALAR,
	AP_SHAPE_ARRAY,
	AP_SHAPE_RANGE,
	AP_SHAPE_MULTIRANGE,
	AP_SHAPE_ROW,
	AP_SHAPE_RECORD /* anonymous: each value has a row shape of its own */
} ApShapeKind;

#define AP_SHAPE_KINDS 6

/* What a shape holds, at any depth */
#define AP_HOLDS_ROWS 0x01
#define AP_HOLDS_RECORDS 0x02
#define AP_HOLDS_MONEY 0x04
#define AP_HOLDS_NAMES 0x08	 /* regclass and the like */
#define AP_HOLDS_OPAQUE 0x10 /* an extension's base type */
#define AP_HOLDS_ENUMS 0x20

typedef struct ApField
{
	const char *name;
	int number; /* its attribute number */
	struct ApShape *shape;
} ApField;

typedef struct ApLabel
{
	const char *name;
	Oid oid; /* of its row in pg_enum */
} ApLabel;

typedef struct ApShape
{
	ApShapeKind kind;
	Oid type;			   /* never a domain; invalid if it no longer exists */
	int holds;			   /* AP_HOLDS_* flags */
	struct ApShape *inner; /* of an array, a range or a multirange */

	/* Of an enum: an ApLabel for each label that the stored texts have */
	List *labels;

	/* Of a row */
	int count;
	ApField *fields;
	bool renumbered; /* a dump may have changed its numbers and OIDs */
	bool guessed;	 /* taken from the type, as the value has none */
	bool doubtful;	 /* guessed, and the value may have had other fields */
} ApShape;

/* All that is stored about a job's arguments, or its result, but their text */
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
extern ApShape *ap_shape_of_type(Oid type, int32 typmod);
extern void ap_shape_to_json(const ApShape *shape, JsonbParseState **state);
extern ApShape *ap_shape_from_json(JsonbValue *json, bool same_database);

#endif /* AP_VALUES_SHAPE_H */
