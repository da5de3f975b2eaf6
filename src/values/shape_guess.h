/*-------------------------------------------------------------------------
 *
 * shape_guess.h
 *	  Shapes for rows that were stored without any.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_VALUES_SHAPE_GUESS_H
#define AP_VALUES_SHAPE_GUESS_H

#include "access/htup.h"
#include "values/shape.h"

/* The command that inserted a tuple */
typedef struct ApWrite
{
	TransactionId xid; /* invalid if that is not known */
	CommandId command;
} ApWrite;

extern ApShapeSet *ap_shape_set_guess(int count, const Oid *types,
									  ApWrite stored);
extern ApWrite ap_write_of(HeapTuple tuple);

#endif /* AP_VALUES_SHAPE_GUESS_H */
