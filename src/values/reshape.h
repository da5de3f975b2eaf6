/*-------------------------------------------------------------------------
 *
 * reshape.h
 *	  Fitting the text of a stored value to the shape that its type has now.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_VALUES_RESHAPE_H
#define AP_VALUES_RESHAPE_H

#include "nodes/pg_list.h"
#include "values/shape.h"

typedef struct ApReshaping ApReshaping;

extern ApReshaping *ap_reshaping(const ApShape *stored, const ApShape *wanted,
								 bool is_cast);
extern ApReshaping *ap_reshaping_of_records(const List *records,
											const ApShape *wanted);
extern char *ap_reshape(const ApReshaping *plan, const char *string,
						const char **problem);
extern void ap_note_labels(ApShape *shape, const char *string,
						   MemoryContext context);

#endif /* AP_VALUES_RESHAPE_H */
