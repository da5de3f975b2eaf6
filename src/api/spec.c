/*-------------------------------------------------------------------------
 *
 * spec.c
 *	  From the parameters that describe a job to its row.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "api/arguments.h"
#include "api/spec.h"
#include "base/errors.h"
#include "base/rights.h"
#include "catalog/pg_type.h"
#include "commit/attempt.h"
#include "exec/environment.h"
#include "exec/parameters.h"
#include "exec/syntax.h"
#include "journal/state.h"
#include "miscadmin.h"
#include "utils/timestamp.h"
#include "values/arrays.h"

const ApParameterInfo ap_parameters[AP_PARAMS] = {
	[AP_PARAM_COMMAND] = {"command", TEXTOID},
	[AP_PARAM_ARGS] = {"args", JSONBOID},
	[AP_PARAM_ARGS_JSON] = {"args_json", JSONBOID},
	[AP_PARAM_NAME] = {"name", TEXTOID},
	[AP_PARAM_TASK] = {"task", TEXTOID},
	[AP_PARAM_DEPENDS_ON] = {"depends_on", INT8ARRAYOID},
	[AP_PARAM_RUN_IF] = {"run_if", TEXTOID},
	[AP_PARAM_PRIORITY] = {"priority", INT4OID},
	[AP_PARAM_POOL] = {"pool", TEXTOID},
	[AP_PARAM_MAX_WAIT] = {"max_wait", INTERVALOID},
	[AP_PARAM_RUN_AT] = {"run_at", TIMESTAMPTZOID},
	[AP_PARAM_TIMEOUT] = {"timeout", INTERVALOID},
	[AP_PARAM_MAX_ATTEMPTS] = {"max_attempts", INT4OID},
	[AP_PARAM_RETRY_DELAY] = {"retry_delay", INTERVALOID},
	[AP_PARAM_SETTINGS] = {"settings", JSONBOID},
	[AP_PARAM_NOTIFY] = {"notify", TEXTOID},
	[AP_PARAM_DEDUPE_KEY] = {"dedupe_key", TEXTOID},
	[AP_PARAM_SERIAL_KEY] = {"serial_key", TEXTOID},
};

static const struct
{
	ApParameter parameter;
	int column;
	int limit;
} labels[] = {
	{AP_PARAM_NAME, JOB_NAME, AP_MAX_LABEL_BYTES},
	{AP_PARAM_TASK, JOB_TASK, AP_MAX_LABEL_BYTES},
	{AP_PARAM_POOL, JOB_POOL, AP_POOL_NAME_SIZE - 1},
	{AP_PARAM_NOTIFY, JOB_NOTIFY, NAMEDATALEN - 1},
	{AP_PARAM_DEDUPE_KEY, JOB_DEDUPE_KEY, AP_MAX_LABEL_BYTES},
	{AP_PARAM_SERIAL_KEY, JOB_SERIAL_KEY, AP_MAX_LABEL_BYTES},
};

static bool
given(const ApSpec *spec, ApParameter parameter)
{
	return !spec->values[parameter].isnull;
}

static Datum
value_of(const ApSpec *spec, ApParameter parameter)
{
	return spec->values[parameter].value;
}

void
ap_spec_init(ApSpec *spec)
{
	for (int i = 0; i < AP_PARAMS; i++)
		spec->values[i] = (NullableDatum){0, true};
	spec->args_type = InvalidOid;
}

static void
default_to(ApSpec *spec, ApParameter parameter, Datum value, bool isnull)
{
	if (!given(spec, parameter))
		spec->values[parameter] = (NullableDatum){value, isnull};
}

/* Inside a job, takes its task, pool and priority where none is given. */
void
ap_spec_inherit(ApSpec *spec)
{
	const ApRow *parent = ap_own_job_row();

	if (ap_own_job() == NULL)
		return;
	default_to(spec, AP_PARAM_TASK, parent->values[JOB_TASK],
			   parent->nulls[JOB_TASK]);
	default_to(spec, AP_PARAM_POOL,
			   CStringGetTextDatum(ap_job_pool(ap_own_job())->name), false);
	default_to(spec, AP_PARAM_PRIORITY, Int32GetDatum(ap_own_job()->priority),
			   false);
}

/* Is the row's task that of the job that is submitting it? */
bool
ap_spec_joins_own_run(const ApRow *row)
{
	const ApRow *parent = ap_own_job_row();

	return ap_own_job() && ap_row_has(parent, JOB_TASK) &&
		   ap_row_oid(parent, JOB_OWNER) == ap_row_oid(row, JOB_OWNER) &&
		   strcmp(ap_row_text(parent, JOB_TASK), ap_row_text(row, JOB_TASK)) ==
			   0;
}

static int
read_arguments(const ApSpec *spec, ApRow *row)
{
	bool has_json = given(spec, AP_PARAM_ARGS_JSON);
	int count = 0;
	Jsonb *json;

	if (OidIsValid(spec->args_type) &&
		(given(spec, AP_PARAM_ARGS) || !has_json))
		count =
			ap_arguments_capture(row, value_of(spec, AP_PARAM_ARGS),
								 !given(spec, AP_PARAM_ARGS), spec->args_type);
	if (!has_json)
		return count;

	ap_check_size(
		"args_json",
		(int64) toast_raw_datum_size(value_of(spec, AP_PARAM_ARGS_JSON)),
		AP_MAX_ARGUMENT_BYTES);
	json = DatumGetJsonbP(value_of(spec, AP_PARAM_ARGS_JSON));
	if (count > 0)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot give both args and args_json"));
	if (!JB_ROOT_IS_ARRAY(json) || JB_ROOT_IS_SCALAR(json))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be a JSON array",
					   OidIsValid(spec->args_type) ? "args_json" : "args"));
	if (JB_ROOT_COUNT(json) > 0)
		ap_row_set(row, JOB_ARGS_JSON, JsonbPGetDatum(json));
	return JB_ROOT_COUNT(json);
}

