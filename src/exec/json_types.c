/*-------------------------------------------------------------------------
 *
 * json_types.c
 *	  Choosing the types of arguments that were given as JSON.
 *
 * An argument takes the type that its place in the statement calls for.  Where
 * the statement calls for none, the argument's own type decides: for a number
 * that of the same literal in SQL, boolean, jsonb for an array or object, and
 * otherwise text.
 *
 * The parser does not say whether it had a reason for a type.  When it has
 * none, it either gives up, as for "$1 + $2", or guesses, as for "$1 > $2" and
 * "round($1)".  So we analyze the statement on trial, in a subtransaction.
 * While that fails, we give a parameter that it could not resolve its own type.
 * Then we try the own type of each parameter whose type may be a guess, and
 * keep it if the statement accepts it.
 *
 * The choice depends on the own types of the arguments but not on their
 * values, so a plan can be cached under ap_json_signature().
 *
 * The caller must not hold the scheduler's lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/scratch.h"
#include "base/subtransaction.h"
#include "catalog/pg_type.h"
#include "exec/json_types.h"
#include "miscadmin.h"
#include "parser/analyze.h"
#include "parser/parse_param.h"
#include "values/json.h"

/* Each array has an element for each argument. */
typedef struct Inference
{
	RawStmt *statement;
	const char *command;
	int count;
	Oid *own;	/* its type in JSON; UNKNOWNOID for a null */
	Oid *fixed; /* InvalidOid where the parser is to choose */

	/* What the latest trial found, as far as it got */
	Oid *found;		  /* UNKNOWNOID if met but not resolved */
	List *met;		  /* positions of the parameters, as the parser met them */
	ErrorData *error; /* why it failed */
	ParseParamRefHook parser_hook;
} Inference;

/* The trial under way; the parser's hooks have no room for our own state. */
static Inference *current_trial;

static Oid
type_of_literal(const char *number)
{
	char *rest;
	int64 whole;

	errno = 0;
	whole = strtoi64(number, &rest, 10);
	if (errno != 0 || *rest != '\0')
		return NUMERICOID;
	return whole == (int32) whole ? INT4OID : INT8OID;
}

static Oid
own_type(Jsonb *arguments, int position)
{
	JsonbValue *value =
		getIthJsonbValueFromContainer(&arguments->root, position);

	switch (value->type)
	{
		case jbvNumeric:
			return type_of_literal(ap_json_scalar_text(value));
		case jbvBool:
			return BOOLOID;
		case jbvBinary:
			return JSONBOID;
		case jbvString:
			return TEXTOID;
		default:
			return UNKNOWNOID;
	}
}

/* The type of a parameter that nothing else decides */
static Oid
last_resort(const Inference *inference, int position)
{
	return inference->own[position] == UNKNOWNOID ? TEXTOID :
													inference->own[position];
}

static Node *
note_parameter(ParseState *state, ParamRef *reference)
{
	Inference *inference = current_trial;

	/* Without our hook's result, the parser reports the missing parameter. */
	if (reference->number < 1 || reference->number > inference->count)
		return NULL;
	inference->met = lappend_int(inference->met, reference->number - 1);
	return inference->parser_hook(state, reference);
}

static void
analyze(void *arg)
{
	Inference *inference = arg;
	ParseState *state = make_parsestate(NULL);

	state->p_sourcetext = inference->command;
	setup_parse_variable_parameters(state, &inference->found,
									&inference->count);
	inference->parser_hook = state->p_paramref_hook;
	state->p_paramref_hook = note_parameter;
	current_trial = inference;
	(void) transformTopLevelStmt(state, copyObject(inference->statement));
	free_parsestate(state);
}

/* Could the statement be free of this error with other parameter types? */
static bool
may_be_due_to_types(int sqlstate)
{
	return ERRCODE_TO_CATEGORY(sqlstate) == ERRCODE_DATA_EXCEPTION ||
		   ERRCODE_TO_CATEGORY(sqlstate) ==
			   ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION;
}

/*
 * Returns whether the statement makes sense with the types fixed so far.  What
 * the trial leaves in "met" and "error" lasts until "scratch" is used again.
 */
static bool
trial(Inference *inference, MemoryContext scratch)
{
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	CHECK_FOR_INTERRUPTS();
	MemoryContextReset(scratch);
	memcpy(inference->found, inference->fixed, sizeof(Oid) * inference->count);
	inference->met = NIL;
	inference->error = ap_try_in_subtransaction(analyze, inference);
	MemoryContextSwitchTo(caller);

	if (inference->error && !may_be_due_to_types(inference->error->sqlerrcode))
		ReThrowError(inference->error);
	return inference->error == NULL;
}

/*
 * Might the parser have chosen this type for want of knowing the argument's
 * own?  "any_fixed" says that we have given other parameters their own types.
 */
static bool
may_be_guess(Oid chosen, Oid own, bool any_fixed)
{
	bool is_number = own == INT4OID || own == INT8OID || own == NUMERICOID;

	switch (chosen)
	{
		case TEXTOID:
			return own != TEXTOID && own != UNKNOWNOID;

			/* The parser prefers float8, and in "x - $1" the type of x. */
		case FLOAT8OID:
		case DATEOID:
		case INETOID:
		case PG_LSNOID:
			return is_number;

			/* In "$1 + $2", one that is whole must not narrow the other. */
		case INT4OID:
		case INT8OID:
			return any_fixed && is_number && own != chosen;
		default:
			return false;
	}
}

