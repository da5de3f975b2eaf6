/*-------------------------------------------------------------------------
 *
 * graph_submit.c
 *	  schedule_graph().
 *
 * This file takes no lock itself; the functions that it calls do.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/arguments.h"
#include "api/graph_key.h"
#include "api/graph_order.h"
#include "api/spec.h"
#include "base/duration.h"
#include "base/scratch.h"
#include "base/typography.h"
#include "catalog/pg_type.h"
#include "commit/own_attempt.h"
#include "funcapi.h"
#include "journal/catalog.h"
#include "miscadmin.h"
#include "operations/submit.h"
#include "upkeep/enter.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "values/arrays.h"
#include "values/json.h"

/* The other arguments are parameters of the jobs; see spec.c. */
#define ARG_JOBS 0

typedef struct Call
{
	ApGraph graph;
	ApSpec defaults;
	int64 deadline_tick;
	int64 bearer; /* the latest job to be given the graph's key, or 0 */
	int current;  /* the job being submitted, for error messages */
} Call;

static void
name_job_in_error(void *arg)
{
	const Call *call = arg;
	const char *name = call->graph.jobs[call->current].name;

	if (name)
		errcontext("job \"%s\" of the graph", name);
	else
		errcontext("element %d of the graph", call->current + 1);
}

/*
 * Returns the parameter that a job's key names, and fails if there is none.  In
 * a graph, "args" is JSON and so means args_json.
 */
static ApParameter
parameter_named(const JsonbValue *key)
{
	for (int i = 0; i < AP_PARAMS; i++)
	{
		const char *name = ap_parameters[i].name;

		if (strncmp(name, key->val.string.val, key->val.string.len) == 0 &&
			name[key->val.string.len] == '\0')
			return i == AP_PARAM_ARGS ? AP_PARAM_ARGS_JSON : i;
	}
	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unknown key \"%.*s\" in a job", key->val.string.len,
				   key->val.string.val),
			errhint("The keys are the parameters of asyncpool.schedule()."));
}

/* Reads a string as the parameter's type; an error names the parameter. */
static Datum
read_text_as(const ApParameterInfo *parameter, char *string)
{
	MemoryContext context = CurrentMemoryContext;
	Datum value;
	Oid function;
	Oid io_parameter;

	getTypeInputInfo(parameter->type, &function, &io_parameter);
	PG_TRY();
	{
		value = OidInputFunctionCall(function, string, io_parameter, -1);
	}
	PG_CATCH();
	{
		if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_DATA_EXCEPTION)
			PG_RE_THROW();
		MemoryContextSwitchTo(context);
		FlushErrorState();
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid %s \"%s\"", parameter->name, string),
				errdetail("It must be of type %s.",
						  format_type_be(parameter->type)));
	}
	PG_END_TRY();
	return value;
}

/*
 * Reads an interval, and refuses one whose unit is in doubt.  JSON has no type
 * for durations, and each client library has its own unit for a bare number.
 */
static Datum
read_duration(const ApParameterInfo *parameter, char *string)
{
	Datum value = read_text_as(parameter, string);
	const char *doubt = ap_duration_doubt(string);

	if (doubt != NULL)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s \"%s\" is ambiguous", parameter->name, string),
				errdetail_internal("%s", doubt),
				errhint("Write a string with a unit after each number, such as \"500 ms\", \"30 seconds\" or \"1 hour 30 minutes\"."));
	return value;
}

static void
report_not_strings(const ApParameterInfo *parameter)
{
	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s must be an array of strings", parameter->name));
}

/* Reads a JSON array of strings as a text[]. */
static Datum
read_strings(const ApParameterInfo *parameter, const JsonbValue *array)
{
	Datum *strings;
	int count;

	if (array->type != jbvBinary ||
		!JsonContainerIsArray(array->val.binary.data))
		report_not_strings(parameter);
	count = JsonContainerSize(array->val.binary.data);
	strings = palloc(sizeof(Datum) * count);
	for (int i = 0; i < count; i++)
	{
		JsonbValue *element =
			getIthJsonbValueFromContainer(array->val.binary.data, i);

		if (element->type != jbvString)
			report_not_strings(parameter);
		strings[i] = CStringGetTextDatum(ap_json_scalar_text(element));
	}
	return ap_texts_pack(count, strings, NULL);
}

