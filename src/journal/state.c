/*-------------------------------------------------------------------------
 *
 * state.c
 *	  What a job's rows mean to the scheduler.
 *
 * Functions that read the journal or allocate must not be called under the
 * scheduler's lock.  The others say that they need no lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/settings.h"
#include "catalog/pg_type.h"
#include "commands/async.h"
#include "journal/read.h"
#include "journal/state.h"
#include "utils/fmgrprotos.h"
#include "values/arrays.h"

/* The NOTIFY queue counts as full from this fraction on. */
#define NOTIFY_QUEUE_FULL 0.99

/*
 * The journal knows a job as final, as pending ('p'), as having committed part
 * of an attempt ('r'), or as having committed all of its own work ('w').  These
 * letters are a stored format.
 */
static const struct
{
	char letter;
	const char *name;
} states[AP_JOB_STATES] = {
	[AP_JOB_NEW] = {'p', "blocked"},	 [AP_JOB_BLOCKED] = {'p', "blocked"},
	[AP_JOB_DELAYED] = {'p', "delayed"}, [AP_JOB_READY] = {'p', "ready"},
	[AP_JOB_PARKED] = {'p', "ready"},	 [AP_JOB_RUNNING] = {'r', "running"},
	[AP_JOB_CUT_OFF] = {'r', "running"}, [AP_JOB_OK] = {'o', "ok"},
	[AP_JOB_FAILED] = {'f', "failed"},	 [AP_JOB_CANCELED] = {'c', "canceled"},
	[AP_JOB_SKIPPED] = {'s', "skipped"}, [AP_JOB_WAITING] = {'w', "waiting"},
};

/* The first letter of each is what a job's row stores. */
static const char *const run_if_names[] = {
	[AP_RUN_IF_OK] = "ok",
	[AP_RUN_IF_FAILED] = "failed",
	[AP_RUN_ALWAYS] = "always",
};

/*
 * Makes "row" a job's state row, with only its required columns set.  Needs no
 * lock.
 */
void
ap_state_row_init(ApRow *row, int64 id, ApJobState state, int attempts)
{
	ap_row_init(row, AP_TABLE_STATE);
	ap_row_set_int64(row, STATE_ID, id);
	ap_row_set(row, STATE_ATTEMPTS, Int32GetDatum(attempts));
	ap_row_set(row, STATE_REMOVED, BoolGetDatum(false));
	ap_state_row_set_status(row, state);
}

/* Sets the status of a state row, and nothing else.  Needs no lock. */
void
ap_state_row_set_status(ApRow *row, ApJobState state)
{
	ap_row_set(row, STATE_STATUS, CharGetDatum(states[state].letter));
}

/*
 * Returns the state that a job is in according to its state row, which may be
 * all nulls.  That is a final state or AP_JOB_WAITING; or AP_JOB_CUT_OFF if the
 * row is the mark of an attempt that has no outcome; or else AP_JOB_BLOCKED.
 * Needs no lock.
 */
ApJobState
ap_state_row_status(const ApRow *row)
{
	int letter = ap_row_has(row, STATE_STATUS) ?
					 DatumGetChar(row->values[STATE_STATUS]) :
					 0;

	ap_final_state_foreach(state)
	{
		if (states[state].letter == letter)
			return state;
	}
	if (states[AP_JOB_WAITING].letter == letter)
		return AP_JOB_WAITING;
	return states[AP_JOB_CUT_OFF].letter == letter ? AP_JOB_CUT_OFF :
													 AP_JOB_BLOCKED;
}

/*
 * Gives a state row the result of a job that has no command: one row with one
 * column, or nothing for a JSON null.  As with a command, the value is not kept
 * if it exceeds asyncpool.max_result_size.
 */