/*
 * Returns the position of the parameter that most likely made a trial fail, or
 * -1.  It is among those left unresolved, but so are any that the parser met
 * earlier and had yet to assign to columns; hence we take the last.
 * Failing those, it is the last whose type may be a guess.
 */
static int
culprit(const Inference *inference)
{
	int sqlstate = inference->error->sqlerrcode;
	int suspect = -1;
	int guessed = -1;

	if (sqlstate != ERRCODE_AMBIGUOUS_FUNCTION &&
		sqlstate != ERRCODE_DATATYPE_MISMATCH &&
		sqlstate != ERRCODE_INDETERMINATE_DATATYPE &&
		sqlstate != ERRCODE_UNDEFINED_FUNCTION)
		return -1;

	for (int i = list_length(inference->met) - 1; i >= 0; i--)
	{
		int position = list_nth_int(inference->met, i);

		if (guessed < 0 && !OidIsValid(inference->fixed[position]) &&
			may_be_guess(inference->found[position], inference->own[position],
						 false))
			guessed = position;
		if (inference->found[position] != UNKNOWNOID)
			continue;

		/* A null had better take its type from the other operand. */
		if (inference->own[position] != UNKNOWNOID ||
			sqlstate != ERRCODE_AMBIGUOUS_FUNCTION)
			return position;
		suspect = position;
	}
	return suspect >= 0 ? suspect : guessed;
}

/*
 * Fixes types until a trial succeeds, or raises the statement's error.  Returns
 * true if it fixed any.
 */
static bool
resolve_failures(Inference *inference, MemoryContext scratch)
{
	bool any_fixed = false;

	while (!trial(inference, scratch))
	{
		int position = culprit(inference);

		if (position < 0)
			ReThrowError(inference->error);
		inference->fixed[position] = last_resort(inference, position);
		any_fixed = true;
	}
	return any_fixed;
}

/*
 * Fixes the own types of the parameters in "doubtful", as many as the statement
 * accepts.  Leaves in "types" what the last successful trial found.
 */
static void
prefer_own_types(Inference *inference, const int *doubtful, int count,
				 Oid *types, MemoryContext scratch)
{
	for (int i = 0; i < count; i++)
		inference->fixed[doubtful[i]] = inference->own[doubtful[i]];
	if (trial(inference, scratch))
	{
		memcpy(types, inference->found, sizeof(Oid) * inference->count);
		return;
	}

	for (int i = 0; i < count; i++)
		inference->fixed[doubtful[i]] = InvalidOid;
	if (count > 1)
	{
		prefer_own_types(inference, doubtful, count / 2, types, scratch);
		prefer_own_types(inference, doubtful + count / 2, count - count / 2,
						 types, scratch);
	}
}

/*
 * Chooses a type for each element of the JSON array "arguments", and returns
 * their number.  Raises the statement's error if no choice makes sense of it.
 * The caller must have a snapshot set.  The statement's tables are locked as
 * analyzing it would lock them.
 */
int
ap_json_parameter_types(Jsonb *arguments, RawStmt *statement,
						const char *command, Oid **types)
{
	int count = JB_ROOT_COUNT(arguments);
	Inference inference = {.statement = statement,
						   .command = command,
						   .count = count,
						   .own = palloc(sizeof(Oid) * count),
						   .fixed = palloc0(sizeof(Oid) * count),
						   .found = palloc(sizeof(Oid) * count)};
	MemoryContext scratch = ap_scratch_create();
	Oid *chosen = palloc(sizeof(Oid) * count);
	int *doubtful = palloc(sizeof(int) * count);
	int doubts = 0;
	bool any_fixed;

	for (int i = 0; i < count; i++)
		inference.own[i] = own_type(arguments, i);
	any_fixed = resolve_failures(&inference, scratch);
	memcpy(chosen, inference.found, sizeof(Oid) * count);

	for (int i = 0; i < count; i++)
	{
		if (chosen[i] == TEXTOID && inference.own[i] == TEXTOID)
			inference.fixed[i] = TEXTOID;
		else if (may_be_guess(chosen[i], inference.own[i], any_fixed))
			doubtful[doubts++] = i;
	}
	if (doubts > 0)
		prefer_own_types(&inference, doubtful, doubts, chosen, scratch);
	MemoryContextDelete(scratch);

	/* These are unused, or are passed where any type will do. */
	for (int i = 0; i < count; i++)
	{
		if (!OidIsValid(chosen[i]) || chosen[i] == UNKNOWNOID)
			chosen[i] = last_resort(&inference, i);
	}
	*types = chosen;
	return count;
}

/*
 * Returns a varlena that holds all that ap_json_parameter_types() takes from
 * the arguments, which is their own types.
 */
Datum
ap_json_signature(Jsonb *arguments)
{
	int count = JB_ROOT_COUNT(arguments);
	bytea *signature = palloc(VARHDRSZ + sizeof(Oid) * count);

	SET_VARSIZE(signature, VARHDRSZ + sizeof(Oid) * count);
	for (int i = 0; i < count; i++)
		((Oid *) VARDATA(signature))[i] = own_type(arguments, i);
	return PointerGetDatum(signature);
}