static Datum
read_value(const ApParameterInfo *parameter, JsonbValue *value)
{
	Oid type = parameter->type;
	char *string;

	if (type == JSONBOID)
		return JsonbPGetDatum(JsonbValueToJsonb(value));
	if (type == TEXTARRAYOID)
		return read_strings(parameter, value);
	if (type == TEXTOID && value->type == jbvString)
		return PointerGetDatum(cstring_to_text_with_len(value->val.string.val,
														value->val.string.len));
	if (value->type == jbvBinary)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must not be an array or an object", parameter->name));

	/* Read as text, "true" would be accepted as a key or a name. */
	if (value->type == jbvBool && type != BOOLOID)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must not be a boolean", parameter->name),
				errdetail("It must be of type %s.", format_type_be(type)));
	if (type == TIMESTAMPTZOID && value->type == jbvNumeric)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must not be a number", parameter->name),
				errhint("Write a string such as \"2030-01-31T09:00:00Z\"."));

	string = ap_plain_text(ap_json_scalar_text(value));
	return type == INTERVALOID ? read_duration(parameter, string) :
								 read_text_as(parameter, string);
}

/*
 * Makes a job's spec from the call's defaults and the job's own keys.  The jobs
 * of the graph that it depends on must have been submitted.
 */
static void
read_spec(const Call *call, const ApGraphJob *job, ApSpec *spec)
{
	JsonbIterator *iterator = JsonbIteratorInit(job->object);
	ApIds dependencies = {0};
	JsonbValue key;
	JsonbValue value;

	*spec = call->defaults;
	(void) JsonbIteratorNext(&iterator, &key, true);
	while (JsonbIteratorNext(&iterator, &key, true) == WJB_KEY)
	{
		ApParameter parameter = parameter_named(&key);

		(void) JsonbIteratorNext(&iterator, &value, true);
		if (value.type == jbvNull || parameter == AP_PARAM_DEPENDS_ON)
			continue;
		if (parameter >= AP_FIRST_PARAM_OF_1_1 && ap_journal_is_at_1_0())
			ereport(ERROR,
					errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("key \"%s\" needs version 1.1 of asyncpool",
						   ap_parameters[parameter].name),
					errhint("Run ALTER EXTENSION asyncpool UPDATE."));
		if (parameter == AP_PARAM_ARGS_JSON && !spec->values[parameter].isnull)
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("cannot give both args and args_json"));
		spec->values[parameter] = (NullableDatum){
			read_value(&ap_parameters[parameter], &value), false};
	}

	ap_ids_add_all(&dependencies, job->earlier.ids, job->earlier.count);
	for (int i = 0; i < job->need_count; i++)
		ap_ids_add(&dependencies, call->graph.jobs[job->needs[i]].id);
	if (dependencies.count > 0)
		spec->values[AP_PARAM_DEPENDS_ON] = (NullableDatum){
			ap_ids_pack(dependencies.count, dependencies.ids), false};
}

/* Does the graph have an idempotency key, and the job no other? */
static bool
bears_key(const Call *call, const ApSpec *spec)
{
	NullableDatum key = call->defaults.values[AP_PARAM_IDEMPOTENCY_KEY];

	return !key.isnull &&
		   datum_image_eq(key.value,
						  spec->values[AP_PARAM_IDEMPOTENCY_KEY].value, false,
						  -1);
}

/*
 * Submits a job and sets its id.  Returns false instead if another call has
 * taken the graph's idempotency key.
 */
