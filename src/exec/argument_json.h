/*-------------------------------------------------------------------------
 *
 * argument_json.h
 *	  A job's arguments as the views show them, and as users edit them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_EXEC_ARGUMENT_JSON_H
#define AP_EXEC_ARGUMENT_JSON_H

#include "journal/row.h"
#include "utils/jsonb.h"

extern Jsonb *ap_arguments_to_json(const ApRow *row);
extern void ap_arguments_keep_types(ApRow *row, const ApRow *before);

#endif /* AP_EXEC_ARGUMENT_JSON_H */
