/*-------------------------------------------------------------------------
 *
 * spec.c
 *	  From the parameters that describe a job to its row.
 *
 * The table below drives schedule(), spawn(), schedule_graph(), cron() and the
 * view jobs.  Nothing here takes the lock, and callers must not hold it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "api/arguments.h"
#include "api/spec.h"
#include "base/errors.h"
#include "base/rights.h"
#include "base/triggers.h"
#include "catalog/pg_type.h"
#include "commit/own_attempt.h"
#include "commit/retry_on.h"
#include "exec/argument_json.h"
#include "exec/environment.h"
#include "exec/parameters.h"
#include "exec/syntax.h"
#include "journal/state.h"
#include "lookup/batch.h"
#include "lookup/run_number.h"
#include "miscadmin.h"
#include "scheduler/account.h"
#include "scheduler/handler.h"
#include "utils/timestamp.h"
#include "values/arrays.h"

/*
 * Every parameter of a job: its name, type and column; its position among the
 * arguments of schedule(), spawn(), schedule_graph() and cron(); its flags; and
 * its check.  Each is also a key of the jobs of schedule_graph().
 *
 * To add one that is only stored and shown, add its column at the end of the
 * list in journal/columns.h, its constant to ApParameter, and a row here with
 * AP_APPENDED_TO_JOBS.  In the update script, add the column, the argument of
 * each function, and the last column of _job() and of the view jobs.  A new
 * argument goes after all others, so that the functions of a database that has
 * not been updated merely end sooner.
 */