static bool
submit_job(Call *call, ApGraphJob *job)
{
	ApSubmission how = {0};
	const char *task;
	ApSpec spec;
	ApRow row;

	read_spec(call, job, &spec);
	ap_spec_to_row(&spec, &row);
	how.replaces = ap_spec_replaces(&spec);
	how.owns_key = call->bearer != 0 && bears_key(call, &spec);
	how.deadline_tick = ap_spec_deadline(&spec, call->deadline_tick);

	task = ap_row_text(&row, JOB_TASK);
	if (task && ap_spec_joins_own_run(&row))
		ap_row_set(&row, JOB_RUN, ap_own_job_row()->values[JOB_RUN]);
	else
		how.in_new_run = task != NULL;
	job->id = ap_submit(&row, &how);
	if (!bears_key(call, &spec))
		return true;
	call->bearer = ap_row_int64(&row, JOB_ID);
	return call->bearer != 0;
}

/* Like submit_job(), for all the jobs of the graph. */
static bool
submit_jobs(Call *call)
{
	ErrorContextCallback callback = {error_context_stack, name_job_in_error,
									 call};
	MemoryContext per_job = ap_scratch_begin();
	bool is_first = true;

	error_context_stack = &callback;
	for (int i = 0; i < call->graph.count && is_first; i++)
	{
		call->current = call->graph.order[i];
		is_first = submit_job(call, &call->graph.jobs[call->current]);
		MemoryContextReset(per_job);
	}
	error_context_stack = callback.previous;
	ap_scratch_end(per_job);
	return is_first;
}

/*
 * Submits a graph that has an idempotency key or, if that is taken, replaces
 * the call's graph by the one that took it.
 */
static void
submit_once(Call *call, Datum key)
{
	ap_check_label("idempotency_key", key,
				   ap_parameters[AP_PARAM_IDEMPOTENCY_KEY].max_bytes);
	do
	{
		if (ap_graph_key_recall(key, &call->graph))
			return;
	} while (!submit_jobs(call));

	if (call->bearer != 0)
		ap_graph_key_remember(&call->graph, call->bearer);
	else if (call->graph.count > 0)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a graph with an idempotency_key needs a job that has none of its own"),
				errdetail("Such jobs keep the graph's key."));
}

/*
 * schedule_graph() schedules the jobs of a JSON array, dependencies first, and
 * returns the name and id of each in the order given.  It fails, and so
 * schedules none, if any job is invalid or finds no room in time.  A call that
 * repeats an idempotency key returns the first call's rows instead.
 */
AP_SQL_FUNCTION(asyncpool_schedule_graph)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Call call = {0};
	NullableDatum *key = &call.defaults.values[AP_PARAM_IDEMPOTENCY_KEY];
	MemoryContext per_job;

	PreventCommandIfReadOnly("asyncpool.schedule_graph()");
	ap_database_enter();
	ap_arg_require(fcinfo, ARG_JOBS, "jobs");
	InitMaterializedSRF(fcinfo, 0);

	ap_spec_read(&call.defaults, fcinfo, AP_BY_GRAPH);
	ap_spec_inherit(&call.defaults);

	/* The call's max_wait is for the whole graph, not for each job anew. */
	call.deadline_tick = ap_spec_deadline(&call.defaults, AP_NEVER);
	call.defaults.values[AP_PARAM_MAX_WAIT].isnull = true;
	call.graph = ap_graph_read(PG_GETARG_JSONB_P(ARG_JOBS));

	if (key->isnull)
		(void) submit_jobs(&call);
	else
		submit_once(&call, PointerGetDatum(DatumGetTextPP(key->value)));

	per_job = ap_scratch_begin();
	for (int i = 0; i < call.graph.count; i++)
	{
		const ApGraphJob *job = &call.graph.jobs[i];
		Datum values[] = {job->name ? CStringGetTextDatum(job->name) : 0,
						  Int64GetDatum(job->id)};
		bool nulls[] = {job->name == NULL, false};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
		MemoryContextReset(per_job);
	}
	ap_scratch_end(per_job);
	return (Datum) 0;
}