static void
read_command(const ApSpec *spec, ApRow *row)
{
	int needed;
	int supplied;

	if (!given(spec, AP_PARAM_COMMAND))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("command must not be null"));
	ap_check_size(
		"command",
		(int64) toast_raw_datum_size(value_of(spec, AP_PARAM_COMMAND)) -
			VARHDRSZ,
		AP_MAX_COMMAND_BYTES);
	ap_row_set(
		row, JOB_COMMAND,
		PointerGetDatum(ap_command_text(value_of(spec, AP_PARAM_COMMAND))));

	needed = ap_check_command(ap_row_text(row, JOB_COMMAND));
	supplied = read_arguments(spec, row);
	if (supplied != needed)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg_plural("command takes %d argument, but args has %d",
							  "command takes %d arguments, but args has %d",
							  needed, needed, supplied),
				supplied == 1 && needed > 1 && ap_row_has(row, JOB_ARGS) ?
				errhint("Pass several values as args => ROW(...).") :
				0);
}

static void
read_labels(const ApSpec *spec, ApRow *row)
{
	for (int i = 0; i < (int) lengthof(labels); i++)
	{
		if (!given(spec, labels[i].parameter))
			continue;
		ap_check_label(ap_parameters[labels[i].parameter].name,
					   value_of(spec, labels[i].parameter), labels[i].limit);
		ap_row_set(row, labels[i].column,
				   PointerGetDatum(
					   DatumGetTextPP(value_of(spec, labels[i].parameter))));
	}
	if (strcmp(ap_job_row_pool(row), AP_DEFAULT_POOL) == 0)
		row->nulls[JOB_POOL] = true;
}

static ApRunIf
read_run_if(const char *word)
{
	for (ApRunIf run_if = AP_RUN_IF_OK; run_if <= AP_RUN_ALWAYS; run_if++)
	{
		if (pg_strcasecmp(word, ap_run_if_name(run_if)) == 0)
			return run_if;
	}
	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid run_if \"%s\"", word),
			errhint("Valid values are \"ok\", \"failed\" and \"always\"."));
}

static void
read_dependencies(const ApSpec *spec, ApRow *row)
{
	ApIds ids = {0};

	if (given(spec, AP_PARAM_DEPENDS_ON))
		ids =
			ap_read_id_array(value_of(spec, AP_PARAM_DEPENDS_ON), "depends_on");
	if (ids.count > AP_MAX_DEPENDENCIES)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("depends_on cannot have more than %d jobs",
					   AP_MAX_DEPENDENCIES));
	if (ids.count > 0)
		ap_row_set(row, JOB_DEPENDS_ON, ap_ids_pack(ids.count, ids.ids));
	if (given(spec, AP_PARAM_RUN_IF))
		ap_job_row_set_run_if(row, read_run_if(TextDatumGetCString(
									   value_of(spec, AP_PARAM_RUN_IF))));
}

static void
read_timing(const ApSpec *spec, ApRow *row)
{
	if (given(spec, AP_PARAM_RUN_AT))
	{
		if (TIMESTAMP_IS_NOEND(
				DatumGetTimestampTz(value_of(spec, AP_PARAM_RUN_AT))))
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("run_at must not be infinity"));
		ap_row_set(row, JOB_RUN_AT, value_of(spec, AP_PARAM_RUN_AT));
	}
	if (given(spec, AP_PARAM_TIMEOUT))
	{
		ap_read_duration(value_of(spec, AP_PARAM_TIMEOUT), "timeout", false);
		ap_row_set(row, JOB_TIMEOUT, value_of(spec, AP_PARAM_TIMEOUT));
	}
	if (given(spec, AP_PARAM_MAX_ATTEMPTS))
	{
		ap_check_at_least("max_attempts",
						  DatumGetInt32(value_of(spec, AP_PARAM_MAX_ATTEMPTS)),
						  1);
		ap_row_set(row, JOB_MAX_ATTEMPTS,
				   value_of(spec, AP_PARAM_MAX_ATTEMPTS));
	}
	if (given(spec, AP_PARAM_RETRY_DELAY))
	{
		ap_read_duration(value_of(spec, AP_PARAM_RETRY_DELAY), "retry_delay",
						 true);
		ap_row_set(row, JOB_RETRY_DELAY, value_of(spec, AP_PARAM_RETRY_DELAY));
	}
}

/* Checks everything, and fills in all of the row but its identity and run. */
void
ap_spec_to_row(const ApSpec *spec, ApRow *row)
{
	Oid owner = GetUserId();

	ap_role_can_run(owner, false, true);
	ap_row_init(row, AP_TABLE_JOB);
	ap_row_set(row, JOB_OWNER, ObjectIdGetDatum(owner));
	ap_row_set(row, JOB_NEEDS_LOGIN, BoolGetDatum(ap_role_can_login(owner)));
	if (given(spec, AP_PARAM_PRIORITY) &&
		DatumGetInt32(value_of(spec, AP_PARAM_PRIORITY)) != 0)
		ap_row_set(row, JOB_PRIORITY, value_of(spec, AP_PARAM_PRIORITY));

	read_labels(spec, row);
	read_timing(spec, row);
	read_dependencies(spec, row);
	read_command(spec, row);
	ap_environment_capture(
		row, given(spec, AP_PARAM_SETTINGS) ?
				 DatumGetJsonbP(value_of(spec, AP_PARAM_SETTINGS)) :
				 NULL);
}
