/*-------------------------------------------------------------------------
 *
 * shape.h
 *	  What a type is made of, at one moment.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_VALUES_SHAPE_H
#define AP_VALUES_SHAPE_H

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

/* What a shape holds, at any depth */
#define AP_HOLDS_ROWS 0x01
#define AP_HOLDS_RECORDS 0x02
#define AP_HOLDS_MONEY 0x04
#define AP_HOLDS_NAMES 0x08	 /* regclass and the like */
#define AP_HOLDS_OPAQUE 0x10 /* an extension's base type */

typedef struct ApField
{
	const char *name;
	int number; /* its attribute number */
	struct ApShape *shape;
} ApField;

typedef struct ApShape
{
	ApShapeKind kind;
	Oid type; /* never a domain; invalid if it no longer exists */
	int holds;
	struct ApShape *inner; /* an element, a range's bound, or a range */

	/* Of a row */
	int count;
	ApField *fields;
	bool renumbered; /* it has been through a dump since this was its shape */
	bool guessed;	 /* from the type, for a value that was stored with none */
	bool doubtful;	 /* and that value may have had other fields */
} ApShape;

extern bool ap_type_is_common(Oid type);
extern ApShape *ap_shape_of_type(Oid type, int32 typmod);
extern void ap_shape_to_json(const ApShape *shape, JsonbParseState **state);
extern ApShape *ap_shape_from_json(JsonbValue *json, bool same_database);

#endif /* AP_VALUES_SHAPE_H */