/* clang-format off */
const ApParameterInfo ap_parameters[AP_PARAMS] = {
	[AP_PARAM_NAME] = {"name", TEXTOID, JOB_NAME,
		{4, 4, 0, 0}, 0, AP_CHECK_LABEL, AP_MAX_LABEL_BYTES},
	[AP_PARAM_TASK] = {"task", TEXTOID, JOB_TASK,
		{5, 5, 2, 0}, AP_INHERITED, AP_CHECK_LABEL, AP_MAX_LABEL_BYTES},
	[AP_PARAM_POOL] = {"pool", TEXTOID, JOB_POOL,
		{9, 9, 4, 8}, AP_INHERITED, AP_CHECK_LABEL, AP_POOL_NAME_SIZE - 1},
	[AP_PARAM_NOTIFY] = {"notify", TEXTOID, JOB_NOTIFY,
		{16, 16, 0, 13}, 0, AP_CHECK_LABEL, NAMEDATALEN - 1},
	[AP_PARAM_DEDUPE_KEY] = {"dedupe_key", TEXTOID, JOB_DEDUPE_KEY,
		{17, 0, 0, 0}, AP_PRIVATE, AP_CHECK_LABEL, AP_MAX_LABEL_BYTES},
	[AP_PARAM_SERIAL_KEY] = {"serial_key", TEXTOID, JOB_SERIAL_KEY,
		{18, 0, 0, 0}, AP_PRIVATE, AP_CHECK_LABEL, AP_MAX_LABEL_BYTES},
	[AP_PARAM_PRIORITY] = {"priority", INT4OID, JOB_PRIORITY,
		{8, 8, 3, 7}, AP_INHERITED, AP_CHECK_NOTHING},
	[AP_PARAM_RUN_AT] = {"run_at", TIMESTAMPTZOID, JOB_RUN_AT,
		{11, 11, 0, 0}, 0, AP_CHECK_NOT_INFINITY},
	[AP_PARAM_TIMEOUT] = {"timeout", INTERVALOID, JOB_TIMEOUT,
		{12, 12, 0, 9}, 0, AP_CHECK_POSITIVE},
	[AP_PARAM_MAX_ATTEMPTS] = {"max_attempts", INT4OID, JOB_MAX_ATTEMPTS,
		{13, 13, 0, 10}, 0, AP_CHECK_POSITIVE},
	[AP_PARAM_RETRY_DELAY] = {"retry_delay", INTERVALOID, JOB_RETRY_DELAY,
		{14, 14, 0, 11}, 0, AP_CHECK_NOT_NEGATIVE},
	[AP_PARAM_DEPENDS_ON] = {"depends_on", INT8ARRAYOID, JOB_DEPENDS_ON,
		{6, 6, 0, 0}, 0, AP_CHECK_BY_OWN_CODE},
	[AP_PARAM_RUN_IF] = {"run_if", TEXTOID, JOB_RUN_IF,
		{7, 7, 0, 0}, 0, AP_CHECK_BY_OWN_CODE},
	[AP_PARAM_COMMAND] = {"command", TEXTOID, JOB_COMMAND,
		{1, 1, 0, 3}, 0, AP_CHECK_BY_OWN_CODE},
	[AP_PARAM_ARGS] = {"args", JSONBOID, JOB_ARGS,
		{2, 2, 0, 4}, AP_PRIVATE, AP_CHECK_BY_OWN_CODE},
	[AP_PARAM_ARGS_JSON] = {"args_json", JSONBOID, JOB_ARGS_JSON,
		{3, 3, 0, 14}, AP_PRIVATE, AP_CHECK_BY_OWN_CODE},
	[AP_PARAM_SETTINGS] = {"settings", JSONBOID, JOB_SETTINGS,
		{15, 15, 0, 12}, 0, AP_CHECK_BY_OWN_CODE},
	[AP_PARAM_MAX_WAIT] = {"max_wait", INTERVALOID, -1,
		{10, 10, 5, 0}, 0, AP_CHECK_BY_OWN_CODE},
	[AP_PARAM_WAIT_FOR_CHILDREN] = {"wait_for_children", BOOLOID, JOB_WAIT_FOR_CHILDREN,
		{19, 0, 0, 15}, AP_APPENDED_TO_JOBS, AP_CHECK_NOTHING},
	[AP_PARAM_TOTAL_TIMEOUT] = {"total_timeout", INTERVALOID, JOB_TOTAL_TIMEOUT,
		{20, 0, 0, 16}, AP_APPENDED_TO_JOBS, AP_CHECK_POSITIVE},
	[AP_PARAM_IDEMPOTENCY_KEY] = {"idempotency_key", TEXTOID, JOB_IDEMPOTENCY_KEY,
		{22, 0, 6, 0}, AP_APPENDED_TO_JOBS | AP_PRIVATE, AP_CHECK_LABEL, AP_MAX_LABEL_BYTES},
	[AP_PARAM_RETRY_ON] = {"retry_on", TEXTARRAYOID, JOB_RETRY_ON,
		{23, 18, 0, 17}, AP_APPENDED_TO_JOBS, AP_CHECK_SQLSTATES},
	[AP_PARAM_META] = {"meta", JSONBOID, JOB_META,
		{24, 19, 0, 18}, AP_APPENDED_TO_JOBS | AP_PRIVATE | AP_INHERITED, AP_CHECK_OBJECT, AP_MAX_META_BYTES},
	[AP_PARAM_GROUP_KEY] = {"group_key", TEXTOID, JOB_GROUP_KEY,
		{25, 20, 0, 19}, AP_APPENDED_TO_JOBS | AP_PRIVATE | AP_INHERITED, AP_CHECK_GROUP_KEY, AP_MAX_GROUP_KEY_BYTES},
	[AP_PARAM_ON_DUPLICATE] = {"on_duplicate", TEXTOID, -1,
		{21, 0, 0, 0}, 0, AP_CHECK_BY_OWN_CODE},
	[AP_PARAM_HANDLER] = {"handler", TEXTOID, JOB_HANDLER,
		{0, 0, 0, 0}, AP_APPENDED_TO_JOBS, AP_CHECK_LABEL, AP_HANDLER_SIZE},
	[AP_PARAM_SIGNAL] = {"signal", TEXTOID, JOB_SIGNAL,
		{0, 0, 0, 0}, AP_APPENDED_TO_JOBS | AP_PRIVATE, AP_CHECK_LABEL, AP_MAX_LABEL_BYTES},
	[AP_PARAM_PAYLOAD] = {"payload", JSONBOID, JOB_PAYLOAD,
		{0, 0, 0, 0}, AP_APPENDED_TO_JOBS | AP_PRIVATE, AP_CHECK_JSON, AP_MAX_ARGUMENT_BYTES},
};
/* clang-format on */

/* An application's process may die for reasons that are not the job's. */
#define DEFAULT_HANDLER_ATTEMPTS 5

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

/*
 * Fills in a spec from the arguments of a call of that SQL function, and checks
 * nothing.  A parameter is null if the function does not take it, or does not
 * take it yet in this database.
 */
