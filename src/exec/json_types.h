/*-------------------------------------------------------------------------
 *
 * json_types.h
 *	  Choosing the types of arguments that were given as JSON.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_EXEC_JSON_TYPES_H
#define AP_EXEC_JSON_TYPES_H

#include "nodes/parsenodes.h"
#include "utils/jsonb.h"

extern int ap_json_parameter_types(Jsonb *arguments, RawStmt *statement,
								   const char *command, Oid **types);
extern Datum ap_json_signature(Jsonb *arguments);

#endif /* AP_EXEC_JSON_TYPES_H */
