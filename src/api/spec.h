/*-------------------------------------------------------------------------
 *
 * spec.h
 *	  From the parameters that describe a job to its row.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_API_SPEC_H
#define AP_API_SPEC_H

#include "journal/row.h"

/* In the order of schedule()'s parameters */
typedef enum ApParameter
{
	AP_PARAM_COMMAND,
	AP_PARAM_ARGS,
	AP_PARAM_ARGS_JSON,
	AP_PARAM_NAME,
	AP_PARAM_TASK,
	AP_PARAM_DEPENDS_ON,
	AP_PARAM_RUN_IF,
	AP_PARAM_PRIORITY,
	AP_PARAM_POOL,
	AP_PARAM_MAX_WAIT,
	AP_PARAM_RUN_AT,
	AP_PARAM_TIMEOUT,
	AP_PARAM_MAX_ATTEMPTS,
	AP_PARAM_RETRY_DELAY,
	AP_PARAM_SETTINGS,
	AP_PARAM_NOTIFY,
	AP_PARAM_DEDUPE_KEY,
	AP_PARAM_SERIAL_KEY
} ApParameter;

#define AP_PARAMS (AP_PARAM_SERIAL_KEY + 1)

typedef struct ApSpec
{
	NullableDatum values[AP_PARAMS];
	Oid args_type; /* invalid if there is no "args" */
} ApSpec;

typedef struct ApParameterInfo
{
	const char *name;
	Oid type;
} ApParameterInfo;

extern const ApParameterInfo ap_parameters[AP_PARAMS];

extern void ap_spec_init(ApSpec *spec);
extern void ap_spec_inherit(ApSpec *spec);
extern void ap_spec_to_row(const ApSpec *spec, ApRow *row);
extern bool ap_spec_joins_own_run(const ApRow *row);

#endif /* AP_API_SPEC_H */