void
ap_spec_read(ApSpec *spec, FunctionCallInfo fcinfo, ApSubmitter function)
{
	for (int i = 0; i < AP_PARAMS; i++)
		spec->values[i] =
			ap_arg(fcinfo, ap_parameters[i].position[function] - 1);
	spec->in_graph = function == AP_BY_GRAPH;
	spec->args_type = get_fn_expr_argtype(
		fcinfo->flinfo, ap_parameters[AP_PARAM_ARGS].position[function] - 1);
}

/*
 * Like ap_spec_read(), for a function whose arguments from number "first" on
 * are those listed.
 */
void
ap_spec_read_list(ApSpec *spec, FunctionCallInfo fcinfo, int first,
				  const ApParameter *list, int count)
{
	for (int i = 0; i < AP_PARAMS; i++)
		spec->values[i] = (NullableDatum){0, true};
	for (int i = 0; i < count; i++)
		spec->values[list[i]] = ap_arg(fcinfo, first + i);
	spec->in_graph = false;
	spec->args_type = InvalidOid;
}

/*
 * Inside a job, gives each inherited parameter that is null the job's own
 * value.  Outside a job it does nothing.
 */
void
ap_spec_inherit(ApSpec *spec)
{
	const ApJob *job = ap_own_job();
	ApRow parent;

	if (job == NULL)
		return;

	/* Its pool and priority may no longer be those that it was given. */
	parent = *ap_own_job_row();
	ap_row_set_text(&parent, JOB_POOL, ap_job_pool(job)->name);
	ap_row_set(&parent, JOB_PRIORITY, Int32GetDatum(job->priority));

	/*
	 * What a trigger submits belongs to its table, not to whoever wrote that.
	 */
	if (ap_row_has(&parent, JOB_TASK) && ap_in_trigger())
		parent.nulls[JOB_TASK] = true;
	for (int i = 0; i < AP_PARAMS; i++)
	{
		int column = ap_parameters[i].column;

		if ((ap_parameters[i].flags & AP_INHERITED) && !given(spec, i))
			spec->values[i] =
				(NullableDatum){parent.values[column], parent.nulls[column]};
	}
}

/*
 * Returns the tick at which max_wait, counted from now, runs out, or
 * "otherwise" if none was given.  Fails if it is negative.
 */
int64
ap_spec_deadline(const ApSpec *spec, int64 otherwise)
{
	return ap_read_deadline(spec->values[AP_PARAM_MAX_WAIT], "max_wait",
							otherwise);
}

/*
 * Returns whether the row, which must have a task, has the task and the owner
 * of the job that is submitting it.  It then belongs to that job's run.
 */
bool
ap_spec_joins_own_run(const ApRow *row)
{
	const ApRow *parent = ap_own_job_row();

	return ap_own_job() && ap_row_has(parent, JOB_TASK) &&
		   ap_row_oid(parent, JOB_OWNER) == ap_row_oid(row, JOB_OWNER) &&
		   strcmp(ap_row_text(parent, JOB_TASK), ap_row_text(row, JOB_TASK)) ==
			   0;
}

/*
 * Gives a row that has a task its run: that of the job that is submitting it if
 * it joins that, and otherwise the task's current one.  The caller has entered
 * the database, and does not hold the lock.
 */
void
ap_spec_set_run(ApRow *row)
{
	if (!ap_row_has(row, JOB_TASK))
		return;
	ap_row_set_int64(
		row, JOB_RUN,
		ap_spec_joins_own_run(row) ?
			ap_row_int64(ap_own_job_row(), JOB_RUN) :
			ap_task_current_run(ap_row_text(row, JOB_TASK), GetUserId()));
}

/*
 * Stores args or args_json in the row, and returns how many values there are.
 */
static int
read_arguments(const ApSpec *spec, ApRow *row)
{
	bool has_json = given(spec, AP_PARAM_ARGS_JSON);
	Datum args_json = value_of(spec, AP_PARAM_ARGS_JSON);
	int count = 0;
	Jsonb *json;

	if (OidIsValid(spec->args_type) &&
		(given(spec, AP_PARAM_ARGS) || !has_json))
		count =
			ap_arguments_capture(row, value_of(spec, AP_PARAM_ARGS),
								 !given(spec, AP_PARAM_ARGS), spec->args_type);
	if (!has_json)
		return count;

	ap_check_size("args_json", (int64) toast_raw_datum_size(args_json),
				  AP_MAX_ARGUMENT_BYTES);
	json = DatumGetJsonbP(args_json);
	if (count > 0)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot give both args and args_json"));
	if (!JB_ROOT_IS_ARRAY(json) || JB_ROOT_IS_SCALAR(json))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be a JSON array",
					   spec->in_graph ? "args" : "args_json"));
	if (JB_ROOT_COUNT(json) > 0)
		ap_row_set(row, JOB_ARGS_JSON, JsonbPGetDatum(json));
	return JB_ROOT_COUNT(json);
}

