/*-------------------------------------------------------------------------
 *
 * shape_set.h
 *	  Storing the shapes of a job's arguments, or of its result, in its rows.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_JOURNAL_SHAPE_SET_H
#define AP_JOURNAL_SHAPE_SET_H

#include "journal/row.h"
#include "values/shape_guess.h"

extern Datum ap_shape_set_pack(const ApShapeSet *set);
extern ApShapeSet *ap_shape_set_of_row(const ApRow *row);

#endif /* AP_JOURNAL_SHAPE_SET_H */