void
ap_state_row_set_json_result(ApRow *row, Jsonb *result)
{
	Oid type = JSONBOID;
	JsonbValue scalar;
	Datum name;
	Datum value;
	char *string;

	if (JsonbExtractScalar(&result->root, &scalar) && scalar.type == jbvNull)
		return;
	name = CStringGetTextDatum("result");
	ap_row_set(row, STATE_RESULT_NAMES, ap_texts_pack(1, &name, NULL));
	ap_row_set(row, STATE_RESULT_TYPES, ap_types_pack(1, &type));

	string = JsonbToCString(NULL, &result->root, (int) VARSIZE(result));
	if ((int64) strlen(string) > ap_max_result_size())
		return;
	value = CStringGetTextDatum(string);
	ap_row_set(row, STATE_RESULT_VALUES, ap_texts_pack(1, &value, NULL));
}

/* Returns the status that users see for a state.  Needs no lock. */
const char *
ap_status_name(ApJobState state)
{
	return states[state].name;
}

/* Returns the letter that a state row stores for a state.  Needs no lock. */
char
ap_status_letter(ApJobState state)
{
	return states[state].letter;
}

/* Returns true if this is a status, in any case.  Needs no lock. */
bool
ap_status_name_exists(const char *name)
{
	for (int state = 0; state < AP_JOB_STATES; state++)
	{
		if (pg_strcasecmp(states[state].name, name) == 0)
			return true;
	}
	return false;
}

/* Returns true if the journal has a final state row for the job. */
bool
ap_job_has_final_row(int64 id)
{
	ApRow state;

	ap_row_fetch(&state, AP_TABLE_STATE, id, STATE_STATUS + 1);
	return ap_state_is_final(ap_state_row_status(&state));
}

/* Returns the name of the job's pool, which may be a new copy. */
const char *
ap_job_row_pool(const ApRow *row)
{
	return ap_row_has(row, JOB_POOL) ? ap_row_text(row, JOB_POOL) :
									   AP_DEFAULT_POOL;
}

/* Returns the job's run_if.  Needs no lock. */
ApRunIf
ap_job_row_run_if(const ApRow *row)
{
	if (!ap_row_has(row, JOB_RUN_IF))
		return AP_RUN_IF_OK;
	return DatumGetChar(row->values[JOB_RUN_IF]) ==
				   run_if_names[AP_RUN_ALWAYS][0] ?
			   AP_RUN_ALWAYS :
			   AP_RUN_IF_FAILED;
}

/* Returns the word by which users give this run_if.  Needs no lock. */
const char *
ap_run_if_name(ApRunIf run_if)
{
	return run_if_names[run_if];
}

/* Sets run_if in a new job's row.  The default is left null.  Needs no lock. */
void
ap_job_row_set_run_if(ApRow *row, ApRunIf run_if)
{
	if (run_if != AP_RUN_IF_OK)
		ap_row_set(row, JOB_RUN_IF, CharGetDatum(run_if_names[run_if][0]));
}

/*
 * Has the job's channel, if it has one, notified of this state when the current
 * transaction commits.  If the server's NOTIFY queue is full, that commit would
 * fail and the job could never end, so the notification is dropped with a
 * warning instead.
 */
void
ap_job_row_notify(const ApRow *row, ApJobState state)
{
	const char *channel = ap_row_text(row, JOB_NOTIFY);
	long long id = ap_row_int64(row, JOB_ID);

	if (channel == NULL)
		return;
	if (DatumGetFloat8(DirectFunctionCall1(pg_notification_queue_usage,
										   (Datum) 0)) < NOTIFY_QUEUE_FULL)
		Async_Notify(channel, psprintf("{\"id\": %lld, \"status\": \"%s\"}", id,
									   ap_status_name(state)));
	else
		ereport(WARNING,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("could not notify channel \"%s\" of job %lld: the NOTIFY queue is full",
					   channel, id),
				errhint("End the transaction of the session that is listening."));
}

/*
 * Returns how messages refer to a job: by its id, and its name if it has one.
 */
char *
ap_job_label(int64 id, const ApRow *row)
{
	if (ap_row_has(row, JOB_NAME))
		return psprintf("job %lld (\"%s\")", (long long) id,
						ap_row_text(row, JOB_NAME));
	return psprintf("job %lld", (long long) id);
}
