/*-------------------------------------------------------------------------
 *
 * environment.h
 *	  The settings that a job takes with it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_EXEC_ENVIRONMENT_H
#define AP_EXEC_ENVIRONMENT_H

#include "journal/row.h"
#include "utils/jsonb.h"

extern void ap_environment_capture(ApRow *row, Jsonb *given);
extern void ap_environment_amend(ApRow *row, Jsonb *given);
extern bool ap_environment_apply(const ApRow *row);
extern Datum ap_environment_to_json(const ApRow *row);

#endif /* AP_EXEC_ENVIRONMENT_H */