/* Stores a command that is given, without parsing it. */
static void
store_command(const ApSpec *spec, ApRow *row)
{
	Datum command = value_of(spec, AP_PARAM_COMMAND);

	ap_check_size("command", (int64) toast_raw_datum_size(command) - VARHDRSZ,
				  AP_MAX_COMMAND_BYTES);
	ap_row_set(row, JOB_COMMAND, PointerGetDatum(ap_command_text(command)));
}

static void
check_argument_count(const ApRow *row, int needed, int supplied)
{
	if (supplied != needed)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg_plural("command takes %d argument, but args has %d",
							  "command takes %d arguments, but args has %d",
							  needed, needed, supplied),
				ap_row_has(row, JOB_ID) ?
				errhint("Give both command and args_json, which is '[]' for none.") :
				supplied == 1 && needed > 1 && ap_row_has(row, JOB_ARGS) ?
				errhint("Pass several values as args => ROW(...).") :
				0);
}

/*
 * Checks the command and its arguments against each other, and stores both.
 */
static void
read_command(const ApSpec *spec, ApRow *row)
{
	int needed;

	if (!given(spec, AP_PARAM_COMMAND))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("command must not be null"));
	store_command(spec, row);
	needed = ap_check_command(ap_row_text(row, JOB_COMMAND));
	check_argument_count(row, needed, read_arguments(spec, row));
}

static bool
gives_arguments(const ApSpec *spec)
{
	return given(spec, AP_PARAM_ARGS) || given(spec, AP_PARAM_ARGS_JSON);
}

/*
 * Returns whether the spec gives a command, arguments or settings, which decide
 * what a job does as its owner.  Needs no lock.
 */
bool
ap_spec_says_what_runs(const ApSpec *spec)
{
	return given(spec, AP_PARAM_COMMAND) || gives_arguments(spec) ||
		   given(spec, AP_PARAM_SETTINGS);
}

/* Returns how many arguments a row has. */
static int
stored_argument_count(const ApRow *row)
{
	if (ap_row_has(row, JOB_ARGS_JSON))
		return JB_ROOT_COUNT(DatumGetJsonbP(row->values[JOB_ARGS_JSON]));
	return ap_row_has(row, JOB_ARGS) ?
			   ap_texts_unpack(row->values[JOB_ARGS]).count :
			   0;
}

/*
 * Stores the command or the arguments or both, whichever are given.  Unless the
 * row is blank, checks them against each other.
 */
static void
amend_command(const ApSpec *spec, ApRow *row)
{
	ApRow before = *row;
	int needed = 0;

	if (given(spec, AP_PARAM_COMMAND))
		store_command(spec, row);
	if (ap_row_has(row, JOB_COMMAND))
		needed = ap_check_command(ap_row_text(row, JOB_COMMAND));
	if (gives_arguments(spec))
	{
		row->nulls[JOB_ARGS] = row->nulls[JOB_ARG_TYPES] = true;
		row->nulls[JOB_ARG_SHAPES] = row->nulls[JOB_ARGS_JSON] = true;
		(void) read_arguments(spec, row);
		ap_arguments_keep_types(row, &before);
	}

	/* Every job's row has this column, and so has a cron entry's template. */
	if (ap_row_has(row, JOB_NEEDS_LOGIN))
		check_argument_count(row, needed, stored_argument_count(row));
}

/*
 * Fails unless the command is valid, and takes as many arguments as a batch
 * has.
 */
void
ap_check_batch_command(const char *command, int arguments)
{
	int count = ap_check_command(command);

	if (count != arguments)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg_plural("command takes %d argument, but each batch has %d",
							  "command takes %d arguments, but each batch has %d",
							  count, count, arguments),
				errhint("A batch has its first key and then its last, as in \"id BETWEEN $1 AND $2\" or \"(a, b) BETWEEN ($1, $2) AND ($3, $4)\"."));
}

/*
 * Changes the command of the job that schedule_batches() returned.  Its row is
 * the model for the batches that have yet to be planned, which supply their own
 * arguments.
 */
static void
amend_batch_command(const ApSpec *spec, ApRow *root)
{
	int arguments = ap_check_command(ap_row_text(root, JOB_COMMAND));

	if (gives_arguments(spec))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a job of schedule_batches() cannot have args_json"),
				errdetail("Each batch has its keys as arguments."));
	store_command(spec, root);
	ap_check_batch_command(ap_row_text(root, JOB_COMMAND), arguments);
}

/* Applies a parameter's check, and stores the value in its column. */
static void
check_and_store(const ApParameterInfo *parameter, Datum value, ApRow *row)
{
	bool may_be_zero = parameter->check == AP_CHECK_NOT_NEGATIVE;

	switch (parameter->check)
	{
		case AP_CHECK_NOTHING:
			break;
		case AP_CHECK_GROUP_KEY:
			ap_check_label(parameter->name, value, parameter->max_bytes);
			value = PointerGetDatum(DatumGetTextPP(value));
			if (strcmp(TextDatumGetCString(value), AP_EACH_GROUP) == 0)
				ereport(ERROR,
						errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("group_key must not be \"%s\"", AP_EACH_GROUP),
						errdetail("In limits, that key stands for each group."));
			break;
		case AP_CHECK_LABEL:
			ap_check_label(parameter->name, value, parameter->max_bytes);
			value = PointerGetDatum(DatumGetTextPP(value));
			break;
		case AP_CHECK_POSITIVE:
		case AP_CHECK_NOT_NEGATIVE:
			if (parameter->type == INTERVALOID)
				ap_read_duration(value, parameter->name, may_be_zero);
			else
				ap_check_at_least(parameter->name, DatumGetInt32(value),
								  may_be_zero ? 0 : 1);
			break;
		case AP_CHECK_NOT_INFINITY:
			ap_check_not_infinity(parameter->name, DatumGetTimestampTz(value));
			break;
		case AP_CHECK_SQLSTATES:
			ap_retry_on_check(value);
			value = PointerGetDatum(PG_DETOAST_DATUM(value));
			break;
		case AP_CHECK_OBJECT:
		case AP_CHECK_JSON:
			ap_check_size(parameter->name, (int64) toast_raw_datum_size(value),
						  parameter->max_bytes);
			value = JsonbPGetDatum(DatumGetJsonbP(value));
			if (parameter->check == AP_CHECK_OBJECT &&
				!JB_ROOT_IS_OBJECT(DatumGetJsonbP(value)))
				ereport(ERROR,
						errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("%s must be a JSON object", parameter->name));
			break;
		case AP_CHECK_BY_OWN_CODE:
			return;
	}
	ap_row_set(row, parameter->column, value);
}

/* Checks and stores the given parameters that the table can deal with. */
static void
store_parameters(const ApSpec *spec, ApRow *row)
{
	for (int i = 0; i < AP_PARAMS; i++)
	{
		if (given(spec, i))
			check_and_store(&ap_parameters[i], value_of(spec, i), row);
	}

	/* A default is stored as a null, which takes no room. */
	if (ap_row_int32(row, JOB_PRIORITY, 0) == 0)
		row->nulls[JOB_PRIORITY] = true;
	if (strcmp(ap_job_row_pool(row), AP_DEFAULT_POOL) == 0)
		row->nulls[JOB_POOL] = true;
}

static ApRunIf
read_run_if(const char *word)
{
	static const ApRunIf all[] = {AP_RUN_IF_OK, AP_RUN_IF_FAILED,
								  AP_RUN_ALWAYS};

	for (int i = 0; i < (int) lengthof(all); i++)
	{
		if (pg_strcasecmp(word, ap_run_if_name(all[i])) == 0)
			return all[i];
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

/* Fails if the parameter is given to a job that has "what" instead. */
static void
refuse(const ApSpec *spec, ApParameter parameter, const char *what)
{
	if (given(spec, parameter))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a job with a %s cannot have %s", what,
					   spec->in_graph && parameter == AP_PARAM_ARGS_JSON ? "args" : ap_parameters[parameter].name));
}

/* Fails unless the parameters suit a row that has a handler or a signal. */
static void
check_outside(const ApSpec *spec, const ApRow *row)
{
	static const ApParameter of_commands[] = {
		AP_PARAM_COMMAND, AP_PARAM_ARGS_JSON, AP_PARAM_SETTINGS};
	static const ApParameter of_attempts[] = {
		AP_PARAM_HANDLER,	   AP_PARAM_PAYLOAD,	 AP_PARAM_TIMEOUT,
		AP_PARAM_MAX_ATTEMPTS, AP_PARAM_RETRY_DELAY, AP_PARAM_RETRY_ON,
		AP_PARAM_DEDUPE_KEY};
	bool expects = ap_row_has(row, JOB_SIGNAL);
	const char *what = expects ? "signal" : "handler";

	for (int i = 0; i < (int) lengthof(of_commands); i++)
		refuse(spec, of_commands[i], what);
	for (int i = 0; expects && i < (int) lengthof(of_attempts); i++)
		refuse(spec, of_attempts[i], what);
	if (ap_row_bool(row, JOB_WAIT_FOR_CHILDREN))
		refuse(spec, AP_PARAM_WAIT_FOR_CHILDREN, what);
}

/*
 * Makes the row of a job that the current user owns, all but its identity and
 * run.  Fails if a parameter other than max_wait is invalid, or if the user
 * cannot run jobs.  The row may point into the spec's values.
 */
void
ap_spec_to_row(const ApSpec *spec, ApRow *row)
{
	Oid owner = GetUserId();
	const ApRow *submitter = ap_own_job_row();

	if (!given(spec, AP_PARAM_HANDLER) && !given(spec, AP_PARAM_SIGNAL))
		ap_role_can_run(owner, false, true);
	ap_row_init(row, AP_TABLE_JOB);
	ap_row_set(row, JOB_OWNER, ObjectIdGetDatum(owner));
	ap_row_set(row, JOB_NEEDS_LOGIN, BoolGetDatum(ap_role_can_login(owner)));
	if (submitter && ap_row_has(submitter, JOB_LOGICAL_TIME) &&
		!ap_in_trigger())
		ap_row_set(row, JOB_LOGICAL_TIME, submitter->values[JOB_LOGICAL_TIME]);
	store_parameters(spec, row);
	read_dependencies(spec, row);
	if (ap_job_row_is_outside(row))
	{
		check_outside(spec, row);
		if (ap_row_has(row, JOB_HANDLER) && !ap_row_has(row, JOB_MAX_ATTEMPTS))
			ap_row_set(row, JOB_MAX_ATTEMPTS,
					   Int32GetDatum(DEFAULT_HANDLER_ATTEMPTS));
		return;
	}
	read_command(spec, row);
	refuse(spec, AP_PARAM_PAYLOAD, "command");
	ap_environment_capture(
		row, given(spec, AP_PARAM_SETTINGS) ?
				 DatumGetJsonbP(value_of(spec, AP_PARAM_SETTINGS)) :
				 NULL);
}

/*
 * Changes a job's row by the parameters that are given, of which
 * "depends_on" and "run_if" must not be.  Fails if one is invalid.  The row may
 * be blank but for its owner, which serves to check them.  It may afterwards
 * point into the spec's values.
 */
void
ap_spec_amend(const ApSpec *spec, ApRow *row)
{
	store_parameters(spec, row);
	if (ap_job_row_is_outside(row))
		check_outside(spec, row);
	if (given(spec, AP_PARAM_COMMAND) || gives_arguments(spec))
	{
		if (ap_part_of_row(row).kind == AP_PART_ROOT)
			amend_batch_command(spec, row);
		else
			amend_command(spec, row);
	}
	if (given(spec, AP_PARAM_SETTINGS))
		ap_environment_amend(row,
							 DatumGetJsonbP(value_of(spec, AP_PARAM_SETTINGS)));
}

/*
 * Returns whether on_duplicate is 'replace'.  Fails if it is invalid, or does
 * not go with the job's keys.
 */
bool
ap_spec_replaces(const ApSpec *spec)
{
	const char *word;

	if (!given(spec, AP_PARAM_ON_DUPLICATE))
		return false;
	word = TextDatumGetCString(value_of(spec, AP_PARAM_ON_DUPLICATE));
	if (pg_strcasecmp(word, "keep") == 0)
		return false;
	if (pg_strcasecmp(word, "replace") != 0)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid on_duplicate \"%s\"", word),
				errhint("Valid values are \"keep\" and \"replace\"."));
	if (!given(spec, AP_PARAM_DEDUPE_KEY))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("on_duplicate \"replace\" needs a dedupe_key"));
	if (given(spec, AP_PARAM_IDEMPOTENCY_KEY))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("on_duplicate \"replace\" cannot be used with idempotency_key"),
				errdetail("A job has one idempotency key, so the job that is replaced could not keep this one."));
	return true;
}
